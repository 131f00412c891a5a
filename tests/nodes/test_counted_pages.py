"""`html:follow` with `param` or `header`."""

import subprocess
import sys

import pytest

from ripper import DAGBuilder, node
from ripper.errors import InputError
from ripper.extract.next_page import compile_follow
from ripper.http.link_header import linked_url
from tests.support.page_dag import run_pages, step
from tests.support.running import ROOT, run_graph
from tests.support.site import Reply, Site, as_json, page

ALL = list(range(11))
ID, ROWS = {"id": {"jmespath": "id"}}, {"jmespath": "results"}


@pytest.fixture(scope="module")
def drf():
    command = [sys.executable, ROOT / "tests" / "support" / "drf_api.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


@pytest.mark.parametrize(
    ("path", "follow"),
    [
        ("/pages", {"param": "page"}),
        ("/offsets?limit=10", {"param": "offset", "step": 10}),
        ("/offsets?limit=50", {"param": "offset", "step": 50}),
        ("/links", {"header": "link"}),
    ],
)
def test_a_django_rest_framework_api_is_read_whole_by_a_document(tmp_path, drf, path, follow, caplog):
    each = {"jmespath": "@" if "header" in follow else "results"}
    nodes = [
        step("fetch", "html:fetch", success="extract"),
        step("extract", "html:extract", {"each": each, "fields": ID}, success="write", empty="done"),
        step("write", "jsonl:append", success="more"),
        step("more", "html:follow", follow, next="fetch", end="done"),
    ]
    records, failures = run_pages(tmp_path, [drf + path], nodes)
    assert ([each["id"] for each in records], failures, caplog.messages) == (list(range(23)), [], [])


def reply(ids, **more):
    return {"results": [{"id": each} for each in ids], **more}


def numbered(*, first=1, past=lambda: reply([]), rows=ALL, broken=None, **more):
    """Pages of three rows. `broken` maps a number to what it gives instead."""

    def answer(hit):
        given = hit.json["variables"] if hit.body[:1] == b"{" else hit.form or hit.query
        number = int(given.get("page", first))
        ids = rows[max(number - first, 0) * 3 :][:3]
        return (broken or {}).get(number) or (reply(ids, **more) if ids else past())

    return answer


@pytest.fixture
def read(tmp_path):
    def run(answer, path="/l", *, fetch=None, extract=None, options=None, **follow):
        site.routes["/l"] = answer
        site.log.clear()
        builder = DAGBuilder("t:main").fetch(site.url(path), **fetch or {})
        builder.extract(**{"fields": ID, "each": ROWS} | (extract or {})).write()
        dag = builder.paginate(**follow or {"param": "page"}).build()
        ran = run_graph(tmp_path, dag, settings={"maxRetries": 0, "maxOutageMs": 0}, **options or {})
        ran.ids, ran.error, ran.hits = [each["id"] for each in ran.records], ran.summary.error, site.hits
        return ran

    with Site() as site:
        yield run


ENDS = {
    "empty": lambda: reply([]),
    "404": lambda: Reply(status=404),
    "400": lambda: Reply(status=400),
    "last": lambda: reply(ALL[9:]),
    "first": lambda: reply(ALL[:3]),
}


@pytest.mark.parametrize(
    ("path", "first", "end"),
    [
        *(("/l", 1, end) for end in ENDS),
        ("/l", 0, "404"),
        ("/l?page=0", 1, "last"),
        ("/l?page=1&q=a+b", 1, "empty"),
    ],
)
def test_each_row_is_written_once_however_the_list_starts_and_ends(read, path, first, end, caplog):
    ran = read(numbered(first=first, past=ENDS[end]), path)
    assert (ran.ids, ran.exit_code, ran.failures, caplog.messages) == (ALL, 0, [], [])


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (numbered(broken={3: Reply(status=404)}), "the page before it, page=3, is missing"),
        (numbered(broken={4: Reply(status=404)}, total=11), "counts 11 rows and has given 9"),
        (numbered(broken={3: Reply(status=500)}), "HTTP 500"),
        (numbered(broken={3: Reply(status=400)}), "HTTP 400"),
        (numbered(broken={3: {"error": "later"}}, total=11, next="x"), "has no rows, though"),
        (numbered(rows=ALL[:6], past=lambda: reply(ALL[3:6]), total=11), "read before, though"),
        (numbered(broken={2: reply([])}, total=11), "the page before it, page=2, is empty"),
        (numbered(broken={2: reply([], next=None)}, next="x"), "the page before it, page=2, is empty"),
        (numbered(broken={2: reply([], total=11)}, total=11), "a page in its middle was empty"),
        (reply(ALL[:3], next="/l?p=2"), 'seems to ignore "page"'),
    ],
)
def test_a_list_that_is_cut_short_fails(read, answer, told):
    ran = read(answer)
    assert (ran.exit_code, told in ran.error, ran.failures[0]["status"] == 404) == (1, True, False)


