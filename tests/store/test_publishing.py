"""What reaches `<out>`, and when. The nights here need no site: their records come from a file."""

import csv
import json
import sqlite3
import tracemalloc
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from ripper import DAGBuilder, NodeError, Records, RunError, node
from ripper.engine.protocols import Effect
from ripper.server.jobs.outputs import page_of_records
from ripper.store.folder import OutFolder
from tests.support.inspecting import OUT, each_url, project, written
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.running import chain, over, read_records, run_graph
from tests.support.site import page

PLUGIN = """import json
from ripper import File, RunError, node

@node("t:read")
def read(state, context):
    value = json.load(open("shop.json"))[context.item]
    if value == "stop":
        raise RunError("stopped")
    if value is None:
        return "error"
    state.output = {"id": context.item, "v": value}
    context.stage(File(f"files/{context.item}", str(value).encode()))
    return "success"

def register(dispatcher):
    dispatcher.register_node(read)
"""


@pytest.fixture
def night(ripper):
    def run(values, *flags, command="run", code=0, write=None, **settings):
        shop = dict(zip("abc", values, strict=True))
        Path("shop.json").write_text(json.dumps(shop))
        Path("items.txt").write_text("\n".join(shop))
        body = chain("t:page", "t:read", ("jsonl:append", write), ("csv:append", write))
        entry = over("items", {"dag": "t:page"}, concurrency=1)
        project(entry, body, plugin=PLUGIN, itemsFile="items.txt", **settings)
        ripper(command, *flags, code=code)

    return run


def values(name="records"):
    """The values in a JSON Lines file, which its CSV must have too."""
    found = [record["v"] for record in read_records(OUT / f"{name}.jsonl")]
    with (OUT / f"{name}.csv").open(newline="") as file:
        assert [int(row["v"]) for row in csv.DictReader(file)] == found
    return found


def files(folder=OUT):
    return [int(path.read_text()) for path in sorted(folder.glob("files/*"))]


APPEND, CHANGES = {"output": {"append": True}}, {"key": "id", "changedOnly": True}


def test_a_held_run_says_why_and_where_and_is_published_when_accepted(ripper, night):
    night([1, 2, 3])
    night([4, None, 6], "--strict", code=1)
    assert "Not published: 1 failed" in ripper.err
    accept = ripper.err.partition("as it is: ripper ")[2].split()
    assert "t/pending" in ripper.out
    assert (values(), files(), values("pending/records")) == ([1, 2, 3], [1, 2, 3], [4, 6])
    assert [each["v"] for each in json.loads(Path(ripper("export").strip()).read_text())] == [1, 2, 3]
    ripper(*accept)
    assert (values(), files(), values("records.previous")) == ([4, 6], [4, 2, 6], [1, 2, 3])
    assert (written("summary")["published"], (OUT / "pending").exists()) == (True, False)


def test_an_earlier_held_run_can_be_accepted_and_gives_the_changes_since_the_last_published(ripper, night):
    night([1, 2, 3], write=CHANGES)
    night([1, 5, None], "--strict", code=1, write=CHANGES)
    night([7, 5, 3], write=CHANGES)
    night([8, 8, 8], "--limit", "2", write=CHANGES)
    ripper("runs", "--accept", code=2)
    assert "trial" in ripper.err
    ripper("runs", "--accept", "--run", "2")
    assert (values(), files(), written("summary")["run"]) == ([1], [1, 5, 3], 4)


@pytest.mark.parametrize("settings", [{}, APPEND], ids=["replace", "append"])
@pytest.mark.parametrize(
    ("first", "flags", "code"),
    [([9, 9, None], ["--strict"], 1), ([9, 9, "stop"], [], 1), ([9, 9, 9], ["--limit", "2"], 0)],
    ids=["held", "abandoned", "trial"],
)
def test_output_that_was_never_published_is_not_taken_for_good(night, settings, first, flags, code):
    night(first, *flags, code=code, **settings)
    assert values() == [9, 9]
    night([1, None, 3], "--fresh", keepRuns=1, **settings)
    assert (values(), files(), list(OUT.glob("*.previous.*"))) == ([1, 3], [1, 3], [])


