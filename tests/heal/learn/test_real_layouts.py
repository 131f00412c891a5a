"""What `learn` does with the layouts of real sites. Each config is judged on a page that it did not see."""

import json

import pytest

from ripper.cli import invoke
from ripper.errors import InputError
from ripper.extract.compiler import compile_spec
from ripper.extract.reader import extract
from ripper.heal.learn.derivation import learn_config
from ripper.heal.learn.examples import parse_examples
from ripper.heal.learn.second_page import similar_links
from ripper.heal.learn.thinning import thinned
from ripper.heal.selectors.next_link import next_link
from ripper.page import Page
from tests.support.site import Site

URL = "http://site.test/things/one"


def config_for(html, *examples, second=None):
    other = Page(URL, html=second) if second else None
    return learn_config(Page(URL, html=html), parse_examples(examples), second=other)


def read(config, html):
    return extract(compile_spec(config), Page(URL, html=html))


def data(**thing):
    return f'<script type="application/ld+json">{json.dumps(thing)}</script>'


def items(*texts, tag="li"):
    return "".join(f"<{tag}>{text}</{tag}>" for text in texts)


@pytest.mark.parametrize("link", ["http://Some%20Name", "http://[", "http:", "httpd.conf:80"])
def test_a_malformed_link_is_passed_over(link):
    page = Page(URL, html=f'<a href="{link}">Ann</a><a href="two" rel="next">Next</a>')
    assert next_link(page) == "http://site.test/things/two"
    assert similar_links(page) == ["http://site.test/things/two"]


def test_embedded_data_is_preferred_under_the_key_that_has_the_fields_name():
    def page(name, price, author):
        review = {"@type": "Review", "author": {"name": "Ann"}}
        thing = {"@type": "Book", "name": name, "review": review, "author": {"name": author}}
        return data(**thing, offers={"lowPrice": 5, "price": price}) + f"<h1>{name}</h1>"

    config = config_for(page("Emma", 5, "Ann"), "title=Emma", "price=5", "author=Ann")
    assert read(config, page("Kim", 9, "Bob")) == {"title": "Kim", "price": 9, "author": "Bob"}


def test_a_value_that_embedded_data_has_by_chance_is_read_from_the_page():
    page = data(**{"@type": "Product", "name": "Pan", "offers": {"price": 5}}) + "<h1>Pan</h1>"
    config = config_for(page + '<b class="rrp">5</b><b class="left">5</b>', "old_price=5", "left=5")
    assert "schema" not in json.dumps(config)


def test_embedded_steps_are_read_whether_or_not_they_are_in_sections():
    steps = [{"@type": "HowToStep", "text": text} for text in ("Mix the flour and water.", "Bake it.")]
    section = {"@type": "HowToSection", "name": "Dough", "itemListElement": steps}
    flat, grouped = (data(**{"@type": "Recipe", "recipeInstructions": each}) for each in (steps, [section]))
    config = config_for(flat, "steps=▢ Mix the flour and water", "steps=Bake it.")
    assert read(config, grouped) == {"steps": ["Mix the flour and water.", "Bake it."]}


def test_an_id_that_spells_the_value_is_not_used():
    page = '<main><h2 id="{}">{}</h2><p>Text</p></main>'
    config = config_for(page.format("blue-kettle", "Blue kettle"), "name=Blue kettle")
    assert read(config, page.format("iron-pan", "Iron pan")) == {"name": "Iron pan"}


def test_a_regex_is_not_anchored_on_the_records_own_words():
    with pytest.raises(InputError, match="inside a longer text"):
        config_for("<h1>Details about Acme X1 kettle</h1>", "brand=Acme")
    config = config_for("<h1>Blue kettle (KT-9)</h1>", "model=KT-9")
    assert read(config, "<h1>Iron pan (PN-2)</h1>") == {"model": "PN-2"}


@pytest.mark.parametrize("example", ["sku=763", "artikel=763127"])
def test_a_code_keeps_its_zeros(example):
    name, value = example.split("=")
    config = config_for(f'<h1>Pan</h1><p class="n">No: {value}</p>', example)
    assert read(config, '<h1>Pot</h1><p class="n">No: 000051366425</p>') == {name: "000051366425"}


@pytest.mark.parametrize(("name", "shown"), [("price", "250000"), ("einwohner", "250,000")])
def test_a_large_quantity_is_a_number(name, shown):
    page = f"<h1>Leeds</h1><b>{shown}</b>"
    assert read(config_for(page, f"{name}=250000"), page) == {name: 250000}


