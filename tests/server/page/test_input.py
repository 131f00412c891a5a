"""The form for a job's input sends what it shows."""

import json

import pytest

from tests.support.page import expect, fits_a_phone, press
from tests.support.served import KEY, put, put_lookup, step_graph

BIG = 2**53 + 1
PROPERTIES = {
    "text": {"type": "string", "default": "tea"},
    "note": {"type": "string", "default": "one\r\ntwo"},
    "tags": {"type": "array", "items": {"type": "string"}, "default": ["a", "b"]},
    "odd": {"type": "array", "items": {"type": "string"}, "default": ["", "a\nb"]},
    "count": {"type": "integer", "default": BIG},
    "price": {"anyOf": [{"type": "number"}, {"type": "null"}], "default": 2.5},
    "size": {"enum": [1, "1", BIG], "default": BIG},
    "filter": {"type": "object", "default": {"id": BIG}},
    "optional": {"type": "string"},
    "pin": {"type": "string", "writeOnly": True, "default": "hush"},
}
DEFAULTS = {name: each["default"] for name, each in PROPERTIES.items() if name not in ("optional", "pin")}


@pytest.fixture(scope="module", autouse=True)
def _services(folder, site):
    schema = {"properties": PROPERTIES}
    put(folder, "fields.steps.json", step_graph("fields", site.url("/"), inputSchema=schema))
    put_lookup(folder, "typed", site.url("/"), input={"q": "tea", "id": 1, "range": {"from": 1, "to": 9}})
    put_lookup(folder, "guarded", site.url("/"), input={"q": "tea", "link": "none"})


def control(tab, name):
    return tab.locator(f"[name={name}]")


def fault(tab, name):
    return tab.locator(f"[data-name={name}] .problem")


def sent(tab):
    """The input that Run sends, with each fraction as it is written."""
    with tab.expect_request("**/execute") as request:
        press(tab, "Run")
    expect(tab.get_by_role("alert")).to_have_text("Not run.")
    return json.loads(request.value.post_data, parse_float=str)["input"]


def test_each_field_sends_what_it_shows(tab, api):
    tab.route("**/execute", lambda route: route.fulfill(status=429, json={"error": "Not run."}))
    tab.goto(f"{api.url}/#/services/fields")
    expect(control(tab, "count")).to_have_value(str(BIG))
    expect(control(tab, "note")).to_have_value("one\ntwo")
    expect(control(tab, "pin")).to_have_value("")
    expect(control(tab, "pin")).to_have_accessible_description(
        "Left untouched, the service's own value is used."
    )
    assert sent(tab) == {**DEFAULTS, "price": "2.5"}

    typed = {"text": " a ", "count": f" {BIG + 2} ", "price": "1.10", "filter": '{"far": 1e300}', "pin": "x"}
    for name, text in typed.items():
        control(tab, name).fill(text)
    control(tab, "size").select_option('"1"')
    changed = {"count": BIG + 2, "filter": {"far": "1e300"}, "size": "1"}
    assert sent(tab) == {**DEFAULTS, **typed, **changed}

    for name in ("text", "note", "tags", "odd", "count", "price", "filter", "pin"):
        control(tab, name).fill("")
    control(tab, "size").select_option("")
    press(tab, "Run")
    expect(tab.locator(".field:has(.problem) label")).to_have_text(["count", "size", "filter"])
    expect(fault(tab, "count")).to_have_text(f"This cannot be empty. Its default is {BIG}.")
    expect(control(tab, "count")).to_be_focused()
    expect(control(tab, "pin")).to_have_accessible_description(
        "This is sent empty, in place of the service's own value."
    )
    control(tab, "size").select_option("1")
    control(tab, "filter").fill("{}")
    for whole, fraction in (("0x10", "1,5"), ("1e3", "1 000"), ("1.5", "Infinity")):
        control(tab, "count").fill(whole)
        control(tab, "price").fill(fraction)
        press(tab, "Run")
        expect(tab.get_by_role("alert")).to_contain_text(["whole number", "no commas or spaces"])
    control(tab, "count").fill("0")
    control(tab, "price").fill(f"{BIG}.0")
    control(tab, "filter").fill('{"far": 1e400}')
    press(tab, "Run")
    expect(tab.get_by_role("alert")).to_contain_text([f"cannot hold {BIG}.0", "cannot hold 1e400"])
    control(tab, "filter").fill("{}")
    control(tab, "price").fill(" ")
    cleared = {"text": "", "note": "", "tags": [], "odd": [], "price": None, "pin": ""}
    assert sent(tab) == {**cleared, "count": 0, "size": 1, "filter": {}}
    assert fits_a_phone(tab)


