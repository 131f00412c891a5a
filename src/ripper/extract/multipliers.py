"""Reads the words and letters that multiply a number, as in "2,5 tỷ" or "£3m", for `numbers`.

The common ones are known on any page, and those of the page's own language come from babel's Unicode CLDR
data. One that could also be a unit, or that differs between languages, is refused.
"""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from ripper.extract.currencies import currency_after, currency_before
from ripper.extract.locales import ConversionError, find_locale, language_of

# By their power of ten.
_WORDS = {
    2: "hundred hundreds 百 백 सौ",
    3: "thousand thousands tausend tsd mille mila duizend tusen tusind tuhat tuhatta tūkst ezer tys tis "
    "tisíc tisíce tisuća tysiąc tysiące tysięcy hiljada хил хиляди тыс тысяча тысячи тысяч тис тисяча "
    "тисячі тисяч χιλ χιλιάδες ribu rb nghìn ngàn 千 천 พัน हज़ार हजार হাজার ہزار هزار ألف الف آلاف אלף",
    4: "万 萬 만 หมื่น",
    5: "lakh lakhs लाख লাখ লক্ষ لاکھ แสน",
    6: "millón milhão milhões mio mln milj mlj млн εκατ juta jt triệu ล้าน مليون ملايين میلیون מיליון",
    7: "crore crores करोड़ करोड করোড় কোটি کروڑ",
    8: "億 亿 억",
    9: "mrd mld mlrd mds млрд млд δισ miliar tỷ tỉ अरब ارب مليار مليارات میلیارد מיליארד",
    12: "трлн триллион триллиона триллионов triliun טריליון",
}
_POWERS = {
    unicodedata.normalize("NFC", word): power for power, words in _WORDS.items() for word in words.split()
}
# These take many endings. The look-ahead keeps out millionaires.
_STEMS = {
    6: re.compile(
        r"(?:mill?[ijy]+[oóuú]+e?n|millon|milli[oó]|м[иі]л[лья]?[ийј]?он)(?![aäeèáàęое]i?[rр])\w{0,4}"
    ),
    9: re.compile(r"(?:mill?[ijy]+[aá]+rd|milyar|м[иі]л[лья]?[ијі]?[ая]рд)(?![aäeèáàе]i?[rр])\w{0,4}"),
}
# In other languages a billion can be a million millions, and a "lac" is a lake.
_ENGLISH = {"lac": 5, "lacs": 5, "billion": 9, "billions": 9, "bn": 9, "bln": 9, "trillion": 12, "trn": 12}
_MONEY = {"k": 3, "m": 6, "mn": 6, "mill": 6, "b": 9, "bn": 9, "md": 9, "mia": 9, "mdr": 9}
# These may be multipliers or units: K is also kelvin, M molar, B bytes and "mil" a length.
_UNSURE = re.compile(
    r"k|K|к|К|M|MM|B|[Bb]l?n|[Mm]n|[Mm]il|[KL]?Cr|Md|Bio|trn|兆|조|dozens?"
    r"|(?i:(?:bi|tri)l[lh]?[ijy]?[oóõãu]\w*)"
)
_UNSURE_WITH_MONEY = frozenset(
    ("m", "mm", "mn", "b", "bi", "mi", "t", "tn", "tr", "cr", "bin", "lac", "lacs", "т", "м")
)
_UNSURE_IN_LANGUAGE = {"zh": ("w",), "vi": ("tr", "ty", "ti", "trieu", "nghin", "ngan"), "da": ("mia",)}
# A multiplier and a currency in one word: "TEUR", "MSEK", "mkr".
_JOINED = re.compile(
    r"(?P<prefix>[TkKM])(?:EUR|USD|CHF|GBP|SEK|NOK|DKK|PLN|CZK)|(?i:(?P<nordic>t|m|mn|md)kr)"
)
_PREFIXES = {"t": 3, "k": 3, "m": 6, "mn": 6, "md": 9}
# These can stand before the number: in a heading such as "Mio. €", or in Swahili.
_LEADING = frozenset(("tsd", "mio", "mln", "mrd", "elfu", "laki", "milioni", "bilioni", "trilioni"))
_COUNTED = re.compile(r"\+? (?:views|followers|subscribers|users|likes|downloads|people|visitors|fans)\b")
_AND_A_HALF = re.compile(r"\.? ?(?:and a half|y medio|e meio|e mezzo|et demi|rưỡi|半|ครึ่ง)")

