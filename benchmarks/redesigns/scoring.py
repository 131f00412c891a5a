"""Scores one redesign through the real commands: run, change the site, run, `repair --apply`, run."""

from __future__ import annotations

import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

import ripper
from benchmarks.redesigns.edition import Edition
from benchmarks.redesigns.first_set import Redesign
from benchmarks.redesigns.sites import Item, Kind
from ripper.cli import invoke
from ripper.project.scaffold.one_page import write_project
from ripper.store.folder import PENDING
from tests.support.site import QUICK, Site

Truth = Mapping[str, list[Item]]
NEXT = "(next page)"
NEXT_LINK = ".pager > a.next"


class Redesigned(NamedTuple):
    """The true records after a redesign, the fields that it removed, and whether it broke pagination."""

    truth: Truth
    gone: set[str]
    link_broke: bool = False


@dataclass(frozen=True)
class Score:
    """The outcome of one redesign. The sets hold names of fields, and `NEXT` for the next-page link."""

    broken: set[str]
    gone: set[str]  # broken, and no longer on the page
    noticed: set[str]
    mended: set[str]
    wrong: set[str]  # the repair made it give a value that is not the true one
    exit_code: int
    printed: str


class Scraper:
    """A project in `folder` whose records also have their page's URL."""

    def __init__(self, folder: Path, urls: list[str], config: Mapping[str, Any], *, paged: bool) -> None:
        self._folder, self._urls, self._config, self.paged = folder, urls, config, paged
        fields = {**config["fields"], "page": {"from": "page.url"}}
        follow = {"css": NEXT_LINK} if paged else None
        self.state = write_project(
            folder, urls[0], {**config, "fields": fields}, follow, {**QUICK, "urls": urls}
        )

    def run(self) -> tuple[list[dict[str, Any]], Truth]:
        """The drift, and the records by page."""
        summary = ripper.run(self.state)
        pages = defaultdict(list)
        # A run that drifted is held back, and the published records are then still the old ones.
        held = Path(summary.out, PENDING)
        folder = held if not summary.published and held.exists() else Path(summary.out)
        lines = (folder / "records.jsonl").read_text().splitlines() if summary.records else []
        for record in map(json.loads, lines):
            pages[record.pop("page")].append(record)
        return summary.drift, pages

    def unwritten(self) -> Truth:
        """The records with no field required. They show which fields still work when none is written."""
        fields = {
            name: {**field, "required": False} if isinstance(field, dict) else field
            for name, field in self._config["fields"].items()
        }
        return Scraper(self._folder / "lenient", self._urls, {"fields": fields}, paged=False).run()[1]

    def repair(self) -> tuple[int, str]:
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            return invoke(["repair", str(self.state), "--apply"]), printed.getvalue()


@contextmanager
def scraper(urls: list[str], config: Mapping[str, Any], *, paged: bool = False) -> Iterator[Scraper]:
    with tempfile.TemporaryDirectory(prefix="ripper-redesign-") as folder:
        yield Scraper(Path(folder), urls, config, paged=paged)


def try_redesign(redesign: Redesign, seed: int) -> Score:
    _, kind, changes = redesign
    edition = Edition(kind, seed)
    with (
        Site(edition.html()) as site,
        scraper([*map(site.url, edition.start)], kind.config, paged=bool(kind.listing)) as project,
    ):
        before = edition.truth(site.origin)

        def redesigned() -> Redesigned:
            for change in changes:
                change(edition)
            site.routes = edition.html()
            link_broke = project.paged and not LexborHTMLParser(site.routes["/"]).css(NEXT_LINK)
            return Redesigned(edition.truth(site.origin), edition.removed, link_broke)

        return score(project, before, redesigned)


def score(project: Scraper, before: Truth, redesign: Callable[[], Redesigned]) -> Score:
    """Runs the scraper before and after calling `redesign`, repairs it, and runs it again."""
    if (first := project.run()) != ([], before):
        raise AssertionError(f"the scraper is wrong before any redesign: {first}")
    truth, gone, link_broke = redesign()
    drift, records = project.run()
    records = records or ({} if project.paged else project.unwritten())
    first_page = dict([next(iter(truth.items()))])
    fields = [*next(iter(truth.values()))[0]]
    # Where pagination broke, fields are judged on the first page.
    broken = {
        name for name in fields if not _is_right(records, first_page if link_broke else truth, name)
    } | gone
    noticed = {
        NEXT if each["placement"] == "follow" else (each["field"] or "").partition(".")[0] for each in drift
    }
    exit_code, printed = project.repair()
    _, after = project.run()
    reaches_all_pages = after.keys() >= truth.keys()
    right = {
        name
        for name in fields
        if _is_right(after, truth if reaches_all_pages or not project.paged else first_page, name)
    }
    changed = {
        line.split(":")[0].strip().partition(".")[0] for line in printed.splitlines() if ": mended (" in line
    }
    wrong = {name for name in fields if {name, "each"} & changed and _has_wrong_value(after, truth, name)}
    broken |= {NEXT} if link_broke else set()
    right |= {NEXT} if reaches_all_pages else set()
    return Score(broken, gone, broken & noticed, (broken & right) - gone, wrong, exit_code, printed)


def _is_right(records: Truth, truth: Truth, name: str) -> bool:
    return _column(records, truth, name) == _column(truth, truth, name)


def _column(records: Truth, pages: Truth, name: str) -> list[list[Any]]:
    return [[record[name] for record in records.get(url, [])] for url in pages]


def _has_wrong_value(records: Truth, truth: Truth, name: str) -> bool:
    for url, found in records.items():
        if len(found) != len(truth.get(url, [])):
            return True
        if any(
            got[name] not in (None, [], right[name]) for got, right in zip(found, truth[url], strict=True)
        ):
            return True
    return False


def ordinary_alarms(kind: Kind, seed: int, runs: int) -> list[list[dict[str, Any]]]:
    """The drift of each of `runs` runs, between which prices change and a few items come and go."""
    edition = Edition(kind, seed)
    with (
        Site(edition.html()) as site,
        scraper([*map(site.url, edition.start)], kind.config, paged=bool(kind.listing)) as project,
    ):
        project.run()
        alarms = []
        for run in range(runs):
            edition.change_values(edition.rng.choice([0.1, 0.5, 1]))
            edition.replace_items(
                *(
                    (edition.rng.randint(0, 3), edition.rng.randint(0, 3))
                    if kind.listing
                    else (int(run % 5 == 0), 0)
                )
            )
            site.routes = edition.html()
            alarms.append(project.run()[0])
        return alarms
