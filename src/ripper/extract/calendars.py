"""Keeps the dates of other calendars from being read as Gregorian ones, for `dates`.

Those that only count the years differently are converted: the Buddhist, the Japanese and Taiwan's. Those with
months of their own are refused, as is a year that could be of either calendar.
"""

from __future__ import annotations

import re
from datetime import date

from ripper.extract.locales import ConversionError, language_of

# The Gregorian year before each era's first.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867, "民國": 1911, "民国": 1911}
_ERA_LETTERS = {"r": _ERAS["令和"], "h": _ERAS["平成"], "s": _ERAS["昭和"]}
_ERA_YEAR = re.compile(rf"({'|'.join(_ERAS)}) ?(\d{{1,3}}|元)(?= ?[年./-])")
_LETTER_YEAR = re.compile(r"(?<![a-z])([rhs])\.? ?(\d\d?)(?=年|([./-])\d\d?\3\d\d?(?!\d))")
_TAIWAN = re.compile(r"zh[-_](?:hant[-_])?tw|zh[-_]hant$", re.IGNORECASE)
_TAIWANESE_YEAR = re.compile(r"(?<![\d./-])0?(1[0-4]\d)(?=年|([./-])\d\d?\2\d\d?(?!\d))")
_BUDDHIST_YEAR = re.compile(r"(?<!\d)2[4-6]\d\d(?!\d)")
_BUDDHIST_AHEAD = 543
# Before 1941 the Thai year began in April, so the difference was not always the same.
_FIRST_REGULAR_BUDDHIST_YEAR = 1941 + _BUDDHIST_AHEAD
_THAI_OR_LAO = re.compile("[\u0e01-\u0e3a\u0e40-\u0eff]")
_ARABIC_SCRIPT = re.compile("[\u0600-\u06ff]")
_NAMED_CALENDAR = re.compile(r"农历|農曆|阴历|陰曆|旧暦|음력|(?i:âm lịch)|ዓ[./]? ?ም|वि\.? ?सं|संवत|(?i:samvat)")
_ERA_AFTER = re.compile(r"\d ?(?:A\.?H|H|S\.?H|B\.?C\.?E?|v\. ?Chr|av\. J)\b")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_HIJRI_LANGUAGES = frozenset(("ar", "fa", "ps", "ur", "ku", "ckb"))


def with_gregorian_years(plain: str, locale: str | None) -> str:
    """Rewrite the years of other eras in `plain`, which is in lower case and has ASCII digits."""
    language = language_of(locale)
    plain = _ERA_YEAR.sub(lambda era: f" {_ERAS[era[1]] + int(era[2].replace('元', '1'))}", plain)
    if language == "ja":
        plain = _LETTER_YEAR.sub(lambda era: str(_ERA_LETTERS[era[1]] + int(era[2])), plain)
    if _TAIWAN.match(locale or ""):
        plain = _TAIWANESE_YEAR.sub(lambda year: str(_ERAS["民國"] + int(year[1])), plain)
    if _is_buddhist(plain, language):
        plain = _BUDDHIST_YEAR.sub(_from_buddhist, re.sub(r"[พค]\. ?ศ\. ?", "", plain))
    return plain


def check_gregorian(found: date, written: str, text: str, locale: str | None) -> None:
    """Raise ConversionError if `found` may be of another calendar. `written` is its part of `text`."""
    if _is_foreign(found.year, written, text, locale):
        raise ConversionError(
            text, 'may not be a date of the Gregorian calendar. Leave out "as" to keep it as text.'
        )


def _is_foreign(year: int, written: str, text: str, locale: str | None) -> bool:
    language = language_of(locale)
    is_numeric = not re.search(r"[^\W\d]", written)
    if _NAMED_CALENDAR.search(text) or (year < 1900 and _ERA_AFTER.search(text)):
        return True
    if language in ("am", "ti") and is_numeric and not _ISO.match(written):
        return True  # Ethiopia's years are only seven or eight behind
    if not re.search(r"\d{4}", written):
        return _is_foreign_short_year(year % 100, is_numeric, text, locale)
    if year < 1500 and is_numeric:
        is_hijri = language in _HIJRI_LANGUAGES or bool(_ARABIC_SCRIPT.search(text))
        is_recent_hijri = year > 1350 and ("/" in written or language in ("id", "ms"))
        return is_hijri or is_recent_hijri or (language == "zh" and year < 200)
    if year >= 2050 and (language == "ne" or re.search(r"[०-९]|\d ?B\.?S\b", text)):
        return True  # Nepal's years are 56 or 57 ahead
    return 2400 < year < 2700 or 4200 < year < 6000  # Buddhist; old Korean and Hebrew


def _is_foreign_short_year(year: int, is_numeric: bool, text: str, locale: str | None) -> bool:
    """Whether two digits would be a recent year in the calendar of the text's language."""
    language = language_of(locale)
    if _is_buddhist(text, language):
        return 40 <= year < 90
    if not is_numeric:
        return False
    return (
        language in ("fa", "ps")
        or bool(re.search(r"[۰-۹]|(?<![A-Za-z])[RHS]\d\d?[./]", text))
        or (language in _HIJRI_LANGUAGES and 35 <= year < 60)
        or (language == "ne" and 50 <= year < 95)
        or (bool(_TAIWAN.match(locale or "")) and year >= 50)
    )


def _is_buddhist(text: str, language: str) -> bool:
    return language in ("th", "lo") or bool(_THAI_OR_LAO.search(text))


def _from_buddhist(year: re.Match[str]) -> str:
    return str(int(year[0]) - _BUDDHIST_AHEAD) if int(year[0]) >= _FIRST_REGULAR_BUDDHIST_YEAR else year[0]
