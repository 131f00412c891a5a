"""The Steps tab loses nothing that was typed, and overwrites nothing that it has not shown."""

import json
import re

import pytest

from ripper.stepgraph.files import as_text
from tests.support.page import expect, fits_a_phone, lose_reply, press, sign_in
from tests.support.served import KEY, put, step, step_graph

PREAMBLE = "// a long script\n" * 40
STEPS = (step("a", to="b"), step("b", "return 2", "c"), step("c", "return 3"))


class Service:
    """A step graph of a test's own, and the means to edit it."""

    def __init__(self, name, api, path):
        self.name, self.api, self.path = name, api, path

    def open(self, tab, step_id="a"):
        tab.goto(f"{self.api.url}/#/services/{self.name}/steps/{step_id}")
        expect(tab.locator(".panel").first).to_be_visible()

    def change(self, step_id, **changes):
        self.api.put(f"/services/{self.name}/steps/{step_id}", json=changes).raise_for_status()

    @property
    def steps(self):
        return {each["id"]: each for each in json.loads(self.path.read_text())["steps"]}


@pytest.fixture
def service(api, folder, site):
    path = put(folder, "mine.steps.json", step_graph("mine", site.url("/"), *STEPS))
    yield Service("mine", api, path)
    path.unlink(missing_ok=True)


def panel(tab, step_id):
    """The open form of a step, or of the settings."""
    found = tab.locator(f"[data-step='{step_id}'], [data-id='{step_id}']")
    if found.get_attribute("open") is None:
        found.locator("summary").click()
    return found


def box(tab, step_id, name="script"):
    return panel(tab, step_id).locator(f"[name={name}]")


def save(tab, step_id, **texts):
    form = panel(tab, step_id)
    for name, text in texts.items():
        form.locator(f"[name={name}]").fill(text)
    press(form, "Save")
    expect(tab.locator(f"[data-step='{step_id}'].changed, [data-id='{step_id}'].changed")).to_have_count(0)


def asks_before_closing(tab):
    return not tab.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_typing_outlasts_changes_to_other_steps(tab, service):
    service.open(tab)
    box(tab, "a").fill("return 'mine'")
    box(tab, "a", "onFailure").select_option("c")
    box(tab, "settings", "config").fill('{"half')
    press(panel(tab, "b"), "Add a step after")
    box(tab, "new:1", "id").fill("later")
    press(panel(tab, "c"), "Add a step after")
    box(tab, "new:2", "id").fill("d")
    press(panel(tab, "new:2"), "Add")
    expect(tab.locator("[data-step]")).to_have_count(4)
    expect(tab.locator("[data-step=d] summary")).to_be_focused()
    save(tab, "c", id="third")
    press(panel(tab, "b"), "Remove")
    expect(tab.locator("[data-step]")).to_have_count(3)
    expect(tab.locator(".panel > summary:focus")).to_have_count(1)

    expect(box(tab, "a")).to_have_value("return 'mine'")
    expect(box(tab, "a", "onFailure")).to_have_value("third")
    expect(box(tab, "settings", "config")).to_have_value('{"half')
    expect(box(tab, "new:1", "id")).to_have_value("later")
    save(tab, "a")
    assert service.steps["a"] == step("a", "return 'mine'", "third", onFailure="third")
    press(panel(tab, "settings"), "Discard")
    expect(tab.locator("[data-id=settings] summary")).to_be_focused()
    press(panel(tab, "new:1"), "Discard")
    expect(tab.locator(".unsaved")).to_have_text("Everything is saved.")


def test_a_draft_outlasts_the_view_the_key_and_the_tab_until_it_is_discarded(tab, api, service):
    asked = []
    tab.on("dialog", lambda dialog: asked.append(dialog.message))
    service.open(tab)
    box(tab, "b").fill("return 'mine'")
    tab.get_by_role("link", name="History").click()
    tab.get_by_role("link", name="Steps unsaved").click()
    tab.reload()
    expect(box(tab, "b")).to_have_value("return 'mine'")
    press(tab, "Sign out")
    tab.get_by_label("API key").fill(KEY)
    press(tab, "Sign in")

    # The server has started again with another key.
    tab.route("**/checks", lambda route: route.continue_(headers={"x-api-key": "old"}), times=1)
    press(panel(tab, "b"), "Save")
    expect(tab.get_by_label("API key")).to_be_visible()
    assert not asks_before_closing(tab)
    assert asked == []
    later = tab.context.new_page()
    tab.close()
    sign_in(later, api)
    later.get_by_role("link", name="Changes to mine").click()
    expect(box(later, "b")).to_have_value("return 'mine'")
    later.on("dialog", lambda dialog: dialog.accept())
    press(later, "Discard draft")
    expect(later.locator(".changed")).to_have_count(0)
    expect(later.locator("h1")).to_be_focused()
    expect(box(later, "b")).to_have_value("return 2")
    assert later.evaluate("localStorage.length") == 0


