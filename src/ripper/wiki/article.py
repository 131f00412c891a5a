"""Turns a page's wikitext into records, for `wiki:parse`.

`open_tags` parses the wikitext. Templates are read as they are written, and never expanded.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TypedDict

from mwparserfromhell import nodes

from ripper.wiki.names import CATEGORY, FILE, MAIN, TEMPLATE, Names, Title
from ripper.wiki.open_tags import parse
from ripper.wiki.plaintext import PlainText, is_function, name_of

# A template's own `title` parameter is renamed to this. `title` is the page's, and can be the record's key.
TITLE_PARAMETER = "title_param"


class TemplateCall(TypedDict):
    name: str
    params: dict[str, str]


class Section(TypedDict):
    title: str
    level: int
    text: str


class Outline(TypedDict):
    """The record for a whole page."""

    title: str
    templates: list[TemplateCall]
    sections: list[Section]
    categories: list[str]
    links: list[str]
    text: str


class Article:
    """One parsed page. `names` says how its wiki spells namespaces and titles."""

    def __init__(self, title: str, wikitext: str, names: Names) -> None:
        self._title = title
        self._names = names
        self._plain_text = PlainText(names, title)
        self._code = parse(wikitext)
        for tag in self._code.filter_tags(matches=lambda tag: str(tag.tag).lower() == "includeonly"):
            tag.contents = ""

    def fields(self, template: Collection[Title]) -> dict[str, str] | None:
        """Return the page's title and the parameters of a template's first call, or None if it has none.

        `template` holds every title that the template goes by.
        """
        for title, call in self._calls():
            if title in template:
                params = self._params(call).items()
                return {"title": self._title} | {
                    TITLE_PARAMETER if key == "title" else key: value for key, value in params
                }
        return None

    def outline(self) -> Outline:
        categories, links = self._links()
        return {
            "title": self._title,
            "templates": [
                {"name": self._template_name(title), "params": self._params(call)}
                for title, call in self._calls()
            ],
            "sections": self._sections(),
            "categories": categories,
            "links": links,
            "text": self._plain_text.prose(self._code.nodes),
        }

    def _calls(self) -> Iterator[tuple[Title, nodes.Template]]:
        """Yield each template's title and call, including nested calls but not parser functions."""
        for call in self._code.ifilter_templates():
            if not is_function(name := name_of(call)):
                yield self._names.template(name), call

    def _template_name(self, title: Title) -> str:
        if title.namespace == TEMPLATE:
            return title.name
        return f":{title.name}" if title.namespace == MAIN else self._names.full(title)

    def _params(self, call: nodes.Template) -> dict[str, str]:
        # As in MediaWiki, the last of a repeated parameter counts.
        return {name_of(each): self._plain_text.value(each.value) for each in call.params}

    def _sections(self) -> list[Section]:
        parts = self._code.nodes
        headings = {place: part for place, part in enumerate(parts) if isinstance(part, nodes.Heading)}
        return [
            {
                "title": self._plain_text.value(heading.title),
                "level": heading.level,
                "text": self._plain_text.prose(parts[start + 1 : end]),
            }
            for (start, heading), end in zip(headings.items(), [*headings, len(parts)][1:], strict=True)
        ]

    def _links(self) -> tuple[list[str], list[str]]:
        """Return the page's categories, and the titles that it links to on this wiki, each once."""
        categories: dict[str, None] = {}
        links: dict[str, None] = {}
        for link in self._code.ifilter_wikilinks():
            target = str(link.title).strip()
            title = self._names.title(target)
            if not title.name or "{{" in target or self._names.interwiki(target):
                continue
            if target.startswith(":") or title.namespace not in (CATEGORY, FILE):
                links[self._names.full(title)] = None
            elif title.namespace == CATEGORY:
                categories[title.name] = None
        return list(categories), list(links)