@pytest.mark.parametrize("write", [None, CHANGES], ids=["all", "changes"])
def test_retries_and_replays_append_nothing_twice(night, write):
    night([1, 2, 3], write=write, **APPEND)
    night([4, None, 6], write=write, **APPEND)
    night([4, None, 7], command="replay", write=write, **APPEND)
    assert values() == [1, 2, 3, 4, 7]
    night([4, 5, 7], "--retry-failed", write=write, **APPEND)
    assert values() == [1, 2, 3, 4, 5, 7]


def test_a_retry_publishes_what_it_adds_and_keeps_the_previous_run(night):
    night([1, 2, 3], write=CHANGES)
    night([4, None, 3], write=CHANGES)
    night([0, 5, 0], "--retry-failed", write=CHANGES)
    assert (values(), files(), values("records.previous")) == ([4, 5], [4, 5, 3], [1, 2, 3])
    night([4, 5, 3], write=CHANGES)
    assert values() == []


def test_a_retry_that_would_lose_published_records_is_held(ripper, site):
    site.routes["/"] = "<li><b>1</b>" * 9 + "<li>"
    project(*each_url({"n": {"css": "b", "required": True}}, each="li"), urls=[site.url()])
    ripper("run")
    project(*each_url({"n": "b"}, each="tr"), urls=[site.url()])
    ripper("run", "--retry-failed", code=3)
    assert len(read_records(OUT / "records.jsonl")) == 9


def test_a_folder_named_pending_that_no_run_made_is_not_deleted(ripper, night):
    (OUT / "pending").mkdir(parents=True)
    (OUT / "pending/notes.txt").write_text("mine")
    night([1, 2, 3], code=2)
    assert (OUT / "pending/notes.txt").read_text() == "mine"


def test_a_file_that_a_kill_kept_out_of_the_journal_does_not_stay_as_output(night):
    night([9, 9, "stop"], code=1)
    with closing(sqlite3.connect(OutFolder(OUT).journal)) as db, db:
        db.execute("DELETE FROM files")
    night([1, None, 3], "--fresh")
    assert files() == [1, 3]


def test_a_run_keeps_its_files_while_a_replay_has_the_workspace(night):
    night([1, 2, 3])
    night([4, 5, "stop"], code=1)
    night([7, 8, 9], command="replay")
    assert files() == [1, 2, 3]
    night([0, 0, 6])
    assert (values(), files()) == ([4, 5, 6], [4, 5, 6])


@pytest.mark.parametrize("settings", [{}, APPEND], ids=["replace", "append"])
def test_publishing_that_stops_at_any_step_is_completed_by_the_next_command(
    ripper, night, monkeypatch, settings
):
    move_in, expected = OutFolder.move_in, [0, 0, 0]
    night(expected, **settings)
    for step in count(1):
        moves = count(1)

        def stopping(self, source, name, moves=moves, step=step):
            is_visible = not name.startswith(("pending", ".", "summary", "failures"))
            if is_visible and next(moves) == step:
                raise RunError("stopped")
            move_in(self, source, name)

        before, expected = expected, [*(expected if settings else ()), step, step, step]
        Path("shop.json").write_text(json.dumps(dict.fromkeys("abc", step)))
        with monkeypatch.context() as patch:
            patch.setattr(OutFolder, "move_in", stopping)
            if ripper.exit_code("run") == 0:
                break
        assert [record["v"] for record in read_records(OUT / "records.jsonl")] in (before, expected)
        ripper("run" if step % 2 else "runs")
        assert (values(), files(), written("summary")["published"]) == (expected, [step] * 3, True)
        assert settings or values("records.previous") == before
    assert step > 5


@pytest.mark.parametrize("command", [None, "runs"])
def test_changes_whose_publishing_was_killed_are_written_again_by_the_next_run(
    ripper, night, monkeypatch, command
):
    def stop(*_):
        raise RunError("stopped")

    night([1, 2, 3], write=CHANGES)
    with monkeypatch.context() as patch:
        patch.setattr(OutFolder, "copy", stop)
        night([4, 5, 3], write=CHANGES, code=1)
    if command:
        ripper(command)
    night([4, 2, 3], "--fresh", write=CHANGES)
    assert values() == [4, 2]
    night([4, 2, 3], write=CHANGES)
    assert values() == []


