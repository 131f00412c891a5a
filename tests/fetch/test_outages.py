"""A host that goes down is waited for. A bad URL, or a host that never worked, is not."""

import asyncio

import pytest

from ripper import node
from ripper.cli.progress import Meter
from ripper.runner.options import Progress
from tests.support.fetching import opened
from tests.support.page_dag import run_pages, step
from tests.support.running import chain, over, run_graph
from tests.support.site import HANG_UP, Reply, Site

pytestmark = pytest.mark.anyio


class Flaky(Site):
    """Answers with the path, or with `trouble` while that is set. It mends after `probes` asks for /good."""

    def __init__(self, probes=3):
        super().__init__({"*": self.answer})
        self.trouble, self.probes = None, probes

    def answer(self, hit):
        if hit.path == "/good" and hit.nth > self.probes:
            self.trouble = None
        return self.trouble or hit.path


async def until_down(web):
    while not web.scheduler.hosts_down():
        await asyncio.sleep(0.005)


@pytest.mark.parametrize(
    "trouble", [HANG_UP, Reply(status=500), Reply(status=503)], ids=["drop", "500", "503"]
)
@pytest.mark.parametrize("retries", [0, 2])
async def test_every_request_outlasts_an_outage(tmp_path, trouble, retries):
    paths = [f"/{n}" for n in range(12)]
    with Flaky() as site:
        async with opened(tmp_path, maxRetries=retries, concurrency=1 + retries) as web:
            await web.get(site.url("/good"))
            site.trouble = trouble
            responses = await web.all([site.url(path) for path in paths])
    assert [response.text for response in responses] == paths


async def test_other_hosts_go_on_and_a_wait_can_be_cancelled(tmp_path):
    with Flaky(probes=10**6) as site, Site({"/": "up"}) as other:
        async with opened(tmp_path) as web:
            await web.get(site.url("/good"))
            site.trouble = HANG_UP
            waiting = asyncio.ensure_future(web.get(site.url("/next")))
            await until_down(web)
            assert await web.text(other.url()) == "up"
            line = Meter().line(Progress(1, 0, 1, 9, hosts_down=web.scheduler.hosts_down()), 0.0)
            waiting.cancel()
    assert line.endswith(f"waiting for 127.0.0.1:{site.port} to come back")


async def test_items_fail_after_the_longest_outage(tmp_path):
    with Flaky(probes=10**6) as site:
        async with opened(tmp_path, maxOutageMs=100) as web:
            await web.get(site.url("/good"))
            site.trouble = HANG_UP
            errors = await web.all([site.url(f"/{n}") for n in range(30)])
    assert {error.kind for error in errors} == {"network"}


async def test_a_resumed_run_probes_with_a_page_from_before(tmp_path):
    with Flaky() as site:
        async with opened(tmp_path) as web:
            await web.get(site.url("/good"))
        site.trouble = Reply(status=502)
        async with opened(tmp_path) as web:
            assert await web.text(site.url("/next")) == "/next"


async def test_bad_urls_are_no_outage(tmp_path):
    with Site({"/good": "ok", "*": Reply(status=502)}) as site:
        async with opened(tmp_path, maxRetries=1) as web:
            await web.get(site.url("/good"))
            errors = await web.all([site.url(f"/{n}") for n in range(20)])
            assert await web.text(site.url("/good"), refresh=True) == "ok"
    assert {(error.status, error.attempts) for error in errors} == {(502, 2)}


async def test_an_order_that_may_have_arrived_is_not_sent_again(tmp_path):
    with Flaky() as site:
        async with opened(tmp_path) as web:
            await web.get(site.url("/good"))
            site.trouble = Reply(status=502)
            await web.failure(site.url("/order"), method="POST", body=b"1", repeatable=False)
    assert site.counts["/order"] == 1


def test_waiting_is_not_a_scatters_idle_time(tmp_path):
    with Flaky(probes=24) as site:  # over a second of probes

        @node("t:source")
        async def source(state, context):
            async def values():
                await context.http.get(site.url("/good"))
                site.trouble = Reply(status=500)
                yield (await context.http.get(site.url("/list"))).text

            state["values"] = values()
            return "success"

        @node("t:keep")
        def keep(state, context):
            return "success"

        entry = over("values", {"dag": "t:body"}, first="t:source", reservoir={"idleMs": 600})
        ran = run_graph(tmp_path, entry, chain("t:body", "t:keep"), nodes=[source, keep])
    assert ran.summary["succeeded"] == 1


def test_a_loop_of_posts_outlasts_an_outage_and_its_time_limit(tmp_path):
    def rows(hit):
        number = hit.json["after"] or 0
        return (
            Reply(status=500)
            if 2 < hit.nth < 30
            else {"id": number, "next": number + 1 if number < 3 else None}
        )

    with Site({"/api": rows}) as site:
        fetch = step(
            "fetch", "html:fetch", {"url": site.url("/api"), "json": {"after": "{{cursor}}"}}, success="read"
        )
        steps = [
            {**fetch, "timeoutMs": 900},  # the outage lasts for over a second of probes
            step(
                "read", "html:extract", {"fields": {"id": {"jmespath": "id"}}}, success="write", empty="done"
            ),
            step("write", "jsonl:append", success="more"),
            step("more", "html:follow", {"jmespath": "next", "into": "cursor"}, next="fetch", end="done"),
        ]
        records, failures = run_pages(tmp_path, [site.url()], steps)
    assert ([record["id"] for record in records], failures) == ([0, 1, 2, 3], [])
