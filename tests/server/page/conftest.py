"""One site, one server and one connection to Chromium, shared by all tests of the page.

A test adds what it needs under names of its own, with `put(folder, ...)` and `site.routes[...]`. One that
stops its server starts its own with `served`, and calls `sign_in(blank_tab, api)`.
"""

import os

import pytest

from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium  # noqa: F401
from tests.support.served import put, put_list, served, step, step_graph
from tests.support.site import QUICK, Site, page

PATIENCE_MS = int(os.environ.get("RIPPER_TEST_PATIENCE_MS", "90000"))  # lower it to see a failure sooner
SHOP = """<link rel=stylesheet href=/a.css><h1 style="font-size: 40px">Tea</h1>
<style>@import '/b.css'; h1 {color: rgb(0, 128, 0); background: url(/c)}</style>
<img src=/d.png><iframe src=/e></iframe><a href=/f>more</a>"""


@pytest.fixture(scope="package")
def site():
    with Site({"*": page("x"), "/shop": page("Shop", body=SHOP)}) as site:
        yield site


@pytest.fixture(scope="package")
def folder(tmp_path_factory, site):
    folder = tmp_path_factory.mktemp("page")
    properties = {"q": {"type": "string"}, "n": {"type": "integer", "minimum": 1}, "by": {"enum": ["a", "b"]}}
    steps = (
        step("read", "return $extract('h1')", "give"),
        step("give", "return [{tea: __lastResult__, ...__input__}]"),
    )
    schema = {"properties": properties, "required": ["q"]}
    put(folder, "shop.steps.json", step_graph("shop", site.url("/shop"), *steps, inputSchema=schema))
    put(folder, "edit.steps.json", step_graph("edit", site.url("/"), step("a", to="b"), step("b")))
    put_list(folder, "slow", urls=[site.url("/a"), site.url("/hang")])
    site.routes["/hang"] = lambda _: site.stopping.wait(170) and page("late")
    return folder


@pytest.fixture(scope="package")
def api(folder, chromium):  # noqa: F811
    with served(folder, settings=load_settings({**QUICK, **chromium.launching_light})) as api:
        yield api


@pytest.fixture(scope="package")
def browser(chromium):  # noqa: F811
    # Not for the whole session: no async test can run while Playwright's sync API is open.
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.connect_over_cdp(chromium.cdp_url)


@pytest.fixture
def blank_tab(browser):
    """A tab with nothing stored. Any error in a script, and anything that the policy refuses, fails the test.

    It says yes to each `confirm`.
    """
    # A running job's pulse would have Chromium draw 60 frames a second.
    context = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    asks = ("confirm", "beforeunload")
    tab.on("dialog", lambda dialog: dialog.accept() if dialog.type in asks else faults.append(dialog))
    yield tab
    context.close()
    assert faults == []


@pytest.fixture
def tab(blank_tab, api):
    """A `blank_tab` that is signed in to the shared server, and shows its services."""
    from tests.support.page import sign_in

    sign_in(blank_tab, api)
    return blank_tab
