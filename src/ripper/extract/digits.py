"""Decides what stands between digits that markup holds apart, for `text`.

Style sheets are not read, so `<span>19</span><span>99</span>` may be a price with small cents, and the 3 of
`1,204<sup>3</sup>` a footnote. Joined, each would be a number that the page does not show.
"""

from __future__ import annotations

import re

# What lies between two texts. They are bits in a plain int, since enum.Flag is slow to combine.
OPENED = 1
CLOSED = 2
APART = 4  # an edge of anything but plain emphasis
BLOCK = 8
RAISED = 16
LOWERED = 32
CENTS = 64  # the start of an element that cents are usually written in
LINK = 128

STARTS = frozenset("+-−.,")  # with digits, the first characters for which `joined` needs to be asked
SUPERSCRIPT = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")

_SUBSCRIPT = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_TWO_DIGITS = re.compile(r"[.,]?\d\d(?![\d.,])")
_DECIMAL_MARKS = (".", ",")


def joined(before: str, after: str, gap: int, *, for_number: bool) -> tuple[bool, str]:
    """Return whether to drop the white space that `before` ends with, and the text to write for `after`.

    With `for_number`, separate numbers are parted by " | ", since a space alone could group thousands.
    """
    left, right = before.rstrip(), after.lstrip()
    ends_in_mark = left.endswith(_DECIMAL_MARKS)
    if not (left[:-1].rstrip() if ends_in_mark else left)[-1:].isdecimal():
        return False, after
    if ends_in_mark != right.startswith(_DECIMAL_MARKS) and _are_cents(right, gap):
        return for_number, right if for_number else after
    if gap & (RAISED | LOWERED) and not gap & BLOCK and right.lstrip("+-−")[:1].isdecimal():
        if for_number:
            return False, f" | {right}"
        return False, after.translate(SUPERSCRIPT if gap & RAISED else _SUBSCRIPT)
    if ends_in_mark or not right[0].isdecimal():
        return False, after
    if for_number:
        return False, f" | {right}"
    return False, f" {after}" if are_apart(gap) else after


def are_apart(gap: int) -> bool:
    """One edge of plain emphasis, as in a search result's <b>20</b>26, is inside a word. Others part two."""
    return bool(gap & APART or (gap & OPENED and gap & CLOSED))


def _are_cents(text: str, gap: int) -> bool:
    return bool(gap & CENTS and not gap & (BLOCK | LINK) and _TWO_DIGITS.match(text))
