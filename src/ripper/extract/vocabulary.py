"""What `schema` knows of schema.org: which types are kinds of others, and where else sites put a property."""

from __future__ import annotations

import html
import re
from typing import Any

from ripper.extract.jsonld import LinkedData, property_of, types_of
from ripper.extract.text import fold, names

_SUBTYPES = {
    "article": names(
        "newsarticle analysisnewsarticle opinionnewsarticle reportagenewsarticle reviewnewsarticle "
        "blogposting liveblogposting socialmediaposting discussionforumposting report scholarlyarticle "
        "techarticle"
    ),
    "event": names(
        "businessevent childrensevent comedyevent danceevent educationevent exhibitionevent festival "
        "foodevent literaryevent musicevent screeningevent socialevent sportsevent theaterevent"
    ),
    "localbusiness": names(
        "autodealer autorepair bakery barorpub cafeorcoffeeshop dentist foodestablishment hotel "
        "legalservice lodgingbusiness medicalbusiness professionalservice realestateagent restaurant store"
    ),
    "offer": names("aggregateoffer"),
    "organization": names("corporation educationalorganization newsmediaorganization ngo onlinestore"),
    "product": names("productgroup productmodel individualproduct someproducts vehicle car motorcycle"),
}
# Names that schema.org has superseded, and those of data-vocabulary.org before it.
_OLD_NAMES = {
    "recipeIngredient": ("ingredients", "ingredient"),
    "recipeInstructions": ("instructions",),
    "review": ("reviews",),
    "offers": ("offerDetails", "offer"),
}
_OFFER_PROPERTIES = ("price", "lowPrice", "highPrice", "priceCurrency", "availability", "priceSpecification")
_FORMER_PRICE = re.compile("ListPrice|StrikethroughPrice|MSRP|SRP|MinimumAdvertisedPrice", re.IGNORECASE)
_LINE_BREAK = re.compile(r"\n|<br ?/?>|</(?:li|p)>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
# A `productID` that is not the shop's own: "isbn:…", a URL, or a barcode.
_FOREIGN_ID = re.compile(r".*:.*|\d{12,14}")


def family_of(kind: str) -> frozenset[str]:
    """Return a type's name and those of its common subtypes. All are in lower case."""
    return _SUBTYPES.get(kind, frozenset()) | {kind}


def is_blank(value: Any) -> bool:
    return value is None or value in ([], {}) or (isinstance(value, str) and not value.strip())


def standardised(thing: dict[str, Any], data: LinkedData) -> dict[str, Any]:
    """Return a copy of `thing` without blanks, and with its properties where schema.org has them today."""
    thing = {key: value for key, value in thing.items() if not is_blank(value)}
    for name, old_names in _OLD_NAMES.items():
        _fill(thing, name, *(thing.get(old) for old in old_names))
    if isinstance(ingredients := thing.get("recipeIngredient"), str):
        thing["recipeIngredient"] = _lines(ingredients)
    kinds = set(types_of(thing))
    if kinds & family_of("offer"):
        return _offer(thing, data)
    offers = data.objects_at(thing, "offers")
    is_product = bool(kinds & family_of("product"))
    if is_product:
        variants = data.objects_at(thing, "hasVariant")
        offers = offers or [offer for variant in variants for offer in data.objects_at(variant, "offers")]
        loose = {name: thing[name] for name in _OFFER_PROPERTIES if name in thing}
        if loose and len(offers) < 2:
            offers = [{"@type": "Offer", **loose, **(offers[0] if offers else {})}]
        _fill(thing, "sku", property_of(thing, "sku"), _only(offers, "sku"), _own_id(thing))
    if offers:
        offers = [_offer(offer, data) for offer in offers]
        thing["offers"] = offers if len(offers) > 1 else offers[0]
    return thing


def _offer(offer: dict[str, Any], data: LinkedData) -> dict[str, Any]:
    """Give an offer the `price` that it has in a specification, in a range or in an offer inside it."""
    offer = {key: value for key, value in offer.items() if not is_blank(value)}
    current = [
        each
        for each in data.objects_at(offer, "priceSpecification")
        if not _FORMER_PRICE.search(str(each.get("priceType")))
        and not each.keys() & {"validForMemberTier", "priceComponentType"}
        and "deliverychargespecification" not in types_of(each)
    ]
    # A price for each kilogram or litre counts only if there is no other.
    current = [each for each in current if "referenceQuantity" not in each] or current
    inner = data.objects_at(offer, "offers")
    lowest = property_of(offer, "lowPrice")
    _fill(offer, "price", property_of(offer, "price"), _only(current, "price"), lowest, _only(inner, "price"))
    currencies = (_only(each, "priceCurrency") for each in ([offer], current, inner))
    _fill(offer, "priceCurrency", *currencies, offer.get("currency"))
    return offer


def _lines(text: str) -> list[str]:
    """Split a list that is written as one text, with line breaks or in HTML."""
    lines = (fold(html.unescape(_TAG.sub("", line))) for line in _LINE_BREAK.split(text))
    return [line for line in lines if line]


def _own_id(product: dict[str, Any]) -> Any:
    written = property_of(product, "productID")
    if not isinstance(written, str | int):
        return None
    if str(written).lower().startswith("sku:"):
        return str(written)[len("sku:") :].strip()
    return None if _FOREIGN_ID.fullmatch(str(written)) else written


def _only(things: list[dict[str, Any]], name: str) -> Any:
    """Return the value of a property if all that have one agree on it."""
    values = [value for each in things if not is_blank(value := property_of(each, name))]
    return values[0] if values and all(each == values[0] for each in values) else None


def _fill(thing: dict[str, Any], name: str, *candidates: Any) -> None:
    if name not in thing and (value := next((c for c in candidates if not is_blank(c)), None)) is not None:
        thing[name] = value
