"""Measures how much text an element holds, for `main_content` and `boilerplate`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ripper.extract.document import ancestors
from ripper.extract.markdown.limits import MAX_MEASURED, check_size

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_SPACE_OR_CONTINUATION = b" \t\r\n" + bytes(range(0x80, 0xC0))  # the latter are the later bytes in UTF-8
_NODE_COST = 200  # visiting an element takes as long as reading this many characters


class Measure:
    """Remembers each element's size as it was when first asked. Text in the `skipped` does not count."""

    def __init__(self, skipped: Iterable[LexborNode] = ()) -> None:
        self._sizes: dict[int, tuple[int, int]] = {}
        self._work = 0
        by_id = {node.mem_id: node for node in skipped if node.first_child is not None}
        self._skipped = set(by_id)
        # By `mem_id`: how many of the letters in an element are skipped, and how many of those are in links.
        self._less_letters: Counter[int] = Counter()
        self._less_linked: Counter[int] = Counter()
        for node in by_id.values():
            around = self._around(node)
            if self._skipped.isdisjoint(each.mem_id for each in around):
                letters, linked = self._read(node)
                for each in around:
                    linked = letters if each.tag == "a" and "href" in each.attrs else linked
                    self._less_letters[each.mem_id] += letters
                    self._less_linked[each.mem_id] += linked

    def letters(self, node: LexborNode) -> int:
        return self._size(node)[0]

    def prose(self, node: LexborNode) -> int:
        """Return how many of the element's characters are not in links."""
        return self._size(node)[1]

    def is_menu(self, node: LexborNode) -> bool:
        return len(node.css("a")) > 1 and self.prose(node) * 2 < self.letters(node)

    def _size(self, node: LexborNode) -> tuple[int, int]:
        key = node.mem_id
        if key not in self._sizes:
            if self._skipped and any(each.mem_id in self._skipped for each in (node, *self._around(node))):
                return 0, 0
            letters, linked = self._read(node)
            letters -= self._less_letters[key]
            self._sizes[key] = (letters, max(0, letters - linked + self._less_linked[key]))
        return self._sizes[key]

    def _read(self, node: LexborNode) -> tuple[int, int]:
        letters = _length(node.text())
        links = node.css("a[href]") if letters else []
        self._spend(letters + len(links) * _NODE_COST)
        return letters, _length("".join([link.text() for link in links]))

    def _around(self, node: LexborNode) -> list[LexborNode]:
        around = list(ancestors(node))
        self._spend(len(around) * _NODE_COST)
        return around

    def _spend(self, work: int) -> None:
        self._work += work
        check_size(self._work, MAX_MEASURED, "characters in nested blocks", 'Use "select", not "main".')


def _length(text: str) -> int:
    """Count the characters that are not white space."""
    return len(text.encode(errors="ignore").translate(None, _SPACE_OR_CONTINUATION))
