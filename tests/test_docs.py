"""Checks the README and the pages in docs/ against the product.

- A ```json block names its kind, as in ```json settings, and must pass the check that Ripper applies to
  that kind. `JsonChecks` has a method for each.
- A page's ```python blocks run in order in a scratch folder.
- A block that names a file, by `title="..."` or a first line `# path.py`, is written to it.
- In a ```sh block marked `run`, each line is a `ripper` command that must exit 0.
"""

import json
import re
import shlex
from dataclasses import asdict
from pathlib import Path

import pytest

import ripper
from ripper import DAGDocument, Dispatcher, InputError, PluginLoader
from ripper.cli import invoke
from ripper.drift.detection import Drift
from ripper.extract.compiler import compile_spec
from ripper.extract.next_page import compile_follow
from ripper.graph.validation import validate
from ripper.jsonfile import parse_json
from ripper.schemacheck import schema_faults
from ripper.server.responses import API
from ripper.settings.statefile import load_settings
from ripper.stepgraph.parser import parse_step, parse_step_graph
from ripper.testing import run_node
from tests.support import mediawiki
from tests.support.running import ROOT
from tests.support.served import openapi, operations
from tests.support.transcript import BLOCK, TITLE

PAGES = sorted([*ROOT.glob("*.md"), ROOT / "examples/README.md", *(ROOT / "docs").glob("*.md")])


def page_id(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return [(info, code) for each, info, code in BLOCK.findall(page.read_text()) if each == language]


def refuse(faults):
    if faults:
        raise InputError(*faults)


def assert_shaped_like(sample, real):
    """Every key of `sample` is one of `real`, with a value of the same type. Null fits any type."""
    for key, value in sample.items():
        assert key in real, f"the real output has no key {key!r}"
        assert value is None or real[key] is None or type(value) is type(real[key]), f"the type of {key!r}"


class JsonChecks:
    """A `check_KIND` method for each kind of block. A wrong block raises InputError or AssertionError."""

    def __init__(self, folder, monkeypatch, real_output):
        self.folder, self.monkeypatch, self.real_output = folder, monkeypatch, real_output

    def check(self, info, code):
        kind, *arguments = TITLE.sub("", info).split() or [""]
        kinds = self.kinds()
        assert kind in kinds, f"write the block's kind after ```json, one of: {', '.join(kinds)}"
        kinds[kind](self, parse_json(code), *arguments)

    @classmethod
    def kinds(cls):
        methods = {name: each for name, each in vars(cls).items() if name.startswith("check_")}
        return {name.removeprefix("check_").replace("_", "-"): each for name, each in methods.items()}

    def check_settings(self, settings):
        """The loader wants the files, folders and variables that the settings name, so they are made."""
        tls_files = [path for key, path in settings.get("cluster", {}).items() if key.startswith("tls")]
        named = [path for key, path in settings.items() if key == "dag" or key.endswith("File")]
        for path in named + tls_files:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).touch()
        for path in settings.get("mirror", {}).values():
            (self.folder / path).mkdir(parents=True, exist_ok=True)
        for name in re.findall(r"\$\{(\w+)\}", json.dumps(settings)):
            self.monkeypatch.setenv(name, "example")
        load_settings(settings, folder=self.folder)

    def check_document(self, document):
        built_ins = Dispatcher()
        PluginLoader.register_builtin_nodes(built_ins)
        refuse(validate(DAGDocument.from_dict(document), built_ins))

    def check_placement(self, placement):
        self.check_placements([placement])

    def check_placements(self, placements):
        """They are checked as a document, in which a terminal stands for each target that is not shown."""
        targets = {target for each in placements for target in each.get("outputs", {}).values()}
        not_shown = sorted(targets - {each["name"] for each in placements})
        terminals = [{"@type": "TerminalNode", "name": name, "outcome": "completed"} for name in not_shown]
        header = {"@type": "DAG", "name": "docs:example", "entrypoint": placements[0]["name"]}
        self.check_document({**header, "nodes": placements + terminals})

    def check_gather(self, gather):
        outputs = dict.fromkeys(("all-success", "partial", "all-error", "empty"), "done")
        scatter = {"@type": "ScatterNode", "name": "each", "source": "urls", "body": {"node": "html:fetch"}}
        self.check_placement({**scatter, "gather": gather, "outputs": outputs})

    def check_extract_config(self, config):
        compile_spec(config)

    def check_field(self, field):
        compile_spec({"fields": {"example": field}})

    def check_follow_config(self, config):
        compile_follow(config)

    def check_step_graph(self, step_graph):
        """The parser keeps keys that it does not know, but in an example such a key is a misspelling."""
        assert not parse_step_graph(step_graph).extra
        for step in step_graph["steps"]:
            self.check_step(step)

    def check_step(self, step):
        assert not parse_step(step).extra

    def check_api_body(self, body, method, path):
        """The route follows the kind, as in ```json api-body POST /trials."""
        described = operations().get((method, API + path), {}).get("requestBody")
        assert described, "no such route takes a body"
        schema = described["content"]["application/json"]["schema"]
        refuse(schema_faults(body, {**schema, "components": openapi()["components"]}))

    def check_summary(self, summary):
        """It may show only some keys of summary.json."""
        assert_shaped_like(summary, self.real_output["summary"])
        real_drift = asdict(Drift("extract", "price", "a reason"))
        for entry in summary.get("drift", ()):
            assert entry.keys() == real_drift.keys()
            assert_shaped_like(entry, real_drift)

    def check_failures(self, failures):
        (real,) = self.real_output["failures"]
        for failure in failures:
            assert failure.keys() == real.keys()
            assert_shaped_like(failure, real)

    def check_wiki_record(self, record):
        """It is what examples/wiki makes of that page of the test wiki."""
        config = DAGDocument.load(ROOT / "examples/wiki/monster.dag.jsonld").placements["infobox"].config
        page = ripper.Page(title=record["title"], wikitext=mediawiki.PAGES[record["title"]])
        assert record == run_node("wiki:parse", "", config=config, state={"page": page}).output


