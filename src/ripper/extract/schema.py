"""Reads a page's JSON-LD, microdata, RDFa and OpenGraph as one, for the option `schema`.

Each syntax gives descriptions of things. `vocabulary` puts their properties in the standard places,
`subject` says which describe the page's own thing, and this module joins those that describe the same one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ripper.errors import NodeError
from ripper.extract.jsonld import LinkedData, last_name, listed
from ripper.extract.jsonquery import JsonQuery
from ripper.extract.microdata import MICRODATA, RDFA, read_items
from ripper.extract.opengraph import described_by, read_tags
from ripper.extract.spec import Pick
from ripper.extract.subject import ELSEWHERE, Subject, alike, name_of, without_site
from ripper.extract.vocabulary import family_of, is_blank, standardised

if TYPE_CHECKING:
    from ripper.extract.document import Document

Thing = dict[str, Any]

# Things that have pages of their own. An Organization's `url` is always another page's, and that is no fault.
_PAGE_TYPES = family_of("product") | family_of("article") | family_of("event") | {"recipe", "jobposting"}
_MOST_THINGS = 50_000


@dataclass
class _Things:
    """The things of one type, and those of them that the page may be about."""

    every: list[Thing] = field(default_factory=list)
    own: list[Thing] = field(default_factory=list)
    is_evident: bool = False  # whether something points to `own`, other than that nothing speaks against it


class SchemaData:
    """The things that a page describes, in any syntax."""

    def __init__(self, document: Document) -> None:
        self._json_ld = document.linked_data
        self._syntaxes = [self._json_ld]
        tags = {} if document.is_json else read_tags(document.root)
        if not document.is_json:
            for syntax in (MICRODATA, RDFA):
                self._syntaxes.append(LinkedData(read_items(document.root, syntax, document.base)))
        self._open_graph = LinkedData([described_by(tags)])
        self._subject = Subject.of(document, tags)
        self._by_type: dict[str, _Things] = {}

    def select(self, kind: str, query: JsonQuery | None, pick: Pick) -> list[Any]:
        """Return the results of `query` on the things of a type, or the things if there is no query."""
        things = self._things(kind)
        is_list = pick is Pick.EACH or (pick is Pick.ALL and not things.is_evident)
        if pick is Pick.EACH and query is not None and things.is_evident:
            is_list = False  # the rows are parts of the page's own thing, such as its offers
        answers = [self._answer(query, thing) for thing in (things.every if is_list else things.own)]
        answers = [answer for answer in answers if answer]
        if not is_list and all(_agree(answer, answers[0], pick) for answer in answers):
            return answers[0] if answers else []
        return [] if pick is Pick.ONE else [value for answer in answers for value in answer]

    def doubt(self, kind: str) -> str | None:
        """Say why a value may be missing although the page has things of the type."""
        things = self._things(kind)
        if len(things.own) > 1:
            return (
                f'the page has {len(things.own)} of "{kind}", and no one value for them: use "each" or "all"'
            )
        if things.every and not things.own:
            return f'every "{kind}" here belongs to another page: use "each" or "all"'
        return None

    def holder_of(self, text: str) -> tuple[str, Thing]:
        """Return the first property that has this text, and its object. Both are empty if none has."""
        return self._holders.get(text, ("", {}))

    @cached_property
    def _holders(self) -> dict[str, tuple[str, Thing]]:
        holders: dict[str, tuple[str, Thing]] = {}
        for data in (*self._syntaxes, self._open_graph):
            for holder in data.objects():
                for name, value in holder.items():
                    if isinstance(value, str):
                        holders.setdefault(value, (name, holder))
        return holders

    def _answer(self, query: JsonQuery | None, thing: Thing) -> list[Any]:
        results = [thing] if query is None else self._json_ld.search(query, thing)
        return [each for each in results if not is_blank(each)]

    def _things(self, kind: str) -> _Things:
        kind = last_name(kind).casefold()
        if kind not in self._by_type:
            self._by_type[kind] = self._gather(kind)
        return self._by_type[kind]

    def _gather(self, kind: str) -> _Things:
        things = _Things()
        for data in self._syntaxes:
            described = self._described(data, kind)
            best = max((weight for _, weight in described), default=ELSEWHERE)
            own = [thing for thing, weight in described if weight == best != ELSEWHERE]
            _add(things, [thing for thing, _ in described], own, is_evident=best > 0)
        for thing, _ in self._described(self._open_graph, kind):
            if len(things.own) == 1 and (things.is_evident or _may_be_same(things.own[0], thing)):
                _complete(things.own[0], thing)
            elif not things.every or (not things.is_evident and "offers" in thing):
                things = _Things([thing, *things.every], [thing], is_evident=True)
        return things

    def _described(self, data: LinkedData, kind: str) -> list[tuple[Thing, int]]:
        """Return one syntax's things of a type, each with the evidence that the page is about it."""
        found = data.of_types(family_of(kind))
        if len(found) > _MOST_THINGS:
            raise NodeError(
                f"the page describes more than {_MOST_THINGS:,} things of the type", kind="invalid"
            )
        described: list[tuple[Thing, int]] = []
        named: dict[str, Thing] = {}
        for written in found:
            thing = standardised(written, data)
            name = name_of(thing) or str(thing.get("@id", ""))
            if name in named and _is_repeat(named[name], thing):
                _complete(named[name], thing)
                continue
            if name:
                named[name] = thing
            weight = self._subject.weigh(thing, is_listed=id(written) in data.listed_ids)
            described.append((thing, weight if kind in _PAGE_TYPES else max(weight, 0)))
        return described


