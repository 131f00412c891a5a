"""A page as a tree that a redesign can edit, in which each value's element knows its field."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape


class Tag:
    """`Tag("span.price", "£3", field="price")`. An underscore in an attribute's name is a hyphen."""

    def __init__(
        self, name: str, *children: Tag | str | None, field: str | None = None, **attributes: str
    ) -> None:
        self.name, *self.classes = name.split(".")
        self.children = [child for child in children if child is not None]
        self.field = field  # or "row", or "next"
        self.attributes = {key.replace("_", "-"): value for key, value in attributes.items()}

    def walk(self) -> Iterator[Tag]:
        yield self
        for child in list(self.children):
            if isinstance(child, Tag):
                yield from child.walk()

    def find(self, field: str) -> list[Tag]:
        return [tag for tag in self.walk() if tag.field == field]

    def parent_of(self, tag: Tag) -> Tag:
        return next(each for each in self.walk() if any(child is tag for child in each.children))

    def swap(self, old: Tag, *new: Tag | str) -> None:
        siblings = self.parent_of(old).children
        at = siblings.index(old)
        siblings[at : at + 1] = new

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def __str__(self) -> str:
        attributes = ({"class": " ".join(self.classes)} if self.classes else {}) | self.attributes
        start = self.name + "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
        inner = "".join(escape(child) if isinstance(child, str) else str(child) for child in self.children)
        return f"<{start}>" if self.name in ("img", "meta", "br") else f"<{start}>{inner}</{self.name}>"
