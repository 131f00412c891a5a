"""Reads a page's OpenGraph tags into one object with schema.org's names, for `schema`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ripper.extract.text import fold

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

Tags = dict[str, list[str]]  # the distinct values of each property

_TYPES = {
    "article": "Article",
    "book": "Book",
    "music.album": "MusicAlbum",
    "music.song": "MusicRecording",
    "product": "Product",
    "product.group": "Product",
    "product.item": "Product",
    "profile": "Person",
    "recipe": "Recipe",
    "video.episode": "TVEpisode",
    "video.movie": "Movie",
    "video.other": "VideoObject",
}
# Each schema.org property, and the tags that give it, best first.
_COMMON = {"name": "og:title", "description": "og:description", "image": "og:image", "url": "og:url"}
_PROPERTIES = {
    "Article": {
        "headline": "og:title",
        "datePublished": "article:published_time",
        "dateModified": "article:modified_time og:updated_time",
        "articleSection": "article:section",
    },
    "Book": {"isbn": "book:isbn books:isbn", "datePublished": "book:release_date"},
    "Product": {
        "productID": "product:retailer_item_id",
        "sku": "product:sku",
        "mpn": "product:mfr_part_no",
        "gtin": "product:gtin product:ean product:upc og:upc",
        "color": "product:color",
    },
}
_OFFER = {
    "price": "product:sale_price:amount product:price:amount og:price:amount",
    "priceCurrency": "product:sale_price:currency product:price:currency og:price:currency",
}
_AVAILABILITY = {
    "instock": "InStock",
    "outofstock": "OutOfStock",
    "oos": "OutOfStock",
    "preorder": "PreOrder",
    "discontinued": "Discontinued",
}


def read_tags(root: LexborNode) -> Tags:
    """Return the page's `<meta>` tags that have a prefixed name, as OpenGraph's do."""
    tags: dict[str, dict[str, None]] = {}
    for node in root.css('meta[content][property*=":"], meta[content][name*=":"]'):
        name = (node.attrs.get("property") or node.attrs.get("name") or "").strip().lower()
        if value := fold(node.attrs.get("content") or ""):
            tags.setdefault(name, {})[value] = None
    return {name: list(values) for name, values in tags.items()}


def described_by(tags: Tags) -> dict[str, Any]:
    """Return what the tags say that the page is about. It has no `@type` if they do not say."""
    offer = _read(tags, _OFFER)
    declared = tags.get("og:type", [""])[0].lower().rpartition(":")[2]
    # Many shops declare every page a "website", so a price counts for more than the type.
    kind = "Product" if "price" in offer else _TYPES.get(declared)
    if kind is None:
        return {}
    thing: dict[str, Any] = {"@type": kind, **_read(tags, _COMMON | _PROPERTIES.get(kind, {}))}
    if kind == "Product":
        stock = _read(tags, {"is": "product:availability og:availability"}).get("is", "")
        if known := _AVAILABILITY.get("".join(filter(str.isalpha, stock.lower()))):
            offer["availability"] = f"https://schema.org/{known}"
        if offer:
            thing["offers"] = {"@type": "Offer", **offer}
        if brand := _read(tags, {"name": "product:brand og:brand"}):
            thing["brand"] = {"@type": "Brand", **brand}
    return thing


def _read(tags: Tags, properties: dict[str, str]) -> dict[str, str]:
    """Return each property's first value. A sale price of 0 is how shops say that there is no sale."""
    found = {}
    for name, sources in properties.items():
        values = (value for source in sources.split() for value in tags.get(source, ()))
        if value := next((each for each in values if name != "price" or each.strip("0.,")), None):
            found[name] = value
    return found
