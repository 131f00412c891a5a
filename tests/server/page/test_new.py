"""New: from an address to a saved step graph."""

import threading

import pytest

from tests.support.model import ScriptedModel
from tests.support.page import expect, lose_reply, press
from tests.support.served import KEY, step, step_graph
from tests.support.site import page

UNTESTED = "This version has not passed a test."
STORED = "JSON.stringify([{...localStorage}, {...sessionStorage}])"


@pytest.fixture(autouse=True)
def no_model(monkeypatch, api):
    monkeypatch.delenv("RIPPER_MODEL", raising=False)
    yield
    for name in ("written", "taken"):
        api.delete(f"/services/{name}")


def start(tab, url):
    tab.get_by_role("link", name="New", exact=True).click()
    tab.get_by_label("Page").fill(url)
    press(tab, "Start")


def go(tab, stage):
    tab.locator(".stages button", has_text=stage).click()
    expect(tab.locator(".stages [aria-current]")).to_contain_text(stage)


def test_a_models_draft_is_reviewed_edited_tested_and_saved(tab, api, site, monkeypatch):
    with ScriptedModel({"steps": [step("read", "return {tea: await $extract('h1')}")]}) as model:
        model.use(monkeypatch)
        tab.get_by_role("link", name="New", exact=True).click()
        tab.get_by_label("Page").fill("http://bob:{{a}}@shop.example/?pwd={{b}}")
        for key in "ab":
            tab.get_by_label(f"A {key} to try").fill("hunter2")
        assert "hunter" not in tab.evaluate(STORED)
        tab.get_by_label("Page").fill(site.url("/shop?q={{q}}"))
        tab.get_by_label("A q to try").fill("green")
        tab.get_by_label("What do you want").fill("the heading")
        press(tab, "Write the steps")
        tab.locator("progress, [data-step=read]").wait_for()
        tab.reload()
        script = tab.locator("[data-step=read]").get_by_label("Script", exact=True)
        expect(script).to_have_value("return {tea: await $extract('h1')}")
        assert "the heading" in model.all_sent
    edited = "return {tea: await $extract('h1'), q: __input__.q}"
    script.fill(edited)
    tab.get_by_label("Id", exact=True).fill("heading")
    go(tab, "Describe")
    expect(tab.locator(".stages [aria-current]")).to_be_focused()
    press(tab, "Keep the steps")
    expect(tab.locator("[data-step] summary")).to_be_focused()
    press(tab, "Next: test")
    expect(tab.locator("[name=q]")).to_be_focused()
    expect(tab.locator("#announcer")).to_have_text("Stage 3 of 4: Test")
    press(tab, "Run the test")
    expect(tab.locator(".status .badge")).to_have_text("completed")
    expect(tab.locator("main")).to_contain_text('"q": "green"')
    press(tab, "Next: save")
    expect(tab.get_by_label("Name")).to_be_visible()
    expect(tab.get_by_text(UNTESTED)).to_be_hidden()

    made_since = step_graph("taken", site.url("/"))
    api.put("/services/taken", json=made_since)
    for name, fault in [("taken", "Another service"), ("a/b", "cannot hold")]:
        tab.get_by_label("Name").fill(name)
        press(tab, "Save the service")
        expect(tab.locator("[data-name=name] .problem")).to_contain_text(fault)
    tab.get_by_label("Name").fill("written")
    lose_reply(tab, "**/services/written")
    press(tab, "Save the service")
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    press(tab, "Save the service")
    expect(tab.get_by_role("heading", name="written")).to_be_visible()
    assert api.get("/services/taken").json()["service"] == made_since
    [saved] = api.get("/services/written").json()["service"]["steps"]
    assert (saved["id"], saved["script"]) == ("heading", edited)
    assert tab.evaluate("localStorage.length") == 0


def test_correcting_the_address_keeps_the_steps_and_stores_no_password(tab, site):
    start(tab, "shop.example")
    expect(tab.locator("[data-name=url] .problem")).to_contain_text("Give the whole address")
    start(tab, site.url("/wrong"))
    tab.get_by_label("Name").fill("Applied")
    press(tab.locator("[data-step=read]"), "Apply")
    expect(tab.locator("[data-step=read] summary")).to_contain_text("Applied")
    tab.get_by_label("Script", exact=True).fill("return 'typed'")
    tab.get_by_text("Address, schemas and settings").click()
    tab.get_by_label("Input schema").fill(
        '{"properties": {"word": {"format": "password"}, "login": {"type": "object"}}}'
    )
    go(tab, "Save")
    press(tab, "Save the service")
    expect(tab.get_by_role("alert")).to_contain_text("Apply or discard")
    go(tab, "Describe")
    tab.get_by_label("Page").fill(site.url("/right?q={{q}}&p={{userPassword}}"))
    tab.reload()
    press(tab, "Start")
    expect(tab.get_by_label("Name")).to_have_value("Applied")
    expect(tab.get_by_label("Script", exact=True)).to_have_value("return 'typed'")
    expect(tab.locator("[name=targetUrl]")).to_have_value(site.url("/right?q={{q}}&p={{userPassword}}"))

    press(tab, "Next: test")
    texts = {"q": "green", "word": "hunter2", "userPassword": "hunter3", "login": '{"pwd": "hunter4"}'}
    for name, text in texts.items():
        tab.locator(f"[name={name}]").fill(text)
    go(tab, "Save")
    go(tab, "Test")
    expect(tab.locator("[name=word]")).to_have_value("hunter2")
    assert "hunter" not in tab.evaluate(STORED)
    assert "green" not in tab.evaluate("JSON.stringify(localStorage)")  # it may be a password all the same
    tab.reload()
    expect(tab.locator("[name=q]")).to_have_value("green")
    tab.locator("[name=word]").fill("hunter2")
    press(tab, "Sign out")
    assert "green" not in tab.evaluate(STORED)
    tab.get_by_label("API key").fill(KEY)
    press(tab, "Sign in")
    expect(tab.locator("[name=word]")).to_have_value("")


def test_only_the_version_that_passed_counts_as_tested(tab, api, site):
    let_through = threading.Event()
    site.routes["/late"] = lambda _: let_through.wait(170) and page("late", body="<h1>Late</h1>")
    start(tab, site.url("/late"))
    original = tab.get_by_label("Script", exact=True).input_value()
    press(tab, "Next: test")
    with tab.expect_response("**/trials") as sent:
        press(tab, "Run the test")
    go(tab, "Review")
    tab.get_by_label("Script", exact=True).fill("throw new Error('never tested')")
    press(tab, "Next: test")
    press(tab, "Next: save")
    let_through.set()
    assert api.wait(sent.value.json()["jobId"])["status"] == "completed"
    tab.reload()
    expect(tab.get_by_text(UNTESTED)).to_be_visible()

    go(tab, "Review")
    tab.get_by_label("Script", exact=True).fill(original)
    press(tab, "Next: test")
    press(tab, "Next: save")
    expect(tab.get_by_label("Name")).to_be_visible()
    expect(tab.get_by_text(UNTESTED)).to_be_hidden()


def test_a_test_that_returns_nothing_is_not_passed(tab, site):
    start(tab, site.url("/"))
    tab.get_by_label("Script", exact=True).fill("return {teas: []}")
    press(tab, "Next: test")
    press(tab, "Run the test")
    expect(tab.locator(".status .badge")).to_have_text("no records")
    press(tab, "Next: save")
    expect(tab.get_by_label("Name")).to_be_focused()
    expect(tab.get_by_text(UNTESTED)).to_be_visible()