@pytest.mark.parametrize(
    "pager", ['<a href="?q=a&page=2">2</a>', "Page 1 of 4", "Showing 1–3 of 1,011", "<h1>11 results</h1>"]
)
def test_an_empty_page_is_looked_beyond_if_the_pager_says_that_there_is_more(read, pager):
    def listing(*numbers, pager=pager):
        return lambda hit: f"<li><b>{n}</b></li>{pager}" if (n := hit.query["page"]) in numbers else "<p>None"

    rows = {"fields": {"id": "b"}, "each": "li"}
    lying = read(listing("1"), "/l?page=1", extract=rows)
    assert (lying.ids, lying.exit_code, len(lying.hits)) == (["1"], 0, 3)
    assert "page=2, is empty" in read(listing("1", "3"), "/l?page=1", extract=rows).error


def test_a_list_that_says_nothing_ends_at_its_first_empty_page(read):
    assert len(read(numbered(), "/l?page=1").hits) == 5


def test_an_api_that_filters_its_pages_may_have_an_empty_one(read):
    thinned = {1: reply([0], total=11), 2: reply([], total=11)}
    assert read(numbered(broken=thinned, total=11)).exit_code == 0


def test_a_page_that_never_changes_fails_if_it_links_on_and_else_warns(read, caplog):
    rows = {"fields": {"id": "b"}, "each": "li"}
    assert read(page("l", body="<li><b>1</b></li>"), extract=rows).ids == ["1"]
    assert "Unless that is the only one" in caplog.text
    linking = page("l", body='<li><b>1</b></li><a rel="next" href="/l?p=2">Next</a>')
    assert 'seems to ignore "page"' in read(linking, extract=rows).error


@pytest.mark.parametrize(("step", "rounds"), [(2, False), (4, False), (50, False), (4, True)])
def test_an_offset_neither_skips_nor_repeats_whatever_the_step(read, step, rounds):
    def answer(hit):
        offset = int(hit.query.get("offset", 0))
        return reply(ALL[offset - offset % 4 * rounds :][:4])

    assert read(answer, param="offset", step=step).ids == ALL


def test_rows_that_a_new_one_pushes_along_are_written_once(read):
    assert read(numbered(broken={2: reply([2, 3, 4, 5])})).ids == ALL


def test_a_list_that_shrinks_is_warned_of(read, caplog):
    read(numbered(total=11, broken={1: reply(ALL[:3], total=12)}))
    assert "it shrank from 12 to 11 rows" in caplog.text


def test_pages_whose_records_are_all_left_out_or_all_equal_do_not_end_the_list(read):
    assert read(numbered(), extract={"where": "id > `8`"}).ids == [9, 10]
    assert read(numbered(), extract={"fields": {"id": {"value": 7}}}).ids == [7] * 11


def test_an_empty_page_that_names_a_next_one_is_passed(read):
    assert read(numbered(broken={2: reply([], has_more=True)})).ids == [0, 1, 2, *ALL[6:]]


def test_an_error_that_is_routed_to_the_next_page_does_not_end_the_list(read):
    onward = {"routes": {"error": "paginate"}}
    assert read(numbered(broken={2: Reply(status=500)}), fetch=onward).ids == [0, 1, 2, *ALL[6:]]
    assert "was not read" in read(numbered(past=lambda: Reply(status=500)), fetch=onward).error


def test_a_repeat_is_known_despite_tokens_and_times(read):
    def answer(hit):
        number = min(int(hit.query.get("page", 1)), 2)
        return f'<li><input value="{hit.at}"><a href="/x?from={hit.path}">{number}</a></li>'

    fields = {"id": "a", "at": {"from": "page.fetchedAt"}, "url": {"from": "page.url"}}
    assert read(answer, extract={"fields": fields, "each": "li"}).ids == ["1", "2"]


