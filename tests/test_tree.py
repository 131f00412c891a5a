import pytest

from ripper.css import Css
from ripper.limits import LimitError
from ripper.parsing import parse_html
from ripper.testing import run_node

DEEP = "<div>" * 2000 + "<b>x</b>" + "</div>" * 2000
WIDE = "<ul>" + "<li>x" * 30_000


@pytest.mark.parametrize(
    ("page", "selector"),
    [
        (DEEP, "p div div"),
        (DEEP, "b, p>* div  div"),
        ("<div>" * 400, "p div div div div"),
        (WIDE, "p ~ li"),
        (WIDE, "li:nth-last-child(2)"),
        (WIDE, "li:not(:nth-of-type(odd))"),
    ],
    ids=lambda value: value[:20],
)
def test_a_search_of_too_many_steps_is_refused(page, selector):
    root = parse_html(page).root
    for search in (Css.compile(selector).all, Css.compile(selector).first):
        with pytest.raises(LimitError, match="more than 300,000,000 steps"):
            search(root)


@pytest.mark.parametrize(
    ("page", "selector", "count"),
    [
        (DEEP, "div div b", 1),
        (DEEP, "body div div", 1999),
        (DEEP, r'div:not([title="a ~ b"], .\31  i) div > div b', 1),
        (WIDE, "li ~ li", 29_999),
        (WIDE, "ul:nth-child(1) > li", 30_000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_quick_search_of_the_same_page_is_made(page, selector, count):
    assert len(Css.compile(selector).all(parse_html(page).root)) == count


def test_an_early_place_in_a_long_list_is_found():
    assert Css.compile("li:nth-child(2)").first(parse_html(WIDE).root) is not None


def test_xpath_may_descend_only_once_in_a_very_deep_page():
    def failures(xpath):
        trial = run_node("html:extract", DEEP, config={"fields": {"a": {"xpath": xpath}}})
        return [failure.kind for failure in trial.failures]

    assert failures("//div//div") == ["too-large"]
    assert failures("//b | //i") == []
