"""A job's view: its table, downloads, health and buttons."""

import json
import re
import threading
from zipfile import ZipFile

from tests.support.json_reader import BIG, put_reader
from tests.support.page import expect, fits_a_phone, press
from tests.support.served import put, step, step_graph
from tests.support.site import Reply, as_json

WIDE = {f"field{number}": f"some words in field {number}" for number in range(15)}


def open_job(tab, api, job):
    tab.goto(f"{api.url}/#/jobs/{job}")


def downloaded(within, label):
    with within.page.expect_download() as download:
        press(within, label)
    return download.value.path()


def card(tab, title):
    return tab.locator(".card", has=tab.get_by_role("heading", name=title, exact=True))


def gate(site, path, value):
    """Make a page wait for the event that this returns."""
    opened = threading.Event()
    site.routes[path] = lambda _: opened.wait(170) and as_json(value)
    return opened


def test_every_row_column_and_value_is_shown_as_it_is(tab, api, site, folder):
    odd = {"n": BIG, "2024": None, "__proto__": "", "1": False, "text": "null", "in": {"b": 1, "7": BIG}}
    rows = [odd | {"long": "ab" * 500}, *({"n": n, **WIDE} for n in range(2, 230)), {"n": 230, "late": 1}]
    site.routes["/results/wide"] = as_json(rows)
    firsts = ("jsonl:append", {"name": "firsts", "key": "field0"})
    put_reader(folder, "wide", [site.url("/results/wide")], ("jsonl:append", {}), firsts)
    open_job(tab, api, api.run("wide")["id"])
    records = card(tab, "Records")
    expect(records.locator("thead th")).to_have_text(["", *odd, "long", *WIDE, "late"])
    cells = records.locator("tbody tr").first.locator("td")
    shown = [str(BIG), "null", '""', "false", '"null"', f'{{"b":1,"7":{BIG}}}']
    assert cells.all_inner_texts()[:6] == shown
    expect(cells.last).to_have_text("missing")
    press(records, "Show all 1,000 characters")
    expect(cells.nth(6)).to_contain_text("ab" * 500)
    expect(card(tab, "Records: firsts").locator("tbody tr")).to_have_count(1)

    records.get_by_role("region").press("ArrowRight")
    expect(records.get_by_role("region")).not_to_have_js_property("scrollLeft", 0)
    expect(records.locator(".range")).to_have_text("1-100 of 230")
    records.get_by_role("button", name="Next").dblclick()
    expect(records.locator(".range")).to_have_text("201-230 of 230")
    expect(records.locator("tbody tr").last.locator("td").first).to_have_text("230")
    assert list(map(json.loads, downloaded(records, "↓ JSON Lines").read_text().splitlines())) == rows
    assert fits_a_phone(tab)


def test_the_table_fills_in_place_and_the_end_is_announced(tab, api, site, folder):
    site.routes["/results/first"] = as_json([{"n": n, **WIDE} for n in range(40)])
    opened = gate(site, "/results/second", {"n": 40, "new": True})
    put_reader(folder, "live", [site.url("/results/first"), site.url("/results/second")])
    open_job(tab, api, api.submit("live"))
    region = card(tab, "Records").get_by_role("region")
    expect(region.locator("tbody tr")).to_have_count(40)
    expect(tab.locator(".status .badge")).to_have_text("running")
    region.focus()
    region.evaluate(
        "e => { e.scrollTo(150, 200); getSelection().selectAllChildren(e.querySelector('td + td')) }"
    )
    opened.set()
    expect(region.locator("tbody tr")).to_have_count(41)
    expect(tab.locator("#announcer")).to_contain_text("ended: completed. It has 41 records")
    expect(region).to_be_focused()
    assert region.evaluate("e => [e.scrollLeft, e.scrollTop, `${getSelection()}`]") == [
        150,
        200,
        WIDE["field0"],
    ]


