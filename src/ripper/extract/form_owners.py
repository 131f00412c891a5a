"""Finds the form that each control belongs to, for `forms`.

A browser's parser gives a control to the form whose start tag it read last, until it reads `</form>`, however
the two are nested. The tree does not show that: a `</div>` may cut a form short, and a form between a table's
rows is empty. So the page is parsed once more, with each tag's place in the source written into it.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ripper.extract.document import Document, closest_ancestor
from ripper.page import Page

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_ELEMENTS = "form, input, button, select, textarea"
_PLACE = "ripper-place"
_TAG = re.compile(r"<(?:form|input|button|select|textarea|/form)(?=[\s/>])", re.IGNORECASE)


class FormOwners:
    """The forms of one page, and their controls in document order."""

    def __init__(self, document: Document) -> None:
        elements = document.root.css(_ELEMENTS)
        self.forms = [each for each in elements if each.tag == "form"]
        by_id = {each.attributes.get("id"): each for each in reversed(self.forms)}
        by_parser = _parser_owners(document.page, elements)
        self._owned: list[tuple[LexborNode, LexborNode]] = []
        for control in (each for each in elements if each.tag != "form"):
            if "form" in control.attributes:
                owner = by_id.get(control.attributes["form"] or "")
            else:
                owner = by_parser.get(control.mem_id) or closest_ancestor(control, "form")
            if owner is not None:
                self._owned.append((control, owner))

    def controls_of(self, form: LexborNode) -> list[LexborNode]:
        return [control for control, owner in self._owned if owner.mem_id == form.mem_id]

    def form_at(self, element: LexborNode) -> LexborNode | None:
        """Return the form that `element` is, belongs to, is inside, or contains."""
        if element.tag == "form":
            return element
        owner = next((form for control, form in self._owned if control.mem_id == element.mem_id), None)
        return owner or closest_ancestor(element, "form") or element.css_first("form")


def _parser_owners(page: Page, elements: list[LexborNode]) -> dict[int, LexborNode]:
    """Return, by the `mem_id` of each control, the form that was open when the parser read it."""

    def numbered(tag: re.Match[str]) -> str:
        if tag[0].startswith("</"):
            # A template may stand anywhere. Inside a comment, a script or an attribute it is only text.
            return f"<template {_PLACE}={tag.start()} ></template>{tag[0]}"
        return f"{tag[0]} {_PLACE}={tag.start()} "

    tree = Page(html=_TAG.sub(numbered, page.html or ""), headers=page.headers).tree
    twins = tree.css(_ELEMENTS)
    if [each.tag for each in twins] != [each.tag for each in elements]:
        return {}  # a plugin has edited the tree
    tags: dict[int, LexborNode | None] = {_place(end): None for end in tree.css(f"template[{_PLACE}]")}
    tags.update(zip(map(_place, twins), elements, strict=True))
    owners, form = {}, None
    for _, element in sorted(tags.items()):
        if element is None or element.tag == "form":
            form = element
        elif form is not None:
            owners[element.mem_id] = form
    return owners


def _place(element: LexborNode) -> int:
    written = element.attributes.get(_PLACE) or ""
    return int(written) if written.isdecimal() else -1
