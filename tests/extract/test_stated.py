import json

import pytest

from ripper.errors import NodeError
from ripper.extract.compiler import compile_field
from ripper.extract.reader import Reader
from ripper.page import Page


def read(field, lang, body):
    page = Page("https://shop.test/", html=f"<html lang={lang}>{body}")
    return Reader(page).value(compile_field({"as": "number", **field}))


def read_offer(lang, offer, **field):
    block = f'<script type="application/ld+json">{json.dumps({"@type": "Offer", **offer})}</script>'
    return read({"jsonld": "Offer", "jmespath": next(iter(offer)), **field}, lang, block)


@pytest.mark.parametrize(
    ("lang", "body", "number"),
    [
        ("en", '<p itemprop=price content="19.99">$19<sup>99</sup>', 19.99),
        ("en", '<p property=userInteractionCount content="1234">1.2K', 1234),
        ("en", '<p itemprop=price content="1999">$19.99', 19.99),
        ("en", '<p itemprop=price content="0">$19.99', 19.99),
        ("en", '<p itemprop=priceCurrency content="USD">$19.99', 19.99),
        ("de", '<p itemprop=price content="64.000">64,00 €', 64),
        ("de", '<p itemprop=price content="1.299">1.299,00 €', 1299),
    ],
)
def test_an_elements_content_is_read_where_it_is_surer_than_its_text(lang, body, number):
    assert read({"css": "p"}, lang, body) == number


@pytest.mark.parametrize(
    ("lang", "offer", "number"),
    [
        ("en", {"price": "64.000"}, 64),
        ("de", {"price": "1.299,00"}, 1299),
        ("de", {"price": "12.500", "priceCurrency": "KWD"}, 12.5),
        ("de", {"ratingValue": "4.667"}, 4.667),
        ("de", {"offerCount": "1.234"}, 1234),
    ],
)
def test_the_property_or_the_currency_settles_a_dot(lang, offer, number):
    assert read_offer(lang, offer) == number


@pytest.mark.parametrize(("lang", "currency"), [("de", "EUR"), ("en", "IDR")])
def test_a_price_with_two_readings_needs_the_fields_own_locale(lang, currency):
    offer = {"price": "64.000", "priceCurrency": currency}
    with pytest.raises(NodeError, match="ambiguous"):
        read_offer(lang, offer)
    assert [read_offer(lang, offer, locale=each) for each in ("en", "de")] == [64, 64000]


@pytest.mark.parametrize("field", [{"css": "meta"}, {"css": "meta", "attr": "content"}])
def test_a_meta_tag_is_not_read_by_the_pages_language(field):
    with pytest.raises(NodeError, match="ambiguous"):
        read(field, "de", '<meta property="og:price:amount" content="64.000">')
