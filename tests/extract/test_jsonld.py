import json

import pytest

from ripper.errors import NodeError
from ripper.extract.compiler import compile_field
from ripper.extract.reader import Reader
from ripper.page import Page

OFFER = {"@type": "Offer", "price": "24.90"}
PRODUCT = {"@type": "Product", "name": "Kettle", "offers": OFFER}


def read(field, *blocks):
    texts = (block if isinstance(block, str) else json.dumps(block) for block in blocks)
    source = "".join(f'<script type="application/LD+json; charset=utf-8">{text}</script>' for text in texts)
    return Reader(Page("https://shop.test/", html=source)).value(compile_field(field))


@pytest.mark.parametrize(
    "blocks",
    [
        [PRODUCT],
        [[{"@type": "WebSite"}, PRODUCT]],
        ['{"@type": "Product", oops', "", PRODUCT],
        [{"@graph": [{**PRODUCT, "offers": {"@id": "#o"}}, {**OFFER, "@id": "#o"}]}],
        [{**PRODUCT, "@type": ["Thing", "https://schema.org/Product"]}],
        [{"@type": "WebPage", "mainEntity": PRODUCT}],
        [{"@type": "ItemList", "item": {**PRODUCT, "offers": {"price": 1}}}, PRODUCT],
        [{**PRODUCT, "offers": [OFFER, {"price": 30}]}],
        [{**PRODUCT, "offers": {"price": {"@value": 24.9}}}],
        ['//<![CDATA[\n{"@type": "Product", "a": "x\n//y", "offers": {"price": 24.9,},};\n//]]>'],
        [f"<!-- {json.dumps(PRODUCT)} -->"],
        [{**PRODUCT, "offers": {}}, PRODUCT],
    ],
)
@pytest.mark.parametrize("path", ["offers.price", "offers[0].price"])
def test_data_is_found_however_a_site_embeds_it(blocks, path):
    assert read({"jsonld": "Product", "jmespath": path, "as": "number"}, *blocks) == 24.9


@pytest.mark.parametrize(
    "path", ["offers.price", "offers[].price", "offers[*].price", "offers[?price].price"]
)
def test_one_value_and_a_list_read_alike(path):
    field = {"jsonld": "Product", "jmespath": path, "all": True}
    assert read(field, PRODUCT, {**PRODUCT, "offers": [{"price": 1}, {"price": 2}]}) == ["24.90", 1, 2]


def test_each_goes_over_the_objects_of_a_type():
    listing = {
        "@type": "ItemList",
        "itemListElement": [{"item": PRODUCT}, {"item": {**PRODUCT, "offers": [OFFER]}}],
    }
    field = {"each": {"jsonld": "Product"}, "fields": {"name": "name", "price": "offers.price"}}
    assert read(field, listing) == [{"name": "Kettle", "price": "24.90"}] * 2


def test_a_missing_required_value_points_to_a_broken_block():
    with pytest.raises(NodeError, match="not valid JSON"):
        read({"jsonld": "Product", "required": True}, "{oops")


@pytest.mark.parametrize(
    ("block", "name"),
    [
        ('{"@type": "Product", "name": "Salt &amp; pepper&#39;s &amp;eacute;"}', "Salt & pepper's é"),
        ('{"@type": "Product", "name": "/a?b=1&copy=2&notit;"}', "/a?b=1&copy=2&notit;"),
        ('{"@type": "Product", "name": "<p>a &lt; b</p>"}', "<p>a &lt; b</p>"),
        ("{&#34;@type&#34;: &quot;Product&quot;, &quot;name&quot;: &quot;A &amp;amp; B&quot;}", "A & B"),
        ("\ufeff{'@type': 'Product', name: 'A 27\" screen'}", 'A 27" screen'),
        ('{"@type": "Product", "name": "A 27" screen", "sku": "1"}', 'A 27" screen'),
        ('{"@type": "Product", "name": "The "Big" mug", "sku": "1",}', 'The "Big" mug'),
        ('{"@type": "Product"\n "name": "Bob\\\'s", "sku": ,}}', "Bob's"),
        ('{"@type": "Product", "size": "a\\d", "schema:name": "Mug"}', "Mug"),
        (json.dumps(json.dumps(PRODUCT)), "Kettle"),
    ],
)
def test_an_untidy_block_gives_the_text_that_was_meant(block, name):
    assert read({"jsonld": "Product", "jmespath": "name"}, block) == name


def test_a_price_with_a_bare_decimal_comma_is_not_cut_short():
    assert read({"jsonld": "Product", "jmespath": "price"}, '{"@type": "Product", "price": 19,99}') is None


def test_a_block_too_deep_to_read_is_refused_unless_another_has_the_type():
    field, deep = {"jsonld": "Product", "jmespath": "name"}, '{"a":' * 100_000 + "1" + "}" * 100_000
    assert read(field, deep, PRODUCT) == "Kettle"
    with pytest.raises(NodeError, match="too deeply"):
        read(field, deep)
