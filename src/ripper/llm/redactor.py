"""Masks what a model must not see: secrets, input values, credentials and anything like a token.

There are two mechanisms. Known values are replaced wherever they occur, in the encodings that a page may give
them. Unknown ones are recognised by their shape: a value after a name such as "token", a query value, a JWT,
a UUID, or a long random-looking string. Everything in a prompt that comes from a page or an error goes
through one `Redactor`.
"""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from ripper.settings.model import Settings
from ripper.settings.secrets import MIN_SECRET_LENGTH

HIDDEN = "[hidden]"

# The names under which pages keep secrets.
_NAMES = (
    r"csrf|xsrf|token|secret|passw|pwd|nonce|session|sessid|cookie|bearer|jwt|credential|signature|api.?key"
    r"|access.?key|authenticity|authoriz|viewstate|(?<![a-z])(?:auth|sid|sig|key|otp|pin|pass|ticket)(?![a-z])"
)
SENSITIVE_NAME = re.compile(_NAMES, re.IGNORECASE)

_LABELLED = re.compile(
    rf"((?:{_NAMES})[\w-]{{0,20}}\\?[\"']?(?: ?[:=] ?|(?<=bearer) )\\?[\"']?(?:bearer )?)[\w.~+/=%-]{{6,}}",
    re.IGNORECASE,
)
_LONG_STRING = re.compile(r"[A-Za-z0-9_+=-]{16,}")
_JWT = re.compile(r"\beyJ[\w-]{4,}(?:\.[\w-]+){1,4}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_USERINFO = re.compile(r"(?<=//)[^/?#\s@]{1,200}@")
_PARAMETER = re.compile(r"([?&;#])([\w.%\[\]-]{1,60})=([^&;#\s\"'<>]*)")
_PAGING = re.compile(r"p|pg|page|paged|offset|start|from|limit", re.IGNORECASE)
# A quoted text in a fault. The first form is the extractor's for a value that it cannot convert, in which
# quotes are not escaped.
_QUOTED = re.compile(r'(?s:(?<=": )".{0,80}?"(?= (?:is|has|could|holds)\b))|"(?:[^"\\]|\\.)*"?')
_WORD = re.compile(r"\w{3,}")
_PLAIN_WORD = re.compile(r"[a-z]+|.{1,3}", re.DOTALL)


class Redactor:
    """Starts with the secrets, inputs and credentials of the settings, and learns more from each page."""

    def __init__(self, settings: Settings, given: Any = None) -> None:
        """`given` is a step graph's input."""
        self._secrets = settings.secrets
        self._marks: dict[str, str] = {}
        self._patterns: dict[bool, re.Pattern[str]] = {}
        self._withheld: set[str] = set()
        for source in (given, settings.input):
            for name, value in _leaves(source, ""):
                self.hide(value, f"{{{{{name or 'input'}}}}}")
        for name, value in settings.headers.items():
            if SENSITIVE_NAME.search(name):
                self.hide_credential(value)

    def hide(self, value: str, mark: str = HIDDEN) -> None:
        """Replaces `value` by `mark` from now on, in any letter case and in URL, JSON or HTML encoding."""
        plain = " ".join(value.split())
        raw = value.encode(errors="replace")
        forms = (value, plain, quote(raw, safe=""), quote(raw), quote_plus(raw), html.escape(value))
        for form in (*forms, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
            if plain and form.lower() not in self._marks:
                self._marks[form.lower()] = mark
                self._patterns.clear()

    def hide_credential(self, header: str) -> None:
        """Hides each part of a header on its own, since a page may repeat just the token or one cookie."""
        for part in re.split(r"[;,]", header):
            value = part.strip().partition("=")[2].strip('="') or part.strip().rpartition(" ")[2]
            if len(value) >= 6:
                self.hide(value)

    def withhold(self, value: str) -> None:
        """Hides a form field's value in faults only. In the page it may well be the name of the product."""
        if len(value.strip()) >= 6:
            self._withheld.add(value.strip())

    def fault(self, fault: str, known: str) -> str:
        """Redacts a fault before it goes back to the model. `known` is all that the model has read and
        written.

        An error quotes what a selector found, so an answer could use errors to read what the snapshot leaves
        out. A quotation is therefore kept only if all its words are in `known`.
        """
        for value in sorted(self._withheld, key=len, reverse=True):
            fault = fault if value in known else fault.replace(value, HIDDEN)
        words = set(_WORD.findall(known))
        return _QUOTED.sub(
            lambda match: match[0] if words.issuperset(_WORD.findall(match[0])) else '"…"', self.text(fault)
        )

    def text(self, text: str) -> str:
        """Redacts prose, a URL or an error message."""
        text = self._without_known(text, words=True)
        text = _PARAMETER.sub(_without_value, _USERINFO.sub("", text))
        return _without_tokens(_LABELLED.sub(rf"\1{HIDDEN}", text))

    def code(self, text: str) -> str:
        """Redacts a class name, selector or script. Inputs such as "price" or 2 are left: they occur by
        chance.
        """
        return _without_tokens(_USERINFO.sub("", self._without_known(text, words=False)))

    def _without_known(self, text: str, *, words: bool) -> str:
        """Replaces the known values. Plain words and very short values are included only with `words`."""
        text = self._secrets.redact_variables(text)
        if words not in self._patterns:
            forms = [form for form in self._marks if words or not _PLAIN_WORD.fullmatch(form)]
            listed = "|".join(map(_pattern_for, sorted(forms, key=len, reverse=True)))
            self._patterns[words] = re.compile(listed or "(?!)", re.IGNORECASE)
        return self._patterns[words].sub(lambda match: self._marks.get(match[0].lower(), HIDDEN), text)


def _pattern_for(form: str) -> str:
    """A short value matches only as a whole word or number, so that an input of 2 leaves "£2.50" alone."""
    return (
        re.escape(form) if len(form) >= MIN_SECRET_LENGTH else rf"(?<![\w.,]){re.escape(form)}(?!\w|[.,]\d)"
    )


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each text and number in a JSON value, with its dotted path."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _leaves(each, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _leaves(each, path)
    elif value is not None and not isinstance(value, bool):
        yield path, str(value)


def _without_value(match: re.Match[str]) -> str:
    is_page_number = _PAGING.fullmatch(match[2]) and re.fullmatch(r"\d{1,5}", match[3])
    return match[0] if is_page_number or match[3].startswith("{{") else f"{match[1]}{match[2]}=…"


def _without_tokens(text: str) -> str:
    text = _UUID.sub(HIDDEN, _JWT.sub(HIDDEN, text))
    return _LONG_STRING.sub(lambda match: HIDDEN if _is_token(match[0]) else match[0], text)


def _is_token(string: str) -> bool:
    """Whether a string has a long part that is no word. `blue-kettle-2000` and `Card_title__x7Fq2` have none.

    A part is random if it switches often between digits and letter cases, or is simply too long for a word.
    """
    for part in re.split(r"[-_+=]", string):
        pieces = len(re.findall(r"[0-9]+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part))
        has_digit = any(map(str.isdigit, part))
        if len(part) >= 32 or (len(part) >= 12 and (pieces * 3 > len(part) or (has_digit and pieces > 2))):
            return True
        if len(part) >= 16 and has_digit:
            return True
    return False
