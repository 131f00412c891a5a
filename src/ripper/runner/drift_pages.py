"""Signs that a selector now picks up the wrong thing, which the values alone would not give away."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ripper.extract.landmarks import FORMER, signature
from ripper.extract.spec import Field
from ripper.extract.text import visible_text
from ripper.runner.drift_fields import pair_up
from ripper.runner.drift_rows import Row, in_place
from ripper.runner.drift_values import commonest, is_blank, share_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_ELEMENTS_SEARCHED = 1500


class Pick(NamedTuple):
    """The element that a field took its value from."""

    row: Row
    node: LexborNode

    @property
    def label(self) -> str | None:
        return self.row.sheet.label(self.node)

    @property
    def qualifiers(self) -> frozenset[str]:
        return self.row.sheet.qualifiers(self.node)

    @property
    def look(self) -> tuple[object, ...]:
        """What tells it from other elements without reading it."""
        parent = self.node.parent
        return signature(self.node), parent and signature(parent)


def picks(rows: Sequence[Row], field: Field) -> list[Pick]:
    return [Pick(row, node) for row in rows if (node := row.source(field)) is not None]


def usual_label(found: Sequence[Pick]) -> str | None:
    label, share = commonest(pick.label for pick in found)
    return label if share.rate >= 0.7 else None


def paired_rows(before: Sequence[Row], now: Sequence[Row], fields: Sequence[Field]) -> list[tuple[Row, Row]]:
    pairs = pair_up([row.record(fields) for row in before], [row.record(fields) for row in now])
    return [(before[one], now[other]) for one, other in pairs]


def wrong_pick(
    was: Field, field: Field, before: Sequence[Row], now: Sequence[Row], pairs: Sequence[tuple[Row, Row]]
) -> str | None:
    """Why `field` seems to read another thing in the rows `now` than `was` did in the rows `before`."""
    old, new = picks(before, was), picks(now, field)
    if field.many or field.fields is not None or not old or not new:
        return None
    looks = {pick.look for pick in old}
    return _struck(old, new) or _relabelled(old, new) or _displaced(was, field, pairs, looks)


def _struck(old: Sequence[Pick], new: Sequence[Pick]) -> str | None:
    former = [pick for pick in new if FORMER in pick.qualifiers and len(visible_text(pick.node)) < 60]
    if former and not any(FORMER in pick.qualifiers for pick in old):
        return f'reads a former or struck-out value, such as "{visible_text(former[0].node)}"'
    return None


def _relabelled(old: Sequence[Pick], new: Sequence[Pick]) -> str | None:
    label = usual_label(old)
    strays = [pick for pick in new if pick.label != label]
    if label is None or 2 * len(strays) < len(new):
        return None
    stray = strays[0]
    # A caption may be reworded. It is drift when the old caption is still there, on something else.
    for node in _elements(stray.row):
        if node.mem_id != stray.node.mem_id and stray.row.sheet.label(node) == label and visible_text(node):
            if visible_text(stray.node) in visible_text(node) or any(
                pick.label == stray.label for pick in old
            ):
                return None
            now = f'what is labelled "{stray.label}"' if stray.label else "something else"
            return f'reads {now}, and read what is labelled "{label}"'
    was = frozenset().union(*(pick.qualifiers for pick in old))
    if stray.label and usual_label(new) and stray.qualifiers - was:
        return f'reads what is labelled "{stray.label}", and read what is labelled "{label}"'
    return None


def _displaced(
    was: Field, field: Field, pairs: Sequence[tuple[Row, Row]], looks: Collection[tuple[object, ...]]
) -> str | None:
    """The selector has found something new, and what it used to find is still there."""
    changed = [
        (old, new)
        for old, new in pairs
        if not is_blank(value := new.value(field)) and old.value(was) != value
    ]
    if not changed or len(changed) < 0.25 * len(pairs):
        return None
    moved = share_of(_is_displaced(was, field, old, new, looks) for old, new in changed[:8])
    if moved.rate < 0.75:
        return None
    old, new = changed[0]
    return f'reads another element, with "{new.value(field)!s:.40}" in place of "{old.value(was)!s:.40}"'


def _is_displaced(
    was: Field, field: Field, old: Row, new: Row, looks: Collection[tuple[object, ...]]
) -> bool:
    before, node, value = old.source(was), new.source(field), old.value(was)
    if before is None or node is None or is_blank(value):
        return False
    pick, found, reading = Pick(new, node), new.matches(field), in_place(field)
    crowded = len(found) > len(old.matches(was))
    if pick.look not in looks and crowded and any(Pick(new, other).look in looks for other in found):
        return True
    if len(str(value)) < 3 or (pick.label and pick.label == old.sheet.label(before)):
        return False

    def holders(row: Row, nodes: Sequence[LexborNode]) -> int:
        holding = (node for node in nodes if row.at(node).value(reading) == value)
        return sum(FORMER not in row.sheet.qualifiers(node) for node in holding)

    if crowded and holders(new, found):
        return True
    unchanged = pick.look in looks and _place(node) == _place(before)
    by_position = field.selection.css is None or ":" in field.selection.css.source
    return (by_position or not unchanged) and bool(holders(new, _elements(new)))


def _place(node: LexborNode) -> int:
    count, before = 0, node.prev
    while before is not None:
        count, before = count + before.is_element_node, before.prev
    return count


def _elements(row: Row) -> list[LexborNode]:
    return row.node.css("body *:not(script, style)")[:_ELEMENTS_SEARCHED]
