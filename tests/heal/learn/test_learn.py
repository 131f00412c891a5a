import json

import pytest

import ripper
from benchmarks.redesigns import first_set
from benchmarks.redesigns.edition import Edition
from benchmarks.redesigns.sites import SHOP
from ripper.cli import invoke
from ripper.drift.reextraction import next_url
from ripper.extract.compiler import compile_spec
from ripper.extract.reader import extract
from ripper.heal.learn.derivation import learn_config
from ripper.heal.learn.examples import parse_examples
from ripper.heal.selectors.next_link import follow_selector, next_link
from ripper.page import Page
from tests.support.site import Site

URL = "http://shop.test/all/"


def learned(html, *examples):
    page = Page(URL, html=html)
    return extract(compile_spec(learn_config(page, parse_examples(examples))), page)


def rows(row, *values):
    return "".join(row.format(*each) for each in values)


@pytest.mark.parametrize(
    ("shown", "typed", "value"),
    [
        ("<b>£24.90</b>", "24.90", 24.9),
        ("<b>£24.90</b>", "£24.90", "£24.90"),
        ("<b>1.299,50 €</b>", "1299.5", 1299.5),
        ("<b>$1,299</b>", "1299", 1299),
        ("<b>Rated 4.5 of 5</b>", "4.5", 4.5),
        ("<b>01234</b>", "01234", "01234"),
        ("<b>Colour: blue</b>", "blue", "blue"),
        ("<b>IT’S HERE</b>", "It's here", "IT’S HERE"),
        ("<b>3 March 2026</b>", "2026-03-03", "2026-03-03"),
        ('<img src="../m/1.jpg">', "/m/1.jpg", "http://shop.test/m/1.jpg"),
        ('<a href="p/1">More</a>', "http://shop.test/all/p/1", "http://shop.test/all/p/1"),
        ('<i data-sku="KT-9"></i>', "KT-9", "KT-9"),
    ],
)
def test_an_example_is_found_as_it_is_shown(shown, typed, value):
    assert learned(f"<h1>Kettle</h1>{shown}", "name=Kettle", f"it={typed}") == {"name": "Kettle", "it": value}


def test_related_tiles_and_a_table_of_facts_do_not_make_a_page_a_list():
    tiles = rows('<li><a href="/">{}</a><b>£{}</b></li>', ("Kettle", 24), ("Pan", 9), ("Pot", 12))
    facts = rows("<tr><th>{}</th><td>{}</td></tr>", ("Weight", "2 kg"), ("Colour", "Blue"))
    html = f"<h1>Kettle</h1><p>£24</p><table>{facts}</table><ul>{tiles}</ul>"
    assert learned(html, "name=Kettle", "price=24") == {"name": "Kettle", "price": 24}
    assert learned(html, "colour=Blue") == {"colour": "Blue"}


def test_a_price_that_is_no_number_in_one_row_is_null_there():
    html = rows(
        '<li><h3>{}</h3><b class="price">{}</b></li>', ("Pan", "£9"), ("Pot", "Sold out"), ("Lid", "£2")
    )
    assert [each["price"] for each in learned(html, "name=Pan", "price=9")] == [9, None, 2]


def test_an_example_given_twice_in_one_row_is_a_list():
    row = '<div class="post"><h2>{}</h2><a href="/">more</a>{}</div>'
    tag = '<a class="tag">{}</a>'
    html = rows(row, ("One", rows(tag, ["red"], ["tan"])), ("Two", ""), ("Three", rows(tag, ["sky"])))
    assert [each["tags"] for each in learned(html, "title=One", "tags=red", "tags=tan")] == [
        ["red", "tan"],
        [],
        ["sky"],
    ]


def test_a_record_may_span_two_elements():
    html = (
        f"<dl>{rows('<dt>{}</dt><dd>{}</dd>', ('Ale', 'A beer'), ('Rye', 'A grain'), ('Oak', 'A tree'))}</dl>"
    )
    assert learned(html, "term=Ale", "means=A beer")[2] == {"term": "Oak", "means": "A tree"}


