"""Reads the objects and lists that a script writes out, which are often JavaScript and not quite JSON.

Nothing is run. Where a value is code, such as a variable, a call or a sum, it becomes `COMPUTED`. Libraries
give the code's text there as if it were the value, which is why none is used.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# These bound the time and memory that one script can take.
_MOST_CONTAINERS = 2_000_000
_MOST_TOKENS = 1_500_000
_MOST_JSON_FAILURES = 20  # each one counts the lines before it

_TOKEN = re.compile(
    r"""(?: \s++ | //[^\n]*+ | /\*.*?(?:\*/|\Z) | <!-- | --> )*+
    (?: (?P<string> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' | `(?:[^`\\]++|\\.)*+` )
      | (?P<number> 0[xX][\da-fA-F]++ | (?:\d[\d_]*+\.?\d*+|\.\d++)(?:[eE][-+]?\d++)? )
      | (?P<name> [\w$]++ )
      | (?P<mark> [=!<>]==? | => | \.\.\. | . )
      | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_REGEX_REST = re.compile(r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,1000}+/")
_ESCAPE = re.compile(
    r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{(10[\da-fA-F]{4}|[\da-fA-F]{1,5})\}|(\r\n|.))", re.DOTALL
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None, "NaN": None}
_OPENING, _CLOSING = frozenset("{[("), frozenset("}])")
_END = ""
_AFTER_A_VALUE = _CLOSING | {",", _END}
_BEFORE_AN_OPERAND = frozenset("=(,:[!&|?;{") | {"return", _END}


class Computed:
    """The type of `COMPUTED`, which stands for a value that only running the script would give."""


COMPUTED = Computed()


class TooLargeError(ValueError):
    """There is more data than can be read in a few seconds."""


@dataclass(frozen=True)
class Literal:
    """An object or list in a script."""

    name: str | None  # the variable or property that it is assigned to
    value: Any  # `COMPUTED` if it could not be read
    is_json: bool = False  # if not, it may hold `COMPUTED`


@dataclass
class Budget:
    """The tokens that may still be read. The scripts of one page share it, since it may have many."""

    tokens: int = _MOST_TOKENS

    def spend(self, tokens: int) -> None:
        self.tokens -= tokens
        if self.tokens < 0:
            raise TooLargeError("it is too large")


def check_size(text: str) -> None:
    """Raise TooLargeError if parsing `text` could take more than a few hundred megabytes."""
    if text.count("{") + text.count("[") > _MOST_CONTAINERS or text.count(",") > 2 * _MOST_CONTAINERS:
        raise TooLargeError("it is too large")


def literals_in(script: str, budget: Budget) -> Iterator[Literal]:
    """Yield each literal that the script starts with, assigns, returns or passes to a function.

    Raises TooLargeError, or RecursionError if the nesting is too deep.
    """
    return _Parser(script, budget).literals()


def leading_values(text: str, budget: Budget) -> list[Any]:
    """Return the objects and lists that `text` starts with. Raises ValueError if one cannot be read."""
    return _Parser(text, budget).leading_values()


def without_computed(value: Any) -> Any:
    """Return `value` with null for each `COMPUTED` in it."""
    if isinstance(value, dict):
        return {key: without_computed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [without_computed(each) for each in value]
    return None if value is COMPUTED else value


class _Parser:
    """A recursive-descent parser. `_text` is the token at hand, and `_kind` its group in `_TOKEN`."""

    def __init__(self, source: str, budget: Budget) -> None:
        self._spend = budget.spend
        self._source = source
        self._end = self._json_failures = 0
        self._text = _END
        self._kind: str | None = None
        self._advance()

    def literals(self) -> Iterator[Literal]:
        brackets: list[str] = []
        previous, name = _END, None
        while self._text != _END:
            text = self._text
            is_argument = previous in ("(", ",") and brackets[-1:] == ["("]
            is_default = previous in ("||", "|", "?") and name is not None  # as in `data = data || {…}`
            starts_value = previous in (_END, "=", "return") or is_argument or is_default
            if starts_value and (literal := self._literal(None if is_argument else name)):
                yield literal
                previous, name = "}", None
                continue
            if text in _OPENING:
                brackets.append(text)
            elif text in _CLOSING:
                del brackets[-1:]
            if self._kind == "name" or (self._kind == "string" and previous == "["):
                name = text.strip("\"'") if text != "return" else None
            previous = text
            self._advance()

    def leading_values(self) -> list[Any]:
        values = [self._container()]
        while self._text in ("{", "[", ",", ";"):
            if self._text in (",", ";"):
                self._advance()
            else:
                values.append(self._container())
        return values

    def _literal(self, name: str | None) -> Literal | None:
        """Read the literal that starts here, if one does."""
        if (parsed := self._parsed_string()) is not None:
            return Literal(name, parsed)
        if self._text not in ("{", "["):
            return None
        start = self._end - 1
        if self._json_failures < _MOST_JSON_FAILURES:
            try:
                value, self._end = json.JSONDecoder(strict=False).raw_decode(self._source, start)
            except ValueError:
                self._json_failures += 1
            else:
                self._advance()
                return Literal(name, value, is_json=True)
        try:
            return Literal(name, self._container())
        except TooLargeError:
            raise
        except ValueError:
            # All of it is passed over, since an object inside it must not be taken for the whole.
            self._end = start + 1
            self._advance()
            self._skip(depth=1)
            return Literal(name, COMPUTED)

    def _parsed_string(self) -> Any:
        """Read `JSON.parse("…")` if that is here, and otherwise return None."""
        if self._text != "JSON" or not re.compile(r"\.parse\(\s*[\"'`]").match(self._source, self._end):
            return None
        for _ in ("JSON", ".", "parse", "("):
            self._advance()
        text = self._string() if self._kind == "string" else COMPUTED
        is_whole = self._text == ")"
        self._skip(depth=1)
        try:
            return json.loads(text, strict=False) if is_whole and isinstance(text, str) else COMPUTED
        except ValueError:
            return COMPUTED

    def _container(self) -> Any:
        opening = self._advance()
        if opening == "[":
            items = []
            while self._text != "]":
                items.append(self._value())
                self._after_entry("]")
            self._advance()
            return items
        if opening != "{":
            raise ValueError("no object or list starts here")
        entries: dict[str, Any] = {}
        while self._text != "}":
            self._entry(entries)
            self._after_entry("}")
        self._advance()
        return entries

    def _entry(self, entries: dict[str, Any]) -> None:
        kind = self._kind
        if self._text == ",":
            return
        if self._text in ("...", "["):  # keys that are not written out
            self._skip()
            return
        if kind not in ("string", "name", "number"):
            raise ValueError("a key is missing")
        key = str(self._string() if kind == "string" else self._advance())
        if self._text == ":":
            self._advance()
            entries[key] = self._value()
        elif kind == "name" and (self._text in (",", "}", "(") or key in ("get", "set", "async")):
            self._skip()  # a variable of that name, or a method
            entries[key] = COMPUTED
        else:
            raise ValueError("a colon is missing")

    def _after_entry(self, closing: str) -> None:
        if self._text == ",":
            self._advance()
        elif self._text != closing and not self._lacks_comma():
            raise ValueError("a bracket is not closed")

    def _lacks_comma(self) -> bool:
        """Whether the next entry starts here, on a new line. Templates for JSON-LD often forget the comma."""
        start = self._end - len(self._text)
        gap = self._source[max(0, start - 200) : start]
        return self._text[:1] in ('"', "{") and "\n" in gap[len(gap.rstrip()) :]

    def _value(self) -> Any:
        if self._text in _AFTER_A_VALUE:
            return None
        value = self._operand()
        while self._text == "+" and isinstance(value, str):
            self._advance()
            more = self._string() if self._kind == "string" else COMPUTED
            self._spend(len(value) // 1000)  # joining copies the text
            value = value + more if isinstance(more, str) else COMPUTED
        if self._text in _AFTER_A_VALUE or (value is not COMPUTED and self._lacks_comma()):
            return value
        self._skip()
        return COMPUTED

    def _operand(self) -> Any:
        text = self._text
        if text in ("{", "["):
            return self._container()
        if self._kind == "string":
            return self._string()
        if self._kind == "number":
            return _number(self._advance())
        if text in _CONSTANTS:
            return _CONSTANTS[self._advance()]
        if text in ("-", "+", "!", "void"):  # minifiers write true as !0, and undefined as void 0
            self._advance()
            number = _number(self._advance()) if self._kind == "number" else COMPUTED
            if isinstance(number, Computed):
                return COMPUTED
            return {"-": -number, "+": number, "!": not number, "void": None}[text]
        return COMPUTED if (parsed := self._parsed_string()) is None else parsed

    def _string(self) -> str | Computed:
        written = self._advance()
        if written[0] == "`" and "${" in written:
            return COMPUTED
        if "\\" not in written:
            return written[1:-1]
        self._spend(written.count("\\") // 2)
        text = _ESCAPE.sub(_unescape, written[1:-1])
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins surrogate pairs

    def _skip(self, depth: int = 0) -> None:
        """Pass over code: to the end of the entry, or out of `depth` brackets."""
        is_inside = depth > 0
        while self._text != _END and (depth or self._text not in _AFTER_A_VALUE):
            text = self._advance()
            depth += (text in _OPENING) - (text in _CLOSING)
            if is_inside and not depth:
                return

    def _advance(self) -> str:
        """Move to the next token, and return the one that was at hand."""
        passed = self._text
        match = _TOKEN.match(self._source, self._end)
        assert match is not None
        self._kind, self._end = match.lastgroup, match.end()
        self._text = match[self._kind] if self._kind else _END
        if self._kind == "mark":
            if self._text in "\"'`":  # a string that never ends takes the rest of the script
                self._kind, self._text, self._end = None, _END, len(self._source)
            elif self._text == "/" and passed in _BEFORE_AN_OPERAND:
                rest = _REGEX_REST.match(self._source, self._end)  # it may hold quotes and brackets
                self._end = rest.end() if rest else self._end
                self._spend(10 if rest else 1000)  # a failed search may have read far
        self._spend(1)
        return passed


def _number(written: str) -> int | float | Computed:
    try:
        if re.fullmatch(r"0\d+", written):
            return COMPUTED  # JavaScript reads 010 as 8, which the site hardly meant
        return (
            int(written, 0)
            if written[:2] in ("0x", "0X") or written.replace("_", "").isdecimal()
            else float(written)
        )
    except ValueError:
        return COMPUTED


def _unescape(match: re.Match[str]) -> str:
    if code := match[1] or match[2] or match[3]:
        return chr(int(code, 16))
    return _ESCAPES.get(match[4], match[4])