@pytest.fixture(scope="module")
def real_output(tmp_path_factory):
    """summary.json and failures.json of a run of the example shop, which has one dead link."""
    out = tmp_path_factory.mktemp("shop")
    ripper.run(ROOT / "state.json", out=out)
    return {name: json.loads((out / f"{name}.json").read_text()) for name in ("summary", "failures")}


@pytest.fixture
def checks(tmp_path, monkeypatch, real_output):
    return JsonChecks(tmp_path, monkeypatch, real_output)


@pytest.mark.parametrize(
    ("info", "code"),
    [
        pytest.param(info, code, id=f"{page_id(page)}-{number}")
        for page in PAGES
        for number, (info, code) in enumerate(blocks(page, "json"), 1)
    ],
)
def test_a_json_block_is_valid_for_its_kind(checks, info, code):
    checks.check(info, code)


def placement(node, outputs, **config):
    return {"@type": "SingleNode", "name": "a", "node": node, "config": config, "outputs": outputs}


STEP = {"id": "a", "script": "return 1"}
STEP_GRAPH = {"name": "a", "targetUrl": "https://a.example/", "steps": [STEP]}
WRONG_BLOCKS = [
    ("", {}, "write the block's kind"),
    ('title="state.json"', {}, "write the block's kind"),
    ("setings", {}, "write the block's kind"),
    ("settings", {"rateLimit": 5}, 'unknown key "rateLimit"'),
    ("settings", {"crawler": {"target": "("}}, "crawler.target"),
    ("document", {"@type": "DAG", "name": "a:b", "entrypoint": "a"}, "nodes"),
    ("placement", placement("html:fetsh", {"success": "b"}), "html:fetsh"),
    ("placement", placement("html:fetch", {"success": "b"}, uri="/"), 'unknown key "uri"'),
    ("placement", placement("html:follow", {"next": "b"}, css="a"), '"end"'),
    ("placements", [placement("html:fetch", {"success": "b"})] * 2, "2 placements have this name"),
    ("gather", {"strategy": "collect", "field": "output"}, 'needs "target"'),
    ("extract-config", {"fields": {"name": "h1["}}, "h1["),
    ("field", {"css": "b", "as": "money"}, "money"),
    ("follow-config", {"selector": "a.next"}, "selector"),
    ("step-graph", {**STEP_GRAPH, "steps": [{**STEP, "onSuccess": "gone"}]}, "gone"),
    ("step-graph", {**STEP_GRAPH, "confg": {}}, "confg"),
    ("step", {**STEP, "maxIterations": 0}, "maxIterations"),
    ("step", {**STEP, "onSucess": "b"}, "onSucess"),
    ("api-body POST /services/{name}/execute", {"inputs": {}}, 'unknown key "inputs"'),
    ("api-body POST /trials", {"service": {"steps": [STEP]}}, "targetUrl"),
    ("api-body POST /nowhere", {}, "no such route"),
    ("summary", {"successes": 3}, "no key 'successes'"),
    ("summary", {"records": "3"}, "the type of 'records'"),
    ("summary", {"drift": [{"placement": "a", "field": None, "cause": "b"}]}, "cause"),
    ("failures", [{"url": "https://a.example/"}], "url"),
    ("wiki-record", {"title": "Ash Dragon", "level": 90}, "level"),
]


@pytest.mark.parametrize(("info", "value", "message"), WRONG_BLOCKS)
def test_a_wrong_json_block_is_refused(checks, info, value, message):
    with pytest.raises((InputError, AssertionError), match=re.escape(message)):
        checks.check(info, json.dumps(value))


def test_every_kind_of_json_block_has_a_wrong_example():
    assert JsonChecks.kinds().keys() <= {info.partition(" ")[0] for info, _, _ in WRONG_BLOCKS}


def runnable(page):
    return [
        (language, info, code)
        for language, info, code in BLOCK.findall(page.read_text())
        if language == "python" or TITLE.search(info) or (language, info) == ("sh", " run")
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=page_id)
def test_a_pages_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, info, code in runnable(page):
        if named := TITLE.search(info) or re.match(r"# (\S+\.py)\n", code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert (program, invoke(arguments)) == ("ripper", 0), line


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_the_source_files_that_a_page_cites_exist(page):
    cited = re.findall(r"(?<![\w/.-])(?:src|tests|benchmarks)/[\w/.-]*\w", page.read_text())
    assert [path for path in cited if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []
