import json

from tests.support.page import expect, sign_in
from tests.support.served import put, step, step_graph

URL = "http://127.0.0.1/"


def pick(tab, name, content, encoding="utf-8"):
    file = {"name": name, "mimeType": "application/json", "buffer": json.dumps(content).encode(encoding)}
    tab.get_by_label("Step graph file").set_input_files(file)


def test_a_list_is_imported_whole_or_not_at_all(tab, api):
    good = step_graph("import-good", URL, big=2**64 + 1)
    lost = step_graph("import-lost", URL, step("a", to="nowhere"))
    pick(tab, "all.json", [good, lost, step_graph("import/slash", URL)])
    for said in ("Nothing was imported", '"import-lost": step "a": onSuccess', '"import/slash" cannot name'):
        expect(tab.get_by_role("alert").filter(has_text="all.json")).to_contain_text(said)
    assert api.get("/services/import-good").status_code == 404

    pick(tab, "all.json", [good, step_graph("import-lost", URL)], "utf-16")
    expect(tab.locator(".tile", has_text="import-lost")).to_be_visible()
    assert api.get("/services/import-good").json()["service"] == good


def test_a_service_made_since_the_page_was_opened_is_replaced_only_with_consent(blank_tab, api, folder):
    tab, theirs = blank_tab, step_graph("import-late", URL)
    sign_in(tab, api)
    file = put(folder, "import-late.steps.json", theirs)
    nameless = {"targetUrl": URL, "steps": [step("mine")]}
    tab.evaluate(
        "() => { window.confirm = (question) => { window.asked = question; return window.answer; }; }"
    )
    pick(tab, "import-late.steps.json", nameless)
    expect(tab.locator(".toast")).to_have_text("Nothing was imported.")
    assert ('"import-late"' in tab.evaluate("asked"), json.loads(file.read_text())) == (True, theirs)

    tab.evaluate("window.answer = true")
    pick(tab, "import-late.steps.json", nameless)
    expect(tab.locator(".tile", has_text="import-late")).to_be_visible()
    assert json.loads(file.read_text()) == theirs | nameless
