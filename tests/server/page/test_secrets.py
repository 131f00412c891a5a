"""A password in a step graph's URL is typed into a password field, and shown nowhere on the page."""

from tests.support.page import expect, press
from tests.support.served import put, step, step_graph


def test_a_password_in_the_target_url_is_never_on_the_page(tab, api, folder, site):
    url = site.url("/shop?user=bob&pwd={{word}}").replace("//", "//bob:typed-in@")
    put(folder, "locked.steps.json", step_graph("locked", url, step("read", "return $extract('h1')")))
    tab.goto(f"{api.url}/#/services/locked")
    word = tab.get_by_label("word")
    expect(word).to_have_attribute("type", "password")
    shown = tab.content()
    word.fill("Z~q")
    press(tab, "Run")
    expect(tab.locator(".status .badge")).to_have_text("completed")
    shown += tab.content()
    assert "pwd=${word}" in shown
    assert "typed-in" not in shown
    assert "Z~q" not in shown
