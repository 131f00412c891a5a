"""Numbers as sites write them. Text with two readings is an error, never a guess."""

from __future__ import annotations

import math
import re
import unicodedata
from decimal import Decimal

from ripper.extract.locales import ConversionError, find_locale, plain_digits
from ripper.extract.text import fold

_NUMBER = re.compile(
    r"""(?P<figures>
          \d{1,3} (?:[ ]\d{3}(?!\d))+ (?:[.,٫]\d+)*
        | \d+ (?:[.,'’٫٬]\d+)*
        | (?<![\w.,]) [.,]\d+ )
        (?P<exponent> [eE][-+−]?\d{1,3}(?!\w) )?
        (?: [ ]?(?P<fraction>[¼-¾⅐-⅞]) )?""",
    re.VERBOSE,
)
_LONE_FRACTION = re.compile(r"(?<!\d)(?<!\d )(?=[¼-¾⅐-⅞])")
# Digits that are no quantity: a footnote's mark, and the power in a unit.
_NOT_QUANTITIES = re.compile(r"(?<=\S) ?\[(?:[a-z]+ )?\d{1,3}\]|(?<=[\d /])(?:[kcm]?m|ft)[23]\b(?![.,]\d)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}")  # the second is Indian
_DASHES = "-‐‑‒–﹣"
_SIGN = re.compile(
    rf"(?P<lead>^|.)(?P<sign>[−{re.escape(_DASHES)}])(?P<gap> ?)(?:[A-Z]{{0,3}}¤ ?|[A-Z]{{3}} ?)?$"
)
_TRAILING_MINUS = re.compile(rf"[−{re.escape(_DASHES)}](?: ?¤)?$")

_SCALES = {
    **dict.fromkeys(("thousand", "tsd", "tausend", "тыс", "千", "천"), 3),
    **dict.fromkeys(("万", "萬", "만"), 4),
    **dict.fromkeys(("lakh", "lakhs"), 5),
    **dict.fromkeys(("million", "millions", "millionen", "millón", "millones", "milione", "milioni"), 6),
    **dict.fromkeys(("milhão", "milhões", "miljoen", "mio", "mln", "млн", "百万"), 6),
    **dict.fromkeys(("crore", "crores", "千万"), 7),
    **dict.fromkeys(("億", "亿", "억"), 8),
    **dict.fromkeys(("milliard", "milliards", "milliarde", "milliarden", "mrd", "mld", "млрд"), 9),
}
_SCALE = re.compile(r" ?([百千]?[万萬億亿]|[천만억]|千(?![克米瓦卡])|[^\W\d]+)")
# K is also kelvin, M molar, B bytes and "mil" a length; a billion has two sizes.
_UNSURE_SCALE = re.compile(r"k|K|M|MM|B|[Bb]n|mn|mil|Cr|(?i:(?:bi|tri)ll?i?[oó]n\w*)")


def parse_number(text: str, locale: str | None = None) -> int | float:
    """The one number in `text`: an int unless it is written with a fraction. Raises ConversionError."""
    exact = _read(text, locale)
    exponent = exact.as_tuple().exponent
    if not math.isfinite(float(exact)):
        raise ConversionError(text, "is too large for a number.")
    return int(exact) if isinstance(exponent, int) and exponent >= 0 else float(exact)


def parse_integer(text: str, locale: str | None = None) -> int:
    """The one whole number in `text`. Raises ConversionError rather than round."""
    exact = _read(text, locale)
    if exact != exact.to_integral_value():
        raise ConversionError(text, 'is not a whole number. Use "as": "number".')
    return int(exact)


def _read(text: str, locale: str | None) -> Decimal:
    plain = _LONE_FRACTION.sub("0", _NOT_QUANTITIES.sub("", fold(plain_digits(text))))
    found = list(_NUMBER.finditer(plain))
    if not found:
        raise ConversionError(text, 'is not a number. A "regex" such as "\\\\d.*" makes such text null.')
    if len(found) > 1:
        raise ConversionError(text, 'holds more than one number. Pick one with "regex" or a closer selector.')
    match = found[0]
    before, after = _mark_currency(plain[: match.start()]), _mark_currency(plain[match.end() :])
    digits = _without_groups(match["figures"], text, locale)
    value = Decimal(digits + (match["exponent"] or "").replace("−", "-"))
    if match["fraction"]:
        value += Decimal(str(unicodedata.numeric(match["fraction"])))
    if power := _scale(before, after, text):
        value = value.scaleb(power)
    return value.copy_negate() if value and _is_negative(before, digits, after, text) else value


def _mark_currency(text: str) -> str:
    return "".join("¤" if unicodedata.category(char) == "Sc" else char for char in text)


def _without_groups(figures: str, text: str, locale: str | None) -> str:
    marks = re.findall(r"\D", figures)
    whole, fraction = figures, ""
    if marks and _ends_in_fraction(figures, marks, text, locale):
        whole, _, fraction = figures.rpartition(marks.pop())
    if marks and (len(set(marks)) > 1 or not _GROUPED.fullmatch(whole.replace(marks[0], "_"))):
        raise ConversionError(text, "is not a number: its digits are not in groups of three.")
    return re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else "")


def _ends_in_fraction(figures: str, marks: list[str], text: str, locale: str | None) -> bool:
    mark = marks[-1]
    if mark not in ".,٫" or marks.count(mark) > 1:
        return False
    if mark == "٫" or not _GROUPED.fullmatch(figures.replace(mark, "_")):
        return True
    known = find_locale(locale)
    if known is not None:
        symbols = known.number_symbols["latn"]
        if mark == symbols["decimal"]:
            return True
        if mark in (symbols["group"], symbols.get("currencyGroup")):
            return False
    reason = f'"{locale}" does not settle it' if locale else "the page names no language"
    raise ConversionError(
        text, f'is ambiguous: "{mark}" may mark thousands or a fraction, and {reason}. Set "locale".'
    )


def _scale(before: str, after: str, text: str) -> int:
    match = _SCALE.match(after)
    word = match[1] if match else ""
    if _UNSURE_SCALE.fullmatch(word) or (word in ("m", "b") and before.rstrip().endswith("¤")):
        raise ConversionError(text, f'is ambiguous: "{word}" may multiply it. Pick the digits with "regex".')
    return _SCALES.get(word.lower(), 0)


def _is_negative(before: str, digits: str, after: str, text: str) -> bool:
    if sign := _SIGN.search(before):
        # A dash joins in "SKU-12" and punctuates in "Kettle - 12".
        joins = sign["lead"].isalnum()
        punctuates = sign["gap"] and before[: sign.start("sign")].strip(" ¤(")
        return sign["sign"] == "−" or not (joins or punctuates)
    in_brackets = re.fullmatch(r"[¤ ]*\([¤ ]*", before) and re.fullmatch(r"[¤ ]*\)[¤ ]*", after)
    is_money = "¤" in before + after or digits[-3:-2] == "."
    if (in_brackets and is_money) or _TRAILING_MINUS.match(after):
        raise ConversionError(
            text, 'is ambiguous: accountants write a loss that way. Pick the digits with "regex".'
        )
    return False
