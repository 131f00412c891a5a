import json

import pytest

from ripper.errors import NodeError
from ripper.extract.compiler import compile_field, compile_spec
from ripper.extract.reader import Reader, extract
from ripper.page import Page

URL = "https://shop.test/tea/list.html"
SHOP = """<html lang=de><title>Tee</title><div id=all>
<div class="product" data-ref="SKU-12"><h3><a href="sen cha.html">Sen<b>cha</b></a></h3>
  <div class=price>1.299 €</div><i class=tag>green</i><i class="tag new">loose</i>
  <table><tr><th>Weight<td>100 g<tr><th>Origin<td><span>Uji</span></table></div>
<div class="product"><h3>Assam</h3><div class=price lang=en>1.299</div></div></div>"""


def read(field, source=SHOP, kind="text/html", locale=None):
    page = Page(URL, html=source, headers={"Content-Type": kind})
    return Reader(page, locale=locale).value(compile_field(field))


def test_each_gives_a_record_for_every_match():
    fields = {
        "page": {"from": "page.url"},
        "name": "h3",
        "link": {"css": "h3 a", "attr": "href"},
        "price": {"css": "div", "as": "number", "required": True},
        "sku": {"attr": "data-ref", "regex": r"SKU-(\d+)"},
        "tags": {"css": ".tag", "all": True},
        "specs": {"each": "tr", "fields": {"key": "th", "value": "td"}},
    }
    first, second = extract(compile_spec({"each": "div.product", "fields": fields}), Page(URL, html=SHOP))
    assert first == {
        "page": URL,
        "name": "Sencha",
        "link": "https://shop.test/tea/sen%20cha.html",
        "price": 1299,
        "sku": "12",
        "tags": ["green", "loose"],
        "specs": [{"key": "Weight", "value": "100 g"}, {"key": "Origin", "value": "Uji"}],
    }
    assert list(second.values()) == [URL, "Assam", None, 1.299, None, [], []]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ({"css": ".tag, .new", "all": True}, ["green", "loose"]),
        ('tr:contains("Uji") > th', "Origin"),
        ("th:contains(Weight) + td", "100 g"),
        ({"css": "html", "attr": "lang"}, "de"),
        ({"css": "div", "attr": "data-ref"}, "SKU-12"),
        ({"css": "td", "regex": "U.."}, "Uji"),
        ({"css": "h3", "regex": "[aA]", "all": True}, ["a", "A", "a"]),
        ({"css": ".none", "default": 0}, 0),
        ({"css": ".none", "all": True, "default": ["x"]}, ["x"]),
        ({"css": "h3 a", "as": "html"}, "Sen<b>cha</b>"),
        ({"css": "h3", "as": "markdown"}, "### [Sen**cha**](https://shop.test/tea/sen%20cha.html)"),
        ({"css": "tr", "fields": {"k": "th", "rest": "+ tr th"}}, {"k": "Weight", "rest": "Origin"}),
        (
            {"css": "#all", "fields": {"n": {"css": "> *", "attr": "class", "all": True}}},
            {"n": ["product"] * 2},
        ),
        ({"css": ".none", "fields": {"k": "th"}}, None),
        ({"from": "page.url", "regex": r"/(\w+)/list"}, "tea"),
        ({"from": "input.none"}, None),
        ({"xpath": "//h3/a/@href"}, "https://shop.test/tea/sen%20cha.html"),
        ({"xpath": "//th[.='Origin']/following-sibling::td"}, "Uji"),
        ({"xpath": "//div[@class='product']//text()"}, "Sen"),
        ({"xpath": "count(//tbody/tr)"}, 2),
        ({"xpath": "boolean(//form)"}, False),
        ({"xpath": "string(//form)"}, None),
        ({"xpath": "//td[re:test(., '^[0-9]')]", "as": "integer"}, 100),
    ],
)
def test_a_field(field, value):
    assert repr(read(field)) == repr(value)


def test_css_and_xpath_mix_at_any_depth():
    inner = {"each": {"xpath": ".//tr"}, "fields": {"v": "td span", "of": {"xpath": "ancestor::div[1]/h3"}}}
    assert read({"css": ".product", "fields": {"rows": inner}}) == {
        "rows": [{"v": None, "of": "Sencha"}, {"v": "Uji", "of": "Sencha"}]
    }


