"""What Ripper assumes of SQLite and of the disk."""

import ast
import ctypes
import errno
import os
import re
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import ripper
from ripper import InputError, RunError
from ripper.cli import invoke
from ripper.http.response import Response
from ripper.settings.secrets import Secrets
from ripper.store import cache as cache_module
from ripper.store import wal
from ripper.store.cache import Cache
from ripper.store.database import cannot_write, insert_many, open_database
from ripper.store.folder import OutFolder
from ripper.store.runs import Runs
from tests.support.running import chain, over, read_records, write_project
from tests.support.site import Site, page

URL = "http://a.test/"
TABLE = ("CREATE TABLE t (a)",)
BODY = chain("t:page", "html:fetch", ("html:extract", {"fields": {"title": "title"}}), "jsonl:append")
LATER_THAN_3_34 = re.compile(
    r"""\bRETURNING\b | ON\s+CONFLICT\s+DO\s+UPDATE | ON\s+CONFLICT[^;]*ON\s+CONFLICT | \bMATERIALIZED\b
    | DROP\s+COLUMN | \bSTRICT\b | \s->>?\s*['?:$\d] | \w->> | DISTINCT\s+FROM
    | \b(RIGHT|FULL)\s+(OUTER\s+)?JOIN
    | \b(unixepoch|format|concat|concat_ws|string_agg|octet_length|unhex|timediff|if|jsonb\w*|json_pretty
        |json_error_position|floor|ceil|ceiling|pow|power|sqrt|ln|log|exp|mod|trunc|sign)\(
    | table_list | \b\d+_\d+\b""",
    re.VERBOSE,
)


