"""Repair of a page about one thing, whose texts were edited along with its layout."""

import json

import pytest

from ripper.extract.compiler import compile_spec
from ripper.extract.reader import extract
from ripper.heal.repair.extraction import repair_extract
from ripper.page import Page

TOOLS = ["A claw hammer", "Twelve oak nails", "A folding ruler", "Some wood glue", "A sharp chisel"]
LIST = {"fields": {"tools": {"css": ".kit li", "all": True}}}
AUTHOR = {"fields": {"author": ".who"}}


def items(texts):
    return "".join(f"<li>{text}</li>" for text in texts)


def data(**thing):
    return f'<script type="application/ld+json">{json.dumps({"@type": "Article", **thing})}</script>'


def repaired(config, old, new):
    before, now = (Page("http://site.test/a", html=f"<h1>Shelf</h1>{html}") for html in (old, new))
    patch = repair_extract(config, config, [(before, now)], "en")
    return patch, extract(compile_spec(patch.config), now)


@pytest.mark.parametrize(
    ("shown", "values"),
    [
        ([f"<i>▢</i> {each}" for each in TOOLS], TOOLS),
        ([f"Step {at}: {each}" for at, each in enumerate(TOOLS, 1)], TOOLS),
        (["A claw hammer (heavy)", *TOOLS[1:]], None),
        (["A mallet", *TOOLS[1:], "A pencil"], None),
    ],
)
def test_a_list_is_found_after_its_items_were_marked_or_edited(shown, values):
    new = f'<ul class="menu">{items(["Tools", "Home"])}</ul><ul class="gear">{items(shown)}</ul>'
    _, record = repaired(LIST, f'<ul class="kit">{items(TOOLS)}</ul>', new)
    assert record == {"tools": values or shown}


def test_a_heading_is_not_taken_for_a_list_that_is_gone():
    new = '<ul><li class="tools"><a>Tools:</a></li></ul><h2 class="tools">Tools</h2>'
    patch, _ = repaired(LIST, f'<ul class="kit">{items(TOOLS)}</ul>', new)
    assert not patch.changes
    assert patch.unrepaired


@pytest.mark.parametrize(
    "new",
    [
        '<ol class="comment-list"><li><b class="author">Ann Lee</b></li></ol>',
        '<div id="reviews"><b class="author">Bob Ray</b></div>',
        "<p>Thanks to Ann Lee Smith</p>",
        "<footer><a>Ann Lee</a></footer>",
    ],
)
def test_a_commenter_or_a_mention_is_not_taken_for_the_author(new):
    patch, _ = repaired(AUTHOR, '<b class="who">Ann Lee</b>', new)
    assert not patch.changes


def test_embedded_data_is_preferred():
    new = data(author={"name": "Ann Lee"}, publisher={"name": "Ann Lee"}) + "<i>Ann Lee</i>"
    patch, _ = repaired(AUTHOR, '<b class="who">Ann Lee</b>', new)
    assert patch.config["fields"]["author"] == {"schema": "Article", "jmespath": "author.name"}


def test_a_changed_value_is_followed_through_the_embedded_data_that_had_the_old_one():
    old = data(author={"name": "Ann Lee"}) + '<b class="who">Ann Lee</b>'
    new = data(author={"name": "Bob Ray"}) + "<i>Bob Ray</i>"
    assert repaired(AUTHOR, old, new)[1] == {"author": "Bob Ray"}
    patch, _ = repaired(AUTHOR, old, new + "<p><u>Ann Lee</u></p>")
    assert not patch.changes


@pytest.mark.parametrize("shown", ['<del>£30</del><b class="price">£24</b>', '<b class="price">£24</b>'])
def test_a_stale_price_in_embedded_data_is_not_taken(shown):
    config = {"fields": {"price": {"css": ".cost", "as": "number"}}}
    stale = data(**{"@type": "Product", "name": "Shelf", "offers": {"price": 30}})
    assert repaired(config, '<b class="cost">£30</b>', stale + shown)[1] == {"price": 24}
