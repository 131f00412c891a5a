"""An action acts once, and the user keeps their place in the address, on the screen and with the keyboard."""

import re
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal

from ripper.server.main import serving
from ripper.server.options import ServerOptions
from tests.support.page import expect, fits_a_phone, lose_reply, press, sign_in
from tests.support.served import KEY, Api, put, put_lookup, served, step_graph


def jobs_of(api, service):
    return api.get("/jobs", params={"service": service}).json()["jobs"]


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def hold(tab, pattern):
    """Keep the page's requests waiting. Returns the list in which they gather."""
    held = []
    tab.route(pattern, lambda route: held.append(route))
    return held


def posts_of(tab):
    posts = []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request.url.split("/")[-1]))
    return posts


def test_a_double_click_acts_once_even_on_a_button_that_has_just_appeared(tab, api, folder, site):
    put_lookup(folder, "twice", site.url("/hang"))
    posts = posts_of(tab)
    tab.goto(f"{api.url}/#/services/twice")
    button(tab, "Run").dblclick()
    expect(tab.locator(".status .badge")).to_have_text("running")  # until then the button may move
    box = button(tab, "Cancel").bounding_box()
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(button(tab, "Run again")).to_be_visible()
    assert tab.locator("button:hover").inner_text() == "Run again"
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    expect(button(tab, "Run again")).to_be_enabled()
    expect(tab).to_have_title("cancelled · twice · Ripper")
    expect(tab.locator("#announcer")).to_contain_text("has ended: cancelled")
    expect(tab.locator("h1")).to_be_focused()
    assert posts == ["execute", "cancel"]


