"""The base classes of the API's pydantic models, and the models that several modules of routes share.

A model's name and docstring are public: FastAPI puts them in the OpenAPI description.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, RootModel
from pydantic.alias_generators import to_camel

from ripper.graph.draw.svg import svg
from ripper.graph.model import DAG
from ripper.stepgraph.validation import STEP_SCHEMA
from ripper.values import decode, encode


def _in_json_form(value: object) -> Any:
    """Give a value the form that it has in Ripper's files. pydantic cannot write half of a surrogate pair."""
    return decode(encode(value, lenient=True))


# Use this for whatever comes from a site or a user's file.
JsonObject = Annotated[dict[str, Any], BeforeValidator(_in_json_form)]


class Body(BaseModel):
    """A request's body. An unknown key is refused, and no value is converted to another type."""

    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel)


class Part(BaseModel):
    """An object in a reply. Its keys are in camel case, and a later release may add to them."""

    model_config = ConfigDict(
        extra="allow",
        alias_generator=to_camel,
        validate_by_name=True,
        json_schema_serialization_defaults_required=True,
    )


class Reply(Part):
    """The request succeeded."""

    success: Literal[True] = True


class Fault(Part):
    file: str
    place: str
    cause: str
    cure: str


class Error(BaseModel):
    success: Literal[False]
    error: str
    faults: list[Fault] = []


# Steps and step graphs pass through as plain objects, whose keys are only described here. `ripper.stepgraph`
# checks them, so that the API and the files have the same rules and the same messages.
class Step(RootModel[JsonObject]):
    model_config = ConfigDict(json_schema_extra=dict(STEP_SCHEMA))


class StepChanges(RootModel[JsonObject]):
    model_config = ConfigDict(json_schema_extra={"properties": STEP_SCHEMA["properties"]})


class StepGraph(RootModel[JsonObject]):
    model_config = ConfigDict(
        json_schema_extra={
            "required": ["targetUrl", "steps"],
            "properties": {
                "name": {"type": "string"},
                "targetUrl": {"type": "string"},
                "steps": {"type": "array", "items": dict(STEP_SCHEMA)},
                **{key: {"type": ["object", "null"]} for key in ("inputSchema", "outputSchema", "config")},
            },
        }
    )


class Drawing(Part):
    name: str
    svg: str


class Drawings(Reply):
    graphs: list[Drawing]


def drawings(dags: Iterable[DAG]) -> list[Drawing]:
    return [Drawing(name=dag.name, svg=svg(dag)) for dag in dags]
