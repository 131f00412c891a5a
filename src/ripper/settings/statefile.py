"""Loads `state.json` into `Settings`, and reports everything that is wrong with it at once.

The JSON goes through four steps: `--set`, `${NAME}`, the generated JSON Schema, and the converters that
`model` declares. A key that fails one step is left out of the next, so each mistake is reported once.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, Field, replace
from pathlib import Path
from typing import Any, get_args, get_origin

from ripper.errors import Fault, InputError
from ripper.jsonfile import as_json, read_json
from ripper.schemacheck import Schema, dotted, located_faults, shipped_schema, shown, without
from ripper.settings.converters import Converter, RelativeTo
from ripper.settings.credentials import HARMLESS_HEADER, credentials_in, credentials_in_input
from ripper.settings.declaration import Declaration, declared, section_type
from ripper.settings.model import CrawlerSettings, Settings
from ripper.settings.overrides import VariableExpander, apply_override, with_hashes
from ripper.settings.secrets import Secrets
from ripper.textfile import shown_path

Merge = Callable[[Mapping[str, Any], Mapping[str, Any]], Mapping[str, Any]]


def load_settings(
    source: Path | str | Mapping[str, Any],
    *,
    overrides: Sequence[str] = (),
    folder: Path | None = None,
    file: str = "settings",
) -> Settings:
    """The settings in a file or a mapping, changed by `--set` strings. InputError lists every fault.

    Paths are relative to `folder`: by default the file's own, or the current one for a mapping.
    `file` is the name that messages give to a mapping.
    """
    if isinstance(source, Mapping):
        folder, data = folder or Path(), as_json(source)
    else:
        path = Path(source)
        file, folder, data = shown_path(path), folder or path.parent, read_json(path)
    if not isinstance(data, dict):
        cure = 'For example {"dag": "crawl.dag.jsonld"}.'
        raise InputError(Fault(f"settings must be an object, not {shown(data)}.", cure, file=file))
    if "@type" in data or "entrypoint" in data:
        cure = 'Name it under "dag" in a state file, and give that file instead.'
        raise InputError(Fault("this is a DAG document, not a state file.", cure, file=file))

    schema = shipped_schema("settings")
    faults: list[Fault] = []
    for override in overrides:
        try:
            apply_override(data, override, schema)
        except InputError as error:
            faults += error.faults
    written = _without_nulls(data, schema)

    # The schema's faults quote values, so secrets are filled in only after it has been checked.
    expander = VariableExpander(os.environ, schema)
    data = expander.expand(written, secret=False)
    unset = {path for path, _ in expander.faults}
    located = located_faults(_without_plain_urls(data), schema)
    invalid = [(path, fault) for path, fault in located if not unset & {path, path[:-1]}]
    data = expander.expand(data, secret=True)
    invalid += expander.faults

    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (resolve would follow links)
    builder = _FieldBuilder(folder)
    values = builder.field_values(Settings, without(data, (path for path, _ in invalid)))
    faults += [fault for _, fault in invalid] + builder.faults
    if faults:
        raise InputError(*(fault.within(file=file) for fault in faults))
    secrets = Secrets(expander.secrets, credentials_in(data))
    stored = _storable(written, secrets, expander.secrets)
    return Settings(**values, folder=folder, file=file, secrets=secrets, written=written, stored=stored)


def _storable(written: Mapping[str, Any], secrets: Secrets, variables: Mapping[str, str]) -> dict[str, Any]:
    """The settings as the journal keeps them: without credentials, and with no variable's value.

    In `input`, a variable that is no credential is followed by a hash, so that runs can tell if it changed.
    """
    ordinary = {name: value for name, value in variables.items() if value not in secrets.credentials}
    stored: dict[str, Any] = dict(secrets.redact_given(written))
    if ordinary and "input" in stored:
        stored["input"] = with_hashes(stored["input"], ordinary)
    if "headers" in stored:  # a site may take its key in a header of any name
        stored["headers"] = {
            name: value if HARMLESS_HEADER.fullmatch(name) or "${" in value else "(not stored)"
            for name, value in stored["headers"].items()
        }
    return stored


def with_input(
    settings: Settings, given: Mapping[str, Any], merge: Merge, secret_keys: Iterable[str]
) -> Settings:
    """`settings` with a job's or a command's input laid over their own. A `${NAME}` in it stays text."""
    secrets = settings.secrets.including(credentials_in_input(given, secret_keys))
    public = secrets.redact_given(given)  # for `written` too, since a run's fingerprint is a hash of that
    return replace(
        settings,
        input=merge(settings.input, given),
        secrets=secrets,
        written={**settings.written, "input": merge(settings.written.get("input", {}), public)},
        stored={**settings.stored, "input": merge(settings.stored.get("input", {}), public)},
    )


def read_crawler(config: Mapping[str, Any], base_url: str | None) -> CrawlerSettings:
    """Read a node's config that has met the schema of `crawler`. InputError lists its faults."""
    builder = _FieldBuilder(Path(), base_url)
    values = builder.field_values(CrawlerSettings, config)
    if builder.faults:
        raise InputError(*builder.faults)
    return CrawlerSettings(**values)


