"""A run whose pages all have nothing to read is held."""

import json
from pathlib import Path

import pytest

from ripper import DAGBuilder
from ripper.cli import invoke
from ripper.extract.blank_text import is_blank_text
from tests.support.running import run_graph
from tests.support.site import Site, page

SHELL = page("App", body="<noscript>Please enable JavaScript.</noscript><div id=root></div>")
MENU = "<nav>" + "".join(f"<a href=/{n}>Part {n}</a>" for n in range(5)) + "</nav>"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Site({"/": SHELL}) as site:
        yield site


def crawl(site, *flags):
    return invoke(["crawl", site.url("/"), "--out", "out", "--set", "rateLimitMs=0", *flags])


@pytest.mark.parametrize("flags", [[], ["--markdown"], ["--chunks"]], ids=str)
def test_a_crawl_of_an_apps_shell_is_held_until_it_is_accepted(site, flags):
    assert crawl(site, *flags) == 3
    assert "useJsdom" in json.loads(Path("out/summary.json").read_text())["held"][0]
    assert invoke(["runs", "--accept", "--out", "out"]) == 0
    assert crawl(site, *flags) == 0


@pytest.mark.parametrize("flags", [[], ["--markdown"]], ids=str)
def test_a_menu_is_no_text_but_one_page_with_text_is_enough(site, flags):
    site.routes["/"] = site.routes["*"] = page("App", body=f"{MENU}<div id=root></div>")
    assert crawl(site, *flags) == 3
    assert crawl(site, *flags, "--limit", "1") == 0
    site.routes["/4"] = page("App", body=f"{MENU}<p>Open daily.</p>")
    assert crawl(site, *flags) == 0


def test_a_site_that_turns_into_a_shell_keeps_its_last_good_output(site):
    site.routes["/"] = page("App", body="<p>Open daily.</p>")
    assert crawl(site, "--markdown") == 0
    site.routes["/"] = SHELL
    assert crawl(site, "--markdown") == 3
    assert "Open daily." in next(Path("out/markdown").iterdir()).read_text()


def test_a_shell_that_gives_records_is_worth_having(site, tmp_path):
    dag = DAGBuilder("t:main").fetch(site.url("/")).markdown().extract({"title": "title"}).write()
    assert run_graph(tmp_path, dag.build()).exit_code == 0


@pytest.mark.parametrize(
    ("text", "is_blank"),
    [
        ('---\nurl: "u"\ntitle: "t"\n---\n\n', True),
        ("![](spinner.gif)\n\nLoading… please wait", True),
        ("We're sorry but shop doesn't work properly without JavaScript enabled.", True),
        ("![A kettle](kettle.png)", False),
        ("Loading a dishwasher", False),
        ("0", False),
        ("A long page. " * 20 + "The map requires JavaScript.", False),
    ],
)
def test_what_counts_as_blank(text, is_blank):
    assert is_blank_text(text) == is_blank
