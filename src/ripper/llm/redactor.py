"""Takes out of a text what a model must not see: secrets, input values, and anything like a token."""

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

_WORDS = (
    r"csrf|xsrf|token|secret|passw|pwd|nonce|session|sessid|cookie|bearer|jwt|credential|signature|api.?key"
    r"|access.?key|authenticity|authoriz|viewstate|(?<![a-z])(?:auth|sid|sig|key|otp|pin|pass|ticket)(?![a-z])"
)
SENSITIVE_NAME = re.compile(_WORDS, re.IGNORECASE)

_LABELLED = re.compile(
    rf"((?:{_WORDS})[\w-]{{0,20}}\\?[\"']?(?: ?[:=] ?|(?<=bearer) )\\?[\"']?(?:bearer )?)[\w.~+/=%-]{{6,}}",
    re.IGNORECASE,
)
_RUN = re.compile(r"[A-Za-z0-9_+=-]{16,}")
_JWT = re.compile(r"\beyJ[\w-]{4,}(?:\.[\w-]+){1,4}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_USERINFO = re.compile(r"(?<=//)[^/?#\s@]{1,200}@")
_PARAMETER = re.compile(r"([?&;#])([\w.%\[\]-]{1,60})=([^&;#\s\"'<>]*)")
_PAGING = re.compile(r"p|pg|page|paged|offset|start|from|limit", re.IGNORECASE)
# The first form is that of a value that cannot be converted, whose own quotes are not escaped.
_QUOTED = re.compile(r'(?s:(?<=": )".{0,80}?"(?= (?:is|has|could|holds)\b))|"(?:[^"\\]|\\.)*"?')
_WORD = re.compile(r"\w{3,}")
_PLAIN_WORD = re.compile(r"[a-z]+|.{1,3}", re.DOTALL)


class Redactor:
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
        """From now on `value` reads as `mark`, in any case and in the encodings of URLs, JSON and HTML."""
        plain = " ".join(value.split())
        raw = value.encode(errors="replace")
        forms = (value, plain, quote(raw, safe=""), quote(raw), quote_plus(raw), html.escape(value))
        for form in (*forms, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
            if plain and form.lower() not in self._marks:
                self._marks[form.lower()] = mark
                self._patterns.clear()

    def hide_credential(self, header: str) -> None:
        """A page may repeat the token of an Authorization header, or one cookie of several."""
        for part in re.split(r"[;,]", header):
            value = part.strip().partition("=")[2].strip('="') or part.strip().rpartition(" ")[2]
            if len(value) >= 6:
                self.hide(value)

    def withhold(self, value: str) -> None:
        """Keep a field's value out of faults only. It may well be the name of the product on the page."""
        if len(value.strip()) >= 6:
            self._withheld.add(value.strip())

    def fault(self, fault: str, known: str) -> str:
        """An error quotes what a selector found, by which an answer could ask for what a snapshot leaves out.

        `known` is all that the model has read and written.
        """
        for value in sorted(self._withheld, key=len, reverse=True):
            fault = fault if value in known else fault.replace(value, HIDDEN)
        words = set(_WORD.findall(known))
        return _QUOTED.sub(
            lambda match: match[0] if words.issuperset(_WORD.findall(match[0])) else '"…"', self.text(fault)
        )

    def text(self, text: str) -> str:
        text = self._known(text, words=True)
        text = _PARAMETER.sub(_without_value, _USERINFO.sub("", text))
        return _without_tokens(_LABELLED.sub(rf"\1{HIDDEN}", text))

    def code(self, text: str) -> str:
        """For class names, selectors and scripts, where an input such as "price" or 2 is there by chance."""
        return _without_tokens(_USERINFO.sub("", self._known(text, words=False)))

    def _known(self, text: str, *, words: bool) -> str:
        text = self._secrets.redact(text)
        if words not in self._patterns:
            forms = [form for form in self._marks if words or not _PLAIN_WORD.fullmatch(form)]
            listed = "|".join(map(_pattern_for, sorted(forms, key=len, reverse=True)))
            self._patterns[words] = re.compile(listed or "(?!)", re.IGNORECASE)
        return self._patterns[words].sub(lambda match: self._marks.get(match[0].lower(), HIDDEN), text)


def _pattern_for(form: str) -> str:
    return (
        re.escape(form) if len(form) >= MIN_SECRET_LENGTH else rf"(?<![\w.,]){re.escape(form)}(?!\w|[.,]\d)"
    )


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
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
    return _RUN.sub(lambda match: HIDDEN if is_token(match[0]) else match[0], text)


def is_token(run: str) -> bool:
    """Whether it has a long stretch that is no word. `blue-kettle-2000` and `Card_title__x7Fq2` have none."""
    for part in re.split(r"[-_+=]", run):
        turns = len(re.findall(r"[0-9]+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part))
        has_digit = any(map(str.isdigit, part))
        if len(part) >= 32 or (len(part) >= 12 and (turns * 3 > len(part) or (has_digit and turns > 2))):
            return True
        if len(part) >= 16 and has_digit:
            return True
    return False
