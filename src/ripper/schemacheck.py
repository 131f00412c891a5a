"""Validates values against JSON Schemas, and turns jsonschema's errors into faults in plain words.

Settings, documents, node configs, API requests and users' own schemas are all checked here. jsonschema's own
messages quote whole values in Python's notation and give no cure, so most of them are reworded. A `$ref` is
never fetched. `shown`, `dotted` and `either` format values, key paths and lists for any message.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from ripper.errors import Fault, did_you_mean, nearest, printable
from ripper.patterns import compile_pattern

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = Mapping[str, Any]
KeyPath = tuple[str | int, ...]

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "const": "must be {}",
    "pattern": "must match {}",
    "format": "must be a valid {}",
}
_SIZES = {"Length": "characters", "Items": "elements", "Properties": "keys"}
_REF_CURE = 'Ripper fetches no schema: put the definition under "$defs" and refer to it as "#/$defs/name".'


@cache
def shipped_schema(name: str) -> Schema:
    """One of the package's own schemas: "settings" or "dag". It is shared, so do not change it."""
    schema: Schema = json.loads((files("ripper") / "schemas" / f"{name}.schema.json").read_bytes())
    return schema


def schema_faults(value: Any, schema: Schema) -> list[Fault]:
    """Every way in which `value` fails `schema`, each placed by its dotted path."""
    return [fault for _, fault in located_faults(value, schema)]


def scraped_faults(value: Any, schema: Schema) -> list[Fault]:
    """`schema_faults` for scraped data. Raises LimitError if a pattern in the schema takes too long on it."""
    # Where jsonschema meets "$schema", as after a "$ref" to the root, it goes back to its own validator.
    plain = {key: each for key, each in schema.items() if key != "$schema"}
    return [fault for _, fault in _located(_timed_validator_class(_dialect(schema)), value, plain)]


def located_faults(value: Any, schema: Schema, **options: Any) -> list[tuple[KeyPath, Fault]]:
    """`schema_faults`, each with the path of the key that is wrong, unknown or missing."""
    return _located(_validator_class(_dialect(schema)), value, schema, **options)


def _located(validator_class: Any, value: Any, schema: Schema, **options: Any) -> list[tuple[KeyPath, Fault]]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = validator_class(schema, registry=Registry(), **options)
    try:
        return list(dict.fromkeys(_faults_from(validator.iter_errors(value))))
    except Unresolvable as error:
        return [((), Fault(f"the schema's $ref {shown(error.ref)} leads nowhere.", _REF_CURE))]
    except RecursionError:
        return [((), Fault("nested too deeply to check, or the schema's $ref leads back to itself."))]


def schema_problems(schema: Any) -> list[Fault]:
    """What makes a user's schema itself invalid."""
    from jsonschema import FormatChecker

    if not isinstance(schema, Mapping):
        return [Fault(f"a schema must be an object, not {shown(schema)}.", 'For example {"type": "object"}.')]
    metaschema = _validator_class(_dialect(schema)).META_SCHEMA
    located = located_faults(schema, metaschema, format_checker=FormatChecker(["regex"]))
    return [fault for _, fault in located] or list(_dangling_references(schema))


def shown(value: Any) -> str:
    """A value for a message: short JSON for a scalar, and only the kind for a list or an object."""
    if isinstance(value, Mapping | list | tuple):
        return "an object" if isinstance(value, Mapping) else "a list"
    text = printable(json.dumps(value, ensure_ascii=False, default=repr))
    return text if len(text) <= 100 else text[:97] + "..."


def dotted(path: Iterable[str | int]) -> str:
    """A key path as a message shows it: `crawler.startUrls[0]`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{printable(step)}" for step in path)
    return "".join(steps).removeprefix(".")


def either(words: Iterable[str], last: str = "or") -> str:
    """The distinct words as a phrase: "a, b or c"."""
    *others, final = dict.fromkeys(words)
    return f"{', '.join(others)} {last} {final}" if others else final


def without(value: Any, paths: Iterable[KeyPath]) -> Any:
    """A copy of `value` that lacks what is at `paths`, so that the rest can still be checked."""
    below: dict[str | int, list[KeyPath]] = {}
    for path in filter(None, paths):
        below.setdefault(path[0], []).append(path[1:])
    if not below or not isinstance(value, dict | list):
        return value
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {key: without(each, below.get(key, ())) for key, each in pairs if () not in below.get(key, ())}
    return kept if isinstance(value, dict) else list(kept.values())


def _dialect(schema: Schema) -> str:
    dialect = schema.get("$schema") if isinstance(schema, Mapping) else None
    return dialect if isinstance(dialect, str) else ""


@cache
def _validator_class(dialect: str) -> Any:
    """The dialect's validator, which also takes tuples for lists and mappings for objects."""
    from jsonschema import Draft202012Validator, validators

    base: Any = validators.validator_for({"$schema": dialect}, default=Draft202012Validator)
    types = base.TYPE_CHECKER.redefine_many(
        {
            "array": lambda _, value: isinstance(value, list | tuple),
            "object": lambda _, value: isinstance(value, dict | Mapping),
        }
    )
    return validators.extend(base, type_checker=types)  # type: ignore[no-untyped-call]


