"""Parses dates as sites write them, for `"as": "date"`.

It finds every mention of a date in the text, lists the possible readings of each, and lets the locale
choose among them. Text that still has two readings is an error. Date libraries guess there, which is why
none is used.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from ripper.extract.calendars import check_gregorian, with_gregorian_years
from ripper.extract.locales import ConversionError, find_locale, plain_digits
from ripper.extract.months import MonthNames, month_names, simplified

_TIME = re.compile(
    r"(?:(?<=\d)t|(?<![\d:]))\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?"
    r"(?: ?(?:z|utc?|gmt|[ecmp][sd]t|[cew]es?t|bst)\b)?(?: ?[-+]\d\d:?\d\d(?![\d/.-]))?"
)
_YEAR_FIRST = re.compile(
    r"(?<!\d)(\d{4})(?: ?[年년] ?|(?P<mark>[-/.]) ?)(\d\d?)(?: ?[月월] ?|(?P=mark) ?)(\d\d?)(?!\d)"
    r"|(?<![\d.])(?<!\. )(\d\d)\. (\d\d?)\. (\d)\."  # Korean, where the day has one digit
    r"|^((?:19|20)\d\d)(\d\d)(\d\d)(?:t\d{4,6}z?)?$"
)
_VIETNAMESE = re.compile(r"(?<!\d)(\d\d?) (?:thang|thg) (\d\d?)(?:,| nam)? (\d{4})(?!\d)")
_NUMERIC = re.compile(r"(?<!\d)(?<!\d[./])(\d\d?) ?([-/.]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)(?!\d|\.\d)")

_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er|ste|de|:?e|\.?[o°]|-?го)?"
_YEAR = r"(?P<year>\d{4})(?!\d)"
_SHORT_YEAR = r"\.?[-/ ]['’]?(?P<year>\d\d)(?! ?\w|[.:-]\d)"
_GAP = r"[-/.,، ]{0,3}(?:(?:de|del|di|of|the|m\.|gada|г\.|ж\.) |d['’]|ב)?"
# Pairs of patterns for the text before and after a month's name, one pair for each order of a date's parts.
_AROUND_MONTH = tuple(
    (re.compile(rf"(?<!\d){before}{_GAP}$" if before else "$"), re.compile(after))
    for before, after in (
        (_DAY, _GAP + _YEAR),
        ("", rf"{_GAP}{_DAY}{_GAP}{_YEAR}"),
        (_YEAR, _GAP + _DAY),
        (_YEAR + _GAP + _DAY, ""),
        (_DAY, _SHORT_YEAR),
    )
)
_RANGE_START = re.compile(
    r"(?<![\d:])\d\d?(?:st|nd|rd|th|\.|[./]\d\d?\.?)? ?(?:[-–—&/]|to|and|bis|und|au|al|et) ?$"
)
_RANGE_END = re.compile(r"\.?日?(?:[–—~〜-]| [–~] | to )\d\d?(?![\d:h]|\.\d)")
_REACH = 40  # how many characters from a month's name its day and year can be


@dataclass(frozen=True)
class _Mention:
    """A span of the text that looks like a date, with each valid date that it could mean."""

    start: int
    end: int
    readings: dict[str, date]  # by the order of the parts ("dmy"), or by number for a month's name


def parse_date(text: str, locale: str | None = None) -> date:
    """Return the one date in `text`. A time and its zone are ignored. Raises ConversionError."""
    plain = " ".join(_TIME.sub(" ", simplified(plain_digits(text))).split())
    plain = with_gregorian_years(plain, locale)
    names = month_names(locale)
    mentions = [*_numeric_mentions(plain), *_named_month_mentions(plain, names)]
    if not mentions and re.search(r"\d", plain):
        mentions = list(_named_month_mentions(plain, names := month_names(locale, every_language=True)))
    if not mentions:
        raise ConversionError(text, "is not a date with a day, a month and a year.")
    dates = {_choose_reading(mention, text, locale) for mention in mentions}
    if len(dates) > 1 or _is_range(plain, mentions, names):
        raise ConversionError(text, 'holds more than one date. Pick one with "regex" or a closer selector.')
    found = dates.pop()
    check_gregorian(found, plain[mentions[0].start : mentions[0].end], text, locale)
    return found


def _numeric_mentions(text: str) -> Iterator[_Mention]:
    for match in _YEAR_FIRST.finditer(text):
        year, month, day = (part for part in match.groups() if part and part.isdecimal())
        yield _mention(*match.span(), {"ymd": (year, month, day)})
    for match in _VIETNAMESE.finditer(text):
        yield _mention(*match.span(), {"dmy": (match[3], match[2], match[1])})
    for match in _NUMERIC.finditer(_YEAR_FIRST.sub(lambda found: "_" * len(found[0]), text)):
        first, _, second, last = match.groups()
        orders = {"dmy": (last, second, first), "mdy": (last, first, second)}
        if len(first) == len(last):
            orders["ymd"] = (first, second, last)
        yield _mention(*match.span(), orders)


def _named_month_mentions(text: str, names: MonthNames) -> Iterator[_Mention]:
    for name in names.pattern.finditer(text):
        for before, after in _AROUND_MONTH:
            head = before.search(text, max(0, name.start() - _REACH), name.start())
            if head and (tail := after.match(text, name.end())):
                parts = head.groupdict() | tail.groupdict()
                months = map(str, names.months[name[0]])
                yield _mention(
                    head.start(), tail.end(), {each: (parts["year"], each, parts["day"]) for each in months}
                )
                break


def _mention(start: int, end: int, orders: dict[str, tuple[str, str, str]]) -> _Mention:
    """Build a mention from (year, month, day) candidates, leaving out those that the calendar lacks."""
    readings = {}
    for order, (year, month, day) in orders.items():
        century = 0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000  # POSIX's rule
        try:
            readings[order] = date(century + int(year), int(month), int(day))
        except ValueError:
            continue
    return _Mention(start, end, readings)


def _choose_reading(mention: _Mention, text: str, locale: str | None) -> date:
    """Return the only reading, or the one in the locale's order of day, month and year."""
    dates = sorted(set(mention.readings.values()))
    if not dates:
        raise ConversionError(text, "is not a date: the calendar has no such day.")
    if len(dates) == 1:
        return dates[0]
    if (known := find_locale(locale)) is not None:
        pattern = re.sub("'.*?'", "", known.date_formats["short"].pattern).lower()
        order = "".join(dict.fromkeys(re.findall("[dmy]", pattern)))
        if order in mention.readings:
            return mention.readings[order]
    reason = f'"{locale}" does not settle it' if locale else "the page names no language"
    raise ConversionError(text, f'is ambiguous: {" or ".join(map(str, dates))}, and {reason}. Set "locale".')


def _is_range(text: str, mentions: list[_Mention], names: MonthNames) -> bool:
    """Whether part of a second date stands beside it, as in "3–5 March 2026" or "3 March to 5 April 2026"."""
    start, end = min(each.start for each in mentions), max(each.end for each in mentions)
    before, after = text[:start][-_REACH:], text[end:][:_REACH]
    if text[start].isdecimal() and _RANGE_START.search(before):
        return True
    if not text[end - 4 : end].isdecimal() and _RANGE_END.match(after):  # after a year, a dash is punctuation
        return True
    return any(
        re.search(rf"(?<!\d){_DAY}{_GAP}$", side[: name.start()])
        or re.match(rf"\.? {_DAY}", side[name.end() :])
        for side in (before, after)
        for name in names.pattern.finditer(side)
    )
