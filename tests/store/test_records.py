import csv
import json
from datetime import date
from decimal import Decimal

import anyio
import pytest

from ripper import File, NodeError, RunError, node
from tests.support.running import chain, over, read_records, run_graph


@node("t:echo", ports=("success",))
def echo(state, context):
    state.output = context.item
    return "success"


def write(folder, records, *writers, **settings):
    dags = (
        over("input.all", {"dag": "t:write"}, concurrency=1),
        chain("t:write", echo, *(writers or ["jsonl:append"])),
    )
    return run_graph(folder, *dags, nodes=[echo], settings={"input": {"all": records}, **settings})


def rows(folder):
    with (folder / "out" / "records.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_any_value_is_one_line_of_json(tmp_path):
    @node("t:odd", ports=("success",))
    def odd(state, context):
        state.output = {
            "big": 2**70,
            "text": "a\u2028b\ud800",
            "day": date(2026, 3, 3),
            "sum": Decimal("1.10"),
            5: {2, 1},
        }
        return "success"

    run_graph(tmp_path, chain("t:main", odd, "jsonl:append"), nodes=[odd])
    (line,) = (tmp_path / "out" / "records.jsonl").read_text().splitlines()
    assert json.loads(line) == {
        "big": 2**70,
        "text": "a\u2028b\ufffd",
        "day": "2026-03-03",
        "sum": 1.1,
        "5": [1, 2],
    }


def test_csv_goes_by_key_and_keeps_a_late_column(tmp_path):
    records = [{"a": 'x\n"y"', "b": 1}, {"b": None, "a": True}, {"c": {"d": ["é"]}}]
    headers_seen = []

    @node("t:wait", ports=("success",))
    async def wait_for_the_earlier_rows(state, context):
        if earlier := records.index(context.item):
            with anyio.fail_after(60):
                while not (tmp_path / "out" / "records.csv").exists() or len(rows(tmp_path)) <= earlier:
                    await anyio.sleep(0.01)
            headers_seen.append(rows(tmp_path)[0])
        return "success"

    body = chain("t:write", wait_for_the_earlier_rows, echo, "csv:append")
    entry = over("input.all", {"dag": "t:write"}, concurrency=1)
    run_graph(
        tmp_path, entry, body, nodes=[wait_for_the_earlier_rows, echo], settings={"input": {"all": records}}
    )
    assert headers_seen == [["a", "b"], ["a", "b"]]
    assert rows(tmp_path) == [["a", "b", "c"], ['x\n"y"', "1", ""], ["true", "", ""], ["", "", '{"d":["é"]}']]


def test_csv_text_never_becomes_a_formula_and_negative_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+1", "@x", "-1+1", " =1", "\t1", -5, "-5.25", "a=b"]
    write(tmp_path, [{"=head": cell} for cell in cells], "csv:append")
    expected = ["'=head", "'=1+1", "'+1", "'@x", "'-1+1", "' =1", "'\t1", "-5", "-5.25", "a=b"]
    assert [cell for (cell,) in rows(tmp_path)] == expected


def test_a_new_run_keeps_the_old_records_as_previous(tmp_path):
    write(tmp_path, [1])
    assert write(tmp_path, [2]).records == [2]
    assert read_records(tmp_path / "out" / "records.previous.jsonl") == [1]
    assert write(tmp_path, []).records == []
    assert read_records(tmp_path / "out" / "records.previous.jsonl") == [2]


def test_a_run_that_fails_without_a_record_leaves_the_old_ones(tmp_path):
    write(tmp_path, [1])
    ran = write(tmp_path, [{"a": None}], ("jsonl:append", {"key": "a"}))
    assert (ran.exit_code, ran.records) == (1, [1])
    assert "no value for its key" in ran.failures[0]["message"]


def test_append_adds_to_both_kinds_of_file(tmp_path):
    both, append = ("jsonl:append", "csv:append"), {"append": True}
    write(tmp_path, [{"a": "1\n2"}], *both, output=append)
    ran = write(tmp_path, [{"b": 2, "a": 3}], *both, output=append)
    assert (ran.records, ran.summary.records) == ([{"a": "1\n2"}, {"b": 2, "a": 3}], 1)
    assert rows(tmp_path) == [["a", "b"], ["1\n2", ""], ["3", "2"]]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"a;b\r\n1,5;x\r\n", "semicolons"),
        (b"a\tb\r\n1\tx\r\n", "tabs"),
        ("a,b\r\n1,é\r\n".encode("cp1252"), "UTF-8"),
        ("a,b\r\n1,x\r\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_append_leaves_a_csv_that_was_saved_in_another_form_and_goes_on_once_fixed(tmp_path, saved, cause):
    path, append = tmp_path / "out" / "records.csv", {"append": True}
    path.parent.mkdir()
    path.write_bytes(saved)
    with pytest.raises(RunError, match=f"cannot add to it: .*{cause}"):
        write(tmp_path, [{"a": 2}], "csv:append", output=append)
    assert path.read_bytes() == saved
    path.write_text("a,b\r\n1,x\r\n")
    write(tmp_path, [{"a": 2}], "csv:append", output=append)
    assert rows(tmp_path) == [["a", "b"], ["1", "x"], ["2", ""]]


def test_append_takes_its_own_header_whatever_the_names_hold(tmp_path):
    for value in "12":
        write(tmp_path, [{"a;b": value}], "csv:append", output={"append": True})
    assert rows(tmp_path) == [["a;b"], ["1"], ["2"]]


def test_a_key_drops_repeats_and_a_name_gives_a_file(tmp_path):
    write(
        tmp_path,
        [[{"id": 1, "v": 1}, {"id": 1, "v": 2}], {"id": "1"}],
        ("jsonl:append", {"name": "teas", "key": ["id"]}),
    )
    assert read_records(tmp_path / "out" / "teas.jsonl") == [{"id": 1, "v": 1}, {"id": "1"}]


def test_changed_only_compares_with_each_keys_last_value_in_any_run(tmp_path):
    def night(*records):
        return write(
            tmp_path, list(records), ("jsonl:append", {"key": "id", "changedOnly": True}), keepRuns=1
        )

    night({"id": 1, "v": 1}, {"id": 2, "v": 1})
    assert night({"id": 1, "v": 2}).records == [{"id": 1, "v": 2}]
    quiet = night({"v": 2, "id": 1})
    assert (quiet.records, "changedOnly" in quiet.summary.hint) == ([], True)
    assert night({"id": 1, "v": 1}, {"id": 2, "v": 1}).records == [{"id": 1, "v": 1}]


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "a\\b", "C:x", "", "a" * 300])
def test_a_file_cannot_leave_the_output_folder(path):
    with pytest.raises(NodeError, match="not a path inside"):
        File(path, b"")


def test_items_that_share_a_page_each_keep_their_json_file(tmp_path):
    dags = (
        over("input.all", {"dag": "t:write"}, inputs={"page.url": "input.url"}),
        chain("t:write", echo, "json:write"),
    )
    settings = {"input": {"all": [1, 2, 3], "url": "http://a.test/"}}
    ran = run_graph(tmp_path, *dags, nodes=[echo], settings=settings)
    assert sorted(json.loads(path.read_text()) for path in (tmp_path / "out/json").iterdir()) == [1, 2, 3]
    assert ran.summary.files == 3
