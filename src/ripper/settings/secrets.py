"""Keeps values read from the environment out of everything that is stored or printed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

# Shorter values turn up by chance in ordinary text, which replacing them would wreck.
MIN_SECRET_LENGTH = 4


class Secrets:
    """Swaps secrets for `${NAME}` and back.

    An encoded secret keeps its encoding's name (`${NAME:url}`), so that `restore(redact(text)) == text`.
    """

    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._marks: dict[str, str] = {}
        for name, value in (values or {}).items():
            if len(value) >= MIN_SECRET_LENGTH:
                for suffix, form in _forms(value):
                    self._marks.setdefault(form, f"${{{name}{suffix}}}")
        # Text that already reads `${NAME}` gains a `!`, or restoring it would put the secret into it.
        self._forms = {mark: form for form, mark in self._marks.items()}
        marks = f"\\$\\{{(?P<bangs>!*)(?P<name>{_any_of(mark[2:-1] for mark in self._forms)})\\}}"
        self._to_restore = re.compile(marks)
        self._to_redact = re.compile(f"(?P<secret>{_any_of(self._marks)})|{marks}")
        self._encoded = {form.encode(errors="replace"): mark.encode() for form, mark in self._marks.items()}
        in_query = f'([?&][^\\s=&"]*=)({_any_of(self._marks)})(?![^\\s&#")>])'
        self._in_query = re.compile(in_query.encode(errors="replace"))

    def __bool__(self) -> bool:
        return bool(self._marks)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def redact(self, text: str) -> str:
        """`text` with every secret, plain or encoded, replaced by its name."""
        if not self._marks or ("${" not in text and not any(form in text for form in self._marks)):
            return text
        return self._to_redact.sub(self._redacted, text)

    def redact_queries(self, data: bytes) -> bytes:
        """Only secrets that are a whole value in a URL's query. Elsewhere, scraped data is left as it is."""
        if not self._marks or not any(form in data for form in self._encoded):
            return data
        return self._in_query.sub(lambda match: match[1] + self._encoded[match[2]], data)

    def restore(self, text: str) -> str:
        """The text that `redact` was given."""
        if not self._marks or "${" not in text:
            return text
        return self._to_restore.sub(self._restored, text)

    def _redacted(self, match: re.Match[str]) -> str:
        return self._marks[match[0]] if match["secret"] else "${!" + match[0][2:]

    def _restored(self, match: re.Match[str]) -> str:
        return "${" + match[0][3:] if match["bangs"] else self._forms[match[0]]


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of `texts`, so that a secret that holds another is replaced whole."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _forms(value: str) -> Iterator[tuple[str, str]]:
    raw = value.encode("utf-8", "surrogateescape")
    yield "", value
    yield ":url", quote(raw, safe="")
    yield ":form", quote_plus(raw)
    yield ":path", quote(raw)
    # What a browser's URL parser leaves unescaped in a query.
    yield ":query", quote(raw, safe="!$%&()*+,/:;=?@[\\]^`{|}")
    yield ":json", json.dumps(value, ensure_ascii=False)[1:-1]
    yield ":ascii", json.dumps(value)[1:-1]
