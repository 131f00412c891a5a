"""One state of a generated site: its items, the pages that show them, and the true records."""

from __future__ import annotations

from collections.abc import Iterable
from random import Random

from benchmarks.redesigns.markup import Tag
from benchmarks.redesigns.sites import Item, Kind

ROWS_A_PAGE, LIST_ITEMS, DETAIL_ITEMS = 10, 28, 12


class Edition:
    """To alter a site, change `items` and call `draw`, and only then edit `pages`.

    An edit to a page that changes a value must change `items` too, since the true records come from there.
    """

    def __init__(self, kind: Kind, seed: int) -> None:
        self.kind, self.rng = kind, Random(seed)
        self._made = LIST_ITEMS if kind.listing else DETAIL_ITEMS
        self.items = {number: kind.item(self.rng, number) for number in range(self._made)}
        self.start = ["/"] if kind.listing else [f"/item/{number}" for number in self.items]
        self.removed: set[str] = set()
        self.draw()

    def draw(self) -> None:
        self.pages: dict[str, Tag] = {}
        self.shown: dict[str, list[Item]] = {}
        items = list(self.items.values())
        if self.kind.listing is None:
            for number, item in self.items.items():
                self._add(f"/item/{number}", [item], self.kind.draw(item))
            return
        paths = ["/", *(f"/page/{n}" for n in range(2, (len(items) - 1) // ROWS_A_PAGE + 2))]
        for at, path in enumerate(paths):
            rows = items[at * ROWS_A_PAGE :][:ROWS_A_PAGE]
            pager = Tag(
                "nav.pager",
                Tag("a.previous", "Previous", href=paths[at - 1]) if at else None,
                *(
                    Tag("a.number", str(n + 1), href=to) if n != at else Tag("span.number", str(n + 1))
                    for n, to in enumerate(paths)
                ),
                Tag("a.next", "Next", href=paths[at + 1], field="next") if paths[at + 1 :] else None,
            )
            self._add(path, rows, self.kind.listing([self.kind.draw(item) for item in rows]), pager)

    def _add(self, path: str, items: list[Item], *content: Tag) -> None:
        links = (
            Tag("li", Tag("a", name, href=f"/{name.lower()}"))
            for name in ("Home", "About", "Help", "Contact")
        )
        self.shown[path] = items
        self.pages[path] = Tag(
            "html",
            Tag("head", Tag("title", "Example")),
            Tag(
                "body",
                Tag("header.top", Tag("ul.menu", *links), Tag("span.basket", "Basket: £0.00")),
                Tag("main.content", *content),
                Tag("footer.bottom", Tag("p", "Free delivery over £50.00. © 2026 Example Ltd")),
            ),
            lang="en",
        )

    def rows(self) -> Iterable[tuple[Tag, Tag, Item]]:
        """Each row with its page and its item, as (page, row, item)."""
        for path, page in self.pages.items():
            yield from (
                (page, row, item) for row, item in zip(page.find("row"), self.shown[path], strict=True)
            )

    def change_values(self, share: float) -> None:
        """Gives about `share` of the items new values in the fields that change from day to day."""
        for number, item in self.items.items():
            if self.rng.random() < share:
                fresh = self.kind.item(self.rng, number)
                item.update({name: fresh[name] for name in self.kind.volatile})
        self.draw()

    def replace_items(self, gone: int, new: int) -> None:
        """Removes `gone` random items and, on a site with a list, adds `new` ones at the top."""
        for number in self.rng.sample(sorted(self.items), gone):
            del self.items[number]
        if self.kind.listing:
            added = {
                number: self.kind.item(self.rng, number) for number in range(self._made, self._made + new)
            }
            self.items, self._made = added | self.items, self._made + new
        self.draw()

    def html(self) -> dict[str, str]:
        return {path: f"<!doctype html>{page}" for path, page in self.pages.items()}

    def truth(self, origin: str) -> dict[str, list[Item]]:
        """The records that a correct scraper gives, by URL."""

        def record(item: Item) -> Item:
            linked = {name: origin + item[name] for name in ("link", "image") if name in item}
            return item | linked | dict.fromkeys(self.removed)

        return {origin + path: [record(item) for item in items] for path, items in self.shown.items()}
