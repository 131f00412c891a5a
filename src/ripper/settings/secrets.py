"""Keeps values read from the environment out of everything that is stored or printed.

`load_settings` gathers the variables that secret settings use into `Settings.secrets`. Code that stores or
prints text calls `redact`, and code that reads it back for a resumed run calls `restore`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

# Shorter values turn up by chance in ordinary text, which replacing them would wreck.
MIN_SECRET_LENGTH = 4


class Secrets:
    """Swaps secrets for `${NAME}` and back.

    An encoded secret keeps its encoding's name (`${NAME:url}`), so that `restore(redact(text)) == text`.
    """

    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._placeholders: dict[str, str] = {}  # by each form in which a secret may appear
        for name, value in (values or {}).items():
            if len(value) >= MIN_SECRET_LENGTH:
                for suffix, form in _encodings(value):
                    self._placeholders.setdefault(form, f"${{{name}{suffix}}}")
        self._values = {mark: form for form, mark in self._placeholders.items()}
        # Text that already reads `${NAME}` is redacted to `${!NAME}`, or `restore` would put the secret in.
        names = _any_of(mark[2:-1] for mark in self._values)
        placeholder = f"\\$\\{{(?P<bangs>!*)(?P<name>{names})\\}}"
        self._to_restore = re.compile(placeholder)
        self._to_redact = re.compile(f"(?P<secret>{_any_of(self._placeholders)})|{placeholder}")
        self._encoded = {
            form.encode(errors="replace"): mark.encode() for form, mark in self._placeholders.items()
        }
        in_query = f'([?&][^\\s=&"]*=)({_any_of(self._placeholders)})(?![^\\s&#")>])'
        self._in_query = re.compile(in_query.encode(errors="replace"))

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def redact(self, text: str) -> str:
        """`text` with every secret, plain or encoded, replaced by its name."""
        if not self._placeholders or (
            "${" not in text and not any(form in text for form in self._placeholders)
        ):
            return text
        return self._to_redact.sub(self._redacted, text)

    def redact_json(self, value: Any) -> Any:
        """A JSON value with each string in it redacted. Keys are left as they are."""
        if not self._placeholders:
            return value
        if isinstance(value, dict):
            return {key: self.redact_json(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.redact_json(each) for each in value]
        return self.redact(value) if isinstance(value, str) else value

    def redact_queries(self, data: bytes) -> bytes:
        """Redact only secrets that are a whole value in a URL's query, so other scraped data stays intact."""
        if not self._placeholders or not any(form in data for form in self._encoded):
            return data
        return self._in_query.sub(lambda match: match[1] + self._encoded[match[2]], data)

    def restore(self, text: str) -> str:
        """The text that `redact` was given."""
        if not self._placeholders or "${" not in text:
            return text
        return self._to_restore.sub(self._restored, text)

    def _redacted(self, match: re.Match[str]) -> str:
        return self._placeholders[match[0]] if match["secret"] else "${!" + match[0][2:]

    def _restored(self, match: re.Match[str]) -> str:
        return "${" + match[0][3:] if match["bangs"] else self._values[match[0]]


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of `texts`, so that a secret that holds another is replaced whole."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _encodings(value: str) -> Iterator[tuple[str, str]]:
    """The forms in which a secret may appear, each with the suffix of its placeholder."""
    raw = value.encode("utf-8", "surrogateescape")
    yield "", value
    yield ":url", quote(raw, safe="")
    yield ":form", quote_plus(raw)
    yield ":path", quote(raw)
    # What a browser's URL parser leaves unescaped in a query.
    yield ":query", quote(raw, safe="!$%&()*+,/:;=?@[\\]^`{|}")
    yield ":json", json.dumps(value, ensure_ascii=False)[1:-1]
    yield ":ascii", json.dumps(value)[1:-1]
