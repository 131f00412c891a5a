import pytest

from ripper.server.responses import HttpError
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.model import StepGraphService
from ripper.settings.model import Settings
from ripper.stepgraph.parser import parse_step_graph
from tests.support.served import put_list, put_lookup, step, step_graph

SHOP = "https://shop.test"
TEXT = {"type": "string"}


def refused(offer, given):
    """The places that are refused. No job is made, so nothing is requested."""
    try:
        offer.job_spec(given)
    except HttpError as refusal:
        return [fault.place for fault in refusal.faults]
    return []


@pytest.mark.parametrize(
    ("url", "declared", "given", "places"),
    [
        ("/find?q={{input.q}}", {"q": "tea"}, {"q": "a&b=c/../d: e"}, []),
        ("/find?q={{input.q}}", {"q": "tea"}, {"q": 3}, ["input.q"]),
        ("/find?q={{input.q}}", {"q": "tea"}, {"dag": "x", "baseUrl": SHOP}, ["input", "input"]),
        ("/find", {"o": {"a": 1}}, {"o": {"b": 1}}, ["input.o"]),
        ("/find", {}, {"q": "tea"}, ["input"]),
        ("{{input.url}}", {"url": "/"}, {"url": f"{SHOP}/other"}, []),
        ("{{input.url}}", {"url": "/"}, {"url": "other/page"}, []),
        ("{{input.url}}", {"url": "https://two.test/"}, {"url": "https://two.test/b"}, []),
        *[
            ("{{input.url}}", {"url": "/"}, {"url": url}, ["input.url"])
            for url in (
                "https://other.test/",
                "//other.test/",
                "\\\\other.test",
                " hT\ttp:other.test",
                f"{SHOP}:8443/",
                f"{SHOP}@other.test/",
                "http://shop.test/",
                "file:///notes.txt",
            )
        ],
        ("https://{{input.host}}/", {"host": "a.test"}, {"host": "a.test"}, []),
        ("https://{{input.host}}/", {"host": "a.test"}, {"host": "other.test"}, ["input.host"]),
        ("https://shop.test{{input.path}}", {"path": ""}, {"path": ".other.test"}, ["input.path"]),
        ("https://shop.test:{{input.port}}/", {"port": 443}, {"port": 81}, ["input.port"]),
        ("{{input.a}}{{input.b}}", {"a": "", "b": ""}, {"a": SHOP, "b": "x"}, ["input"]),
    ],
)
def test_what_a_scraper_takes(tmp_path, url, declared, given, places):
    put_lookup(tmp_path, "shop", url, baseUrl=SHOP, input=declared)
    assert refused(ServiceCatalog(tmp_path / "services", Settings()).find("shop"), given) == places


@pytest.mark.parametrize(
    ("fetch", "declared", "given", "places"),
    [
        ({}, [f"{SHOP}/"], [f"{SHOP}/b", "https://other.test/"], ["input.each[1]"]),
        ({"url": SHOP + "/{{currentItem}}"}, ["a"], ["other.test"], []),
        ({"url": "https://{{currentItem}}/"}, ["a.test", "b.test"], ["b.test", "c.test"], ["input.each[1]"]),
    ],
)
def test_input_that_is_scattered_over_is_held_to_the_same_origins(tmp_path, fetch, declared, given, places):
    put_list(tmp_path, "shop", "input.each", fetch=fetch, input={"each": declared})
    assert refused(ServiceCatalog(tmp_path / "services", Settings()).find("shop"), {"each": given}) == places


@pytest.mark.parametrize(
    ("url", "key", "given", "places"),
    [
        (SHOP + "/?q={{v}}", TEXT, {"v": "https://other.test/"}, []),
        (SHOP + "/?q={{v}}", TEXT, {"v": 3}, ["input.v"]),
        (SHOP + "/?q={{v}}", TEXT, {"v": "a", "targetUrl": SHOP}, ["input"]),
        (SHOP + "/?q={{v}}", {**TEXT, "default": "tea"}, {}, []),
        ("{{v}}", TEXT, {"v": "https://other.test/"}, ["input.v"]),
        ("{{v}}", {**TEXT, "default": SHOP}, {"v": f"{SHOP}/b"}, []),
        ("{{v}}", {**TEXT, "pattern": "^https://"}, {"v": "https://other.test/"}, []),
        ("https://{{v}}/", TEXT, {"v": "other.test"}, ["input.v"]),
        ("https://{{v}}/", {"enum": ["a.test"]}, {"v": "a.test"}, []),
        ("https://{{v}}/", {"enum": ["a.test"]}, {"v": "b.test"}, ["input.v"]),
    ],
)
def test_what_a_step_graph_takes(url, key, given, places):
    service = parse_step_graph(step_graph("shop", url, inputSchema={"properties": {"v": key}}))
    assert refused(StepGraphService(service, Settings()), given) == places


def test_a_step_graph_that_opens_tabs_takes_no_url_of_another_origin():
    offer = StepGraphService(
        parse_step_graph(step_graph("shop", SHOP, step("a", "return $openTab(__input__.v, '')"))), Settings()
    )
    assert refused(offer, {"v": f"{SHOP}/b"}) == []
    assert refused(offer, {"v": "https://other.test/"}) == ["input.v"]


def test_the_origins_that_a_step_graph_lists_are_declared():
    offer = StepGraphService(
        parse_step_graph(step_graph("shop", "{{v}}", config={"origins": [SHOP]})), Settings()
    )
    assert refused(offer, {"v": f"{SHOP}/b"}) == []
    assert refused(offer, {"v": "https://other.test/"}) == ["input.v"]
