"""Counts through a list by a page number or an offset, and decides where it ends. It does no I/O.

For each number that `advance` gives, the caller reports the page with `take` or `take_refusal`. Servers end a
list with an empty page, a repeated one or an error, and each of these can also mean that rows were lost. The
list's own `ListHints` settle that where there are any, and otherwise one more request does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import takewhile

from ripper.extract.list_hints import ListHints

_NO_SUCH_PAGE = (404, 410)
_BAD_NUMBER = (400, 416, 422)  # as WordPress answers, but so does an API that has a limit on paging
UNREAD_PAGES_PASSED = 3  # in a row
EMPTY_PAGES_PASSED = 3  # in a row, while the list says that there is more
EMPTY_PAGES_PASSED_IF_SURE = 20  # while it gives both a next page and a total


class CutShort(Exception):
    """The list has rows that cannot be reached. The message goes on from the latest page's URL."""


class _Outcome(Enum):
    NEW = auto()
    REPEAT = auto()
    EMPTY = auto()
    REFUSED = auto()
    ERROR = auto()
    UNREAD = auto()


@dataclass
class PageCounter:
    param: str
    step: int
    position: int | None = None  # of the latest page. None for a first page that has no parameter
    read: int = 0  # rows, without repeats
    seems_ignored: bool = False  # every number gave the first page, which may also be the only one
    _outcome: _Outcome = _Outcome.EMPTY
    _rows_seen: set[int] = field(default_factory=set)
    _pages_seen: set[int] = field(default_factory=set)
    # Of the latest page that had new rows.
    _last_position: int = 0
    _size: int = 0
    _hints: ListHints = field(default_factory=ListHints)
    # Of all of them.
    _pages: int = 0
    _largest: int = 0
    _first_total: int | None = None
    # Of the pages since.
    _empty_hints: ListHints = field(default_factory=ListHints)
    _empty_pages: int = 0
    _refusal: str | None = None  # a page that may be a hole, while the one after it is looked at
    _refusal_fate: str = "is missing"
    _unread_pages: int = 0
    _has_gap: bool = False
    _is_uneven: bool = False  # a page before the last was short, so the server may leave rows out

    def take(self, rows: Sequence[int], looks: Sequence[int], hints: ListHints) -> int | None:
        """Return how many of a page's first rows have been read before, or None if it has no new one.

        `rows` has a hash for each row. A page with one of the `looks` of an earlier page is a repeat too,
        although its rows differ in something like a token.
        """
        is_repeat = self._rows_seen.issuperset(rows) or not self._pages_seen.isdisjoint(looks)
        if not rows:
            self._outcome, self._empty_hints = _Outcome.EMPTY, hints
            self._empty_pages += 1
            return None
        if is_repeat:
            self._outcome = _Outcome.REPEAT
            self.seems_ignored = self._pages == 1 and len(rows) == self._size
            return None
        # A list that shows equal rows side by side may well have them on both sides of a page break.
        may_overlap = len(set(rows)) == len(rows) or (self.step > 1 and self._stride() < len(rows))
        known = len(list(takewhile(self._rows_seen.__contains__, rows))) if may_overlap else 0
        self._rows_seen.update(rows)
        self._pages_seen.update(looks)
        self._has_gap |= bool(self._empty_pages)
        self._is_uneven |= self._size < self._largest or 0 < self._largest < len(rows)
        self._outcome, self._hints, self._empty_pages, self.seems_ignored = _Outcome.NEW, hints, 0, False
        self._size, self._largest = len(rows), max(len(rows), self._largest)
        self._first_total = self._first_total or hints.total
        self._pages, self._unread_pages = self._pages + 1, 0
        self.read += len(rows) - known
        return known

    def take_refusal(self, status: int) -> bool:
        """Return whether an error status may be the end of the list. If not, it is a failure as usual."""
        looks_complete = self._has_more() is False or self._size < self._largest or self._refusal
        if status not in _NO_SUCH_PAGE and not (status in _BAD_NUMBER and looks_complete):
            return False
        self._outcome = _Outcome.REFUSED
        return True

    def take_error(self) -> None:
        """Note that the empty page just taken states an error. Like a 404, that may be the end or a hole."""
        self._outcome = _Outcome.ERROR

    def pass_over(self) -> None:
        """Note a page whose rows were not read, as when the document routes its error on to the next page."""
        self._outcome = _Outcome.UNREAD
        self._unread_pages += 1

    def advance(self, seems_to_go_on: Callable[[int, int], bool] = lambda *_: False) -> int | None:
        """Move to the number to request next, or return None at the end. Raises CutShort.

        `seems_to_go_on` is asked at an empty page, with its number and the rows read. It may be wrong, since
        it only makes the counter look at one more page.
        """
        following: int | None
        if self._outcome is _Outcome.NEW:
            following = self._after_new_rows()
        elif self._outcome is _Outcome.UNREAD:
            following = self._after_unread_page()
        elif self._refusal or not self._pages or self._has_more() is False:
            self.seems_ignored = False
            return None
        elif self._outcome in (_Outcome.REFUSED, _Outcome.ERROR):
            following = self._after_refusal()
        elif self._outcome is _Outcome.REPEAT:
            following = self._after_repeat()
        else:
            following = self._after_empty_page(seems_to_go_on)
        self.position = following
        return following

    def loss(self) -> str | None:
        """At the end, how it is known that an empty page in the middle should have had rows."""
        total = self._hints.total
        if self._has_gap and not self._is_uneven and total and self.read < total == self._first_total:
            return f"a page in its middle was empty, and {self._promise()}"
        return None

    def shortfall(self) -> str | None:
        """At the end, why rows may be missing although nothing failed."""
        total, first = self._hints.total, self._first_total
        if total and first and total < first:
            return f"it shrank from {first:,} to {total:,} rows while it was read"
        if total and total > self.read and (self._has_gap or self._hints.has_next is not False):
            return f"it counts {total:,} rows, and gave {self.read:,}"
        return None

    def _after_new_rows(self) -> int:
        if self._refusal:
            raise CutShort(f"has rows, but the page before it, {self._refusal}, {self._refusal_fate}")
        self._last_position = self.position or 0
        # The server's pages may be smaller than `step`. With no number yet, pages may begin at 0 or at 1.
        return self._last_position + min(self.step, self._size)

    def _after_unread_page(self) -> int:
        if self._unread_pages > UNREAD_PAGES_PASSED:
            raise CutShort(f"was not read, nor were the {UNREAD_PAGES_PASSED} pages before it")
        return (self.position or 0) + self.step

    def _after_refusal(self) -> int:
        if self._has_more():
            fate = "gives an error and has no rows" if self._outcome is _Outcome.ERROR else "is missing"
            raise CutShort(f"{fate}, though {self._promise()}")
        return self._look_beyond("is missing")

    def _look_beyond(self, fate: str) -> int:
        """The page after one that may be the end. Rows there would show that it is a hole."""
        self._refusal, self._refusal_fate = f"{self.param}={self.position}", fate
        return self._next_whole_step()

    def _after_repeat(self) -> int | None:
        # Page 1 may be another name for the first, and a server may round an offset down.
        if self.position == self.step == 1 or self._stride() < self.step:
            return self._next_whole_step()
        if self._has_more() and self.seems_ignored:
            raise CutShort(f"gives the first page again, though {self._promise()}: {self.cure}")
        if self._has_more() and self._hints.total:
            raise CutShort(f"gives rows that were read before, though {self._promise()}")
        return None

    def _after_empty_page(self, seems_to_go_on: Callable[[int, int], bool]) -> int | None:
        says_next, total = self._empty_hints
        if self._empty_hints == ListHints() and self._hints.has_next and self._hints.total:
            raise CutShort(f"has no rows, though {self._promise()}")  # such as an error that came as a 200
        is_short_of_total = (total or 0) > self.read
        may_go_on = says_next if says_next is not None else is_short_of_total
        most = EMPTY_PAGES_PASSED_IF_SURE if says_next and is_short_of_total else EMPTY_PAGES_PASSED
        if may_go_on:
            return self._next_whole_step() if self._empty_pages <= most else None
        if self._has_more() or seems_to_go_on(self.position or 0, self.read):
            return self._look_beyond("is empty")
        return None

    @property
    def cure(self) -> str:
        return (
            f'the server seems to ignore "{self.param}". Check its name, and whether it belongs in the body'
        )

    def _stride(self) -> int:
        return (self.position or 0) - self._last_position

    def _next_whole_step(self) -> int:
        return self._last_position + (self._stride() // self.step + 1) * self.step

    def _has_more(self) -> bool | None:
        """Whether the latest page with new rows says that more follow, or None if it does not say."""
        has_next, total = self._hints
        if has_next is False or (total and self.read >= total):
            return False
        return True if has_next or total else None

    def _promise(self) -> str:
        total = self._hints.total
        return (
            f"the list counts {total:,} rows and has given {self.read:,}"
            if total
            else "the list names a next page"
        )
