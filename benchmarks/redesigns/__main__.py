"""Redesign sites under working scrapers, and count what drift notices and repair mends. No model is used."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Iterable, Iterator

from benchmarks.redesigns import first_set, second_set
from benchmarks.redesigns.scoring import Score, ordinary_alarms, try_redesign
from benchmarks.redesigns.sites import KINDS
from benchmarks.redesigns.skins import all_moves
from tests.support.mediawiki import serve_wiki, why_unavailable

GENERATED = {"first": first_set.REDESIGNS, "second": second_set.REDESIGNS}
SETS = (*GENERATED, "wiki", "ordinary")
ORDINARY_RUNS = 10


def scores_of(name: str, seed: int, only: str) -> Iterator[tuple[str, Score]]:
    if name == "wiki":
        if reason := why_unavailable():
            sys.exit(reason)
        with serve_wiki() as wiki:
            yield from all_moves(wiki)
        return
    for at, redesign in enumerate(GENERATED[name]):
        if only in (title := f"{redesign[1].name}: {redesign[0]}"):
            yield title, try_redesign(redesign, seed * 1000 + at)


def report(name: str, scores: Iterable[tuple[str, Score]], *, verbose: bool) -> bool:
    """Prints a set's table. True if all breakage was noticed, 90% was mended and no repair was wrong."""
    print(f"\n{name:52} broken noticed on-page mended wrong")
    totals, count = [0] * 5, 0
    for title, each in scores:
        there = each.broken - each.gone
        figures = [len(part) for part in (each.broken, each.noticed, there, each.mended, each.wrong)]
        totals, count = [one + other for one, other in zip(totals, figures, strict=True)], count + 1
        faults = {
            "not noticed": each.broken - each.noticed,
            "not mended": there - each.mended,
            "WRONG": each.wrong,
        }
        notes = "; ".join(f"{what}: {', '.join(sorted(fields))}" for what, fields in faults.items() if fields)
        print(f"{title:52}{_columns(figures)}  {notes}".rstrip(), flush=True)
        if verbose:
            print(each.printed)
    broken, noticed, on_page, mended, wrong = totals
    print(f"{f'{count} redesigns':52}{_columns(totals)}  {mended / max(on_page, 1):.1%} mended")
    return noticed == broken and mended >= 0.9 * on_page and not wrong


def _columns(figures: list[int]) -> str:
    return "".join(f"{figure:{width}}" for figure, width in zip(figures, (7, 8, 8, 7, 6), strict=True))


def report_ordinary(seed: int) -> bool:
    print()
    quiet = True
    for kind in KINDS:
        alarms = [drift for drift in ordinary_alarms(kind, seed, ORDINARY_RUNS) if drift]
        print(f"{kind.name}: {len(alarms)} alarms in {ORDINARY_RUNS} runs of ordinary change", *alarms[:1])
        quiet &= not alarms
    return quiet


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.redesigns", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(SETS)}; by default all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="TEXT", help="the redesigns with this in their title")
    parser.add_argument("--verbose", action="store_true", help="show what repair printed")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(SETS):
        parser.error(f"there is no set {min(unknown)!r}")
    logging.getLogger("ripper").setLevel(logging.ERROR)
    met = [
        report_ordinary(arguments.seed)
        if name == "ordinary"
        else report(name, scores_of(name, arguments.seed, arguments.only), verbose=arguments.verbose)
        for name in arguments.sets or SETS
    ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