def test_enter_twice_and_two_taps_press_once(tab):
    tab.evaluate("""() => document.querySelector("main").prepend(Object.assign(
        document.createElement("button"), { textContent: 0, id: "counter", onclick() { this.textContent++ } }
    ))""")
    counter, devtools = tab.locator("#counter"), tab.context.new_cdp_session(tab)
    counter.focus()
    # The events bring their own times, so a slow machine changes nothing.
    for seconds in (0, 0.2, 5):
        enter = {"key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13, "timestamp": 2e9 + seconds}
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", **enter})
    expect(counter).to_have_text("2")
    box = counter.bounding_box()
    for seconds in (10, 10.2, 15):
        tap = {
            "x": box["x"] + 5,
            "y": box["y"] + 5,
            "button": "left",
            "clickCount": 1,
            "timestamp": 2e9 + seconds,
        }
        for half in ("mousePressed", "mouseReleased"):
            devtools.send("Input.dispatchMouseEvent", {"type": half, **tap})
    expect(counter).to_have_text("4")


def test_a_second_try_after_a_lost_reply_makes_no_second_job(tab, api, folder, site):
    put_lookup(folder, "lost", site.url("/"))
    tab.goto(f"{api.url}/#/services/lost")
    lose_reply(tab, "**/execute")
    press(tab, "Run")
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    (job,) = jobs_of(api, "lost")
    api.wait(job["id"])
    press(tab, "Run")
    expect(tab).to_have_url(f"{api.url}/#/jobs/{job['id']}")
    expect(tab.locator("#announcer")).to_contain_text("has ended: completed")
    press(tab, "Run again")
    expect(tab).not_to_have_url(re.compile(job["id"]))
    assert len(jobs_of(api, "lost")) == 2


def test_a_late_reply_leaves_a_newer_view_alone(tab, api, folder, site):
    put_lookup(folder, "late", site.url("/"))
    tab.goto(f"{api.url}/#/services/late")
    held = hold(tab, re.compile("/execute$|/markdown$"))
    press(tab, "Run")
    expect(button(tab, "Run")).to_be_disabled()
    expect(button(tab, "Run")).to_be_focused()
    with tab.expect_request("**/markdown"):
        tab.get_by_role("link", name="API").click()
    tab.get_by_role("link", name="Jobs", exact=True).click()
    expect(tab.locator("h1")).to_have_text("Jobs")
    for route in reversed(held):
        with tab.expect_request_finished(lambda request, route=route: request == route.request):
            route.continue_()
    expect(tab.locator(".toast")).to_contain_text("A job of late has been sent")
    expect(tab.locator("h1")).to_have_text("Jobs")


def test_the_focus_follows_the_view_and_outlasts_a_redrawing(tab, api, folder, site):
    put_lookup(folder, "keys", site.url("/"))
    job = api.run("keys")
    tab.goto(f"{api.url}/#/services/keys")
    tab.reload()
    expect(tab.locator("h1")).to_have_text("keys")
    tab.keyboard.press("Tab")
    expect(tab.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_be_focused()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(tab.locator(".tabs [aria-current]:focus")).to_have_text("History")

    row = tab.get_by_role("link", name=job["id"])
    row.focus()
    api.submit("keys")
    expect(tab.locator(".jobs tbody tr")).to_have_count(2)
    expect(row).to_be_focused()
    row.click()
    expect(tab.locator("h1:focus a")).to_have_text("keys")
    tab.go_back()
    expect(row).to_be_focused()


def test_history_keeps_its_filters_and_its_place_and_reaches_every_job(blank_tab, tmp_path, site):
    tab, rows = blank_tab, blank_tab.locator(".jobs tbody tr")
    put_lookup(tmp_path, "busy", site.url("/hang"))
    put_lookup(tmp_path, "a & b?", site.url("/"), input={"n": 0})
    with served(tmp_path, concurrency=1) as api:
        api.run("a & b%3F")
        api.submit("busy")
        for n in range(52):
            api.post(f"/jobs/{api.submit('a & b%3F', n=n)}/cancel")
        sign_in(tab, api)
        tab.get_by_role("link", name="All jobs").click()
        tab.get_by_label("Status").focus()
        tab.get_by_label("Status").select_option("completed")
        expect(rows).to_contain_text([re.compile("completed.*1 record")])
        expect(tab.get_by_label("Status")).to_be_focused()
        tab.get_by_label("Service").select_option("busy")
        expect(tab.get_by_text("No jobs match.")).to_be_visible()
        tab.goto(f"{api.url}/#/jobs?status=cancelled")
        expect(rows).to_have_count(50)
        tab.get_by_label("Service").select_option("a & b?")
        expect(tab).to_have_url(f"{api.url}/#/jobs?service=a+%26+b%3F&status=cancelled")
        expect(tab.locator("main:not([aria-busy]) .jobs tbody tr")).to_have_count(50)

        rows.nth(45).scroll_into_view_if_needed()
        top = tab.evaluate("scrollY")
        rows.nth(45).click()
        expect(button(tab, "Run again")).to_be_in_viewport()
        tab.go_back()
        expect(rows.nth(45)).to_be_in_viewport()
        assert tab.evaluate("scrollY") == top > 0
        tab.reload()
        expect(rows.nth(45)).to_be_in_viewport()
        expect(tab.get_by_label("Service")).to_have_value("a & b?")
        tab.get_by_role("link", name="Older").click()
        expect(rows.locator("code")).to_have_text(["n: 1", "n: 0"])
        assert fits_a_phone(tab)


@pytest.fixture
def restartable(tmp_path):
    """`start(key)` and `stop()` for a server that keeps its port."""
    ports = [0]
    with start_blocking_portal() as portal, ExitStack() as running:

        def start(key):
            server = serving(ServerOptions(folder=tmp_path, key=key), ports[-1])
            url = running.enter_context(portal.wrap_async_context_manager(server))
            ports.append(int(url.rpartition(":")[2]))
            return running.enter_context(Api(url))

        yield start, running.close


def test_a_stopped_server_is_noticed_and_a_new_key_leads_back(blank_tab, restartable, tmp_path, site):
    tab, (start, stop) = blank_tab, restartable
    put_lookup(tmp_path, "long", site.url("/hang"), input={"q": "tea"})
    api = start(KEY)
    api.submit("long")
    sign_in(tab, api)
    tab.goto(f"{api.url}/#/services/long")
    tab.locator("[name=q]").fill("typed")
    expect(tab.locator(".jobs .badge")).to_have_text("running")
    stop()
    expect(tab.locator("#contact")).to_contain_text("Contact with the server is lost")
    expect(tab.locator(".jobs .badge")).to_have_text("unknown")
    tab.get_by_role("link", name="History").click()
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    start(KEY)
    expect(tab.locator(".jobs .badge")).to_have_text("running")
    expect(tab.locator("#contact")).to_be_empty()

    tab.go_back()
    expect(tab.locator("[name=q]")).to_have_value("typed")
    stop()
    start("another-key")
    expect(tab.get_by_role("alert")).to_contain_text("no longer takes the key")
    tab.get_by_label("API key").fill("another-key")
    press(tab, "Sign in")
    expect(tab.locator("[name=q]")).to_have_value("typed")
    expect(tab.locator("h1")).to_be_focused()


def test_a_double_click_on_delete_asks_once(tab, api, folder, site):
    put(folder, "doomed.steps.json", step_graph("doomed", site.url("/")))
    asked = []
    tab.on("dialog", lambda dialog: asked.append(dialog.message))
    tab.goto(f"{api.url}/#/services/doomed")
    button(tab, "Delete").dblclick()
    expect(tab.locator("h1:focus")).to_have_text("Services")
    assert len(asked) == 1


def test_delete_asks_again_if_the_service_has_changed_since_it_was_shown(tab, api, folder, site):
    path = put(folder, "stale.steps.json", step_graph("stale", site.url("/")))
    # The order is noted in the page: a dialog may be answered, and acted on, before a listener here has run.
    tab.evaluate("""() => {
        const { confirm, fetch } = window, events = (window.events = []);
        window.confirm = (question) => events.push(question) && confirm(question);
        window.fetch = async (url, options) => {
            const reply = await fetch(url, options);
            if (options?.method === "DELETE") events.push(reply.ok ? "deleted" : "refused");
            return reply;
        };
    }""")
    tab.goto(f"{api.url}/#/services/stale")
    expect(button(tab, "Delete")).to_be_visible()
    api.put("/services/stale/steps/only", json={"name": "Newer"}).raise_for_status()
    press(tab, "Delete")
    expect(tab.locator("h1")).to_have_text("Services")
    _, first, question, second = tab.evaluate("events")
    assert "was changed elsewhere" in question
    assert (first, second) == ("refused", "deleted")
    assert not path.exists()