def test_two_tabs_keep_a_draft_each(tab, api, service):
    service.open(tab)
    box(tab, "a").fill("return 'first'")
    other = tab.context.new_page()
    sign_in(other, api)
    service.open(other)
    box(other, "a").fill("return 'second'")
    expect(other.locator(".unsaved")).to_contain_text("Another tab has a different draft")
    tab.reload()
    expect(box(tab, "a")).to_have_value("return 'first'")
    tab.close()
    save(other, "a")
    press(other, "Open that one")
    expect(box(other, "a")).to_have_value("return 'first'")
    expect(other.locator(".conflict pre")).to_have_text(["return 1", "return 'second'", "return 'first'"])


@pytest.mark.parametrize(
    "spoil",
    [
        "for (let n = 2 ** 23; n >= 1; n /= 2) try { localStorage['x' + n] = 'x'.repeat(n) } catch {}",
        """for (const name of ['localStorage', 'sessionStorage'])
             Object.defineProperty(window, name, {get() { throw new DOMException('', 'SecurityError') }})""",
    ],
    ids=["full", "forbidden"],
)
def test_a_draft_that_cannot_be_stored_says_so_and_asks_before_closing(blank_tab, api, service, spoil):
    tab = blank_tab
    tab.add_init_script(spoil)
    sign_in(tab, api)
    service.open(tab)
    box(tab, "a").fill("return 'mine'")
    expect(tab.get_by_role("alert")).to_contain_text("kept only while this tab is open")
    tab.get_by_role("link", name="Jobs").click()
    assert asks_before_closing(tab)
    tab.go_back()
    save(tab, "a")
    assert service.steps["a"]["script"] == "return 'mine'"
    assert not asks_before_closing(tab)


def test_a_conflict_is_shown_and_either_side_can_be_kept(tab, service):
    service.change("a", script=f"{PREAMBLE}return 1")
    service.open(tab)
    service.change("a", script=f"{PREAMBLE}return 'theirs'", name="Theirs")
    box(tab, "a").fill(f"{PREAMBLE}return 'mine'")
    press(panel(tab, "a"), "Save")
    conflict = tab.locator(".conflict")
    expect(conflict.locator(".difference", has_text="from line 39").locator("mark")).to_have_text(
        ["return 1", "return 'theirs'", "return 'mine'"]
    )
    assert service.steps["a"]["script"] == f"{PREAMBLE}return 'theirs'"
    press(conflict, "Keep mine")
    expect(tab.locator(".unsaved")).to_have_text("Everything is saved.")
    assert service.steps["a"] == step("a", f"{PREAMBLE}return 'mine'", "b", name="Theirs")
    expect(tab.locator("[data-step=a] summary")).to_be_focused()

    box(tab, "b").fill("return 'mine'")
    box(tab, "b", "name").fill("Mine")
    service.change("b", script="return 'theirs'")
    tab.reload()
    expect(conflict).to_be_visible()
    assert fits_a_phone(tab)
    press(conflict, "Take theirs")
    expect(box(tab, "b")).to_have_value("return 'theirs'")
    service.change("b", id="renamed")
    press(panel(tab, "b"), "Save")
    press(conflict, "Keep both")
    expect(tab.locator(".unsaved")).to_have_text("Everything is saved.")
    assert service.steps["renamed"] == step("renamed", "return 'theirs'", "c", name="Mine")


def test_a_change_whose_reply_was_lost_is_no_conflict_with_itself(tab, service):
    service.open(tab)
    save(tab, "b", name="Saved before")
    press(panel(tab, "a"), "Add a step after")
    box(tab, "new:1", "id").fill("added")
    for step_id, label in (("new:1", "Add"), ("c", "Remove")):
        lose_reply(tab, re.compile("/mine/steps"))
        press(panel(tab, step_id), label)
        expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
        assert tab.locator(".toast").count() == 0
        press(panel(tab, step_id), label)
        expect(tab.locator(".toast")).to_have_text("Saved.")
    expect(tab.locator(".unsaved")).to_have_text("Everything is saved.")
    assert list(service.steps) == ["a", "added", "b"]