# Scripts without spaces join the multiplier to the next word, except where that makes a unit such as 千克.
_UNSPACED = (
    r"[万萬億亿兆만억천]|조(?![가-힣])|조(?=원|달러)|백(?=[만억원])|[千百](?![克米瓦卡分帕伏赫焦])"
    r"|พัน(?!ธ)|หมื่น|แสน|ล้าน"
)
_LETTERS = (
    r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0980-\u0eff\u1000-\u103f\u1780-\u17d3])+"  # and vowel signs
)
_WORD = re.compile(rf"(?:\+? ?|-|[多余]| de )({_UNSPACED}|{_LETTERS})")
_WORD_BEFORE = re.compile(rf"({_LETTERS})(?:\.? ?(?:[$€£]|EUR|USD|CHF))? ?$")
_REACH = 60


def power_of_ten(before: str, after: str, text: str, locale: str | None) -> int:
    """Return the power of ten that the words around a number multiply it by, or 0.

    `text` is the whole, for messages. Raises ConversionError if a word may or may not multiply it.
    """
    before, after = before[-_REACH:], unicodedata.normalize("NFC", after[:_REACH])
    if leading := _WORD_BEFORE.search(before):
        if joined := _joined_power(leading[1]):
            return joined
        if leading[1].lower() in _LEADING:
            raise _unsure(text, leading[1])
    power = 0
    is_priced = currency_before(before) is not None
    if symbol := re.match(r" ?[$€£](?= ?\w)", after):  # as in "5 € Mio."
        rest = after[symbol.end() :]
        after = rest if (word := _WORD.match(rest)) and _sure_power(word[1].lower(), locale) else after
    while match := _WORD.match(after):  # they can follow each other, as in "2 mil millones" or "3千万"
        after = after[match.end() :]
        step = (
            _following_power(match, text, locale)
            if power
            else _first_power(match, after, text, locale, is_priced)
        )
        if not step:
            after = match[0] + after
            break
        power += step
    if power and _AND_A_HALF.match(after):
        raise ConversionError(text, "is not a number: part of it is in words.")
    return power


def _first_power(match: re.Match[str], rest: str, text: str, locale: str | None, is_priced: bool) -> int:
    written, word = match[1], match[1].lower()
    is_attached = match.start(1) == 0
    is_money = currency_after(rest.removeprefix(".")) is not None or (is_priced and is_attached)
    if sure := _sure_power(word, locale) or _joined_power(written):
        return sure
    if match[0].startswith("-"):
        return 0
    if word in _MONEY and (is_money or match[0] == "k") and not (word == "b" and language_of(locale) == "tr"):
        return _MONEY[word]
    if match[0] == "m" and _COUNTED.match(rest):
        return _MONEY[word]
    if (
        _UNSURE.fullmatch(written)
        or ((is_priced or is_money) and word in _UNSURE_WITH_MONEY)
        or (is_priced and written == "L")  # lakh
        or written in _UNSURE_IN_LANGUAGE.get(language_of(locale), ())
        or written in _own_words(locale)[1]
    ):
        raise _unsure(text, written)
    return 0


def _following_power(match: re.Match[str], text: str, locale: str | None) -> int:
    power = _sure_power(match[1].lower(), locale)
    if not power and _UNSURE.fullmatch(match[1]) and match[1] not in "kKкК":
        raise _unsure(text, match[1])
    return power


def _sure_power(word: str, locale: str | None) -> int:
    if word in _POWERS:
        return _POWERS[word]
    if word in _ENGLISH and language_of(locale) == "en":
        return _ENGLISH[word]
    if stem := next((power for power, pattern in _STEMS.items() if pattern.fullmatch(word)), 0):
        return stem
    # German's own "Billion" is a million millions, but German pages also quote the English one.
    return 0 if re.match("(?:bi|tri)ll", word) else _own_words(locale)[0].get(word, 0)


def _joined_power(word: str) -> int:
    match = _JOINED.fullmatch(word)
    return _PREFIXES[(match["prefix"] or match["nordic"]).lower()] if match else 0


@lru_cache(maxsize=64)
def _own_words(locale: str | None) -> tuple[dict[str, int], frozenset[str]]:
    """Return a language's multipliers in full with their powers, and their abbreviations."""
    known = None if language_of(locale) in ("", "en") else find_locale(locale)
    words: dict[str, int] = {}
    short: set[str] = set()
    for width, forms in known.compact_decimal_formats.items() if known else ():
        for size, pattern in (
            (size, each.pattern) for sizes in forms.values() for size, each in sizes.items()
        ):
            if match := re.fullmatch(
                rf"(0+)\s?({_LETTERS})(?:'\.'|॰)?", unicodedata.normalize("NFC", pattern)
            ):
                if width == "long":
                    words[match[2].lower()] = len(size) - len(match[1])
                else:
                    short.add(match[2])
    # A single letter such as "t" or "m" is far more often a unit.
    return words, frozenset(each for each in short if len(each) > 1 or not each.islower())


def _unsure(text: str, word: str) -> ConversionError:
    return ConversionError(
        text, f'is ambiguous: "{word}" may multiply it. If it is a unit, pick the digits with "regex".'
    )
