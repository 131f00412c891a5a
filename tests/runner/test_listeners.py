"""Listeners and the JSON log."""

import dataclasses
import json
from collections import Counter

import pytest

import ripper
from ripper import Dispatcher, InputError
from ripper.cli import invoke
from ripper.events import ItemFailed, ItemSucceeded, RequestEnded, RequestRetried, RunEnded, RunStarted
from ripper.project.model import load_project
from ripper.runner.event_loop import run_blocking
from ripper.runner.options import Options
from ripper.runner.run import execute
from tests.support.running import chain, over, start_ripper, write_project
from tests.support.site import Site, page, redirect, text

PAGE = chain("t:page", "html:fetch", ("html:extract", {"fields": {"title": "title"}}), "jsonl:append")
MAIN = over("urls", {"dag": "t:page"}, container="worker")


@pytest.fixture
def site():
    routes = {
        "/robots.txt": text("User-agent: *\nDisallow: /private"),
        "/flaky": [page("Busy", status=503), page("Flaky")],
        "/a": page("A"),
        "/b": redirect("/a"),
    }
    with Site(routes) as site:
        yield site


def heard(state, **options):
    events = []
    run_blocking(lambda: execute(load_project(state), Options(public_listeners=[events.append], **options)))
    return events


def of_kind(events, kind):
    return [each for each in events if isinstance(each, kind)]


@pytest.mark.parametrize("workers", [0, 1])
def test_events_tell_of_the_run_its_items_and_its_requests(tmp_path, site, workers):
    urls = [site.url(path) for path in ("/a", "/b", "/flaky", "/gone", "/private")]
    events = heard(write_project(tmp_path, MAIN, PAGE, urls=urls, parallelWorkers=workers))
    first, last = events[0], events[-1]
    assert (type(first), first.run, first.dag, first.resumed) == (RunStarted, 1, "t:main", False)
    assert (type(last), last.outcome, last.published) == (RunEnded, "completed", True)
    assert sorted(each.item for each in of_kind(events, ItemSucceeded)) == urls[:3]
    failed = {(each.item, each.kind, each.status) for each in of_kind(events, ItemFailed)}
    assert failed == {(urls[3], "http", 404), (urls[4], "robots", None)}
    requests = of_kind(events, RequestEnded)
    assert Counter((e.url.removeprefix(site.origin), e.status, e.source, e.attempt) for e in requests) == {
        ("/robots.txt", 200, "network", 1): 1,
        ("/a", 200, "network", 1): 1,
        ("/a", 200, "store", 0): 1,
        ("/b", 302, "network", 1): 1,
        ("/flaky", 503, "network", 1): 1,
        ("/flaky", 200, "network", 2): 1,
        ("/gone", 404, "network", 1): 1,
        ("/private", None, "refused", 0): 1,
    }
    assert last.summary["requests"] == 6
    assert [(each.url, each.attempt) for each in of_kind(events, RequestRetried)] == [(urls[2], 1)]
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.run = 2
    with pytest.raises(TypeError):
        last.summary["skipped"]["robots"] = 0


def test_events_hold_no_secret(tmp_path, site):
    site.routes["/a"] = redirect("/next?access_token=Zx81kQpLm29")
    events = heard(write_project(tmp_path, MAIN, PAGE, urls=[site.url("/a?api_key=Hq7Tn4Vb55s")]))
    assert "/next?access_token=Zx81kQpLm29" in site.paths
    assert "Hq7Tn4Vb55s" not in repr(events)
    assert "Zx81kQpLm29" not in repr(events)
    assert of_kind(events, ItemFailed)[0].item == site.url("/a?api_key=${api_key}")


@pytest.mark.parametrize("body", ["1 / 0", "raise SystemExit(3)", "return asyncio.sleep(0)"])
def test_a_listener_that_fails_is_reported_once_and_costs_no_record(tmp_path, site, caplog, body):
    plugin = f"import asyncio\ndef broken(event): {body}\ndef register(d): d.register_listener(broken)"
    summary = ripper.run(write_project(tmp_path, MAIN, PAGE, plugin=plugin, urls=[site.url("/a")]))
    assert (summary.records, summary.published) == (1, True)
    assert caplog.text.count("the listener broken raised") == 1


async def awaiting(event):
    pass


class Awaiting:
    async def __call__(self, event):
        pass


@pytest.mark.parametrize("listener", [awaiting, Awaiting(), lambda: None, lambda event: (yield), "print"])
def test_what_cannot_listen_is_refused(listener):
    with pytest.raises(InputError, match="the listener"):
        Dispatcher().register_listener(listener)


NOISY = """
import logging, os, sys, warnings
from ripper import node

@node("t:noisy")
def noisy(state, context):
    context.log.warning("two\\nlines")
    print("printed \\x1b[2J", file=sys.stderr)
    os.write(2, b"raw \\xff\\n")
    return "success"

def register(dispatcher):
    warnings.warn("old")
    logging.getLogger("mine").error("own logger")
    dispatcher.register_node(noisy)
"""


def test_a_json_log_holds_nothing_but_objects(tmp_path, site):
    body = chain("t:page", "html:fetch", "t:noisy")
    write_project(tmp_path, MAIN, body, plugin=NOISY, urls=[site.url("/a")], parallelWorkers=1)
    output, log = start_ripper(tmp_path, "run", "--log-format", "json").communicate()
    lines = [json.loads(line) for line in log.splitlines()]
    messages = {(each["level"], each["message"]) for each in lines if each["event"] == "log"}
    assert messages >= {("warning", "two\nlines"), ("error", "own logger"), ("info", "raw \ufffd")}
    assert ("info", "printed \x1b[2J") in messages
    assert any(level == "warning" and "UserWarning: old" in message for level, message in messages)
    (ended,) = (each for each in lines if each["event"] == "run.ended")
    assert ended["summary"] == json.loads((tmp_path / "output/t/summary.json").read_text())
    assert {"run.started", "request.ended", "item.succeeded"} < {each["event"] for each in lines}
    assert output == ""


def test_a_json_log_leaves_standard_output_to_the_records(tmp_path, site):
    site.routes["/a"] = page("A", body="Text")
    command = ("crawl", site.url("/a"), "-o", "-", "--log-format", "json", "--set", "rateLimitMs=0")
    output, log = start_ripper(tmp_path, *command).communicate()
    assert [json.loads(line)["title"] for line in output.splitlines()] == ["A"]
    assert "run.ended" in [json.loads(line)["event"] for line in log.splitlines()]


@pytest.mark.parametrize(
    "arguments", [["run", "none.json"], ["crawl", "--limit", "0", "x"], ["replay", "no"]]
)
def test_bad_input_is_json_too(arguments, capsys):
    assert invoke([*arguments, "--log-format", "json"]) == 2
    assert {json.loads(line)["event"] for line in capsys.readouterr().err.splitlines()} == {"log"}
