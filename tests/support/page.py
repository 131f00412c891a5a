"""What the tests of the web page do to a tab. Their fixtures are in tests/server/page/conftest.py."""

import pytest

from tests.support.served import KEY

sync_api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = sync_api.expect


def sign_in(tab, api):
    tab.goto(f"{api.url}/#key={KEY}")
    expect(tab.get_by_role("navigation", name="Main")).to_be_visible()


def press(within, name):
    """Click a button. A key comes first, or the page would take two quick presses for a double click."""
    button = within.get_by_role("button", name=name, exact=True)
    button.page.keyboard.press("Shift")
    button.click()


def lose_reply(tab, pattern):
    """Let the next request that matches reach the server, and drop its reply."""
    tab.route(pattern, lambda route: route.fetch() and route.abort(), times=1)


def fits_a_phone(tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