@cache
def _timed_validator_class(dialect: str) -> Any:
    """`_validator_class`, with the keywords that run regexes put under the time limit of `patterns`."""
    from jsonschema import ValidationError, validators

    base = _validator_class(dialect)

    def pattern(_: Any, source: str, value: Any, __: Schema) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _matches_any([source], value):
            yield ValidationError(f"does not match {source}")

    def pattern_properties(validator: Any, patterns: Schema, value: Any, _: Schema) -> Iterator[Any]:
        for source, inner in patterns.items():
            for key in value if validator.is_type(value, "object") else ():
                if _matches_any([source], key):
                    yield from validator.descend(value[key], inner, path=key, schema_path=source)

    def additional_properties(validator: Any, inner: Any, value: Any, schema: Schema) -> Iterator[Any]:
        if validator.is_type(value, "object"):
            matched = {key: True for key in value if _matches_any(schema.get("patternProperties", ()), key)}
            known = {"properties": {**schema.get("properties", {}), **matched}}
            yield from base.VALIDATORS["additionalProperties"](validator, inner, value, known)

    keywords = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
    }
    return validators.extend(base, keywords)  # type: ignore[no-untyped-call]


def _matches_any(patterns: Iterable[str], text: str) -> bool:
    return any(compile_pattern(source).search(text) for source in patterns)


