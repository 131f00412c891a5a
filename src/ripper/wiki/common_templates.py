"""What a reader sees of the templates that most wikis have copied from Wikipedia, for `plaintext`.

Only those are here whose parameters are not simply words of the text: some choose a unit, a precision, a
colour or a language, and must not run into the value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

Rule = Callable[[Sequence[str], Mapping[str, str]], str | None]  # given the unnamed and the named parameters

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,/+]*(?:e-?\d+)?")
_RANGES = {"-": "–", "–": "–", "to(-)": "to", "and(-)": "and", "x": "×", "xx": "×", "*": "×", "+/-": "±"}
_RANGES |= {word: word for word in ("to", "and", "or", "by", "×", "±", "+", ",")}
_DATE_NAME = re.compile(r"(?:birth|death|start|end|film) (?:date|year)(?: and age)?|dts|bda|dda|dob")
# It matches the first date only, because the template for a death also gives the birth.
_DAY = re.compile(r"(\d{3,4}) (\d\d?)(?: (\d\d?))?(?= |$)")


def _convert(unnamed: Sequence[str], _: Mapping[str, str]) -> str | None:
    """The quantity as given, as in 5|kg, 5|to|7|kg or 5|ft|11|in. The target unit and precision follow it."""
    words, rest = [], list(unnamed)
    while len(rest) > 1 and _NUMBER.fullmatch(rest[0]) and not _NUMBER.fullmatch(rest[1]):
        words += [rest[0], _RANGES.get(rest[1], rest[1])]
        del rest[:2]
    return " ".join(words).replace(" – ", "–").replace(" , ", ", ") or None


def _date(unnamed: Sequence[str], _: Mapping[str, str]) -> str | None:
    if day := _DAY.match(" ".join(unnamed)):
        return "-".join(part.zfill(2) for part in day.groups() if part)
    return unnamed[0] if unnamed[0].isdecimal() and len(unnamed[0]) > 2 else None


def _fraction(unnamed: Sequence[str], _: Mapping[str, str]) -> str:
    *whole, over, under = unnamed if len(unnamed) > 1 else ("1", *unnamed)
    return " ".join((*whole, f"{over}/{under}"))


def _measure(unnamed: Sequence[str], named: Mapping[str, str]) -> str:
    """{{val}}: a number, its uncertainty, a power of ten and a unit."""
    number, *errors = unnamed
    if len(errors) == 1 and not errors[0].startswith("("):
        errors = [f"±{errors[0]}"]
    power = f"e{named['e']}" if named.get("e") else ""
    unit, per = named.get("u") or named.get("ul") or "", named.get("up") or named.get("upl")
    return f"{number}{''.join(errors)}{power} {unit}{f'/{per}' if per else ''}".rstrip()


def _coordinates(unnamed: Sequence[str], _: Mapping[str, str]) -> str:
    parts = [each for each in unnamed if ":" not in each]  # "type:city" is for the map
    if len(parts) == 2:
        return ", ".join(parts)
    text, marks = "", list("°′″")
    for part in parts:
        if _NUMBER.fullmatch(part) and marks:
            text += part + marks.pop(0)
        else:
            text, marks = f"{text}{part} ", list("°′″")
    return text.rstrip()


def _first(prefix: str = "") -> Rule:
    return lambda unnamed, _: prefix + unnamed[0]


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("convert", "cvt"), _convert),
    **dict.fromkeys(("frac", "sfrac", "fraction"), _fraction),
    **dict.fromkeys(("abbr", "tooltip", "flag", "flagcountry", "flagu", "url", "nts", "ill"), _first()),
    **dict.fromkeys(
        ("lang", "transl", "transliteration", "color", "colour", "font color", "resize", "sort", "align"),
        lambda unnamed, _: unnamed[-1],
    ),
    "interlanguage link": _first(),
    "val": _measure,
    "coord": _coordinates,
    "circa": lambda unnamed, _: "c. " + " – c. ".join(unnamed),
    "us$": _first("US$"),
    "usd": _first("US$"),
    "gbp": _first("£"),
    "euro": _first("€"),
    "e": _first("e"),
}


def text_of(name: str, unnamed: Sequence[str], named: Mapping[str, str]) -> str | None:
    """Return the text of a call, or None if no rule fits it. `name` is in lower case."""
    rule = _date if _DATE_NAME.fullmatch(name) else _RULES.get(name)
    return rule(unnamed, named) if rule and unnamed else None
