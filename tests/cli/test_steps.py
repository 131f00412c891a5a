"""`ripper steps`."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ripper.cli import invoke
from tests.support.chromium import chromium  # noqa: F401
from tests.support.site import Site
from tests.support.steps import service, step

CHAIN = service(
    "https://shop.test/{{q}}",
    step("a", "return 1", "b", note="kept"),
    step("b", "return 2", "c", "rescue", maxIterations=4),
    step("c"),
    step("rescue"),
    createdAt=7,
)
FILE = "x.steps.json"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(CHAIN)


def save(value, name=FILE):
    Path(name).write_text(json.dumps(value))


def load(name=FILE):
    return json.loads(Path(name).read_text())


def edges():
    return " ".join(f"{s['id']}>{s['onSuccess']}|{s['onFailure']}" for s in load()["steps"]).replace(
        "TERMINATE", ""
    )


def test_import_and_export_give_back_the_same_services(capsys):
    both = [CHAIN, CHAIN | {"name": "Second one"}]
    save(both)
    assert invoke(["steps", "import", FILE, "--out", "dags"]) == 0
    documents = capsys.readouterr().out.split()
    assert invoke(["validate", documents[0]]) == 0
    assert invoke(["steps", "export", *documents, "--out", "back.steps.json"]) == 0
    assert load("back.steps.json") == both


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("add --id n --script 1", "a>b| b>c|rescue c>n| n>| rescue>|"),
        ("add --id n --script 1 --after a", "a>n| n>b| b>c|rescue c>| rescue>|"),
        ("add --id n --script 1 --before a", "n>a| a>b| b>c|rescue c>| rescue>|"),
        ("add --id n --script 1 --on-failure-of b", "a>b| b>c|n n>rescue| c>| rescue>|"),
        ('add --step {"id":"n","script":"","onSuccess":"b"}', "a>b| b>c|rescue c>n| n>b| rescue>|"),
        ("update b --id new", "a>new| new>c|rescue c>| rescue>|"),
        ("update a --after c", "b>c|rescue c>a| a>| rescue>|"),
        ('update a --step {"onFailure":"rescue"}', "a>b|rescue b>c|rescue c>| rescue>|"),
        ("remove a", "b>c|rescue c>| rescue>|"),
        ("remove c", "a>b| b>|rescue rescue>|"),
        ("remove rescue", "a>b| b>c| c>|"),
    ],
)
def test_an_edit_relinks_the_neighbours_and_keeps_the_rest(arguments, expected):
    command, *rest = arguments.split()
    assert invoke(["steps", command, FILE, *rest]) == 0
    assert edges() == expected
    assert load()["createdAt"] == 7
    assert [each["maxIterations"] for each in load()["steps"] if "maxIterations" in each] == [4]


def test_an_update_changes_only_the_named_keys_of_the_named_service():
    save([CHAIN | {"name": "other"}, CHAIN])
    Path("new.js").write_text("return 'é'")
    assert (
        invoke(
            [
                "steps",
                "update",
                FILE,
                "a",
                "--script",
                "@new.js",
                "--step",
                '{"name": null}',
                "--service",
                "test:graph",
            ]
        )
        == 0
    )
    other, changed = load()
    assert other == CHAIN | {"name": "other"}
    assert list(changed["steps"][0].items()) == [
        *{
            "id": "a",
            "script": "return 'é'",
            "onSuccess": "b",
            "onFailure": "TERMINATE",
            "note": "kept",
        }.items()
    ]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("add --id b --script 1", 'step "b": duplicate id'),
        ("add --id n", 'step "n": the key "script" is missing'),
        ("add --id n --script 1 --after zz", 'no step "zz"'),
        ('add --step {"id":"n","script":"","onSuccess":"SELF"}', 'step "n": onSuccess is "SELF"'),
        ('update a --step {"onSuccess":"nowhere"}', 'step "a": onSuccess leads to "nowhere"'),
        ('update a --step {"onSuccess":"c"}', 'step "b": it is an orphan'),
        ("update a --id c", 'step "c": duplicate id'),
        ("remove b", 'step "rescue"'),
    ],
)
def test_a_refused_edit_leaves_the_file_as_it_was(arguments, fault, capsys):
    command, *rest = arguments.split()
    before = Path(FILE).read_bytes()
    assert invoke(["steps", command, FILE, *rest]) == 2
    assert fault in capsys.readouterr().err
    assert Path(FILE).read_bytes() == before


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ("{}", 'step "a": input: the key "q" is missing'),
        ('{"q": 1}', "input: q: must be text"),
        ("[", "--input"),
    ],
)
def test_bad_input_is_exit_2_and_nothing_runs(given, fault, capsys):
    save(CHAIN | {"inputSchema": {"properties": {"q": {"type": "string"}}, "required": ["q"]}})
    assert invoke(["steps", "run", FILE, "--input", given]) == 2
    printed = json.loads(capsys.readouterr().out)
    assert (printed["status"], printed["steps"]) == ("failed", [])
    assert fault in printed["error"]
    assert not Path("output").exists()


def test_login_needs_a_profile(capsys):
    assert invoke(["steps", "login", "https://shop.test/"]) == 2
    assert "--profile" in capsys.readouterr().err


def test_run_prints_json_without_secrets_and_test_writes_junit(chromium, capsys, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PASSWORD", "open sesame")
    save({**chromium.settings, "rateLimitMs": 0, "input": {"password": "${PASSWORD}"}}, "state.json")
    with Site({"*": lambda hit: f"<h1>{hit.query.get('q')}</h1>"}) as site:
        good = service(site.url("/?q={{q}}"), step("read", "return [$extract('h1'), __input__.password]"))
        save(good)
        assert invoke(["steps", "run", FILE, "--input", '{"q": "\\u009b é"}', "--state", "state.json"]) == 0
        out = capsys.readouterr().out
        printed = json.loads(out)
        assert list(printed) == ["status", "result", "error", "steps", "pages"]
        assert printed["result"] == ["\x9b é", "${PASSWORD}"]
        assert "\x9b" not in out
        assert "<h1>" in Path(printed["pages"][0]["snapshot"]).read_text()

        bad = service(site.url(), step("check", "throw new Error('No <tea> \\x00')"), name="bad")
        save([good | {"inputSchema": {"examples": [{"q": "tea"}]}}, bad])
        assert invoke(["steps", "test", FILE, "--junit", "report.xml", "--state", "state.json"]) == 1
    suite = ElementTree.parse("report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "0")
    assert (
        suite.find("testcase[@name='bad']/failure").get("message") == 'step "check": No <tea> \\x00 (line 1)'
    )
    assert "2 tests: 1 passed, 1 failed." in capsys.readouterr().out
