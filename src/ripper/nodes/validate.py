"""The `validate:schema` node. `schemacheck` finds the faults and words them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ripper import limits
from ripper.engine.context import Context
from ripper.engine.node import Config, node
from ripper.engine.state import State
from ripper.errors import Fault, InputError
from ripper.schemacheck import schema_problems, scraped_faults
from ripper.settings.model import Settings
from ripper.values import decode, encode

FAULTS_SHOWN = 5

_CONFIG = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "schema": {"type": "object", "description": "A JSON Schema; else the outputSchema setting."}
    },
}


def _checked_schema(config: Config) -> Mapping[str, Any] | None:
    if "schema" in config and (faults := schema_problems(config["schema"])):
        raise InputError(*(fault.within("schema") for fault in faults))
    return config.get("schema")


def _needs_a_schema(config: Config, settings: Settings) -> Iterator[Fault]:
    if "schema" not in config and settings.output_schema is None:
        yield Fault(
            "there is no schema to check against.", 'Give "schema" in its config, or set "outputSchema".'
        )


def _describes_an_object(schema: Mapping[str, Any]) -> bool:
    return schema["type"] == "object" if "type" in schema else "properties" in schema


@node(
    "validate:schema",
    ports=("valid", "invalid"),
    config_schema=_CONFIG,
    prepare=_checked_schema,
    check=_needs_a_schema,
)
def validate_schema(state: State, context: Context) -> str:
    """Check `output` against a JSON Schema. An object's schema checks each record of a list."""
    schema: Any = context.settings.output_schema if context.prepared is None else context.prepared
    output = decode(encode(state.output, lenient=True))
    with limits.Allowance():
        if isinstance(output, list) and _describes_an_object(schema):
            faults = [
                f.within(f"record {n}")
                for n, each in enumerate(output, 1)
                for f in scraped_faults(each, schema)
            ]
        else:
            faults = scraped_faults(output, schema)
    if not faults:
        return "valid"
    causes = [": ".join(filter(None, (fault.place, fault.cause))) for fault in faults[:FAULTS_SHOWN]]
    return context.fail(" ".join(causes), kind="invalid", port="invalid")
