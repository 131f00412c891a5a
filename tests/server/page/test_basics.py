"""The everyday paths through the web page."""

import json

from tests.support.page import expect, fits_a_phone, press
from tests.support.served import KEY

MARKUP = "<img src=x onerror=alert(1)>"


def test_signing_in(tab):
    assert KEY not in tab.url
    press(tab, "Sign out")
    tab.get_by_label("API key").fill("wrong")
    press(tab, "Sign in")
    expect(tab.get_by_role("alert")).to_have_text("That key is wrong.")
    tab.get_by_label("API key").fill(KEY)
    press(tab, "Sign in")
    expect(tab.locator(".tile")).to_contain_text(["edit", "shop", "slow"])
    assert fits_a_phone(tab)


def test_running_from_the_form_shows_results_as_text_and_a_snapshot_that_loads_nothing(tab, site):
    tab.locator(".tile[href='#/services/shop']").click()
    expect(tab.locator("svg [data-placement=give]")).to_be_visible()
    tab.locator("[name=n]").fill("0")
    press(tab, "Run")
    expect(tab.locator("[data-name=n] .problem")).to_contain_text("at least 1")
    expect(tab.locator("[data-name=q] .problem")).to_contain_text("missing")
    tab.locator("[name=q]").fill(MARKUP)
    tab.locator("[name=n]").fill("2")
    tab.locator("[name=by]").select_option("b")
    press(tab, "Run")
    expect(tab.locator(".data td")).to_have_text(["Tea", MARKUP, "2", "b"])
    expect(tab.locator("svg [data-status=completed]")).to_have_count(2)

    asked = len(site.log)
    tab.locator("svg [data-placement=read]").click()
    expect(tab.locator("details[open] pre")).to_have_text('"Tea"')
    press(tab.locator("details[open]"), "Snapshot")
    frame = tab.frame_locator("iframe[sandbox='']")
    expect(frame.locator("h1")).to_have_css("color", "rgb(0, 128, 0)")
    expect(frame.locator("h1")).to_have_css("font-size", "40px")
    expect(frame.locator("[src], [href], iframe")).to_have_count(0)
    assert len(site.log) == asked
    assert fits_a_phone(tab)

    tab.get_by_role("link", name="Jobs").click()
    expect(tab.locator(".jobs tbody tr", has_text="shop").first).to_contain_text("completed")


def test_editing_a_step_shows_its_faults_in_place(tab, api, folder):
    path = folder / "services/edit.steps.json"
    before = path.read_text()
    tab.goto(f"{api.url}/#/services/edit/steps/a")
    panel = tab.locator("[data-step=a]")
    expect(tab.locator("svg [data-placement=a] rect")).to_have_css("fill", "rgb(243, 244, 247)")
    panel.get_by_label("Tries", exact=True).fill("0")
    press(panel, "Save")
    expect(panel.locator("[data-name=maxIterations] .problem")).to_contain_text("at least 1")
    panel.get_by_label("Tries", exact=True).fill("3")
    panel.get_by_label("On success").select_option("TERMINATE")
    press(panel, "Save")
    expect(panel.locator("[data-name=onSuccess] .problem")).to_contain_text('"b": it is an orphan')
    panel.get_by_label("Script").fill("return $clik('a')")
    press(panel, "Save")
    expect(panel.locator("[data-name=script] .problem")).to_contain_text("$clik")
    assert path.read_text() == before

    panel.get_by_label("Script").fill("return 1")
    panel.get_by_label("On success").select_option("b")
    press(panel, "Save")
    expect(tab.locator("svg [data-placement=a]")).to_contain_text("3")
    press(panel, "Add a step after")
    new = tab.locator(".panel", has_text="New step after")
    new.get_by_label("Id").fill("mid")
    press(new, "Add")
    tab.locator("svg [data-placement=mid]").wait_for()
    tab.locator("svg [data-placement=b]").click()
    press(tab.locator("[data-step=b]"), "Remove")
    expect(tab.locator("[data-step]")).to_have_count(2)
    steps = json.loads(path.read_text())["steps"]
    assert [(each["id"], each["onSuccess"]) for each in steps] == [("a", "mid"), ("mid", "TERMINATE")]
    assert fits_a_phone(tab)


def test_progress_is_live_and_a_job_can_be_cancelled(tab, api):
    tab.goto(f"{api.url}/#/services/slow")
    press(tab, "Run")
    expect(tab.locator(".status progress")).to_have_attribute("value", "1")
    press(tab, "Cancel")
    expect(tab.locator(".status .badge")).to_have_text("cancelled")
    with tab.expect_download() as download:
        press(tab, "↓ records.jsonl")
    assert download.value.suggested_filename == "records.jsonl"