def _dangling_references(schema: Schema) -> Iterator[Fault]:
    from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    root = specification_with(_dialect(schema), default=DRAFT202012).create_resource(schema)
    pending = [(root, REGISTRY.resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        reference = resource.contents.get("$ref") if isinstance(resource.contents, Mapping) else None
        try:
            if isinstance(reference, str):
                resolver.lookup(reference)
        except (Unresolvable, ValueError):
            yield Fault(f"$ref {shown(reference)} leads nowhere.", _REF_CURE)
        pending += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]


def _faults_from(errors: Iterable[ValidationError]) -> Iterator[tuple[KeyPath, Fault]]:
    for error in errors:
        path = tuple(error.absolute_path)
        if error.validator == "additionalProperties":
            yield from _unknown_key_faults(error, path)
        elif error.validator == "required" and isinstance(error.validator_value, list):
            yield from _missing_key_faults(error, path)
        elif error.validator in ("anyOf", "oneOf") and error.context:
            yield from _alternative_faults(error, path)
        elif "propertyNames" in error.schema_path:
            yield (
                (*path, str(error.instance)),
                Fault(f"a key {_cause(error)}.", _cure(error), dotted(path)),
            )
        else:
            yield path, Fault(f"{_cause(error)}.", _cure(error), dotted(path))


def _keyword(error: ValidationError, name: str) -> Any:
    """The value of another keyword in the schema that `error` comes from, or {}."""
    return error.schema.get(name, {}) if isinstance(error.schema, Mapping) else {}


def _undeclared_keys(error: ValidationError) -> list[str]:
    known, patterns = _keyword(error, "properties"), _keyword(error, "patternProperties")
    instance: Any = error.instance
    return [key for key in instance if key not in known and not _matches_any(patterns, key)]


def _unknown_key_faults(error: ValidationError, path: KeyPath) -> Iterator[tuple[KeyPath, Fault]]:
    known = _keyword(error, "properties")
    listed = [key for key in known if not key.startswith("$")]
    for key in _undeclared_keys(error):
        # The key may belong one level down, as "maxPages" does in "crawler".
        nested = [f"{name}.{key}" for name, inner in known.items() if _has_property(inner, key)]
        cure = did_you_mean(nested[0], nested) if nested else did_you_mean(str(key), known)
        if not cure:
            cure = f"The keys here are {either(listed, 'and')}." if 0 < len(listed) <= 16 else "Remove it."
        yield (*path, key), Fault(f"unknown key {shown(key)}.", cure, dotted(path))


def intended_key(key: str, known: Schema) -> str | None:
    """The property in `known` that an unknown key misspells. None if the key belongs one level down."""
    is_misplaced = any(_has_property(inner, key) for inner in known.values())
    return None if is_misplaced else nearest(key, known)


def _has_property(schema: Any, key: str) -> bool:
    return isinstance(schema, Mapping) and key in schema.get("properties", ())


def _missing_key_faults(error: ValidationError, path: KeyPath) -> Iterator[tuple[KeyPath, Fault]]:
    instance: Any = error.instance
    required: Any = error.validator_value
    known = _keyword(error, "properties")
    closed = _keyword(error, "additionalProperties") is False
    # A misspelt key is one mistake, and is reported as the unknown key.
    guesses = {nearest(str(key), known) for key in _undeclared_keys(error)} if closed else set()
    for key in required:
        if key not in instance and key not in guesses:
            about = known[key].get("description") if isinstance(known.get(key), Mapping) else None
            cure = f"Add it. {about}" if about else ""
            yield (*path, key), Fault(f"the key {shown(key)} is missing.", cure, dotted(path))


def _alternative_faults(error: ValidationError, path: KeyPath) -> Iterator[tuple[KeyPath, Fault]]:
    """The faults of a failed `anyOf` or `oneOf`, against the alternative that was most likely meant."""
    branches: dict[str | int, list[ValidationError]] = {}
    for inner in error.context or ():
        branches.setdefault(inner.relative_schema_path[0], []).append(inner)
    wrong_type = [e for e in error.context or () if e.validator == "type" and not e.relative_path]
    ruled_out = {inner.relative_schema_path[0] for inner in wrong_type}
    possible = [errors for index, errors in branches.items() if index not in ruled_out]
    if not possible:
        wanted = either(name for inner in wrong_type for name in _type_names(inner.validator_value))
        yield path, Fault(f"must be {wanted}, not {shown(error.instance)}.", "", dotted(path))
    elif len(possible) > 1 and all(_only_lacks_a_key(errors) for errors in possible):
        keys: list[Any] = [errors[0].validator_value for errors in possible]
        yield path, Fault(f"needs the key {either(shown(key[0]) for key in keys)}.", "", dotted(path))
    else:
        nearest = min(possible, key=len)
        yield from _faults_from(nearest)


def _only_lacks_a_key(errors: Sequence[ValidationError]) -> bool:
    first = errors[0]
    lone = isinstance(first.validator_value, list) and len(first.validator_value) == 1
    return len(errors) == 1 and first.validator == "required" and not first.relative_path and lone


def _type_names(types: Any) -> list[str]:
    return [_TYPES.get(str(name), str(name)) for name in ([types] if isinstance(types, str) else types)]


def _cause(error: ValidationError) -> str:
    keyword, found = str(error.validator), shown(error.instance)
    wanted: Any = error.validator_value
    if keyword == "type":
        return f"must be {either(_type_names(wanted))}, not {found}"
    if keyword == "enum" and wanted:
        return f"must be {either(map(shown, wanted))}, not {found}"
    if keyword in _BOUNDS:
        return f"{_BOUNDS[keyword].format(shown(wanted))}, not {found}"
    if keyword[3:] in _SIZES:  # minLength, maxItems and so on
        if keyword.startswith("min") and wanted == 1:
            return "must not be empty"
        bound = "at least" if keyword.startswith("min") else "at most"
        return f"must have {bound} {wanted} {_SIZES[keyword[3:]]}"
    others = {"uniqueItems": "must not repeat an element", "oneOf": "fits more than one of the allowed forms"}
    return others.get(keyword) or printable(error.message[:200])


def _cure(error: ValidationError) -> str:
    value = error.instance
    wanted: Any = error.validator_value
    if error.validator == "enum" and isinstance(value, str):
        return did_you_mean(value, (each for each in wanted if isinstance(each, str)))
    if error.validator != "type":
        return ""
    if isinstance(value, str):
        if "boolean" in wanted and value.lower() in ("true", "false"):
            return f"Write {value.lower()}, without quotes."
        if ("integer" in wanted or "number" in wanted) and re.fullmatch(r"-?[0-9]{1,20}", value):
            return f"Write {int(value)}, without quotes."
        return f"Write [{shown(value)}]." if "array" in wanted else ""
    return "Put it in quotes." if "string" in wanted and isinstance(value, int | float) else ""
