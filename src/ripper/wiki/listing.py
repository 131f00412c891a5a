"""The titles in some categories, or in a whole wiki."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ripper.errors import NodeError
from ripper.wiki import batch
from ripper.wiki.client import Wiki
from ripper.wiki.names import CATEGORY, FILE


@dataclass
class Listing:
    titles: dict[str, None] = field(default_factory=dict)  # each once, in the order found
    # What was left out, to explain a list that is empty.
    too_deep: int = 0
    other_namespaces: set[int] = field(default_factory=set)


async def all_pages(wiki: Wiki, namespaces: Sequence[int]) -> Listing:
    """Redirects are left out: the pages that they lead to are listed already."""
    listing = Listing()
    for namespace in namespaces:
        asked = {"list": "allpages", "apnamespace": str(namespace), "apfilterredir": "nonredirects"}
        async for part in wiki.query({**asked, "aplimit": "max"}):
            listing.titles.update(dict.fromkeys(page["title"] for page in part.get("allpages", ())))
    return listing


async def in_categories(
    wiki: Wiki, categories: Sequence[str], depth: int, namespaces: Collection[int]
) -> Listing:
    """Breadth first, so that a category that can be reached in two ways is entered at the shallower."""
    listing = Listing()
    queue = deque([(await _full_title(wiki, name), 0) for name in categories])
    seen = {title for title, _ in queue}
    while queue:
        category, level = queue.popleft()
        for namespace, title in await _members(wiki, category, files=FILE in namespaces, named=not level):
            if namespace in namespaces:
                listing.titles[title] = None
            elif namespace != CATEGORY:
                listing.other_namespaces.add(namespace)
            if namespace != CATEGORY or title in seen:
                continue
            if level < depth:
                seen.add(title)
                queue.append((title, level + 1))
            else:
                listing.too_deep += 1
    return listing


async def _full_title(wiki: Wiki, name: str) -> str:
    batch.check_title(name)
    names = await wiki.names()
    title = names.title(name)
    return names.full(title if title.namespace == CATEGORY else names.title(f"Category:{name}"))


async def _members(wiki: Wiki, category: str, *, files: bool, named: bool) -> list[tuple[int, str]]:
    kinds = "page|subcat|file" if files else "page|subcat"
    asked = {"list": "categorymembers", "cmtitle": category, "cmtype": kinds, "cmlimit": "max"}
    members = [
        (member["ns"], member["title"])
        async for part in wiki.query(asked)
        for member in part.get("categorymembers", ())
    ]
    if named and not members:
        await _check_exists(wiki, category)
    return members


async def _check_exists(wiki: Wiki, category: str) -> None:
    """The API lists a misspelt category as an empty one."""
    async for part in wiki.query({"titles": category, "prop": "categoryinfo", "redirects": "1"}):
        for step in part.get("redirects", ()):
            message = f'"{category}" is empty, and redirects to "{step["to"]}": put that in "categories"'
            raise NodeError(message, kind="missing")
        for page in part.get("pages", ()):
            if page.get("missing") and not page.get("categoryinfo", {}).get("size"):
                message = f'"{category}" does not exist on this wiki. Check its spelling and capitals'
                raise NodeError(message, kind="missing")
