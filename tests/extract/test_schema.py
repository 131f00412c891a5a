import json

import pytest

from ripper.errors import NodeError
from ripper.extract.compiler import compile_field
from ripper.extract.reader import Reader
from ripper.page import Page

PRICE = {"schema": "Product", "jmespath": "offers.price", "as": "number"}
H1 = "<h1>Steel kettle</h1>"


def read(field, source):
    return Reader(Page("https://shop.test/kettle", html=source)).value(compile_field(field))


def ld(name="Steel kettle", kind="Product", **more):
    return f'<script type="application/ld+json">{json.dumps({"@type": kind, "name": name, **more})}</script>'


def item(inner, kind="Product", more=""):
    return f'<div itemscope itemtype="https://schema.org/{kind}" {more}>{inner}</div>'


def offer(price):
    return item(f'<meta itemprop=price content="{price}">', "Offer", "itemprop=offers")


def card(name, price):
    return item(f"<b itemprop=name>{name}</b>{offer(price)}")


def tags(**values):
    return "".join(f'<meta property="{k.replace("__", ":")}" content="{v}">' for k, v in values.items())


@pytest.mark.parametrize(
    "source",
    [
        ld(offers={"price": "24.90"}),
        ld(Offers={"schema:price": 24.9}),
        ld(offers={"priceSpecification": [{"price": 30, "priceType": "ListPrice"}, {"price": 24.9}]}),
        ld(offers={"@type": "AggregateOffer", "lowPrice": 24.9, "highPrice": 30}),
        ld(kind="ProductGroup", hasVariant=[{"@type": "Product", "offers": {"price": 24.9}}]),
        item(offer(24.9)),
        item("<del><i itemprop=price>$30</i></del><i itemprop=price>$24.90</i>"),
        item("", more="itemref=buy") + f"<div id=buy>{offer(24.9)}</div>",
        "<div typeof=s:Product><p property=s:offers typeof=s:Offer><i property=s:price>24.90</i></div>",
        tags(og__type="website", product__price__amount="24.90", product__sale_price__amount="0.00"),
        ld(offers={"price": ""}) + item(offer(24.9)),
        ld() + tags(og__title="Steel kettle | Shop", og__price__amount="24.90"),
        H1 + card("Mug", 4) + card("Steel kettle", 24.9),
        H1 + ld("Mug", offers={"price": 4}) + card("Steel kettle", 24.9),
        ld("Mug", url="/mug", offers={"price": 4}) + ld(url="/kettle", offers={"price": 24.9}),
        card("Mug", 4) + tags(og__title="Steel kettle", product__price__amount="24.90"),
        ld(sku="S", offers={"price": 24.9}) + ld(sku="L", offers={"price": 24.9}),
    ],
)
def test_the_pages_own_price_is_read_from_any_syntax(source):
    assert read(PRICE, source) == 24.9


@pytest.mark.parametrize(
    "source",
    [
        H1 + ld() + ld("Mug", offers={"price": 4}),
        H1 + ld() + card("Mug", 4),
        H1 + ld() + card("Steel kettle filter", 4),
        H1 + item(f"<b itemprop=name>Steel kettle</b>{card('Mug', 4)}"),
        H1 + ld("Mug", url="/mug", offers={"price": 4}),
        ld(kind="ItemList", itemListElement=[{"@type": "Product", "name": "Mug", "offers": {"price": 4}}]),
        card("Mug", 4) + card("Cup", 5),
        H1 + card("<a href=/mug>Mug</a>", 4),
        item("<i itemprop=price>$30</i><i itemprop=price>$4</i>"),
        ld(offers={"priceCurrency": "EUR"}) + tags(og__price__amount="4", og__price__currency="USD"),
    ],
)
def test_another_things_price_is_not_given(source):
    assert read(PRICE, source) is None


def test_each_gives_a_thing_once_with_what_every_syntax_says():
    source = ld("Mug", sku="M") + ld("Cup", sku="C") + card("Cup", 5) + card("Mug", 4) + card("Jug", 6)
    field = {"each": {"schema": "Product"}, "fields": {"sku": "sku", "price": "offers.price"}}
    assert [tuple(row.values()) for row in read(field, source)] == [("M", "4"), ("C", "5"), (None, "6")]
    assert read({**PRICE, "all": True}, source) == [4, 5, 6]


def test_all_keeps_to_the_pages_own_thing():
    own = item(
        "<h1 itemprop=name>Soup</h1><i itemprop=ingredients>Leek</i><i itemprop=ingredients>Salt</i>",
        "Recipe",
    )
    source = ld("Cake", "Recipe", recipeIngredient=["Flour"]) + own
    assert read({"schema": "Recipe", "jmespath": "recipeIngredient", "all": True}, source) == ["Leek", "Salt"]


@pytest.mark.parametrize(
    ("kind", "path", "source", "value"),
    [
        ("Article", "name", ld("News", "NewsArticle"), "News"),
        ("Article", "datePublished", tags(og__type="article", article__published_time="2026"), "2026"),
        ("Organization", "name", H1 + ld("Shop", "Organization", url="/"), "Shop"),
        ("Product", "image", item("<img itemprop=image src=a.png>"), "https://shop.test/a.png"),
        ("Recipe", "recipeIngredient", ld("", "Recipe", ingredients="<b>Leek</b><br>Salt"), ["Leek", "Salt"]),
        ("Recipe", "recipeIngredient", item("<ul itemprop=ingredients><li>A<li>B", "Recipe"), ["A", "B"]),
        ("Product", "sku", ld(productID="sku:K7"), "K7"),
        ("Product", "sku", ld(productID="isbn:123"), None),
        ("Product", "sku", ld(offers={"sku": "K7"}), "K7"),
    ],
)
def test_types_and_properties_have_their_standard_names(kind, path, source, value):
    assert read({"schema": kind, "jmespath": path}, source) == value


def test_a_required_value_says_that_the_page_has_several_things():
    with pytest.raises(NodeError, match='has 2 of "Product"'):
        read({**PRICE, "required": True}, card("Mug", 4) + card("Cup", 5))
