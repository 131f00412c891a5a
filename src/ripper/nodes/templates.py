"""Fills the `{{path}}` placeholders in a node's config with values from state.

The values may have been scraped, so `fill_url` escapes each one for its place in the URL.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from ripper.errors import NodeError
from ripper.values import encode

Lookup = Callable[[str], Any]

_PLACEHOLDER = re.compile(r"\{\{\s*([^\s{}\"']+)\s*\}\}")
_IN_AUTHORITY = re.compile(r"(?:https?:)?//[^/?#]*", re.IGNORECASE)
_WHOLE_URL = re.compile(r"https?://", re.IGNORECASE)


def as_text(value: Any) -> str:
    """Return a string as it is, None as "", and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else encode(value).decode()


def fill(template: Any, lookup: Lookup) -> Any:
    """Fill the strings in a JSON value. One that is only `{{path}}` becomes the value itself."""
    if isinstance(template, Mapping):
        return {key: fill(each, lookup) for key, each in template.items()}
    if isinstance(template, list | tuple):
        return [fill(each, lookup) for each in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return lookup(whole[1])
    return _PLACEHOLDER.sub(lambda match: as_text(lookup(match[1])), template)


def fill_url(template: str, lookup: Lookup) -> str:
    """Fill a URL, escaping each value so that it stays within its path segment or query parameter.

    A value is not escaped if it is the whole template, or an absolute URL at its start. An unset value is
    empty in the query, and raises NodeError anywhere before it.
    """
    filled, end = "", 0
    for match in _PLACEHOLDER.finditer(template):
        filled, end = filled + template[end : match.start()], match.end()
        value = lookup(match[1])
        if value is None and "?" not in filled:
            raise NodeError(f'the URL "{template}" needs {match[1]}, which is not set', kind="invalid")
        text = as_text(value)
        if match[0] == template or (not filled and _WHOLE_URL.match(text)):
            filled = text.rstrip("/") if template.startswith("/", end) else text
            continue
        escaped = quote(text, safe=":" if _IN_AUTHORITY.fullmatch(filled) else "", errors="replace")
        segment = filled.rpartition("/")[2] + escaped + re.split("[/?#]", template[end:])[0]
        if "?" not in filled and escaped and segment in (".", ".."):
            raise NodeError(
                f'{match[1]} is "{text}", which would leave its place in "{template}"', kind="invalid"
            )
        filled += escaped
    return filled + template[end:]


def placeholders_in(template: str) -> Iterator[tuple[str, str, str]]:
    """Yield each placeholder's path, with the template's text before it and after it."""
    for match in _PLACEHOLDER.finditer(template):
        yield match[1], template[: match.start()], template[match.end() :]


def names_its_host(template: str) -> bool:
    """Whether the URL's host is written out, so that no scraped value can choose it."""
    authority = _IN_AUTHORITY.match(template)
    return authority is not None and "{{" not in authority[0]


def form_pairs(fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a form's names and values. A list repeats its name, and None leaves the field out."""
    for name, value in fields.items():
        values = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        yield from ((name, as_text(each)) for each in values if each is not None)