def _without_plain_urls(data: dict[str, Any]) -> dict[str, Any]:
    """The schema asks only that each of `urls` be text, and takes long to find that out of thousands."""
    urls = data.get("urls")
    is_plain = isinstance(urls, list) and all(type(each) is str and each for each in urls)
    return {**data, "urls": []} if is_plain else data


def _without_nulls(data: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Drop the keys that are null, so that they take their defaults and `--set key=null` undoes the file.

    An unknown key stays, to be reported. So do the nulls inside a free-form object such as `input`.
    """
    known = schema.get("properties", {})
    kept = {}
    for key, value in data.items():
        if isinstance(value, dict) and "additionalProperties" in known.get(key, ()):
            kept[key] = _without_nulls(value, known[key])
        elif value is not None or (known and key not in known):
            kept[key] = value
    return kept


def _whole_number(number: float, _: RelativeTo) -> int:
    """JSON Schema counts 5.0 as an integer."""
    return int(number)


class _FieldBuilder:
    """Turns JSON that has passed the schema into the values of the model's fields.

    What a converter refuses is noted in `faults` and becomes None, so that the other keys are still checked.
    """

    def __init__(self, folder: Path, base_url: str | None = None) -> None:
        self.faults: list[Fault] = []
        self._base = RelativeTo(folder, base_url)

    def field_values(self, model: type, data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        """The constructor arguments of `model`. `prefix` leads its keys in messages, as in "crawler."."""
        values = {}
        for key, field, declaration in declared(model):
            place, section = prefix + key, section_type(field)
            if section and key in data:
                values[field.name] = section(**self.field_values(section, data[key], f"{place}."))
            elif section and field.default is not None:
                default: Any = field.default
                values[field.name] = replace(default, **self.field_values(section, {}, f"{place}."))
            elif key in data:
                values[field.name] = self._field_value(field, declaration, data[key], place)
            elif isinstance(field.default, Path):  # a default path is relative to the file too
                values[field.name] = self._convert(declaration.convert, str(field.default), place)
            elif field.default is field.default_factory is MISSING:  # the schema has reported it
                values[field.name] = None
            if place == "baseUrl":
                self._base = self._base._replace(url=values.get(field.name))
        return values

    def _field_value(self, field: Field[Any], declaration: Declaration, value: Any, place: str) -> Any:
        convert = declaration.convert
        if convert is None and int in (field.type, *get_args(field.type)):
            convert = _whole_number
        if isinstance(value, list):
            return tuple(self._convert(convert, each, place) for each in value)
        if get_origin(field.type) is tuple:  # one element was given without its list
            return (self._convert(convert, value, place),)
        if declaration.convert_key:
            keys = [self._convert(declaration.convert_key, key, place) for key in value]
            values = [self._convert(convert, each, dotted((place, key))) for key, each in value.items()]
            return dict(zip(keys, values, strict=True))
        return self._convert(convert, value, place)

    def _convert(self, convert: Converter | None, value: Any, place: str) -> Any:
        if convert is None or isinstance(value, bool):  # a switch, as in `"sitemaps": true`
            return value
        try:
            return convert(value, self._base)
        except InputError as error:
            self.faults += [fault if fault.file else fault.within(place) for fault in error.faults]
        except OSError as error:
            self.faults.append(Fault(f"{shown(value)} cannot be used: {error.strerror}.", place=place))
        return None