@pytest.mark.parametrize("fetch", [{"form": {"q": "é", "page": 1}}, {"json": {"variables": {"page": 1}}}])
def test_a_parameter_in_the_body_is_counted_there_and_replayed(read, fetch):
    ran = read(numbered(past=ENDS["404"]), fetch=fetch)
    assert (ran.ids, {(hit.method, hit.path) for hit in ran.hits}) == (ALL, {("POST", "/l")})
    replayed = read(Reply(status=500), fetch=fetch, options={"replay_of": 1})
    assert (replayed.ids, replayed.exit_code, replayed.hits) == (ALL, 0, [])


@pytest.mark.parametrize("end", ["404", "last"])
def test_a_forms_reply_is_paged_by_sending_the_form_again(tmp_path, end):
    form = (
        '<form method="post" action="/l"><input name="q"><input type="hidden" name="page" value="1"></form>'
    )
    with Site({"/": form, "/l": numbered(past=ENDS[end])}) as site:
        search = DAGBuilder("t:main").fetch(site.url()).submit({"q": "tea"})
        ran = run_graph(tmp_path, search.extract(ID, each=ROWS).write().paginate(param="page").build())
    assert [each["id"] for each in ran.records] == ALL
    assert {hit.form["q"] for hit in site.hits[1:]} == {"tea"}


def test_a_list_that_loses_its_last_page_has_not_drifted(read):
    read(numbered())
    ran = read(numbered(rows=ALL[:9]))
    assert (ran.ids, ran.exit_code, ran.summary.drift) == (ALL[:9], 0, [])


def test_links_are_scattered_once_although_the_server_repeats_its_last_page(tmp_path):
    def answer(hit):
        number = min(int(hit.query.get("page", 1)), 3)
        return page("list", "/p/ad", f"/p/{number}")

    item = DAGBuilder("t:item").fetch().extract({"title": "title"}).write()
    with Site({"/l": answer, "*": lambda hit: page(hit.path)}) as site:
        dag = DAGBuilder("t:main").fetch(site.url("/l")).follow("a", item).paginate(param="page")
        ran = run_graph(tmp_path, dag.build())
    assert sorted(each["title"] for each in ran.records) == ["/p/1", "/p/2", "/p/3", "/p/ad"]
    assert ran.exit_code == 0


def test_a_plugins_node_may_fetch_and_read_the_rows(tmp_path):
    @node("t:rows", role="fetch")
    async def rows(state, context):
        state.page = await context.fetch(state.page.url or site.url("/l"))
        state.output = state.page.json["results"]
        return "success"

    with Site({"/l": numbered(past=ENDS["404"])}) as site:
        dag = DAGBuilder("t:main").then(rows).write().paginate(param="page").build()
        ran = run_graph(tmp_path, dag, nodes=[rows])
    assert ([each["id"] for each in ran.records], ran.exit_code) == (ALL, 0)


def test_a_header_that_is_absent_while_the_body_names_a_next_page_fails(read):
    assert 'try "jmespath": "next"' in read(reply([1], next="/l?page=2"), header="link").error


def test_another_header_gives_a_cursor(read):
    def answer(hit):
        after = hit.query["after"]
        return as_json(reply([after]), headers={} if after else {"X-Next": "k"})

    assert read(answer, "/l?after={{cursor}}", header="X-Next", into="cursor").ids[1:] == ["k"]


@pytest.mark.parametrize(
    ("header", "url"),
    [
        ('</1>; rel="prev", </l?ids=1,2;3>; rel="next"', "/l?ids=1,2;3"),
        ('<?page=2>;REL="last NEXT"', "/a/b?page=2"),
        ('</no>; title="x, </y>; rel=next", <c>; crossorigin; rel = next', "/a/c"),
        ('</no>; rel=next; anchor="#comments", </no>; rel=prev; rel=next, </no>; rel="next-archive"', None),
        ("<mailto:a@b>; rel=next, junk", None),
    ],
)
def test_the_link_header_is_read_by_its_grammar(header, url):
    assert linked_url(header, "next", "http://a.test/a/b") == (url and f"http://a.test{url}")


@pytest.mark.parametrize(
    "config",
    [
        *({"param": "o", "step": step} for step in (0, "50", 1.5, True)),
        *({"param": name} for name in ("", "?page=", 2)),
        {"param": "page", "css": "a"},
        {"css": "a", "step": 2},
        {"header": "Link: next"},
    ],
)
def test_a_config_that_cannot_count_is_refused(config):
    with pytest.raises(InputError):
        compile_follow(config)