def test_a_bad_job_gives_its_reasons_failures_and_files_and_is_retried(tab, api, site, folder):
    site.routes["/results/good"] = lambda hit: as_json(hit.query)
    site.routes["/results/refused"] = Reply(status=400)
    site.routes["/results/gone"] = Reply(status=404)
    sizes = {"good": 12, "refused": 103, "gone": 1}
    urls = [site.url(f"/results/{kind}?n={n}") for kind, size in sizes.items() for n in range(size)]
    put_reader(folder, "bad", urls, ("json:write", {}), input={"token": "own-secret"})
    open_job(tab, api, api.run("bad", token="given-secret")["id"])
    expect(tab.locator(".status .badge")).to_have_text("failed")
    reason = tab.locator(".status :is(.problem, .notice)")
    expect(reason).to_have_text([re.compile("^103 of 116 items failed.*not counting 1 that gave a 404")])
    expect(tab.locator("[data-placement=each]")).to_have_attribute("data-status", "partial")
    expect(tab.locator(".causes .number")).to_have_text(["103", "1"])
    group = tab.locator(".causes details").first
    group.locator("summary").click()
    expect(group.locator(".range")).to_have_text("100 of 103 shown")
    press(group, "Show more")
    expect(group.locator(".cases li")).to_have_count(103)
    assert sorted(group.locator(".cases code").all_inner_texts()) == sorted(urls[12:-1])

    files = card(tab, "Files")
    expect(files.locator(".range")).to_have_text("1-10 of 14")
    press(files, "Last")
    expect(files.locator("li")).to_have_count(4)
    assert len(ZipFile(downloaded(files, "↓ All files (zip)")).namelist()) == 14
    assert len(downloaded(card(tab, "Records"), "↓ CSV").read_text().splitlines()) == 13
    assert fits_a_phone(tab)

    site.routes["/results/refused"] = site.routes["/results/good"]
    changed = {"error": "No.", "faults": [{"place": "input.shelf", "cause": "is secret."}, {"place": "dag"}]}
    tab.route("**/retry", lambda route: route.fulfill(status=422, json=changed), times=1)
    press(tab, "Retry failed")
    expect(tab.locator(".toast")).to_have_text("No.")
    press(tab, "Retry failed")
    expect(tab.get_by_label("token")).to_be_focused()
    expect(tab.get_by_text("Left untouched")).to_have_count(0)
    tab.get_by_label("token").fill("another-secret")
    press(tab, "Retry")
    expect(tab.locator("[data-name=token] .problem")).to_contain_text("not what the job ran with")
    tab.get_by_label("token").fill("given-secret")
    press(tab, "Retry")
    expect(tab.locator(".status .badge")).to_have_text("partly failed")
    expect(tab.locator(".status .notice")).to_have_text("1 of 116 items failed")
    expect(card(tab, "Records").locator(".range")).to_have_text("1-100 of 115")


def test_a_drop_is_told_and_once_accepted_no_records_is_still_not_green(tab, api, site, folder):
    site.routes["/results/drop"] = [as_json([{"n": n} for n in range(9)]), as_json([])]
    put_reader(folder, "drop", [site.url("/results/drop")])
    good = api.run("drop")["id"]
    open_job(tab, api, api.run("drop")["id"])
    expect(tab.locator(".status .problem").first).to_contain_text("records fell to 0 from the 9")
    expect(tab.get_by_role("link", name="the last good job")).to_have_attribute("href", f"#/jobs/{good}")
    press(tab, "Accept")
    expect(tab.locator(".status .badge")).to_have_text("no records")
    expect(tab.locator(".status .notice").first).to_be_visible()


def test_drift_is_told_for_each_field(tab, api, site, folder):
    rows = [{"name": f"tea {n}", "price": n + 0.5} for n in range(20)]
    site.routes["/results/drift"] = [as_json(rows), as_json([each | {"price": None} for each in rows])]
    put_reader(folder, "drift", [site.url("/results/drift")])
    api.run("drift")
    open_job(tab, api, api.run("drift")["id"])
    expect(tab.locator(".status .badge")).to_have_text("failed")
    expect(tab.locator(".status .notice")).to_have_text([re.compile('^Drift in "price" of ')])
    expect(tab.get_by_role("button", name="Accept")).to_be_visible()


def test_a_step_graphs_lists_are_tables_and_its_logs_and_pages_are_shown(tab, api, site, folder):
    script = """console.log('x'.repeat(2005)); for (let n = 0; n < 100; n++) console.log(n);
        await $openTab('SHOP', 'return 1');
        return {teas: [{name: '=1+1'}], 'a/b': [{n: 1}, {n: 2}], total: 3}""".replace(
        "SHOP", site.url("/shop")
    )
    put(folder, "lists.steps.json", step_graph("lists", site.url("/"), step("only", script)))
    open_job(tab, api, api.run("lists")["id"])
    expect(card(tab, "Records: a/b").locator("td")).to_have_text(["1", "2"])
    expect(card(tab, "Result").locator(".field")).to_have_text("total3")
    assert downloaded(card(tab, "Records: teas"), "↓ CSV").read_text() == "name\n'=1+1\n"
    logs = card(tab, "Steps").locator(".field pre")
    expect(logs).to_contain_text("x… [5 more characters]")
    expect(logs).to_contain_text("98\n[only the first 100 lines are kept]")
    pages = card(tab, "Pages")
    assert sorted(pages.locator("summary code").all_inner_texts()) == [site.url("/"), site.url("/shop")]
    pages.get_by_text(site.url("/shop")).click()
    expect(pages.frame_locator("iframe").locator("h1")).to_have_text("Tea")
    tab.get_by_role("link", name="lists", exact=True).last.click()
    expect(tab.locator(".jobs tbody tr")).to_contain_text("3 records")


def test_a_job_does_not_say_running_while_the_server_gives_no_answer(tab, api, site, folder):
    opened = gate(site, "/results/cut", {"n": 1})
    put_reader(folder, "cut", [site.url("/results/cut")])
    job = api.submit("cut")
    open_job(tab, api, job)
    status = tab.locator(".status")
    expect(status.locator(".badge")).to_have_text("running")
    tab.context.set_offline(True)
    expect(status).to_contain_text("Contact with the server is lost, since")
    expect(status.locator(".badge")).to_have_text("unknown")
    opened.set()
    api.wait(job)
    tab.context.set_offline(False)
    expect(status.locator(".badge")).to_have_text("completed")
    expect(status).not_to_contain_text("lost")
    expect(tab.locator(".data td")).to_have_text("1")
