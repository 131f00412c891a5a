"""What a currency beside a number says about how to read it, for `numbers`.

A page's `lang` is often its template's and not its text's, so the currency is a second witness.
"""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from ripper.extract.locales import ConversionError


@dataclass(frozen=True)
class Currency:
    """How amounts of a currency are written where it is at home."""

    places: int = 2  # the digits after the decimal mark in a price
    decimal: str | None = None  # the decimal mark, or None if its countries differ


_SIGNS = {
    Currency(0, ","): "Rp rp IDR rupiah ₫ đ Đ vnđ vnd đồng CLP COP ₲ Gs PYG Ft HUF ISK Lek Lekë",
    Currency(0, "."): "₩ 원 KRW 円 JPY yen UGX USh TZS TSh MMK",
    Currency(0): "XOF XAF XPF CFA FCFA RWF GNF IRR IQD LBP تومان ریال ₭ LAK ៛ KHR ₮ MNT ֏ ₸ KZT тг UZS сум",
    Currency(3, "."): "KWD KD BHD BD OMR JOD JD LYD د.ك د.ب ر.ع د.أ",
    Currency(3, ","): "TND DT د.ت",
    Currency(2, "."): (
        "£ GBP US$ USD ¥ CNY RMB 元 ₹ Rs INR PKR ₪ ILS ฿ THB ₱ PHP RM MYR ₦ NGN AUD CAD NZD SGD "
        "HKD TWD MXN AED SAR EGP KES CHF"
    ),
    Currency(2, ","): "€ EUR euro euros R$ BRL ARS UYU ₺ TL TRY kr DKK NOK SEK zł PLN Kč CZK lei RON лв BGN "
    "₽ руб RUB ₴ грн UAH RSD дин din",
    Currency(): "$ S/ PEN ZAR",
}
_CURRENCIES = {
    form: currency
    for currency, signs in _SIGNS.items()
    for sign in signs.split()
    # Capitals are kept, since "Ft" is money and "ft" is feet.
    for form in ((sign, sign.upper(), sign.title()) if sign.islower() else (sign,))
}
_SIGN = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_BEFORE = re.compile(rf"(?<![A-Za-z])({_SIGN})[.: ]{{0,2}}\$? ?[-−]?$")
_AFTER = re.compile(rf"(?:[.,][-–])? ?(?:\$ ?)?({_SIGN})(?![A-Za-zÀ-ỹ])")
_REACH = 12

# A dot between a sign and the digits. It is a decimal point in "$.99", but part of the sign in "S/.150".
_SIGN_WITH_DOT = re.compile(r"(?:\b[A-Za-z]{1,2}/ ?|\b(?:Rs|Rp|Bs|Gs|kr) |[^\w\s.,])\.(?=\d)")
_BEFORE_A_FRACTION = "$£€¢"
_ROUND = re.compile(r"[1-9]\d+0(?!\d)")  # unlikely as a fraction


def currency_named(code: object) -> Currency | None:
    """Return the currency of a code such as "IDR", if it is known."""
    return _CURRENCIES.get(code.strip().upper()) if isinstance(code, str) else None


def currency_before(text: str) -> Currency | None:
    """Return the currency that `text` ends with."""
    if match := _BEFORE.search(text, max(0, len(text) - _REACH)):
        return _CURRENCIES[match[1]]
    return Currency() if _is_symbol(text.rstrip()[-1:]) else None


def currency_after(text: str) -> Currency | None:
    """Return the currency that `text` starts with."""
    if match := _AFTER.match(text):
        return _CURRENCIES[match[1]]
    return Currency() if _is_symbol(text.lstrip()[:1]) else None


def without_sign_dots(text: str) -> str:
    """Replace the dot that ends a sign by a space, so that it is not read as a decimal point.

    Raises ConversionError if it could be either.
    """

    def replace(match: re.Match[str]) -> str:
        sign = match[0][:-1]
        if sign in _BEFORE_A_FRACTION:
            is_dot = bool(re.match(r"\d+[.,]\d", text[match.end() : match.end() + _REACH]))  # "$.1,500"
            if not is_dot and _ROUND.match(text, match.end()):
                if not text[match.start() - 1 : match.start()].isalpha():
                    raise ConversionError(
                        text, 'is ambiguous: "." may be part of the sign. Pick the digits with "regex".'
                    )
                is_dot = True  # as in "RD$.150"
        else:
            # Indian scripts end a word with a vowel sign, which is a mark and no letter.
            is_dot = len(sign) > 1 or unicodedata.category(sign) in ("Sc", "So", "Mn", "Mc")
        return f"{sign} " if is_dot else match[0]

    return _SIGN_WITH_DOT.sub(replace, text) if "." in text else text


def _is_symbol(char: str) -> bool:
    return bool(char) and unicodedata.category(char) == "Sc"