def test_back_reload_and_run_again_keep_the_input(tab, api):
    given = {"q": "", "id": BIG, "range": {"from": 2, "to": 3}}
    tab.goto(f"{api.url}/#/services/typed")
    control(tab, "q").fill("")
    control(tab, "id").fill(str(BIG))
    control(tab, "range").fill('{"from": 2}')
    press(tab, "Run")
    expect(fault(tab, "range")).to_contain_text('Without "to", its default would be used')
    control(tab, "range").fill(json.dumps(given["range"]))
    press(tab, "Run")
    tab.wait_for_url("**/jobs/*")
    first = tab.url
    press(tab, "Run again")
    expect(tab).not_to_have_url(first)
    assert [job["input"] for job in api.get("/jobs?service=typed").json()["jobs"]] == [given, given]

    tab.evaluate("history.go(-2)")
    expect(control(tab, "id")).to_have_value(str(BIG))
    tab.reload()
    expect(control(tab, "id")).to_have_value(str(BIG))
    expect(control(tab, "q")).to_have_value("")
    expect(tab.locator(".jobs tbody tr").first).to_contain_text(f"id: {BIG}")
    press(tab, "Reset")
    expect(control(tab, "q")).to_have_value("tea")


def test_input_that_was_never_sent_outlasts_a_reload_but_not_sign_out(tab, api):
    tab.goto(f"{api.url}/#/services/fields")
    typed = {"text": "", "tags": "c\nd", "filter": '{"half'}
    for name, text in {**typed, "pin": "hunter2", "optional": "//bob:hunter3@shop"}.items():
        control(tab, name).fill(text)
    assert "hunter" not in tab.evaluate("JSON.stringify(sessionStorage)")
    assert tab.evaluate("localStorage.length") == 0
    tab.reload()
    for name, text in {**typed, "pin": "", "optional": ""}.items():
        expect(control(tab, name)).to_have_value(text)
    press(tab, "Sign out")
    assert tab.evaluate("sessionStorage.length") == 0
    tab.get_by_label("API key").fill(KEY)
    press(tab, "Sign in")
    expect(control(tab, "text")).to_have_value("tea")


def test_a_credential_is_never_stored_and_run_again_asks_for_it(tab, api, site):
    tab.goto(f"{api.url}/#/services/guarded")
    control(tab, "q").fill("green")
    control(tab, "link").fill(site.url("/?api_key=s3cr3t-s3cr3t"))
    press(tab, "Run")
    tab.wait_for_url("**/jobs/*")
    assert "s3cr3t" not in tab.evaluate("JSON.stringify([sessionStorage, localStorage, history.state])")
    tab.reload()
    press(tab, "Run again")
    expect(control(tab, "q")).to_have_value("green")
    press(tab, "Run")
    expect(fault(tab, "link")).to_contain_text("in place of ${api_key}")
    assert len(api.get("/jobs?service=guarded").json()["jobs"]) == 1


def test_json_changes_no_number_and_an_older_browser_refuses_to(tab):
    copied = """async (text) => {
        const { parse, stringify } = await import("./static/json.js");
        try { return stringify(parse(text)) } catch (error) { return error.message }
    }"""
    text = f'[{BIG},1.10,1e400,-0,1e-400,0.12345678901234567890,{{"a":"\\"1.0"}},7]'
    assert tab.evaluate(copied, text) == text
    tab.evaluate("delete JSON.rawJSON")
    assert tab.evaluate(copied, f'[1.10,1e3,0.0,"{BIG}"]') == f'[1.1,1000,0,"{BIG}"]'
    for number in (BIG, "1e400", "1e-400", "0.12345678901234567890"):
        assert f"would change the number {number}." in tab.evaluate(copied, f"[{number}]")
