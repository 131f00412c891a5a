from pathlib import Path

import pytest

from ripper.store.folder import OutFolder
from tests.support.inspecting import (
    OUT,
    each_url,
    project,
)
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.site import page

LOOKING = (["runs"], ["show", "https://shop.example/a"], ["diff"], ["report"])
CHANGING = (["replay"], ["runs", "--accept"])


@pytest.fixture
def two_runs(ripper, monkeypatch):
    monkeypatch.setenv("RIPPER_TEST_TOKEN", "a-secret")
    Path("saved").mkdir()
    Path("saved/a").write_text("<title>A</title>")
    settings = {"mirror": {"https://shop.example": "saved"}, "headers": {"X-Token": "${RIPPER_TEST_TOKEN}"}}
    project(*each_url(), urls=["https://shop.example/a"], **settings)
    ripper("run")
    ripper("replay")


def test_runs_are_listed_with_their_counts(ripper, two_runs):
    first, second = ripper.json("runs")
    assert (first["outcome"], first["succeeded"], first["records"], first["replayOf"]) == (
        "completed",
        1,
        1,
        None,
    )
    assert (second["requests"], second["replayOf"], second["baseline"]) == (0, 1, True)
    assert ripper("runs", "state.json").splitlines()[2].endswith("replay of 1, published, baseline")


def test_accepting_a_run_makes_it_the_new_normal(ripper, site):
    site.routes["*"] = page("Here", body="<b>5</b>")
    project(*each_url({"title": "title", "price": "b"}), urls=[site.url(f"/{n}") for n in range(12)])
    ripper("run")
    site.routes["*"] = page("Here")
    ripper("run", "--strict", code=3)
    assert "Run 2 drifted: n1: price" in ripper("runs")
    assert [run["baseline"] for run in ripper.json("runs", "--accept")] == [False, True]
    ripper("run", "--strict")
    ripper("runs", "--accept", "--run", "1")
    ripper("run", "--strict", code=3)


@pytest.mark.parametrize("command", LOOKING + CHANGING, ids=" ".join)
def test_a_folder_with_no_runs_is_left_alone(ripper, command):
    project(*each_url(), urls=[])
    before = set(Path().rglob("*"))
    ripper(*command, code=2)
    assert "holds no run" in ripper.err
    assert set(Path().rglob("*")) == before


def test_only_what_changes_the_folder_needs_its_lock(ripper, two_runs):
    with OutFolder(OUT).locked():
        for command in LOOKING:
            assert ripper(*command)
        for command in CHANGING:
            ripper(*command, code=2)
            assert "another run is using this folder" in ripper.err


@pytest.mark.parametrize("broken", ["main.dag.jsonld", "page.dag.jsonld"])
def test_looking_needs_no_secret_and_no_sound_document(ripper, two_runs, monkeypatch, broken):
    monkeypatch.delenv("RIPPER_TEST_TOKEN")
    Path(broken).write_text("{")
    for command in LOOKING:
        assert ripper(*command)
    ripper("replay", code=2)


def test_out_and_set_say_where_the_runs_are(ripper, two_runs):
    OUT.rename("output/moved")
    for command in LOOKING + CHANGING:
        ripper(*command, code=2)
        ripper(*command, "--out", "output/moved")
        ripper(*command, "--set", "output.taskName=moved")
    ripper("runs", "--set", "output.taskNam=moved", code=2)
    assert "Did you mean" in ripper.err


BAD_ARGUMENTS = (
    (["show", "state.json"], "a state file and one URL"),
    (["show", "state.json", "Ash", "Dragon"], "Quote a title"),
    (["diff", "state.json", "one", "two"], "the numbers of two runs"),
    (["diff", "1", "9"], "The runs that it keeps: 1, 2."),
    (["diff", "2"], "cannot be compared with itself"),
    (["report", "--run", "9"], "holds no run 9"),
    (["runs", "--run", "1"], "goes with --accept"),
    (["runs", "stat.json"], "no such file"),
)


def test_bad_arguments_exit_2_with_a_cure(ripper, two_runs):
    for arguments, message in BAD_ARGUMENTS:
        ripper(*arguments, code=2)
        assert message in ripper.err