@pytest.mark.parametrize(
    "pager",
    [
        '<a href="?p=1">Previous</a><a href="?p=3">Next page</a>',
        '<a href="?p=1">‹</a><a href="?p=3">›</a><a href="?p=9">»</a>',
        '<a href="?p=1"></a><a href="?p=3" aria-label="Weiter"></a>',
        '<a href="?p=1">1</a><span>2</span><a href="?p=3">3</a><a href="?p=4">4</a>',
        '<ul><li><a href="?p=1">1</a><li class="active"><a href="?p=2">2</a><li><a href="?p=3">3</a></ul>',
    ],
)
def test_the_next_page_is_recognised(pager):
    page = Page(f"{URL}?p=2", html=f'<a href="/tv">Next generation television sets</a><nav>{pager}</nav>')
    assert next_url({"css": follow_selector([(page, next_link(page))])}, page) == f"{URL}?p=3"


@pytest.fixture
def shop():
    edition = Edition(SHOP, 2)
    first_set.decoy_on_some(edition)
    with Site(edition.html()) as site:
        yield site, [record for page in edition.truth(site.origin).values() for record in page]


def learn(site, folder, *examples, path="/"):
    given = [part for each in examples for part in ("--example", each)]
    return invoke(["learn", site.url(path), *given, "--out", str(folder), "--set", "rateLimitMs=0"])


def test_learn_writes_a_project_that_scrapes_every_page(shop, tmp_path, capsys):
    site, truth = shop
    wanted = [{name: record[name] for name in ("name", "price", "link")} for record in truth]
    assert learn(site, tmp_path, *(f"{name}={value}" for name, value in wanted[1].items())) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[0]) == wanted[0]
    assert site.log[0].path == "/robots.txt"
    ripper.run(tmp_path / "state.json")
    assert [*map(json.loads, (tmp_path / "output/site/records.jsonl").read_text().splitlines())] == wanted
    assert learn(site, tmp_path, "name=Blue kettle") == 2
    assert "exists already" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("example", "path", "code", "message"),
    [
        (
            "name=Blue ketle",
            "/",
            2,
            'example "name": "Blue ketle" is not on the page. Did you mean "Blue kettle"?',
        ),
        ("Blue kettle", "/", 2, "is not NAME=VALUE"),
        ("name=Blue kettle", "/gone", 1, "404"),
    ],
)
def test_learn_says_what_is_wrong_and_writes_nothing(shop, tmp_path, capsys, example, path, code, message):
    assert learn(shop[0], tmp_path, example, path=path) == code
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def learned_for(other, html, *examples):
    config = learn_config(Page(URL, html=html), parse_examples(examples))
    return extract(compile_spec(config), Page(URL, html=other))


def test_a_month_is_not_taken_for_a_caption():
    html = "<h1>News</h1><p>Updated <time>2026-09-09</time></p><p>Published <time>{} 3, 2026</time></p>"
    record = learned_for(html.format("Apr"), html.format("Mar"), "name=News", "day=2026-03-03")
    assert record["day"] == "2026-04-03"


def test_a_price_learned_in_a_sale_is_read_when_there_is_none():
    html = '<h1>Kettle</h1><p class="price">{}</p>'
    sale = html.format("<del>£30</del> <ins>£24</ins>")
    assert learned_for(html.format("£30"), sale, "price=24") == {"price": 30}
    assert learned(sale, "price=24") == {"price": 24}


def test_a_list_of_values_ends_at_the_next_heading():
    section = "<section><h2>{}</h2><label>{}</label><label>{}</label></section>"
    html = "<h1>Bread</h1>" + rows(section, ("Ingredients", "Flour", "Salt"), ("Method", "Mix", "Bake"))
    assert learned(html, "name=Bread", "needs=Flour", "needs=Salt")["needs"] == ["Flour", "Salt"]


def test_a_title_is_preferred_to_a_text_that_other_rows_cut_short():
    books = [("Emma", "Emma"), ("The Mill on the Floss", "The Mill on..."), ("Kim", "Kim")]
    html = rows('<li class="book"><a title="{}">{}</a><b>£5</b></li>', *books)
    assert [each["name"] for each in learned(html, "name=Emma", "price=5")] == [name for name, _ in books]
