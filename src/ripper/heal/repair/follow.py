"""Repairs an `html:follow` config that no longer finds the next page."""

from __future__ import annotations

from collections.abc import Sequence

from ripper.drift.reextraction import links_to, next_url
from ripper.extract.document import Document
from ripper.heal.patch import Change, Config, ConfigPatch, Example, PagePair, Unrepaired
from ripper.heal.selectors.next_link import follow_selector, next_link
from ripper.page import Page


def repair_follow(was: Config, config: Config, pages: Sequence[PagePair]) -> ConfigPatch:
    """Mend `html:follow` if it no longer leads where it did, on pages that still link there."""
    steps: list[tuple[Page, str | None]] = []
    sure = True
    for old, page in pages:
        target = old and next_url(was, old)
        if page is None or old is None or Document(page).is_json:
            continue
        if not (target and links_to(page, target)):
            # The addresses of the pages may have changed too, or there may be more or fewer pages.
            sure, target = sure and not target, next_link(page)
        steps.append((page, target))
    wrong = [(page, target) for page, target in steps if target and next_url(config, page) != target]
    lost = any(old and page and next_url(was, old) and not next_url(config, page) for old, page in pages[:1])
    if not wrong:
        problem = Unrepaired(None, "it finds no next page", "the page has no link to a next one")
        return ConfigPatch(config, (), (problem,) if lost and len(pages) > 2 else ())
    css = follow_selector(steps)
    if css is None:
        return ConfigPatch(
            config,
            (),
            (Unrepaired(None, "it misses the next page", "no link is plainly marked as the next"),),
        )
    page, target = wrong[0]
    evidence = f"it leads on from {sum(bool(url) for _, url in steps)} of {len(steps)} pages"
    evidence += (
        ", each time to the page that followed before" if sure else ", by the link that is marked as the next"
    )
    healthy = next((next_url(was, old) for old, new in pages if old and new is page), None)
    change = Change(
        "css",
        config.get("css", dict(config)),
        css,
        sure,
        evidence,
        (Example(healthy, next_url(config, page), target),),
    )
    return ConfigPatch({"css": css}, (change,))
