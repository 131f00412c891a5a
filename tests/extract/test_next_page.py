import json

import pytest

from ripper.errors import InputError, NodeError
from ripper.extract.next_page import compile_follow, next_value
from ripper.page import Page

URL = "https://shop.test/list?page=1"
NEXT = "https://shop.test/list?page=2"


def found(config, source, kind="text/html"):
    return next_value(compile_follow(config), Page(URL, html=source, headers={"Content-Type": kind}), {}.get)


@pytest.mark.parametrize(
    ("config", "source", "url"),
    [
        ({"css": ".next"}, "<a class=next href='?page=2#top'>", NEXT),
        ({"css": ".next"}, "<li class=next><a href='?page=2'>", NEXT),
        ({"css": ".next"}, "<a href='?page=2'><b><i class=next>", NEXT),
        (
            {"schema": "WebPage", "jmespath": "nextItem"},
            "<p itemscope itemtype=WebPage><a itemprop=nextItem href='?page=2'>",
            NEXT,
        ),
        ({"css": "link[rel=next]"}, "<base href=/list><link rel=next href='?page=2'>", NEXT),
        ({"css": "button", "attr": "data-url"}, "<button data-url='?page=2'>", NEXT),
        ({"xpath": "//a[.='Next']/@href"}, "<a href='?page=2'>Next</a>", NEXT),
        ({"css": "a"}, "<a href=#>1</a><a href='?page=2'>2</a>", NEXT),
        ({"css": ".next"}, "<span class=next>Next</span>", None),
        ({"css": "a"}, "<a class=disabled>Next</a>", None),
        *(
            ({"css": "a"}, f"<a href='{href}'>", None)
            for href in ("javascript:go()", "file:///a", "mailto:a@b", "")
        ),
    ],
)
def test_the_next_link(config, source, url):
    assert found(config, source) == url


@pytest.mark.parametrize(
    ("given", "cursor"),
    [
        *((each, each) for each in (0, 2, "007", ["a", 1], {"id": 3})),
        *((each, None) for each in (None, "", False, [], {})),
    ],
)
def test_a_cursor_keeps_its_type(given, cursor):
    config = {"jmespath": "next", "into": "cursor"}
    assert repr(found(config, json.dumps({"next": given}), "application/json")) == repr(cursor)


def test_a_cursor_can_come_from_a_form():
    assert found({"css": "[name=after]", "into": "cursor"}, "<input name=after value=c2>") == "c2"


def test_a_json_link_is_made_absolute_and_a_number_is_no_link():
    assert found({"jmespath": "next"}, '{"next": "?page=2"}', "application/json") == NEXT
    with pytest.raises(NodeError, match='set "into"'):
        found({"jmespath": "next"}, '{"next": 2}', "application/json")


@pytest.mark.parametrize(
    ("config", "said"),
    [({}, "does not say where"), ({"css": "a["}, "CSS"), ({"css": "a", "inot": "x"}, '"into"')],
)
def test_a_bad_config_is_refused(config, said):
    with pytest.raises(InputError, match=said):
        compile_follow(config)
