import json
from xml.etree import ElementTree

import pytest

from ripper import DAGBuilder, DAGDocument
from ripper.cli import invoke
from tests.support.graphs import paging_dag


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = (
        DAGBuilder("shop:all").embedded_dag("list", "shop:list", {"success": "done"}).terminal("done").build()
    )
    for name, dag in (("dags/all", entry), ("plugins/shop/list", paging_dag())):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / f"{name}.dag.jsonld").write_text(DAGDocument.serialize(dag))
    (tmp_path / "state.json").write_text(
        json.dumps({"dag": "dags/all.dag.jsonld", "proxy": "${NOT_SET_HERE}"})
    )


@pytest.mark.parametrize("file", ["state.json", "dags/all.dag.jsonld"])
def test_a_project_is_drawn_with_its_plugins_dags_and_without_its_secrets(file, capsys):
    assert invoke(["graph", file]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("shop:all 1.0\nlist  [DAG shop:list]\n")
    assert "next → fetch  (loops back)" in out
    assert err == ""


def test_svg_is_all_that_goes_to_standard_output(tmp_path, capsys):
    (tmp_path / "plugins/shop/list.dag.jsonld").unlink()
    assert invoke(["graph", "state.json", "--format", "svg"]) == 0
    out, err = capsys.readouterr()
    assert ElementTree.fromstring(out).get("aria-label") == "shop:all"
    assert 'unknown DAG "shop:list"' in err


def test_a_broken_document_is_bad_input(tmp_path, capsys):
    path = tmp_path / "dags/all.dag.jsonld"
    path.write_text(path.read_text().replace('"success": "done"', '"success": "dnoe"'))
    assert invoke(["graph", "state.json"]) == 2
    assert 'Did you mean "done"?' in capsys.readouterr().err