@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_held_first_run_does_not_become_good_output_when_the_journal_is_lost(ripper, night, is_accepted):
    night([9, 9, None], "--strict", code=1, **APPEND)
    if is_accepted:
        ripper("runs", "--accept")
    OutFolder(OUT).journal.unlink()
    night([1, None, 3], **APPEND)
    assert (values(), files()) == (([9, 9, 1, 3], [1, 9, 3]) if is_accepted else ([1, 3], [1, 3]))
    assert is_accepted or values(".runs/unpublished/records") == [9, 9]


def test_unfinished_runs_are_pruned_and_a_job_lists_only_the_last(ripper, night):
    for value in range(4):
        night([value, value, "stop"], code=1, keepRuns=2, resumeWithinMs=0)
    assert [run["run"] for run in ripper.json("runs")] == [3, 4]
    assert len(list(OUT.glob(".runs/pages-*.sqlite"))) == 2
    assert [json.loads(line)["v"] for line in page_of_records(OUT, limit=10).lines] == [3, 3]


def test_a_lost_journal_costs_no_output_and_brings_back_no_old_page(ripper, site):
    site.routes["/"] = [page("Old"), page("New")]
    project(*each_url(), urls=[site.url()])
    ripper("run")
    OutFolder(OUT).journal.unlink()
    ripper("run", "--limit", "1")
    assert read_records(OUT / "records.jsonl") == [{"title": "Old"}]
    assert read_records(OUT / "pending/records.jsonl") == [{"title": "New"}]


@pytest.mark.parametrize("damage", ["pages", "cut", "DROP TABLE items", "UPDATE runs SET settings = '{'"])
def test_a_damaged_journal_is_named(ripper, night, damage):
    night([1, 2, 3])
    journal = OutFolder(OUT).journal
    whole = journal.read_bytes()
    if damage in ("pages", "cut"):
        journal.write_bytes(whole[:8192] + b"\xff" * (len(whole) - 8192) * (damage == "pages"))
    else:
        with closing(sqlite3.connect(journal)) as db, db:
            db.execute(damage)
    for command in ("replay", "run"):
        ripper(command, code=2)
        assert "journal.sqlite: is damaged" in ripper.err
    assert values() == [1, 2, 3]


@pytest.mark.parametrize("write", [None, {"key": "id"}], ids=["no key", "key"])
def test_a_resumed_loop_loses_no_row_of_a_source_that_has_shifted(tmp_path, write):
    rows, stop_at = list(range(20)), 12

    @node("t:rows", ports=("success", "end"))
    def next_rows(state, context):
        start = context.memory["start"] = context.memory.get("start", -4) + 4
        if start == stop_at:
            raise RunError("stopped")
        state.output = [{"id": n} for n in rows[start : start + 4]]
        return "success" if state.output else "end"

    loop = DAGBuilder("t:main").node("rows", "t:rows", {"success": "write", "end": "done"})
    dag = loop.node("write", "jsonl:append", {"success": "rows"}, config=write).terminal("done").build()
    with pytest.raises(RunError):
        run_graph(tmp_path, dag, nodes=[next_rows])
    rows, stop_at = [*rows[:5], *rows[8:]], None
    ids = [record["id"] for record in run_graph(tmp_path, dag, nodes=[next_rows]).records]
    assert sorted(ids) == (list(range(20)) if write else rows)


def test_what_cannot_be_written_is_an_error(tmp_path):
    with pytest.raises(NodeError, match="cannot be written as 'parquet'"):
        Records.of([1], format="parquet")

    @node("t:odd", ports=("success",))
    def odd(state, context):
        context.stage(Effect())
        return "success"

    with pytest.raises(RunError, match="which Ripper cannot write"):
        run_graph(tmp_path, chain("t:main", odd), nodes=[odd])


def test_staged_records_take_little_more_memory_than_their_text():
    tracemalloc.start()
    staged = Records.of([{"id": n} for n in range(1000)], key=["id"])
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (len(staged.lines), size < 500_000) == (1000, True)