def _add(things: _Things, described: list[Thing], own: list[Thing], *, is_evident: bool) -> None:
    """Join one more syntax's descriptions to `things`. `own` are those that may be of the page's thing."""
    known = {key: thing for thing in reversed(things.every) for key in _keys(thing)}
    joined: dict[int, Thing] = {}  # what each description became
    for thing in described:
        same = next((known[key] for key in _keys(thing) if key in known), None)
        if same is not None and _differ(same, thing, "sku") and len(described) > 1:
            same = None  # variants share a name
        is_only = len(own) == len(things.own) == 1 and thing is own[0]
        if is_only and ((is_evident and things.is_evident) or _may_be_same(things.own[0], thing)):
            same = same or things.own[0]
        if same is None:
            things.every.append(thing)
        else:
            _complete(same, thing)
        joined[id(thing)] = same or thing
    if not things.own or (is_evident and not things.is_evident):
        things.own, things.is_evident = [joined[id(thing)] for thing in own], is_evident


def _keys(thing: Thing) -> Iterator[tuple[str, str]]:
    """Yield what identifies a thing, the surest first."""
    for key in ("sku", "url"):
        if isinstance(thing.get(key), str | int):
            yield key, str(thing[key])
    if name := name_of(thing):
        yield "name", name


def _differ(one: Thing, other: Thing, key: str) -> bool:
    return key in one and key in other and str(one[key]) != str(other[key])


def _may_be_same(one: Thing, other: Thing) -> bool:
    """Whether two descriptions in different syntaxes fit one thing.

    Like names are not enough, since a kettle's filter is named after the kettle.
    """
    this, that = name_of(one), name_of(other)
    if _differ(one, other, "sku"):
        return False
    if not this or not that or this == that or this == without_site(other.get("name")):
        return True
    return alike(this, that) and _price(one) is not None and _price(one) == _price(other)


def _price(thing: Thing) -> float | None:
    try:
        return float(listed(thing["offers"])[0]["price"])
    except (LookupError, TypeError, ValueError, OverflowError):
        return None


def _is_repeat(one: Thing, other: Thing) -> bool:
    return all(one[key] == other[key] for key in (one.keys() & other.keys()) - {"@context", "@type"})


def _complete(thing: Thing, other: Thing) -> None:
    """Give `thing` the properties that only `other` has, and likewise its offer if each has one."""
    for key, value in other.items():
        thing.setdefault(key, value)
    offer, others = thing.get("offers"), listed(other.get("offers"))
    is_pair = len(others) == 1 and isinstance(others[0], dict)
    # A price is not joined to another's currency.
    if isinstance(offer, dict) and is_pair and not _differ(offer, others[0], "priceCurrency"):
        thing["offers"] = offer | {key: value for key, value in others[0].items() if key not in offer}


def _agree(answer: list[Any], other: list[Any], pick: Pick) -> bool:
    return answer[:1] == other[:1] if pick is Pick.ONE else answer == other