def test_no_statement_needs_an_sqlite_later_than_3_34():
    texts = {
        node.value
        for path in Path(ripper.__file__).parent.rglob("*.py")
        if re.search(r"sqlite3|_db\b|\.execute\(|CREATE TABLE", source := path.read_text())
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    statements = [re.sub(r"--.*", "", each) for each in texts if re.search(r"\b[A-Z]{4,}\s", each)]
    assert sum("ON CONFLICT" in each for each in statements) >= 2
    assert [each for each in statements if LATER_THAN_3_34.search(each)] == []


def test_an_older_sqlite_is_refused_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.26.0")
    with pytest.raises(InputError, match=r"SQLite 3\.34 or later.* has 3\.26\.0"):
        Cache(tmp_path, Secrets())


def test_only_a_full_disk_is_reported_as_one(tmp_path):
    def said(*statements):
        with closing(open_database(tmp_path / "db", TABLE)) as db, pytest.raises(sqlite3.Error) as raised:
            db.executescript(";".join(statements))
        return str(cannot_write(tmp_path, raised.value))

    assert "Free some space" in said("PRAGMA max_page_count = 3", "INSERT INTO t VALUES (zeroblob(99999))")
    assert "Free some space" in str(cannot_write(tmp_path, OSError(errno.ENOSPC, "No space")))
    assert f"on SQLite {sqlite3.sqlite_version}" in said("NO SUCH SYNTAX")
    assert "writable" in said("PRAGMA query_only = 1", "INSERT INTO t VALUES (1)")
    with closing(open_database(tmp_path / "db", TABLE)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "other program" in said("PRAGMA busy_timeout = 0", "INSERT INTO t VALUES (1)")
    for code in (errno.EROFS, errno.EMFILE, errno.ENOTDIR, errno.EIO):
        assert "space" not in str(cannot_write(Path("db"), OSError(code, os.strerror(code))))


def drop_privileges():
    """Make file modes bind this thread, and those that it starts, even if it is root's."""
    if os.geteuid() == 0:
        header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, none) == 0


@contextmanager
def read_only(folder, *, folder_mode=0o500):
    """Yields a function that calls another without the right to write in `folder`."""
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        path.chmod(folder_mode if path.is_dir() else 0o400)
    try:
        with ThreadPoolExecutor(1, initializer=drop_privileges) as thread:
            assert not thread.submit(os.access, next(filter(Path.is_file, paths)), os.W_OK).result()
            yield lambda function, *arguments, **named: thread.submit(function, *arguments, **named).result()
    finally:
        for path in filter(Path.exists, paths):
            path.chmod(0o700)


@pytest.mark.parametrize("folder_mode", [0o500, 0o700])
@pytest.mark.parametrize("left", ["nothing", "log", "log and index"])
def test_a_read_only_cache_gives_all_that_was_committed_and_is_left_as_it_was(tmp_path, left, folder_mode):
    copy = tmp_path / "a copy?#"
    with closing(Cache(tmp_path / "live", Secrets())) as cache:
        cache.put(URL, "", Response(URL, 200, body=b"body"))
        if left != "nothing":  # as a kill leaves it
            ignored = shutil.ignore_patterns("*-shm") if left == "log" else None
            shutil.copytree(tmp_path / "live", copy, ignore=ignored)
    if left == "nothing":
        shutil.copytree(tmp_path / "live", copy)
    before = {path: path.read_bytes() for path in copy.iterdir()}
    with (
        read_only(copy, folder_mode=folder_mode) as call,
        closing(call(Cache, copy, Secrets(), read_only=True)) as cache,
    ):
        assert call(cache.get, URL, "").body == b"body"
        with pytest.raises(RunError, match="writable"):
            call(Cache, copy, Secrets())
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


def test_a_reader_of_a_read_only_cache_follows_its_owner(tmp_path):
    Cache(tmp_path, Secrets()).close()
    with read_only(tmp_path) as call:
        reader = call(Cache, tmp_path, Secrets(), read_only=True)
        assert reader.get(URL, "") is None
    with closing(reader):
        with closing(Cache(tmp_path, Secrets())) as owner:
            owner.put(URL, "", Response(URL, 200, body=b"new"))
        assert reader.get(URL, "").body == b"new"


def test_a_read_only_out_can_be_inspected_and_exported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with Site({"/a": page("a")}) as site:
        state = write_project(tmp_path, over("urls", {"dag": "t:page"}), BODY, urls=[site.url("/a")])
        ripper.run(state)
        ripper.run(state)
    commands = [["runs"], ["show", site.url("/a")], ["diff"], ["export", "--to", "all.jsonl"]]
    with read_only(tmp_path / "output") as call:
        assert [call(invoke, command) for command in commands] == [0] * 4
        assert read_records(tmp_path / "all.jsonl") == [{"title": "a"}]
        runs = call(Runs, OutFolder(tmp_path / "output/t"), read_only=True)
        (tmp_path / "output/t/.runs").chmod(0)
        assert call(invoke, ["runs"]) == 2
        (tmp_path / "output/t/.runs").chmod(0o700)
        assert "cannot read: Permission denied" in capsys.readouterr().err
    with pytest.raises(InputError, match="while it was being read"), runs, Runs(runs.out) as writer:
        writer.begin(writer.recipe(1))


def test_a_read_only_file_of_an_earlier_format_is_migrated_in_a_copy(tmp_path):
    with closing(open_database(tmp_path / "db", TABLE, page_size=16384)) as db, db:
        db.execute("INSERT INTO t VALUES (1)")
    later = (*TABLE, "-- a comment; first\nALTER TABLE t ADD COLUMN b DEFAULT ';'")
    with (
        read_only(tmp_path) as call,
        closing(call(open_database, tmp_path / "db", later, read_only=True)) as db,
    ):
        assert db.execute("SELECT * FROM t").fetchall() == [(1, ";")]


@pytest.mark.parametrize("exists", [False, True])
def test_of_many_that_create_or_migrate_a_file_at_once_one_does_it(tmp_path, exists):
    together = threading.Barrier(4)

    def rows(path):
        together.wait()
        with closing(open_database(path, (*TABLE, "INSERT INTO t VALUES (1)"))) as db:
            return db.execute("SELECT * FROM t").fetchall()

    with ThreadPoolExecutor(4) as threads:
        for number in range(5):
            if exists:
                open_database(tmp_path / str(number), TABLE).close()
            assert list(threads.map(rows, [tmp_path / str(number)] * 4)) == [[(1,)]] * 4


@pytest.mark.parametrize("is_copied", [False, True])
def test_no_checkpoint_copies_frames_once_the_log_has_restarted_under_it(tmp_path, monkeypatch, is_copied):
    """The steps of the WAL-reset bug: a whole checkpoint, and then a commit as another checkpoint begins."""
    path, connect, restarted = tmp_path / "db", wal._connect, []

    def interfere(statement):
        if "wal_checkpoint" in statement:
            writer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            salt = wal.log_of(path).read_bytes()[16:24]
            with writer:
                writer.execute("INSERT INTO t VALUES (zeroblob(50000))")
            restarted.append(wal.log_of(path).read_bytes()[16:24] != salt)

    def traced(path):
        connection = connect(path)
        connection.set_trace_callback(interfere)
        return connection

    with closing(open_database(path, TABLE)) as writer:
        if is_copied:
            wal.checkpoint(path)
        monkeypatch.setattr(wal, "_connect", traced)
        wal.checkpoint(path)
        assert restarted == [is_copied]
        assert path.stat().st_size == 2 * 4096  # the table is there, and the new row is still in the log


def test_the_cache_keeps_its_log_short_with_safe_checkpoints_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "WAL_BYTES", 200_000)
    with closing(Cache(tmp_path, Secrets())) as cache:
        assert cache._connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
        for number in range(100):
            cache.put(URL, str(number), Response(URL, 200))
        assert (tmp_path / "cache.sqlite-wal").stat().st_size < 1_000_000


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_resume_fetches_the_pages_that_a_power_cut_took_from_finished_items(tmp_path, monkeypatch, is_lost):
    plugin = """import os
from ripper import RunError, node

def stop(state, context):
    if context.item.endswith(os.environ["STOP"]):
        raise RunError("stopped")
    return "success"

def register(dispatcher):
    dispatcher.register_node(node("t:stop", ports=("success",))(stop))
"""
    body = chain(
        "t:page", "t:stop", "html:fetch", ("html:extract", {"fields": {"t": "title"}}), "jsonl:append"
    )
    pages = tmp_path / "output/t/.runs/pages-1.sqlite"
    monkeypatch.chdir(tmp_path)
    with Site({f"/{name}": page(name) for name in "abc"}) as site:
        urls = [site.url(f"/{name}") for name in "abc"]
        entry = over("urls", {"dag": "t:page"}, concurrency=1)
        state = write_project(tmp_path, entry, body, plugin=plugin, urls=urls)
        copies = []
        for name in "bc":
            monkeypatch.setenv("STOP", name)
            with pytest.raises(RunError, match="stopped"):
                ripper.run(state)
            copies.append(pages.read_bytes())
        pages.write_bytes(copies[0 if is_lost else 1])
        monkeypatch.setenv("STOP", "never")
        assert ripper.run(state).run == 1
        assert [site.counts[f"/{name}"] for name in "abc"] == [1, 1 + is_lost, 1]
    assert invoke(["replay"]) == 0
    assert read_records(tmp_path / "output/t/records.jsonl") == [{"t": name} for name in "abc"]


@pytest.mark.parametrize("count", [0, 1, 32, 33, 100])
def test_rows_that_are_inserted_together_take_effect_in_order(count):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE words (key PRIMARY KEY, word)")
        rows = [(n % 7, f"{n} ") for n in range(count)]
        join = "ON CONFLICT (key) DO UPDATE SET word = word || excluded.word"
        insert_many(db, "INSERT INTO words", "(?, ?)", rows, join)
        joined = {key: "".join(word for each, word in rows if each == key) for key, _ in rows}
        assert dict(db.execute("SELECT * FROM words")) == joined
        assert db.in_transaction == bool(count)
