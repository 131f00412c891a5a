from datetime import date

import pytest
from babel.dates import format_date

from ripper.extract.dates import parse_date
from ripper.extract.locales import ConversionError


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-14", "2026-03-14T23:30:00-08:00", "2026-03-14T10:00:00.123Z", "2026/3/14", "20260314"),
        *("14/03/2026", "03/14/2026", "14.3.2026", "14. 3. 2026 10:30", "2026年3月14日", "2026. 3. 14."),
        *(
            "14 March 2026",
            "March 14, 2026",
            "Mar. 14th 2026",
            "the 14th of March, 2026",
            "14-MAR-26",
            "14Mar2026",
        ),
        *("Sat, 14 Mar 2026 10:00:00 +0100", "Sat Mar 14 10:00:00 UTC 2026", "Sat, 14 Mar 26 10:00 GMT"),
        *("Posted by May on March 14, 2026 at 5:30 pm | 12 comments", "14 March 2026 - 10:30", "3/14/26"),
        *("March 14, 2026 – 5 min read", "/2026/03/14/post"),
        *("14. März 2026", "14 MARS 2026", "14 de marzo de 2026", "14 марта 2026 г.", "2026. március 14."),
        *("14 March 2026 (2026-03-14)", "١٤/٠٣/٢٠٢٦", "10:30, 14 March 2026", "Issue 12 - March 14, 2026"),
    ],
)
def test_a_date_with_one_reading_needs_no_locale(text):
    assert parse_date(text) == date(2026, 3, 14)


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("03/04/2026", "en-US", "2026-03-04"),
        ("03/04/2026", "en-GB", "2026-04-03"),
        ("03.04.26", "de", "2026-04-03"),
        ("03/04/99", "fr", "1999-04-03"),
        ("26/04/03", "ja", "2026-04-03"),
        ("25/12/2026", "en-US", "2026-12-25"),
        ("04/04/2026", None, "2026-04-04"),
        ("3 listopada 2026", "pl", "2026-11-03"),
        ("3. listopada 2026.", "hr", "2026-10-03"),
        ("mar., 7 abr. 2026", "es", "2026-04-07"),
        ("1er fevrier 2026", "fr", "2026-02-01"),
        ("3 Sept 2026", "de", "2026-09-03"),
        *((text, "th", "2024-02-29") for text in ("29/02/2567", "29 กุมภาพันธ์ พ.ศ. 2567", "29 ก.พ. 24")),
        *((text, "ja", "2019-05-01") for text in ("令和元年5月1日", "R1.5.1", "令和1.05.01")),
        *((text, "zh-TW", "2024-03-15") for text in ("113/03/15", "中華民國113年3月15日", "2024/3/15")),
        *((text, "en", "1453-05-29") for text in ("29 May 1453", "1453-05-29")),
    ],
)
def test_the_locale_settles_the_order_and_the_names(text, locale, expected):
    assert parse_date(text, locale).isoformat() == expected


@pytest.mark.parametrize(
    ("text", "locale", "problem"),
    [
        *((text, None, "ambiguous") for text in ("03/04/2026", "25/12/26", "3 listopada 2026")),
        ("03/04/2026", "ja", "does not settle"),
        *((text, "en", "more than one") for text in ("3–5 March 2026", "3 March to 5 April 2026")),
        *((text, "en", "more than one") for text in ("2026-03-03 / 2026-03-05", "March 3 - April 5, 2026")),
        *(
            (text, "en", "not a date")
            for text in ("March 2026", "3 March", "yesterday", "2026", "1772496000")
        ),
        *((text, "en", "not a date") for text in ("3 March 12 comments", "10.1.12.13", "March 3-5, 2026")),
        *((text, "en", "no such day") for text in ("31 February 2026", "2026-13-01", "0000-00-00")),
        *((text, "th", "Gregorian") for text in ("15 มี.ค. 67", "15/03/67")),
        *((text, "fa", "Gregorian") for text in ("1404/12/23", "02/12/25")),
        *((text, "en", "Gregorian") for text in ("14/03/2569", "1404/12/23", "15/09/1445", "15 มี.ค. 67")),
        *((text, "en", "Gregorian") for text in ("R6.03.15", "2080-12-02 BS", "1445-09-15 AH", "5784-06-15")),
        ("2080-12-02", "ne", "Gregorian"),
        ("17/07/2016", "am", "Gregorian"),
        ("99/03/15", "zh-TW", "Gregorian"),
        ("农历2024年2月6日", "zh", "Gregorian"),
    ],
)
def test_text_with_no_reading_or_several_is_an_error(text, locale, problem):
    with pytest.raises(ConversionError, match=problem):
        parse_date(text, locale)


@pytest.mark.parametrize(
    "locale",
    [
        "en",
        "en_GB",
        "de",
        "fr",
        "es",
        "pt",
        "ca",
        "ru",
        "fi",
        "tr",
        "el",
        "hu",
        "lt",
        "lv",
        "he",
        "ar",
        "hi",
        "vi",
        "ko",
        "zh",
    ],
)
def test_what_a_locale_writes_reads_back(locale):
    days = [date(2026, month, 3) for month in range(1, 13)]
    for form in ("short", "medium", "long", "full"):
        assert [parse_date(format_date(day, form, locale), locale) for day in days] == days
