import csv
import io
import json
import random
import tempfile
from zipfile import ZipFile

import pytest

from ripper.export import records, xlsx
from ripper.server.jobs.archive import zip_chunks
from ripper.server.jobs.tables import ResultTables
from tests.support.json_reader import BIG, put_reader
from tests.support.served import served
from tests.support.site import Reply, Site, as_json

RECORD = {"name": "=1+1", "2024": BIG, "huge": 10**30, "__proto__": {"b": 1, "7": None}}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    routes = {"*": lambda hit: as_json({"path": hit.path, **RECORD}), "/no": Reply(status=403)}
    with Site(routes) as site:
        urls = [site.url(f"/{number}") for number in range(12)]
        refused = [site.url(f"/no?{number}") for number in range(6)]
        put_reader(folder, "pages", urls + refused, ("json:write", {}))
        both = [("jsonl:append", {"name": "teas"}), ("csv:append", {"name": "teas"})]
        put_reader(folder, "kinds", urls[:3], *both, ("jsonl:append", {"name": "brands", "key": "name"}))
        put_reader(folder, "keyed", urls[:3], ("json:write", {}), ("jsonl:append", {"key": "name"}))
        site.routes["/deep"] = Reply('{"a":' * 300 + "1" + "}" * 300)
        put_reader(folder, "deep", [site.url("/deep")])
        with served(folder) as api:
            yield api


@pytest.fixture(scope="module")
def held(api):
    job = api.run("pages")
    assert job["status"] == "failed"
    return f"/jobs/{job['id']}"


def test_the_archive_has_every_listed_file_of_a_failed_job(api, held):
    listed = {each["path"]: each["bytes"] for each in api.get(f"{held}/files").json()["files"]}
    with ZipFile(io.BytesIO(api.get(f"{held}/archive").content)) as archive:
        assert {name: len(archive.read(name)) for name in archive.namelist()} == listed
    assert sum(name.startswith("json/") for name in listed) == 12
    counted = api.get(f"{held}/outputs").json()
    assert counted["files"] == {"count": len(listed), "bytes": sum(listed.values())}
    assert counted["tables"] == [{"name": "records", "count": 12}]


def test_records_that_went_to_a_file_each_are_exported_as_one_with_exact_values(
    api, held, tmp_path, monkeypatch
):
    openpyxl = pytest.importorskip("openpyxl")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    jsonl, table, book = (api.get(f"{held}/export?format={each}") for each in ("jsonl", "csv", "xlsx"))
    lines = list(map(json.loads, jsonl.text.splitlines()))
    assert [list(each.items())[1:] for each in lines] == [list(RECORD.items())] * 12
    assert api.get(f"{held}/rows?offset=10").json()["records"] == lines[10:]
    assert api.get(f"{held}/rows?offset=3&limit=2").json()["next"] == 5
    assert api.get(f"{held}/fields").json()["fields"] == ["path", *RECORD]

    rest = [str(BIG), str(10**30), '{"b":1,"7":null}']
    assert [row[1:] for row in csv.reader(io.StringIO(table.text))] == [[*RECORD], *[["'=1+1", *rest]] * 12]
    assert table.headers["content-disposition"] == 'attachment; filename="records.csv"'
    sheet = openpyxl.load_workbook(io.BytesIO(book.content)).active
    assert [(cell.value, cell.data_type) for cell in sheet[13][1:]] == [(v, "s") for v in ("=1+1", *rest)]
    assert list(tmp_path.iterdir()) == []


def test_excel_without_its_extra_says_what_to_install(api, held, monkeypatch):
    monkeypatch.setattr(records, "find_spec", lambda _: None)
    reply = api.get(f"{held}/export?format=xlsx")
    assert reply.status_code == 503
    assert 'pip install ".[export]"' in reply.json()["error"]
    assert api.get(f"{held}/export?format=pdf").status_code == 422


def test_kinds_of_record_are_never_mixed(api):
    route = f"/jobs/{api.run('kinds')['id']}"
    tables = api.get(f"{route}/outputs").json()["tables"]
    assert tables == [{"name": "brands", "count": 1}, {"name": "teas", "count": 3}]
    assert len(api.get(f"{route}/export?format=json&name=teas").json()) == 3
    unnamed, unknown = (api.get(f"{route}/export?format=csv&name={name}") for name in ("", "tea"))
    assert (unnamed.status_code, unknown.status_code) == (422, 404)
    assert all('"brands", "teas"' in reply.json()["error"] for reply in (unnamed, unknown))


@pytest.mark.parametrize("service", ["keyed", "deep"])
def test_every_route_gives_the_same_records_and_count(api, service):
    job = api.run(service)
    route, data = f"/jobs/{job['id']}", job["result"]["data"]
    assert data == [json.loads(api.get(f"{route}/files/records.jsonl").text)]
    assert [api.get(f"{route}/{each}").json()["records"] for each in ("records", "rows")] == [data] * 2
    assert api.get(f"{route}/export?format=json").json() == data
    counted = (job["result"], job["health"], job["progress"], api.get(f"{route}/files/summary.json").json())
    assert [each["records"] for each in counted] == [1] * 4


def test_a_table_too_wide_for_excel_is_refused_and_leaves_no_file(api, monkeypatch, tmp_path):
    monkeypatch.setattr(xlsx, "SHEET_COLUMNS", 2)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    reply = api.get(f"/jobs/{api.run('keyed')['id']}/export?format=xlsx")
    assert (reply.status_code, "Excel" in reply.json()["error"], [*tmp_path.iterdir()]) == (422, True, [])


def test_a_key_of_a_result_can_name_a_sheet_whatever_it_holds(tmp_path):
    pytest.importorskip("xlsxwriter")
    tables = ResultTables({"'a/b?": [{"x": 1}], "numbers": [1], "none": [], "title": "t"})
    assert tables.names() == ["'a/b?"]
    records.WRITERS["xlsx"](tables.for_export("'a/b?"), tmp_path / "a.xlsx")
    assert 'name="_a_b_"' in ZipFile(tmp_path / "a.xlsx").read("xl/workbook.xml").decode()


def test_an_archive_comes_in_small_pieces_with_safe_names_and_nothing_hidden(tmp_path):
    out, noise = tmp_path / "out", random.Random(1).randbytes(2_000_000)
    names = [".runs/journal", ".lock", "a/.htaccess", "a/..\\..\\x", "a/C:y", "a/C_y", "a/nul.txt", "a/é\n"]
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(name)
    (out / "large").write_bytes(noise)
    (tmp_path / "outside").write_text("secret")
    (out / "link").symlink_to(tmp_path / "outside")
    (out / "store").symlink_to(out / ".runs/journal")
    chunks = list(zip_chunks(out))
    assert max(map(len, chunks)) < 600_000
    with ZipFile(io.BytesIO(b"".join(chunks))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            "large": noise,
            "a/.htaccess": b"a/.htaccess",
            "a/.._.._x": b"a/..\\..\\x",
            "a/C_y": b"a/C:y",
            "a/C_y (2)": b"a/C_y",
            "a/_nul.txt": b"a/nul.txt",
            "a/é_": "a/é\n".encode(),
        }
