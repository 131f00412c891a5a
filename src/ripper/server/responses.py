"""The API's JSON responses, and the paths by which they link to other routes.

A body is either `{"success": true, ...}`, made from a route's model or by `reply`, or
`{"success": false, "error": ...}`, made by raising an `HttpError`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from starlette.responses import JSONResponse, Response

from ripper.errors import Fault, RipperError
from ripper.stepgraph.validation import StepKeyFault
from ripper.values import encode

API = "/api/v1"


class JsonResponse(JSONResponse):
    """JSON as Ripper writes it anywhere: any scraped value has a form, and whole numbers stay exact."""

    def render(self, content: Any) -> bytes:
        return encode(content, lenient=True) + b"\n"


def reply(**fields: Any) -> Response:
    """Return a success that holds scraped data, for a route whose `response_model` only describes it.

    pydantic would copy all the data, and refuses some that is valid: deep nesting, and half a surrogate pair.
    """
    return JsonResponse({"success": True, **fields})


class HttpError(RipperError):
    """Raised anywhere below a handler to respond with an error status."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        faults: Sequence[Fault] = (),
        headers: Mapping[str, str] | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.faults = faults
        self.headers = headers
        self.details = details or {}  # more keys for the body

    def response(self) -> Response:
        body: dict[str, Any] = {"success": False, "error": str(self), **self.details}
        if self.faults:
            body["faults"] = faults_json(self.faults)
        return JsonResponse(body, self.status, self.headers)


def invalid_request(*faults: Fault) -> HttpError:
    """Return a 422 error that lists `faults` both as text and as JSON."""
    return HttpError(422, "\n".join(map(str, faults)), faults=faults)


def faults_json(faults: Sequence[Fault]) -> list[dict[str, str]]:
    return [
        {"file": each.file, "place": _place(each), "cause": each.cause, "cure": each.cure} for each in faults
    ]


def _place(fault: Fault) -> str:
    """Return a place that goes down to a step's key, so that a form can show the fault beside its field."""
    return f"{fault.place}: {fault.key}" if isinstance(fault, StepKeyFault) else fault.place


def api_path(*parts: object) -> str:
    """Return the path of an API route, escaped for use as a link in a response."""
    return "/".join((API, *(quote(str(part), safe=":") for part in parts)))
