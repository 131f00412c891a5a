from contextlib import suppress
from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from ripper.extract.locales import Convention, ConversionError
from ripper.extract.numbers import parse_integer, parse_number

PLAIN = {
    "42": 42,
    "007": 7,
    "1.299,00 €": 1299.0,
    "$1,299.00": 1299.0,
    "1 299,5": 1299.5,
    "1\u202f299": 1299,
    "CHF 1’299.–": 1299,
    "12,- €": 12,
    "1,234,567": 1234567,
    "1.234.567": 1234567,
    "12,34,567": 1234567,
    "0,125": 0.125,
    "1234.567": 1234.567,
    "1,5": 1.5,
    "12.99": 12.99,
    "$.99": 0.99,
    "Rs.500": 500,
    "−5": -5,
    "–5 °C": -5,
    "-$5": -5,
    "$-5": -5,
    "- 20 %": -20,
    "Change: -1.5": -1.5,
    "+3": 3,
    "EUR -5": -5,
    "SKU-12": 12,
    "Kettle - $12": 12,
    "(12)": 12,
    "(4.5)": 4.5,
    "In stock (22 available)": 22,
    "Page 3.": 3,
    "1.5e-3": 0.0015,
    "1½ cups": 1.5,
    "¾": 0.75,
    "85 m2": 85,
    "85 m²": 85,
    "512[3]": 512,
    "5 km": 5,
    "1.5 million": 1500000,
    "3,2 Mio. €": 3200000,
    "1.2万": 12000,
    "١٬٢٣٤٫٥": 1234.5,
    "１２．５": 12.5,
    "9007199254740993": 9007199254740993,
    "16 MB": 16,
    "5 m": 5,
    "1.2k": 1200,
    "£3m": 3000000,
    "Offer:-5": -5,
    **dict.fromkeys(("S/.150", "S/ .150", "B/.150", "₡.150", "₹.150", "रु.150", "RD$.150", "№.150"), 150),
    "S/.1,500.50": 1500.5,
    ".150": 0.15,
    **dict.fromkeys(("Rp 275.000", "Rp. 275.000,-", "275.000đ", "275,000원", "CLP $275.000"), 275000),
    **dict.fromkeys(("2,5 tỷ", "2,5 миллиарда", "2,5 Md€", "2,5 miljardia", "25億円"), 2500000000),
    **dict.fromkeys(("3 triệu", "3 ล้านบาท", "30 लाख", "3백만원", "3 MSEK", "USD 3m", "3 € Mio."), 3000000),
    **dict.fromkeys(("3 milionů", "3 млн руб.", "3 مليون", "3+ million", "3m views", "TEUR 3000"), 3000000),
    "1,2万亿": 1200000000000,
    "2 lakh crore": 2000000000000,
    **dict.fromkeys(("5 millionaires", "5 miles", "5千克", "5 t"), 5),
}


@pytest.mark.parametrize("locale", [None, "en", "de"])
def test_a_number_with_one_reading_is_the_same_in_any_locale(locale):
    assert {text: repr(parse_number(text, locale)) for text in PLAIN} == {
        text: repr(number) for text, number in PLAIN.items()
    }


@pytest.mark.parametrize(
    ("text", "locale", "number"),
    [
        ("1,234", "en-US", 1234),
        ("1,234", "de", 1.234),
        ("1.234", "pt_BR", 1234),
        ("1.234", "es-MX", 1.234),
        ("1.234", "de-AT", 1234),
        ("1.234", "DE-de-x-formal", 1234),
        ("1,234", "en-ZZ", 1234),
        ("1.234 billion", "en", 1234000000),
        ("$3.459", "en", 3.459),
        ("Rp 1.255", "en", 1255),
        ("1.250 ft", "en", 1.25),
        ("5조각", "ko", 5),
        ("5 lacs", "fr", 5),
        ("1,799 €", "de", 1.799),
        ("€1.790/l", "en", 1.79),
        ("KD 12.500", "en", 12.5),
        ("Rp 1,250 juta", "id", 1250000),
        ("€1.299", Convention("en", is_chosen=True), 1.299),
    ],
)
def test_the_locale_settles_a_lone_mark_before_three_digits(text, locale, number):
    assert parse_number(text, locale) == number


@pytest.mark.parametrize(
    ("text", "locale", "problem"),
    [
        *((text, None, "ambiguous") for text in ("1,234", "1.234 €")),
        *(("1.234", locale, "does not settle") for locale in ("fr", "nonsense", "und", "../x")),
        *(
            (text, "en", "ambiguous")
            for text in ("300K", "3 M", "2 mil", "€ 5 B-Ware", "($5.00)", "(1,234.50)", "12,50-")
        ),
        *(
            (text, "en", "more than one")
            for text in ("$20 $15", "4.5 out of 5", "10-20", "1/2", "3 4", "12:30")
        ),
        *((text, "en", "more than one") for text in ("2026 100", "1, 2", "1万2千")),
        *((text, "en", "not a number") for text in ("Free", "1.2.3", "1,23,4", "03.04.2026", "1.2,5", "NaN")),
        ("2 Billionen", "de", "ambiguous"),
        *((text, "en", "currency") for text in ("1.299 €", "$15.990", "R$ 1.299", "12,500 TND", "₩1.234")),
        ("$.150", "es", "part of the sign"),
        ("£1,299", "de", "currency"),
        *((text, "en", "multiply") for text in ("$5T", "₹5 L", "Rs 2 cr", "3조", "Mio. € 3", "3,5к")),
        ("5 Tr", "vi", "multiply"),
        ("12 B", "tr", "multiply"),
        ("2 tỷ rưỡi", "vi", "in words"),
        ("1e999", "en", "too large"),
    ],
)
def test_text_with_no_reading_or_several_is_an_error(text, locale, problem):
    with pytest.raises(ConversionError, match=problem):
        parse_number(text, locale)


@pytest.mark.parametrize(
    "locale",
    ["es", "pt", "fr", "it", "pl", "cs", "ru", "uk", "tr", "el", "vi", "id", "hi", "ja", "ko", "sw", "ta"],
)
def test_a_languages_multipliers_are_read_or_refused_and_never_dropped(locale):
    for form in ("short", "long"):
        for number in (5 * 10**power for power in range(3, 13)):
            text = format_compact_decimal(number, format_type=form, locale=locale)
            with suppress(ConversionError):
                assert parse_number(text, locale) == number, text


def test_an_integer_is_never_rounded():
    assert repr(parse_integer("12.00")) == "12"
    with pytest.raises(ConversionError, match="whole"):
        parse_integer("12.5")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.integers(-(10**13), 10**13),
    st.integers(0, 3),
    st.sampled_from(["en", "de", "fr", "it", "hi", "sv", "ar_EG", "fa", "he"]),
)
def test_what_a_locale_writes_reads_back(digits, places, locale):
    number = Decimal(digits).scaleb(-places)
    text = format_decimal(number, locale=locale, numbering_system="default")
    assert parse_number(text, locale) == float(number)
