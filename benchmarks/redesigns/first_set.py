"""The redesigns that repair was developed against. Each edits an edition in place."""

from __future__ import annotations

import string
from collections.abc import Callable
from functools import partial
from random import Random

from benchmarks.redesigns.edition import Edition
from benchmarks.redesigns.markup import Tag
from benchmarks.redesigns.sites import JOBS, KINDS, NEWS, PRODUCT, RECIPE, SHOP, Kind

Change = Callable[[Edition], None]
Redesign = tuple[str, Kind, tuple[Change, ...]]


def reclass(edition: Edition, rename: Callable[[str], str]) -> None:
    for page in edition.pages.values():
        for tag in page.walk():
            tag.classes = [part for name in tag.classes for part in rename(name).split()]


def renamed(edition: Edition) -> None:
    reclass(edition, lambda name: f"site__{name}")


def token(name: str, length: int = 6) -> str:
    rng = Random(name)
    return "".join(rng.choices(string.ascii_lowercase + string.digits, k=length))


def hashed(edition: Edition) -> None:
    reclass(edition, lambda name: f"css-{token(name)}")


def wrapped(edition: Edition) -> None:
    for page in edition.pages.values():
        for tag in list(page.walk()):
            if tag.field and tag.name not in ("td", "tr", "th", "dd", "li"):
                page.swap(tag, Tag("span.wrap" if tag.name in ("a", "span", "time") else "div.wrap", tag))


def cards(edition: Edition) -> None:
    for page in edition.pages.values():
        table = next(tag for tag in page.walk() if tag.name == "table")
        rows = table.find("row")
        for row in rows:
            row.name, row.classes = "div", ["vacancy"]
            for cell in list(row.children):
                assert isinstance(cell, Tag)
                assert cell.field
                cell.name = "h3" if cell.field == "title" else "span"
                if cell.name == "span":
                    row.swap(cell, Tag("p", Tag("b", f"{cell.field.title()}:"), " ", cell))
        page.swap(table, Tag("section.vacancies", *rows))


def reordered(edition: Edition) -> None:
    for page in edition.pages.values():
        for tag in page.walk():
            if tag.name == "tr" and len(tag.children) == 5:
                tag.children = [tag.children[at] for at in (0, 2, 1, 4, 3)]
            elif tag.name == "dl":
                tag.children = tag.children[2:] + tag.children[:2]
            elif tag.name == "tbody" and not tag.find("row"):
                tag.children.reverse()


def cut_prices(edition: Edition, was: Callable[[str], Tag], share: float = 1) -> None:
    """A sale: the price of the last run stays, as the former one, before the new."""
    for page, row, item in edition.rows():
        if edition.rng.random() < share:
            (tag,) = row.find("price")
            old = tag.text
            price = round(float(old[1:]) * edition.rng.uniform(0.6, 0.9), 2)
            tag.children = [f"{old[0]}{price:.2f}"]
            item["price"] = tag.text if isinstance(item["price"], str) else price
            page.swap(tag, was(old), " ", tag)


def decoy(edition: Edition) -> None:
    cut_prices(edition, lambda old: Tag("del.price.was", old))


def decoy_on_some(edition: Edition) -> None:
    cut_prices(edition, lambda old: Tag("span.price.price--old", old), 0.4)


def list_price(edition: Edition) -> None:
    """The price stays as it is, and a higher one takes over its class."""
    for page, row, _ in edition.rows():
        (tag,) = row.find("price")
        tag.classes = ["amount"]
        page.swap(tag, Tag("s.price", f"{tag.text[0]}{float(tag.text[1:]) * 1.3:.2f}"), " ", tag)


def new_values(edition: Edition) -> None:
    edition.change_values(1)


def some_changes(edition: Edition) -> None:
    edition.change_values(0.25)
    edition.replace_items(2, 2)


def remove(field: str, edition: Edition) -> None:
    edition.removed.add(field)
    for page in edition.pages.values():
        for tag in (*page.find(field), *page.find(f"{field} heading")):
            parent = page.parent_of(tag)
            if tag.name == "dd":
                del parent.children[parent.children.index(tag) - 1]
            page.swap(parent if tag.name == "td" and len(parent.children) == 2 else tag)


def without(field: str) -> Change:
    return partial(remove, field)


REDESIGNS: list[Redesign] = [
    *(("classes renamed", kind, (renamed,)) for kind in KINDS),
    *(("classes hashed", kind, (some_changes, hashed)) for kind in KINDS),
    *(("wrappers added", kind, (wrapped,)) for kind in (SHOP, PRODUCT, NEWS, RECIPE)),
    ("table to cards", JOBS, (cards,)),
    ("table to cards, new values", JOBS, (new_values, cards)),
    ("table to cards, hashed", JOBS, (some_changes, cards, hashed)),
    *(("fields reordered", kind, (reordered,)) for kind in (JOBS, PRODUCT, RECIPE)),
    *(("fields reordered, new values", kind, (new_values, reordered)) for kind in (JOBS, RECIPE)),
    *(("old price as a decoy", kind, (decoy,)) for kind in (SHOP, PRODUCT)),
    *(("old price on some", kind, (decoy_on_some,)) for kind in (SHOP, PRODUCT)),
    *(("old price, hashed", kind, (decoy, hashed)) for kind in (SHOP, PRODUCT)),
    *(("list price added", kind, (list_price,)) for kind in (SHOP, PRODUCT)),
    *(("new values, renamed", kind, (new_values, renamed)) for kind in (SHOP, PRODUCT, NEWS, RECIPE)),
    *(("new values, hashed", kind, (new_values, hashed)) for kind in (SHOP, PRODUCT, NEWS, RECIPE)),
    ("price removed", SHOP, (without("price"),)),
    ("price removed, hashed", PRODUCT, (without("price"), hashed)),
    ("column removed", JOBS, (without("company"),)),
    ("author removed, renamed", NEWS, (without("author"), renamed)),
    ("time removed, hashed", RECIPE, (without("minutes"), hashed)),
]
