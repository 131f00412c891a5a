"""For the tests of `ripper runs`, `show`, `replay`, `diff` and `report`: a project in the current folder."""

import json
from pathlib import Path

import pytest

from ripper import DAGBuilder
from ripper.cli import invoke
from tests.support.running import chain, ended, over, read_records, write_project
from tests.support.site import Site

OUT = Path("output/t")


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys
        self.out = self.err = ""

    def __call__(self, *arguments, code=0):
        """What the command printed on standard output."""
        assert self.exit_code(*arguments) == code, self.out + self.err
        return self.out

    def exit_code(self, *arguments):
        self._capsys.readouterr()
        code = invoke(list(arguments))
        self.out, self.err = self._capsys.readouterr()
        return code

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--json", code=code))


@pytest.fixture
def ripper(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.fixture
def site():
    with Site() as started:
        yield started


def project(*dags, **settings):
    write_project(Path(), *dags, **settings)


def page_dag(fields=None, *, fetch="html:fetch", write=None, **config):
    extract = {"fields": fields or {"title": "title"}, **config}
    return chain("t:page", fetch, ("html:extract", extract), ("jsonl:append", write))


def each_url(*arguments, **options):
    return over("urls", {"dag": "t:page"}), page_dag(*arguments, **options)


def crawling(*, stream=False):
    routes = {"success": "each", "error": "failed"}
    builder = DAGBuilder("t:main")
    if stream:
        builder.node("crawl", "crawl:stream", routes)
    else:
        builder.embedded_dag("crawl", "crawl:discover", routes, outputs={"urls": "crawl.discovered"})
    ends = {"all-success": "done", "partial": "done", "empty": "done", "all-error": "failed"}
    return ended(builder.scatter("each", "urls", {"dag": "t:page"}, ends).terminal("failed", "failed"))


def paging(start, fields, write=None):
    extract = {"each": "li", "fields": fields}
    return ended(
        DAGBuilder("t:main")
        .node("first", "html:fetch", {"success": "rows"}, config={"url": start})
        .node("fetch", "html:fetch", {"success": "rows"})
        .node("rows", "html:extract", {"success": "write", "empty": "done"}, config=extract)
        .node("write", "jsonl:append", {"success": "next"}, config=write)
        .node("next", "html:follow", {"next": "fetch", "end": "done"}, config={"css": "a"})
    )


def list_pages(rows, size):
    """Routes from /1 on, for rows of a name and a price."""
    starts = range(0, len(rows), size)
    return {
        f"/{number}": "".join(
            f"<li><b>{name}</b> <i>{price}</i>" for name, price in rows[start : start + size]
        )
        + f"<a href=/{number + 1}>next</a>" * (number < len(starts))
        for number, start in enumerate(starts, 1)
    }


def records():
    return sorted(read_records(OUT / "records.jsonl"), key=json.dumps)


def written(name):
    return json.loads((OUT / f"{name}.json").read_text())