def test_a_save_that_ends_after_the_user_has_left_and_come_back_is_shown(tab, service):
    service.open(tab)
    held = []
    tab.route("**/mine/steps/a", lambda route: held.append(route), times=1)
    box(tab, "a", "id").fill("late")
    with tab.expect_request("**/mine/steps/a"):
        press(panel(tab, "a"), "Save")
    tab.get_by_role("link", name="History").click()
    tab.get_by_role("link", name="Steps unsaved").click()
    box(tab, "b", "name").fill("Typed since")
    held[0].continue_()
    expect(tab.locator("[data-step=late]")).to_be_visible()
    save(tab, "b")
    assert [(key, each.get("name")) for key, each in service.steps.items()][:2] == [
        ("late", None),
        ("b", "Typed since"),
    ]


def test_a_draft_outlasts_the_removal_of_its_step_and_of_its_service(tab, api, service):
    service.open(tab)
    box(tab, "b").fill("return 'mine'")
    api.delete("/services/mine/steps/b")
    press(panel(tab, "b"), "Save")
    expect(tab.locator(".conflict")).to_contain_text('Step "b" was removed')
    press(tab, "Keep mine")
    expect(box(tab, "new:1")).to_have_value("return 'mine'")

    api.delete("/services/mine")
    press(panel(tab, "new:1"), "Add")
    expect(tab.locator(".conflict")).to_contain_text("was deleted")
    tab.reload()
    press(tab, "Keep mine")
    expect(tab.get_by_role("link", name="History")).to_be_visible()
    press(panel(tab, "new:1"), "Add")
    expect(tab.locator("[data-step]")).to_have_count(3)
    assert list(service.steps.values()) == [STEPS[0], step("b", "return 'mine'", "c"), STEPS[2]]


def test_saving_a_field_changes_no_other_character(tab, service, site):
    odd = {"2": 1.0, "1": 2**64 + 1, "__proto__": {"x": None}, "": " \u2028\x00"}
    first = {
        "script": "\n  let a = 1;\r\nlet b = 2;\nreturn a\r\n",
        "odd": odd,
        "condition": " // is it there?\r\nfalse ",
        "name": " two\nlines ",
        "id": "a",
        "onFailure": None,
        "maxIterations": 1,
        "onSuccess": "b",
    }
    graph = {
        "steps": [first, {"id": "b", "script": "return 2", "condition": "", "name": None, "intervalMs": 5.0}],
        "description": "one\r\ntwo",
        "config": {"odd": odd},
        "outputSchema": None,
        "inputSchema": {},
        "targetUrl": site.url("/"),
        "odd": odd,
        "spelt": ["SPELT"],
        "name": "mine",
    }

    def text():
        spelt = ["1.50", "1.5", "1e3", "-0", "0.12345678901234567890123", r'"\u00e9\/"']
        return as_text(graph).replace('"SPELT"', ",\n    ".join(spelt))

    service.path.write_text(text())
    service.open(tab)

    save(tab, "a", intervalMs="9007199254740993")
    first["intervalMs"] = 9007199254740993
    assert service.path.read_text() == text()
    save(tab, "a", id="z", script=box(tab, "a").input_value().replace("a = 1", "a = 7"))
    first |= {"id": "z", "script": first["script"].replace("a = 1", "a = 7")}
    assert service.path.read_text() == text()
    save(tab, "b", script="return 3")
    graph["steps"][1]["script"] = "return 3"
    config = box(tab, "settings", "config").input_value().replace("{", '{"timeoutMs": 5,', 1)
    save(tab, "settings", config=config)
    graph["config"] = {"timeoutMs": 5, "odd": odd}
    assert service.path.read_text() == text()


def test_a_fault_in_the_paths_is_shown_beside_the_edge_that_made_it(tab, service):
    service.change("c", onFailure="a")
    service.change("b", onFailure="c")
    service.change("a", onSuccess="c", onFailure="b")
    service.open(tab)
    box(tab, "a", "onFailure").select_option("TERMINATE")
    press(panel(tab, "a"), "Save")
    expect(tab.locator("[data-name=onFailure] .problem")).to_contain_text('Step "b": it is an orphan')
    box(tab, "c", "onSuccess").select_option("b")
    press(panel(tab, "c"), "Save")
    expect(tab.locator("[data-step=c] [data-name=onSuccess] .problem").first).to_contain_text("no path leads")
    box(tab, "b", "id").fill("c")
    press(panel(tab, "b"), "Save")
    expect(tab.locator("[data-name=id] .problem")).to_contain_text("Duplicate id")