@pytest.mark.parametrize(
    "fact",
    [
        "<div><p>{}</p><p>{}</p></div>",
        "<table><tr><td>Size:</td><td>L</td><td>{}:</td><td>{}</td></tr></table>",
    ],
)
def test_a_label_is_preferred_to_a_position(fact):
    config = config_for("<h1>Pan</h1>" + fact.format("Hersteller", "Acme"), "brand=Acme")
    assert read(config, "<h1>Pot</h1>" + fact.format("Farbe", "Rot")) == {"brand": None}
    assert read(config, "<h1>Pot</h1>" + fact.format("Hersteller", "Bolt")) == {"brand": "Bolt"}


def test_a_list_of_steps_spans_its_groups_and_may_be_given_by_how_they_start():
    def page(*groups):
        lists = "".join(f"<div><h4>Part</h4><ol>{items(*group)}</ol></div>" for group in groups)
        return f'<h1>Bread</h1><ul>{items("Flour", "Salt")}</ul><div class="xqz-instructions">{lists}</div>'

    taught = page(["<b>Mix the dough:</b> use a spoon.", "Let it rise."], ["Bake."])
    config = config_for(taught, "name=Bread", "steps=Mix the dough:", "steps=Let it rise.")
    assert read(config, page(["Boil."], ["Drain.", "Serve."]))["steps"] == ["Boil.", "Drain.", "Serve."]


def test_a_list_may_have_headings_among_its_items():
    page = (
        f'<h1>Bread</h1><h3>Notes</h3><div class="method"><h3>Dough</h3><ul>{items("Mix", "Bake")}</ul></div>'
    )
    assert read(config_for(page, "steps=Dough", "steps=Mix"), page) == {"steps": ["Dough", "Mix", "Bake"]}


def test_paragraphs_under_a_heading_end_at_the_next_one():
    page = "<h1>Bread</h1><div><p>Hello</p><h2>Method</h2>{}<h2>Tips</h2><p>Enjoy</p></div>"
    config = config_for(page.format(items("Mix", "Bake", tag="p")), "steps=Mix", "steps=Bake")
    assert read(config, page.format(items("A", "B", "C", tag="p"))) == {"steps": ["A", "B", "C"]}


def test_a_second_page_replaces_a_selector_that_fails_there_but_does_not_fill_a_gap():
    page = '<h1>{}</h1><b class="{} maker">{}</b><dl>{}</dl>'
    first = page.format("Pan", "featured", "Acme", "<dt>Colour</dt><dd>Red</dd>")
    second = page.format("Pot", "", "Bolt", "<dt>Weight</dt><dd>Light</dd>")
    config = config_for(first, "by=Acme", "colour=Red", second=second)
    assert read(config, second) == {"by": "Bolt", "colour": None}


def test_a_second_page_shows_that_embedded_data_keeps_a_former_price():
    def page(price, shown):
        thing = data(**{"@type": "Product", "name": "Pan", "offers": {"price": price}})
        return f"{thing}<h1>Pan</h1>{shown}"

    sale = page(30, '<del>£30</del><b class="price">£24</b>')
    config = config_for(page(9, '<b class="price">£9</b>'), "price=9", second=sale)
    assert read(config, sale) == {"price": 24}


def test_a_long_list_is_learned_from_a_part_and_suits_all_of_its_rows():
    prices = [f"£{at + 1000}" for at in range(600)]
    prices[450] = "Sold out"
    html = f"<ul>{items(*(f'<h3>Item {at}</h3><b>{price}</b>' for at, price in enumerate(prices)))}</ul>"
    assert len(thinned(Page(URL, html=html), ["Item 333"]).tree.css("li")) == 200
    records = read(config_for(html, "name=Item 333", "price=1333"), html)
    assert (len(records), records[450]["price"], records[599]["price"]) == (600, None, 1599)


def test_learn_checks_itself_on_a_linked_page_and_says_what_it_does(tmp_path, capsys):
    links = '<a href="/things/logout">Leave</a><a href="/about">Us</a><a href="/things/pot">Pot</a>'
    pages = {
        "/things/pan": f'<h1>Pan</h1><b class="size">Small</b>{links}',
        "/things/pot": f'<h1>Pot</h1><b class="size"></b>{links}',
    }
    with Site(pages) as site:
        examples = ["--example", "name=Pan", "--example", "size=Small", "--set", "rateLimitMs=0"]
        assert invoke(["learn", site.url("/things/pan"), *examples, "--out", str(tmp_path)]) == 0
        assert [each.path for each in site.log] == ["/robots.txt", *pages]
    said = capsys.readouterr().err
    assert "Looking for size" in said
    assert '{"name": "Pot"' in said
    assert "Empty there: size." in said
