"""The JSON Schemas of the API's requests and responses, and shorthands for writing them.

Routes use them in their declarations. `COMPONENTS` has the named ones, which `ref` points to.
"""

from __future__ import annotations

from typing import get_args

from ripper.schemacheck import Schema
from ripper.server.jobs.model import STATUSES, Kind
from ripper.stepgraph.validation import STEP_SCHEMA

TEXT: Schema = {"type": "string"}
COUNT: Schema = {"type": "integer", "minimum": 0}
OBJECT: Schema = {"type": "object"}
STATUS: Schema = {"type": "string", "enum": list(STATUSES)}
TEXT_OR_NULL: Schema = {"type": ["string", "null"]}
_OBJECT_OR_NULL: Schema = {"type": ["object", "null"]}
_TIME: Schema = {"type": ["string", "null"], "format": "date-time"}


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def many(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def record(required: dict[str, Schema], optional: dict[str, Schema] | None = None) -> Schema:
    """Return the schema of an object, from the schemas of its required and its optional keys."""
    return {"type": "object", "required": list(required), "properties": {**required, **(optional or {})}}


def closed(schema: Schema) -> Schema:
    """Return an object's schema with unknown keys refused."""
    return {**schema, "additionalProperties": False}


ACCEPTED: dict[str, Schema] = {
    "jobId": TEXT,
    "status": STATUS,
    "queuePosition": {**COUNT, "description": "1 for the job that starts next; 0 once it has started."},
}
_JOB_IN_BRIEF: dict[str, Schema] = {
    "id": TEXT,
    "service": TEXT,
    "kind": {"enum": list(get_args(Kind))},
    "status": STATUS,
    "input": OBJECT,
    "error": TEXT_OR_NULL,
    "attempts": {**COUNT, "description": "How often it has started: above 1 if it resumed after a restart."},
    "createdAt": _TIME,
    "startedAt": _TIME,
    "endedAt": _TIME,
}
_STEP: dict[str, Schema] = {"id": TEXT, "script": TEXT}
_STEP_EXTRAS: dict[str, Schema] = {
    key: schema for key, schema in STEP_SCHEMA["properties"].items() if key not in _STEP
}

COMPONENTS: dict[str, Schema] = {
    "Fault": record({"file": TEXT, "place": TEXT, "cause": TEXT, "cure": TEXT}),
    "Error": record({"success": {"const": False}, "error": TEXT}, {"faults": many(ref("Fault"))}),
    "JobInBrief": record(_JOB_IN_BRIEF),
    "Job": record(
        {
            **_JOB_IN_BRIEF,
            "queuePosition": ACCEPTED["queuePosition"],
            "result": {
                "description": "A step graph's last result, or a scraper's summary and first records."
            },
            "steps": many(OBJECT),
            "pages": many(OBJECT),
            "progress": _OBJECT_OR_NULL,
            "repair": _OBJECT_OR_NULL,
        }
    ),
    "Service": record(
        {
            "name": TEXT,
            "kind": {"enum": ["steps", "scraper"]},
            "description": TEXT,
            "file": TEXT,
            "targetUrl": TEXT_OR_NULL,
            "inputSchema": OBJECT,
            "outputSchema": _OBJECT_OR_NULL,
        }
    ),
    "Step": record(_STEP, _STEP_EXTRAS),
    "StepChanges": record({}, {**_STEP, **_STEP_EXTRAS}),
    "StepGraph": record(
        {"targetUrl": TEXT, "steps": many(ref("Step"))},
        {
            "name": TEXT,
            "inputSchema": _OBJECT_OR_NULL,
            "outputSchema": _OBJECT_OR_NULL,
            "config": _OBJECT_OR_NULL,
        },
    ),
    "Drawing": record({"name": TEXT, "svg": TEXT}),
}
