"""Numbers that a page states for machines: in JSON-LD, in `<meta>`, or in an `itemprop`'s `content`.

The standards give these a decimal point in every language, yet some sites write them as they do for people.
So "1.299" on a German page is refused, unless its property or its currency says which is meant.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ripper.extract.currencies import currency_named
from ripper.extract.locales import Convention, ConversionError, find_locale

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

    from ripper.extract.document import Document

_PLAIN = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_TWO_READINGS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_FRACTIONS = frozenset(("ratingValue", "latitude", "longitude"))
_DECIMAL_POINT, _DECIMAL_COMMA = Convention("en", is_chosen=True), Convention("de", is_chosen=True)


def stated_number(node: LexborNode, shown: str) -> str | None:
    """Return the number in an element's attributes, if that is surer than `shown`, its text."""
    attributes = node.attrs
    if node.tag in ("data", "meter"):
        stated = (
            None if node.tag == "data" and shown and "itemprop" not in attributes else attributes.get("value")
        )
    else:
        stated = attributes.get("content") if "itemprop" in attributes or "property" in attributes else None
    if not stated or not _PLAIN.fullmatch(stated := stated.strip()):
        return None
    if _TWO_READINGS.fullmatch(stated):
        # Text with the same digits may be thousands, as in "1.299 €". Other text shows that it is a fraction.
        # A fourth place leaves it only that reading.
        if not re.search(r"\d", shown):
            return stated
        is_same = stated.replace(".", "") in re.sub(r"\D", "", shown)
        return None if is_same else f"{stated}0"
    is_in_cents = stated == re.sub(r"\D", "", shown) and re.search(r"\d(?:[.,]| \| )\d\d(?!\d)", shown)
    is_placeholder = not float(stated) and re.search("[1-9]", shown)
    return None if is_in_cents or is_placeholder else stated


def convention_for(text: str, locale: str | None, document: Document) -> Convention | None:
    """Return how to read a stated number, or None if there is no doubt. Raises ConversionError."""
    if not _TWO_READINGS.fullmatch(text := text.strip()):
        return None
    name, holder = document.schema_data.holder_of(text)
    currency = currency_named(holder.get("priceCurrency"))
    places = None if currency is None else currency.places
    if name in _FRACTIONS or places == 3:
        return _DECIMAL_POINT
    if name.endswith("Count"):
        return _DECIMAL_COMMA
    known = find_locale(locale)
    if places != 0 and known is not None and known.number_symbols["latn"]["decimal"] == ".":
        return _DECIMAL_POINT
    raise ConversionError(
        text,
        'is ambiguous: in data for machines "." marks a fraction, but sites like this also write thousands '
        'so. Give the field "locale": "en" for a fraction, or "de" for thousands.',
    )
