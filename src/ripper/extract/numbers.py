"""Parses numbers as sites write them, for `"as": "number"` and `"as": "integer"`.

It finds the one run of digits in the text, decides which marks group thousands and which starts the
fraction, and then applies a multiplier ("2 million") and a sign. The locale is consulted only where the
text is ambiguous, as "1,234" is. Text that still has two readings is an error. Libraries guess there,
which is why none is used.
"""

from __future__ import annotations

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
# Digits to ignore: a footnote's mark as in "[2]", and the power in a unit as in "m2".
_NOT_QUANTITIES = re.compile(r"(?<=\S) ?\[(?:[a-z]+ )?\d{1,3}\]|(?<=[\d /])(?:[kcm]?m|ft)[23]\b(?![.,]\d)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}")  # 1_234_567, or Indian 12_34_567
_DASHES = "-‐‑‒–﹣"
_SIGN = re.compile(
    rf"(?P<lead>^|.)(?P<sign>[−{re.escape(_DASHES)}])(?P<gap> ?)(?:[A-Z]{{0,3}}¤ ?|[A-Z]{{3}} ?)?$"
)
_TRAILING_MINUS = re.compile(rf"[−{re.escape(_DASHES)}](?: ?¤)?$")

# Words that multiply the number before them, by their power of ten.
_POWERS = {
    3: "thousand tausend tsd mille tys tis тыс тис ribu rb 千 천",
    4: "万 萬 만",
    5: "lakh lakhs",
    6: "million millions millionen millón millones milione milioni milhão milhões miljoen miljoner milyon "
    "mio mln млн juta jt 百万",
    7: "crore crores 千万",
    8: "億 亿 억",
    9: "milliard milliards milliarde milliarden miliardo miliardi miljard milyar mrd mld mds млрд",
}
_SCALES = {word: power for power, words in _POWERS.items() for word in words.split()}
_ENGLISH_SCALES = {"billion": 9, "bn": 9, "trillion": 12}  # elsewhere a billion can be a million millions
_MONEY_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}
_SCALE = re.compile(r" ?([百千]?[万萬億亿]|[천만억]|千(?![克米瓦卡])|[^\W\d]+)")
# These may be multipliers or units: K is also kelvin, M molar, B bytes and "mil" a length.
_UNSURE_SCALE = re.compile(r"k|K|M|MM|B|[Bb]n|mn|mil|Cr|(?i:(?:bi|tri)l[lh]?i?[oóõã]\w*)")


def parse_number(text: str, locale: str | None = None) -> int | float:
    """Return the one number in `text`: an int unless it is written with a fraction.

    Raises ConversionError.
    """
    exact = _parse_decimal(text, locale)
    exponent = exact.as_tuple().exponent
    return int(exact) if isinstance(exponent, int) and exponent >= 0 else float(exact)


def parse_integer(text: str, locale: str | None = None) -> int:
    """Return the one whole number in `text`. Raises ConversionError rather than round."""
    exact = _parse_decimal(text, locale)
    if exact != exact.to_integral_value():
        raise ConversionError(text, 'is not a whole number. Use "as": "number".')
    return int(exact)


def _parse_decimal(text: str, locale: str | None) -> Decimal:
    plain = _LONE_FRACTION.sub("0", _NOT_QUANTITIES.sub("", fold(plain_digits(text))))
    found = list(_NUMBER.finditer(plain))
    if not found:
        raise ConversionError(text, 'is not a number. A "regex" such as ".*\\\\d.*" makes such text null.')
    if len(found) > 1:
        raise ConversionError(text, 'holds more than one number. Pick one with "regex" or a closer selector.')
    match = found[0]
    before, after = _mark_currency(plain[: match.start()]), _mark_currency(plain[match.end() :])
    digits = _without_groups(match["figures"], text, locale)
    value = Decimal(digits + (match["exponent"] or "").replace("−", "-"))
    if value.adjusted() > 290:
        raise ConversionError(text, "is too large for a number.")
    if match["fraction"]:
        value += Decimal(str(unicodedata.numeric(match["fraction"])))
    if power := _power_of_ten(before, after, text, locale):
        value = value.scaleb(power)
    return value.copy_negate() if value and _is_negative(before, digits, after, text) else value


def _mark_currency(text: str) -> str:
    """Replace every currency symbol by "¤", so that patterns need to know only that one."""
    return "".join("¤" if unicodedata.category(char) == "Sc" else char for char in text)


def _without_groups(figures: str, text: str, locale: str | None) -> str:
    """Return the digits without thousands separators, and with "." before any fraction."""
    marks = re.findall(r"\D", figures)
    whole, fraction = figures, ""
    if marks and _ends_in_fraction(figures, marks, text, locale):
        whole, _, fraction = figures.rpartition(marks.pop())
    if marks and (len(set(marks)) > 1 or not _GROUPED.fullmatch(whole.replace(marks[0], "_"))):
        raise ConversionError(text, "is not a number: its digits are not in groups of three.")
    return re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else "")


def _ends_in_fraction(figures: str, marks: list[str], text: str, locale: str | None) -> bool:
    """Whether the last of `marks` is a decimal mark. Raises ConversionError if that cannot be decided."""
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


def _power_of_ten(before: str, after: str, text: str, locale: str | None) -> int:
    """Return the power of ten that the word after the number multiplies it by, or 0."""
    if (match := _SCALE.match(after)) is None:
        return 0
    word = match[1].lower()
    sign_before, sign_after = before.rstrip().endswith("¤"), after[match.end() :].lstrip().startswith("¤")
    if word in _MONEY_SCALES and (match[0] == "k" or sign_after or (sign_before and after[0] != " ")):
        return _MONEY_SCALES[word]
    if word in _ENGLISH_SCALES and re.match(r"en(?![a-z])", locale or "", re.IGNORECASE):
        return _ENGLISH_SCALES[word]
    if _UNSURE_SCALE.fullmatch(match[1]) or (sign_before and word == "m"):
        cure = 'If it is a unit, pick the digits with "regex".'
        raise ConversionError(text, f'is ambiguous: "{match[1]}" may multiply it. {cure}')
    return _SCALES.get(word, 0)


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