def test_xpath_reads_markup_that_xml_forbids():
    source = '<p @click="a" :x=1 "q {y}=2>a\x01<!-- b -- c---><o:p>d</o:p><a<b>e' + "<div>" * 3000 + "<i>deep"
    assert read({"xpath": "//i"}, source) == "deep"


def test_a_scoped_selector_leaves_the_tree_as_it_was():
    page = Page(URL, html=SHOP)
    before = page.tree.html
    spec = compile_spec({"each": ".product", "fields": {"n": ":scope > h3"}})
    assert extract(spec, page) == [{"n": "Sencha"}, {"n": "Assam"}]
    assert page.tree.html == before


@pytest.mark.parametrize(
    ("base", "url"), [("/v2/", "https://shop.test/v2/a.png"), ("javascript:x", "https://shop.test/tea/a.png")]
)
def test_base_is_honoured(base, url):
    assert read({"css": "img", "attr": "src"}, f"<base href='{base}'><img src=' a.png '>") == url


def test_the_locale_of_the_field_wins_over_the_runs_which_wins_over_the_pages():
    price = {"css": ".price", "as": "number"}
    assert (read(price), read(price, locale="en"), read({**price, "locale": "de"}, locale="en")) == (
        1299,
        1.299,
        1299,
    )


def test_a_time_element_gives_its_machine_readable_date():
    assert (
        read({"css": "time", "as": "date"}, '<time datetime="2026-03-04T10:00">today</time>') == "2026-03-04"
    )


def test_a_blank_element_is_empty_text_but_no_number():
    assert (read("p", "<p> </p>"), read({"css": "p", "as": "number"}, "<p> </p>")) == ("", None)


@pytest.mark.parametrize(
    ("field", "source", "kind", "said"),
    [
        ({"css": "b", "required": True}, "a", "missing", 'is required, but there is no value for css "b"'),
        ({"required": True}, " ", "missing", "is required, but it is blank"),
        ({"as": "number", "default": 0}, "Free", "invalid", '"Free" is not a number'),
        ({"as": "number"}, "1,234", "invalid", "ambiguous"),
        ({"as": "number"}, "$19<sup>99</sup>", "invalid", "more than one number"),
        ({"as": "number"}, "<p>5</p><p>100</p>", "invalid", "more than one number"),
        ({"as": "date"}, "03/04/2026", "invalid", "ambiguous"),
        ({"as": "table"}, "a", "invalid", "not a table"),
        ({"jmespath": "a"}, "a", "invalid", "not JSON"),
    ],
)
def test_a_failure_names_the_record_and_the_field(field, source, kind, said):
    spec = compile_spec({"each": "li", "fields": {"outer": {"fields": {"inner": field}}}})
    with pytest.raises(NodeError) as caught:
        extract(spec, Page(URL, html=f"<li>{source}"))
    assert caught.value.kind == kind
    assert str(caught.value).startswith('record 1: field "outer.inner"')
    assert said in str(caught.value)


API = json.dumps(
    {
        "items": [
            {
                "id": 0,
                "on": False,
                "price": "1.299,00 €",
                "tags": ["a", "b"],
                "body": "<p>Hi <a href=/x>x</a>",
            }
        ]
    }
)


def test_json_pages_keep_their_types():
    fields = {
        "id": {"jmespath": "id", "required": True},
        "on": {"jmespath": "on", "default": True},
        "price": {"jmespath": "price", "as": "number"},
        "tags": "tags",
        "named": {"each": "tags", "fields": {"name": {}}},
        "body": {"jmespath": "body", "fields": {"link": {"css": "a", "attr": "href"}}},
        "none": {"jmespath": "none", "all": True},
    }
    page = Page(URL, html=API, headers={"Content-Type": "application/json"})
    [record] = extract(compile_spec({"each": {"jmespath": "items"}, "fields": fields}), page)
    assert record == {
        "id": 0,
        "on": False,
        "price": 1299.0,
        "tags": ["a", "b"],
        "named": [{"name": "a"}, {"name": "b"}],
        "body": {"link": "https://shop.test/x"},
        "none": [],
    }
    record["tags"].clear()
    assert page.json["items"][0]["tags"] == ["a", "b"]


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("items", "the page is JSON"),
        ({"jmespath": "items[0].on", "as": "number"}, "not a number"),
        ({"jmespath": "abs(items)"}, "cannot be applied"),
    ],
)
def test_misreading_json_is_an_error_and_not_a_null(field, said):
    with pytest.raises(NodeError, match=said):
        read(field, API, "application/json")


