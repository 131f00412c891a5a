"""Writes one service's API documentation in Markdown, for the route `/services/{name}/markdown`.

The text is complete enough for a program or a language model to call the service from it alone.
"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ripper.schemacheck import Schema
from ripper.server.responses import API, api_path
from ripper.server.services.input_schema import listed, properties_of

_EXAMPLE_BY_TYPE: Mapping[str, Any] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
_RESULTS = {
    "steps": "`job.result` is what the last step returned.",
    "scraper": "`job.result` has the run's counts, and its first records in `data`. For all of them, call"
    f" `GET {API}/jobs/JOB_ID/records`, and pass each reply's `next` as `?after=` until it is null.",
}
_TEMPLATE = """\
# {name}

{description}Send the API key in the `X-API-Key` header of every request. Every reply is JSON with `success`,
and with `error` when that is false.

## Start a job

{start}

The reply is `202` with `jobId`, `status` and `queuePosition`. Add an `Idempotency-Key` header to make
the request safe to repeat. `422` means that the input is invalid, and `429` that the queue is full.

## Wait for it

{wait}

Ask again while `job.status` is `queued` or `running`. It ends as `completed`, `failed` (see `job.error`)
or `cancelled`. `POST {api}/jobs/JOB_ID/cancel` stops it.

## Input

{input}

## Result

{result}
"""


def markdown_of(service: Mapping[str, Any], base: str) -> str:
    """Document a service, given its `summary()` and the server's URL."""
    schema, output = service["inputSchema"], service["outputSchema"]
    curl = 'curl -H "X-API-Key: $RIPPER_API_KEY"'
    url = shlex.quote(base + api_path("services", service["name"], "execute"))
    body = shlex.quote(json.dumps({"input": _example(schema)}, ensure_ascii=False))
    about_output = f"\n\n{_json_block(output)}" if output else ""
    return _TEMPLATE.format(
        name=_inline(service["name"]),
        description=f"{_inline(service['description'])}\n\n" if service["description"] else "",
        start=_block("sh", f"{curl} -H 'Content-Type: application/json' \\\n  -d {body} \\\n  {url}"),
        wait=_block("sh", f"{curl} {shlex.quote(f'{base}{API}/jobs/JOB_ID/wait?timeout=120')}"),
        api=API,
        input="".join(_table(schema)) + _json_block(schema),
        result=_RESULTS[service["kind"]] + about_output,
    )


def _types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [each for each in (types if isinstance(types, list) else [types]) if isinstance(each, str)]


def _example(schema: Schema) -> dict[str, Any]:
    """Make up an input: the keys that have a suggested value, and the required ones with a stand-in."""
    example = {}
    for name, each in properties_of(schema).items():
        given = [each[key] for key in ("default", "const") if key in each]
        given += [*listed(each, "examples"), *listed(each, "enum"), *filter(None, [each.get("minimum")])]
        if given or name in listed(schema, "required"):
            example[name] = given[0] if given else _EXAMPLE_BY_TYPE.get(next(iter(_types(each)), ""), "text")
    return example


def _table(schema: Schema) -> Iterator[str]:
    if properties := properties_of(schema):
        yield "| Key | Type | Required | |\n|---|---|---|---|\n"
        for name, each in properties.items():
            required = "yes" if name in listed(schema, "required") else "no"
            cells = (name, " or ".join(_types(each)) or "any", required, each.get("description", ""))
            yield f"| {' | '.join(map(_inline, cells))} |\n"
        yield "\n"


def _inline(text: str) -> str:
    """Return text as one line, with Markdown's special characters escaped."""
    return re.sub(r"[\\`*\[\]<>|#]", r"\\\g<0>", " ".join(text.split()))


def _json_block(value: object) -> str:
    return _block("json", json.dumps(value, indent=2, ensure_ascii=False))


def _block(language: str, text: str) -> str:
    """Return a code block whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
