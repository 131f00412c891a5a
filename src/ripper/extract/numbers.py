"""Parses numbers as sites write them, for `"as": "number"` and `"as": "integer"`.

It finds the one run of digits in the text, decides which marks group thousands and which starts the
fraction, and then applies a multiplier ("2 million") and a sign. The locale and the currency are consulted
only where the text is ambiguous, as "1,234" is. Text that still has two readings is an error. Libraries guess
there, which is why none is used.
"""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal

from ripper.extract.currencies import Currency, currency_after, currency_before, without_sign_dots
from ripper.extract.locales import Convention, ConversionError, find_locale, plain_digits
from ripper.extract.multipliers import power_of_ten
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

_PER_UNIT = re.compile(r"[^/]{0,5}/ ?[^\W\d]|.{0,5}\bper ")


def parse_number(text: str, locale: str | Convention | None = None) -> int | float:
    """Return the one number in `text`: an int unless it is written with a fraction.

    Raises ConversionError.
    """
    exact = _parse_decimal(text, locale)
    exponent = exact.as_tuple().exponent
    return int(exact) if isinstance(exponent, int) and exponent >= 0 else float(exact)


def parse_integer(text: str, locale: str | Convention | None = None) -> int:
    """Return the one whole number in `text`. Raises ConversionError rather than round."""
    exact = _parse_decimal(text, locale)
    if exact != exact.to_integral_value():
        raise ConversionError(text, 'is not a whole number. Use "as": "number".')
    return int(exact)


def _parse_decimal(text: str, locale: str | Convention | None) -> Decimal:
    convention = locale if isinstance(locale, Convention) else Convention(locale)
    plain = _LONE_FRACTION.sub("0", _NOT_QUANTITIES.sub("", without_sign_dots(fold(plain_digits(text)))))
    found = list(_NUMBER.finditer(plain))
    if not found:
        raise ConversionError(text, 'is not a number. A "regex" such as "^.*\\\\d.*" makes such text null.')
    if len(found) > 1:
        raise ConversionError(text, 'holds more than one number. Pick one with "regex" or a closer selector.')
    match = found[0]
    before, after = plain[: match.start()], plain[match.end() :]
    power = power_of_ten(before, after, text, convention.locale) if before or after else 0
    currency = None
    # Before a multiplier, any currency can have three decimal places.
    if not power and _GROUPED.fullmatch(re.sub("[.,]", "_", match["figures"])):
        currency = currency_before(before) or currency_after(after)
    digits = _without_groups(
        match["figures"], text, convention, currency, is_rate=bool(_PER_UNIT.match(after))
    )
    value = Decimal(digits + (match["exponent"] or "").replace("−", "-"))
    if value.adjusted() > 290:
        raise ConversionError(text, "is too large for a number.")
    if match["fraction"]:
        value += Decimal(str(unicodedata.numeric(match["fraction"])))
    if power:
        value = value.scaleb(power)
    before, after = _mark_currency(before), _mark_currency(after)
    return value.copy_negate() if value and _is_negative(before, digits, after, text) else value


def _mark_currency(text: str) -> str:
    """Replace every currency symbol by "¤", so that patterns need to know only that one."""
    return "".join("¤" if unicodedata.category(char) == "Sc" else char for char in text)


def _without_groups(
    figures: str, text: str, convention: Convention, currency: Currency | None, *, is_rate: bool
) -> str:
    """Return the digits without thousands separators, and with "." before any fraction."""
    marks = re.findall(r"\D", figures)
    whole, fraction = figures, ""
    if marks and _ends_in_fraction(figures, marks, text, convention, currency, is_rate=is_rate):
        whole, _, fraction = figures.rpartition(marks.pop())
    if marks and (len(set(marks)) > 1 or not _GROUPED.fullmatch(whole.replace(marks[0], "_"))):
        raise ConversionError(text, "is not a number: its digits are not in groups of three.")
    return re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else "")


def _ends_in_fraction(
    figures: str,
    marks: list[str],
    text: str,
    convention: Convention,
    currency: Currency | None,
    *,
    is_rate: bool,
) -> bool:
    """Whether the last of `marks` is a decimal mark. Raises ConversionError if that cannot be decided."""
    mark, locale = marks[-1], convention.locale
    if mark not in ".,٫" or marks.count(mark) > 1:
        return False
    if mark == "٫" or not _GROUPED.fullmatch(figures.replace(mark, "_")):
        return True
    is_decimal, is_round = _is_decimal_mark(mark, locale), figures.endswith("0")
    is_whole = currency is not None and currency.places == 0
    is_home_group = currency is not None and currency.decimal not in (None, mark)
    if is_whole and (is_round or is_home_group or not is_decimal):
        return False
    if is_decimal is None:
        reason = f'"{locale}" does not settle it' if locale else "the page names no language"
    elif currency is None or convention.is_chosen or _fits(currency, mark, is_decimal, is_round, is_rate):
        return is_decimal
    else:
        reason = f'its currency speaks against the page\'s language, "{locale}"'
    raise ConversionError(
        text, f'is ambiguous: "{mark}" may mark thousands or a fraction, and {reason}. Set "locale".'
    )


def _is_decimal_mark(mark: str, locale: str | None) -> bool | None:
    """Whether a locale starts a fraction with `mark` or groups thousands with it. None if it does neither."""
    if (known := find_locale(locale)) is None:
        return None
    symbols = known.number_symbols["latn"]
    if mark == symbols["decimal"]:
        return True
    return False if mark in (symbols["group"], symbols.get("currencyGroup")) else None


def _fits(currency: Currency, mark: str, is_decimal: bool, is_round: bool, is_rate: bool) -> bool:
    """Whether an amount with three digits after `mark` is usual in a currency, when read in this way."""
    if currency.places == 3:
        return is_decimal == (mark == currency.decimal)
    if not is_decimal:
        return True
    # Fuel and shares have a third decimal place, but nobody writes one that is 0.
    return currency.places > 0 and (is_rate or (not is_round and currency.decimal in (None, mark)))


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
