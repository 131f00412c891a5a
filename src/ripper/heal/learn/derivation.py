"""Deriving an `html:extract` config from examples of what one page shows. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

from ripper.drift.landmarks import FORMER, ancestors, children, shares_a_class, signature
from ripper.drift.pages import Pick
from ripper.drift.rows import Row, Sheet
from ripper.drift.values import commonest, hashable, is_blank, kind_of
from ripper.errors import Fault, InputError, NodeError
from ripper.extract.spec import Field
from ripper.extract.text import visible_text
from ripper.heal.learn.examples import FieldExample, not_found, places_of
from ripper.heal.patch import Config
from ripper.heal.selectors.candidates import row_selectors
from ripper.heal.selectors.fields import Options, field_of, options_for, read_at, shortest
from ripper.heal.selectors.rows import is_advert, is_alike, rows_by
from ripper.heal.selectors.value_search import Occurrence, TextIndex, is_cut_short
from ripper.page import Page

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_PLACES_TRIED = 12
_SELECTORS_TRIED = 80
_ROWS_TRIED = 100


@dataclass(frozen=True)
class _Found:
    wanted: FieldExample
    places: list[list[Occurrence]]  # for each of its values


def learn_config(page: Page, examples: Sequence[FieldExample], others: Sequence[Page] = ()) -> Config:
    """`others` are more pages of the list, to check on. Raises InputError for examples that are not there."""
    whole, texts = Sheet(page).whole, TextIndex()
    if whole.sheet.document.is_json:
        cure = 'Write its fields by hand, as {"jmespath": "name"}: they are the keys that you see.'
        raise InputError(Fault(f"{page.url} is JSON, and learning needs HTML.", cure))
    found = [_Found(each, [places_of(value, whole, texts) for value in each.values]) for each in examples]
    faults = [
        not_found(each.wanted.name, value, whole, texts)
        for each in found
        for value, places in zip(each.wanted.values, each.places, strict=True)
        if not places
    ]
    if faults:
        raise InputError(*faults)
    more = [Sheet(other).whole for other in others]
    lists = [] if _is_about_one_thing(whole, found) else list(_lists(whole, more, found))
    if lists:
        return max(lists, key=lambda each: each[0])[1]
    return {"fields": _detail(whole, found)}


def _is_about_one_thing(page: Row, found: Sequence[_Found]) -> bool:
    headings = [each.mem_id for each in page.node.css("h1")]
    inside = (
        each.mem_id
        for one in found
        for place in one.places[0]
        for each in (place.node, *ancestors(place.node))
    )
    return len(headings) == 1 and headings[0] in inside


def _detail(page: Row, found: Sequence[_Found]) -> dict[str, Any]:
    anchor = min(found, key=lambda each: len(each.places[0])).places[0][0].node
    fields = {}
    for each in found:
        nearest = min(_distance(anchor, place.node) for place in each.places[0])
        places = [
            place._replace(cost=place.cost + (_distance(anchor, place.node) - nearest) / 2)
            for place in each.places[0]
        ]
        best = _field(page, [page], each, places)
        if best is None:
            cause = "its values are on the page, but no one selector finds them all."
            raise InputError(
                Fault(cause, "Give values of one list, or one value.", f'example "{each.wanted.name}"')
            )
        fields[each.wanted.name] = shortest(best[1])
    return fields


def _distance(one: LexborNode, other: LexborNode) -> int:
    """How many steps up from `one` the two meet."""
    around = {each.mem_id for each in (other, *ancestors(other))}
    return next(at for at, each in enumerate((one, *ancestors(one))) if each.mem_id in around)


def _inside(box: LexborNode, places: Sequence[Occurrence]) -> list[Occurrence]:
    """The places in `box` or, failing that, in the element that completes it, as a <dd> does a <dt>."""
    for each in filter(None, (box, _sequel(box))):
        if found := [place for place in places if _distance(each, place.node) == 0]:
            return found
    return []


def _sequel(box: LexborNode) -> LexborNode | None:
    after = box.next
    while after is not None and not after.is_element_node:
        after = after.next
    if after is None or box.parent is None or (signature(after) == signature(box) and is_alike(box, after)):
        return None
    siblings = children(box.parent)
    pairs = sum((signature(a), b.tag) == (signature(box), after.tag) for a, b in pairwise(siblings))
    return after if pairs > 1 else None


def _options(own: Row, place: Occurrence, *, many: bool) -> list[tuple[float, Options]]:
    if own.scope is None or _distance(own.node, place.node) == 0 or (sequel := _sequel(own.node)) is None:
        return sorted(options_for(own, place.node, place.reading, many=many), key=lambda each: each[0])
    inner = _options(own.at(sequel), place, many=many)
    return [
        (cost + 2, {**each, "css": f"+ {sequel.tag} {each.get('css', '')}".strip()}) for cost, each in inner
    ]


def _lists(page: Row, more: Sequence[Row], found: Sequence[_Found]) -> Iterator[tuple[float, Config]]:
    """Each reading of the examples as one row of a list, with how much speaks for it."""
    seen: set[int] = set()
    for place in min(found, key=lambda each: len(each.places[0])).places[0][:_PLACES_TRIED]:
        boxes = [
            each for each in (place.node, *ancestors(place.node)) if each.tag not in ("html", "body", "head")
        ]
        boxes = [box for box in boxes if all(_inside(box, each.places[0]) for each in found)]
        for height, box in enumerate(boxes[:6]):
            if box.mem_id in seen:
                break
            seen.add(box.mem_id)
            if learned := _list_at(page, more, box, found):
                yield learned[0] - height / 100 - place.cost, learned[1]


def _list_at(
    page: Row, more: Sequence[Row], box: LexborNode, found: Sequence[_Found]
) -> tuple[float, Config] | None:
    peers = _peers(page, box)
    if len(peers) < 2:
        return None
    own, rows = page.at(box), [page.at(each) for each in peers[:_ROWS_TRIED]]
    first = [_field(own, rows, each, _inside(box, each.places[0])) for each in found]
    fields = [field_of(each[1]) for each in first if each]
    if None in first or None in fields:
        return None
    filled = [sum(not is_blank(page.at(each).value(field)) for field in fields if field) for each in peers]
    peers = [each for each, count in zip(peers, filled, strict=True) if 2 * count >= len(fields)]
    css = _rows_selector(page, box, peers) if len(peers) > 1 else None
    if css is None or _is_table_of_facts(rows, fields):
        return None
    rows = [
        *rows_by(page, css)[:_ROWS_TRIED],
        *(row for other in more for row in rows_by(other, css)[:_ROWS_TRIED]),
    ]
    best = [_field(own, rows, each, _inside(box, each.places[0])) for each in found]
    config = {
        each.wanted.name: shortest(_forgiving(one[1], rows))
        for each, one in zip(found, best, strict=True)
        if one
    }
    score = sum(one[0] for one in best if one) / len(found) - len(css) / 200
    return (
        (score + min(len(peers), 50) / 100 * score, {"each": css, "fields": config})
        if None not in best
        else None
    )


def _peers(page: Row, box: LexborNode) -> list[LexborNode]:
    """The elements that stand where `box` does and are built like it: its siblings, and cousins in a grid."""

    def path(node: LexborNode) -> list[tuple[str | None, set[str]]]:
        return [(each.tag, set(signature(each)[1].split())) for each in ancestors(node)]

    home = path(box)

    def is_near(node: LexborNode) -> bool:
        other = path(node)
        return len(other) == len(home) and all(
            a[0] == b[0] and (a[1] & b[1] or a[1] == b[1] or a[0] == "tr")
            for a, b in zip(home, other, strict=True)
        )

    own = set(signature(box)[1].split())
    nodes = [each for each in page.node.css("*") if each.tag == box.tag and is_near(each)]
    nodes = [
        each
        for each in nodes
        if (own & set(signature(each)[1].split()) and (children(each) or not children(box)))
        or is_alike(box, each)
    ]
    return [
        each
        for each in nodes
        if each.mem_id == box.mem_id or (not is_advert(each) and _is_same_cell(box, each))
    ]


def _is_same_cell(box: LexborNode, other: LexborNode) -> bool:
    """Cells of a table, or parts of a card, are no list of like things: their rows may be."""
    if box.tag in ("td", "th", "dd") and box.parent is not None and other.parent is not None:
        return bool(children(box)) and len(box.css("*")) > 3
    return len(box.css("*")) > 1 or (
        signature(box) == signature(other)
        and (box.tag in ("li", "a", "dt", "h2", "h3", "h4") or bool(signature(box)[1]))
    )


def _is_table_of_facts(rows: Sequence[Row], fields: Sequence[Any]) -> bool:
    """Rows such as "Weight: 2 kg" and "Colour: blue" describe one thing."""
    for field in fields:
        nodes = [(row, node) for row in rows[:10] if (node := row.source(field)) is not None]
        labels = {row.sheet.label(node) for row, node in nodes}
        captioned = all(
            row.node.css_first("th, dt, label") or ":" in visible_text(row.node) for row, _ in nodes
        )
        if len(fields) == 1 and None not in labels and len(labels) == len(nodes) and captioned:
            return True
    return False


def _rows_selector(page: Row, box: LexborNode, peers: Sequence[LexborNode]) -> str | None:
    wanted = {each.mem_id for each in peers}
    best: tuple[int, str] | None = None
    for _, css in row_selectors(box, None):
        got = {row.node.mem_id for row in rows_by(page, css)}
        wrong = len(got ^ wanted) if len(got) < 300 else len(got - wanted)
        if box.mem_id in got and (best is None or wrong < best[0]):
            best = wrong, css
        if best and not best[0]:
            break
    return best[1] if best and best[0] <= len(wanted) / 4 else None


def _field(
    own: Row, rows: Sequence[Row], found: _Found, places: Sequence[Occurrence]
) -> tuple[float, Options] | None:
    """The field that reads the example in `own` and the most like it in other rows, with its score."""
    later = [_inside(own.node, each) for each in found.places[1:]]
    many = bool(later) and all(later)
    best: tuple[float, Options] | None = None
    for place in sorted(places, key=lambda each: each.cost)[:_PLACES_TRIED]:
        for cost, options in _options(own, place, many=many)[:_SELECTORS_TRIED]:
            price = (cost + place.cost) / 10
            if best and 10 - price <= best[0]:
                break
            options = {**options, "all": True} if many else options
            score = _score(own, rows, found, place, options)
            if score is not None and (best is None or 10 * score - price > best[0]):
                best = 10 * score - price, options
    return best


def _score(own: Row, rows: Sequence[Row], found: _Found, place: Occurrence, options: Options) -> float | None:
    """Up to 1, for a field that reads the same kind of thing in every row."""
    field = field_of(options)
    if field is None:
        return None
    values = [row.value(field) for row in rows]
    pool = own.value(field) if field.many else values
    if not all(
        any(read_at(own, each.node, each.reading) in pool for each in places) for places in found.places[1:]
    ):
        return None
    example, model = read_at(own, place.node, place.reading), Pick(own, place.node)
    if field.many:
        sections = {_section(each.node) for places in found.places for each in places}
        strays = [
            node
            for node in own.matches(field)
            if _distance(place.node, node) > 2
            or not shares_a_class(node, place.node)
            or _section(node) not in sections
        ]
        return sum(map(bool, values)) / len(rows) - len(strays)
    picks = [
        (value, Pick(row, node))
        for row, value in zip(rows, values, strict=True)
        if not is_blank(value) and (node := row.source(field)) is not None
    ]
    label, share = commonest(pick.label for _, pick in picks)
    labelled = model.label is not None and label == model.label and share.hits > 1
    score = 0.0
    for value, pick in picks:
        wrong = (FORMER in pick.qualifiers) != (FORMER in model.qualifiers) or (
            labelled and pick.label != label
        )
        unlike = kind_of(value) != kind_of(example) and signature(pick.node) != signature(model.node)
        stranger = bool(signature(model.node)[1]) and not shares_a_class(pick.node, model.node)
        cut_short = is_cut_short(value)
        score += (
            -2
            if wrong
            else -0.5
            if unlike or stranger
            else 0.3
            if cut_short or kind_of(value) != kind_of(example)
            else 1
        )
    constant = len(picks) > 2 and len({hashable(value) for value, _ in picks}) == 1
    return score / len(rows) - 0.02 * constant


def _section(node: LexborNode) -> int | None:
    """The nearest <h2> before an element. Lists under two, as ingredients and method, are two lists."""
    for each in (node, *islice(ancestors(node), 2)):
        before = each.prev
        while before is not None and before.tag != "h2":
            before = before.prev
        if before is not None:
            return before.mem_id
    return None


def _forgiving(options: Options, rows: Sequence[Row]) -> Options:
    """A price that says "Sold out" in one row must be null there, and not fail the page."""
    if "as" not in options or "regex" in options:
        return options
    for each in (options, {**options, "regex": r".*\d.*"}, {**options, "regex": r"\d+(?:[.,]\d+)*"}):
        if (field := field_of(each)) and not any(_fails(row, field) for row in rows):
            return each
    return options


def _fails(row: Row, field: Field) -> bool:
    try:
        row.sheet.reader.value(field, row.scope)
    except NodeError:
        return True
    return False
