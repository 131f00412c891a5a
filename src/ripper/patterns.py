"""Users' regexes, which are searched under the time limit in `limits`.

Use a `Pattern` wherever a user's regex meets scraped text. Python's `re` cannot be stopped, and a pattern as
plain as `.*x` takes it minutes on a long line. The `regex` package has the same syntax and takes a timeout.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from ripper import limits

if TYPE_CHECKING:
    import regex


@dataclass(frozen=True, slots=True)
class Pattern:
    """A regex that is known to be valid. Make one with `compile_pattern`. Each method raises LimitError."""

    pattern: str
    _compiled: regex.Pattern[str] = field(compare=False, repr=False)

    def search(self, text: str) -> regex.Match[str] | None:
        try:
            return self._compiled.search(text, timeout=limits.seconds_left())
        except (TimeoutError, MemoryError):
            raise self._too_slow(text) from None

    def finditer(self, text: str) -> Iterator[regex.Match[str]]:
        try:
            yield from self._compiled.finditer(text, timeout=limits.seconds_left())
        except (TimeoutError, MemoryError):
            raise self._too_slow(text) from None

    def sub(self, replacement: str, text: str, count: int = 0) -> str:
        try:
            return self._compiled.sub(replacement, text, count, timeout=limits.seconds_left())
        except (TimeoutError, MemoryError):
            raise self._too_slow(text) from None

    def _too_slow(self, text: str) -> limits.LimitError:
        return limits.LimitError(
            f'the regex "{self.pattern}" reached the limit of {limits.SECONDS:g} s a page, on a text of '
            f'{len(text):,} characters. Start it with "^" or a fixed word, and put no repeat inside another.'
        )


@lru_cache(maxsize=512)
def compile_pattern(source: str) -> Pattern:
    """Raises ValueError, which gives the reason, if `source` is not a valid regex."""
    import regex

    try:
        return Pattern(source, regex.compile(source, regex.VERSION0))
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from None
