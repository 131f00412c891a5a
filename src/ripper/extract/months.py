"""The names of the months in each language, for `dates`. They come from babel's Unicode CLDR data."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from ripper.extract.locales import find_locale

# Tried when the page's own language and English find no month. Any other works through `locale`.
_LANGUAGES = (
    "ar bg ca cs da de de-AT el es et fi fr he hi hr hu id it lt lv nb nl pl pt ro ru sk sl sv th tr uk"
)


@dataclass(frozen=True)
class MonthNames:
    """The month numbers that each simplified name can mean, and a pattern that finds any of the names."""

    months: Mapping[str, frozenset[int]]  # "listopad" is October in Croatian and November in Polish
    pattern: re.Pattern[str]


def simplified(text: str) -> str:
    """Return `text` in lower case and without accents, since sites often leave accents off capitals."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("ı", "i")


@lru_cache(maxsize=64)
def month_names(locale: str | None, *, every_language: bool = False) -> MonthNames:
    """Return the locale's names and the English ones.

    `every_language` adds those of other common languages. Where they disagree, the locale wins over
    English, and English over the others.
    """
    months = (
        _names_in(_LANGUAGES.split() if every_language else ())
        | _names_in(["en", "en-GB"])
        | _names_in([locale])
    )
    names = "|".join(map(re.escape, sorted(months, key=len, reverse=True)))
    # Hebrew joins "in" to the month's name.
    return MonthNames(months, re.compile(rf"(?<![^\W\dב])(?:{names})(?![^\W\d])"))


def _names_in(tags: Iterable[str | None]) -> dict[str, frozenset[int]]:
    months: dict[str, frozenset[int]] = {}
    for known in filter(None, map(find_locale, tags)):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, written in known.months[context][width].items():
                    name = re.sub("^(?:de |d’)", "", simplified(written)).rstrip(".")
                    # CLDR has "sept." where sites also write "sep".
                    for form in {name, name[:3] if name.startswith("sept") else name}:
                        if not re.search(r"\d", form):
                            months[form] = months.get(form, frozenset()) | {number}
    return months