def test_json_in_a_script_or_an_attribute_is_read():
    source = """<script id=s>window.data = {"a": "x  y"}; go()</script><p data-props='{"a": 2}'>"""
    assert read({"css": "#s", "jmespath": "a"}, source) == "x  y"
    assert read({"css": "p", "attr": "data-props", "jmespath": "a"}, source) == 2


RSS = """
<?xml version="1.0" encoding="ISO-8859-1"?><rss xmlns:dc="urn:dc"><channel><language>en-GB</language>
<item><title>Thé & toast&nbsp;2</title><link>https://shop.test/1</link><dc:creator>Ann</dc:creator>
<pubDate>03/04/2026</pubDate><guid isPermaLink="false"/>
<description><![CDATA[<b>Hot</b> &amp; new]]></description>
</item></channel></rss>"""


@pytest.mark.parametrize("kind", ["application/rss+xml", "text/html"])
def test_a_feed_is_read_as_xml(kind):
    fields = {
        "title": {"xpath": "title"},
        "link": "link",
        "by": {"xpath": "dc:creator"},
        "image": {"xpath": "media:thumbnail/@url"},
        "day": {"xpath": "pubDate", "as": "date"},
        "permanent": {"css": "guid", "attr": "isPermaLink"},
        "text": {"xpath": "description", "as": "markdown"},
    }
    [item] = read({"each": {"xpath": "//item"}, "fields": fields}, RSS, kind)
    assert list(item.values()) == [
        "Thé & toast 2",
        "https://shop.test/1",
        "Ann",
        None,
        "2026-04-03",
        "false",
        "**Hot** & new",
    ]


def test_a_default_namespace_needs_no_prefix():
    feed = '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="/1"/></entry></feed>'
    assert read({"xpath": "/feed/entry/link/@href"}, feed, "text/xml") == "https://shop.test/1"


def test_xml_entities_are_never_fetched(tmp_path):
    (tmp_path / "private").write_text("private")
    source = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]><a>&e;</a>'
    assert read({"xpath": "/a"}, source, "text/xml") == "&e;"


@pytest.mark.parametrize("source", ["", RSS[:-30]])
def test_xml_that_is_cut_short_is_an_error(source):
    with pytest.raises(NodeError, match="not well-formed"):
        read({"xpath": "//title"}, source, "text/xml")


@pytest.mark.parametrize("stamp", [1772582399, 1772582399999, 1772582399.5, "1772582399"])
def test_a_unix_time_gives_its_day_in_utc(stamp):
    source = json.dumps({"at": stamp})
    assert read({"jmespath": "at", "as": "date"}, source, "application/json") == "2026-03-03"


def test_a_meta_elements_text_is_its_content():
    source = '<meta name=description content=" Green  tea"><meta itemprop=price content=4.5>'
    assert read("[name=description]", source) == "Green tea"
    assert read({"css": "[itemprop=price]", "as": "number"}, source) == 4.5


def test_a_soft_hyphen_is_dropped_and_other_unseen_characters_are_kept():
    source = "<h1>Tee&shy;kan&#8203;ne</h1><p>a&zwnj;<b>b</b>&shy;c"
    assert (read("h1", source), read("p", source)) == ("Teekan\u200bne", "a\u200cbc")


def test_xhtml_may_close_any_element_in_its_start_tag():
    source = '<html><head><script src="/a.js"/><title/></head><body><p><a id="x"/>a<br/>b</p></body></html>'
    fields = ("p", "a", {"xpath": "count(//br)"})
    assert [read(field, source, "application/xhtml+xml") for field in fields] == ["a b", "", 1]
