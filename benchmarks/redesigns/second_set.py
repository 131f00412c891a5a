"""A second set of redesigns, of kinds that `first_set` does not have. Each edits an edition in place."""

from __future__ import annotations

import string
from random import Random

from benchmarks.redesigns.edition import Edition
from benchmarks.redesigns.first_set import (
    Redesign,
    cards,
    cut_prices,
    hashed,
    new_values,
    reclass,
    renamed,
    some_changes,
    without,
    wrapped,
)
from benchmarks.redesigns.markup import Tag
from benchmarks.redesigns.sites import FIRMS, JOBS, NEWS, PEOPLE, PRODUCT, RECIPE, SHOP, TOWNS

UTILITIES = [
    *("flex", "mt-2", "px-4", "text-sm", "text-lg", "font-bold"),
    *("text-gray-500", "rounded", "gap-2", "items-center", "mb-1", "w-full"),
]


def utility_classes(edition: Edition) -> None:
    reclass(edition, lambda name: " ".join(Random(name).sample(UTILITIES, 3)))


def css_modules(edition: Edition) -> None:
    reclass(
        edition,
        lambda name: (
            f"View_{name}__{''.join(Random(name).choices(string.ascii_letters + string.digits, k=5))}"
        ),
    )


def minified(edition: Edition) -> None:
    reclass(edition, lambda name: "".join(Random(name).choices(string.ascii_letters, k=6)))


def all_divs(edition: Edition) -> None:
    for page in edition.pages.values():
        for tag in page.walk():
            if tag.name not in ("html", "head", "title", "style", "body", "a", "img"):
                tag.name = "div"
                tag.attributes.pop("datetime", None)


def no_classes(edition: Edition) -> None:
    reclass(edition, lambda _: "")


def reversed_parts(edition: Edition) -> None:
    for _, row, _ in edition.rows():
        for tag in row.walk():
            if tag is row or "meta" in tag.classes:
                tag.children.reverse()


def cards_to_table(edition: Edition) -> None:
    for page in edition.pages.values():
        rows = page.find("row")
        names = ("image", "name", "badge", "stock", "price")
        lines = []
        for row in rows:
            cells = [Tag("td", *row.find(name)) for name in names]
            for tag in (tag for cell in cells for tag in cell.walk()):
                tag.classes = []
            lines.append(Tag("tr", *cells, field="row"))
        head = Tag("tr", *(Tag("th", name) for name in ("Photo", "Product", "", "Availability", "Price")))
        page.swap(page.parent_of(rows[0]), Tag("table.catalogue", head, *lines))


def split_prices(edition: Edition) -> None:
    for _, row, _ in edition.rows():
        (tag,) = row.find("price")
        text = tag.text
        tag.classes = ["money"]
        tag.children = [
            Tag("span.symbol", text[0]),
            Tag("span.whole", text[1:-3]),
            Tag("span.part", text[-3:]),
        ]


def struck_by_style_sheet(edition: Edition) -> None:
    cut_prices(edition, lambda old: Tag("span.price.k9", old))
    for page in edition.pages.values():
        next(tag for tag in page.walk() if tag.name == "head").children.append(
            Tag("style", ".k9{text-decoration:line-through}")
        )


def unmarked_old_price(edition: Edition) -> None:
    cut_prices(edition, lambda old: Tag("span.first", old))


def was_and_now(edition: Edition) -> None:
    cut_prices(edition, lambda old: Tag("span.note", "Was ", Tag("span.price", old)), 0.5)


def only_old_price_left(edition: Edition) -> None:
    cut_prices(edition, lambda old: Tag("span.rrp", old))
    without("price")(edition)


def shipping_in_place_of_price(edition: Edition) -> None:
    for page, row, _ in edition.rows():
        (tag,) = row.find("price")
        page.swap(tag, Tag("span.extra", f"{tag.text[0]}{edition.rng.randrange(299, 899) / 100:.2f}"))
    edition.removed.add("price")


def instalments_added(edition: Edition) -> None:
    for page, row, _ in edition.rows():
        (tag,) = row.find("price")
        part = f"{tag.text[0]}{float(tag.text[1:]) / 3:.2f}"
        page.swap(tag, Tag("p.finance", "3 payments of ", Tag("span.price", part)), tag)


def featured_box(edition: Edition) -> None:
    for path, page in edition.pages.items():
        picks = [edition.kind.draw(item) for item in edition.rng.sample(edition.shown[path], 2)]
        for tag in (tag for pick in picks for tag in pick.walk()):
            tag.field = None
        main = next(tag for tag in page.walk() if tag.name == "main")
        main.children.insert(0, Tag("div.featured", Tag("h2", "Our picks"), *picks))


def adverts_among_rows(edition: Edition) -> None:
    for page in edition.pages.values():
        row = page.find("row")[3]
        advert = Tag(
            ".".join([row.name, *row.classes, "sponsored"]), Tag("h2", Tag("a", "Win a holiday", href="/ad"))
        )
        page.swap(row, advert, row)


def editor_in_place_of_author(edition: Edition) -> None:
    for page, row, _ in edition.rows():
        page.swap(
            row.find("author")[0], Tag("span.editor", "Edited by ", Tag("b", edition.rng.choice(PEOPLE)))
        )
    edition.removed.add("author")


def seller_in_place_of_maker(edition: Edition) -> None:
    for _, row, _ in edition.rows():
        (cell,) = row.find("maker")
        row.swap(
            row.parent_of(cell), Tag("tr", Tag("th", "Sold by"), Tag("td.seller", edition.rng.choice(FIRMS)))
        )
    edition.removed.add("maker")


def column_inserted(edition: Edition) -> None:
    for page in edition.pages.values():
        page.swap(heading := page.find("town heading")[0], Tag("th", "Head office"), heading)
        for cell in page.find("town"):
            page.swap(cell, Tag("td", edition.rng.choice(TOWNS)), cell)


def facts_to_text(edition: Edition) -> None:
    for _, row, item in edition.rows():
        box = next(tag for tag in row.walk() if "facts" in tag.classes)
        facts = (
            [f"Weight: {item['weight']}", f"Maker: {item['maker']}"]
            if edition.kind is PRODUCT
            else [f"Serves {item['serves']}", f"Ready in {item['minutes']} min"]
        )
        row.swap(box, Tag("ul.summary", *(Tag("li", fact) for fact in facts)))


def ingredients_to_table(edition: Edition) -> None:
    for _, row, item in edition.rows():
        lines = (
            Tag("tr", Tag("td", each["food"]), Tag("td", each["amount"])) for each in item["ingredients"]
        )
        head = Tag("tr", Tag("th", "Ingredient"), Tag("th", "Quantity"))
        row.swap(row.find("ingredients")[0], Tag("table", head, *lines))


def all_new_items(edition: Edition) -> None:
    edition.replace_items(len(edition.items), len(edition.items))


def arrow_pager(edition: Edition) -> None:
    for page in edition.pages.values():
        for link in page.walk():
            if link.field == "next" or "previous" in link.classes:
                link.children, link.classes = ["›" if link.field else "‹"], ["arrow"]


def numbers_only_pager(edition: Edition) -> None:
    for page in edition.pages.values():
        for link in page.find("next"):
            page.swap(link)


def lazy_images(edition: Edition) -> None:
    for _, row, _ in edition.rows():
        (image,) = row.find("image")
        image.attributes["src"] = "/blank.gif"
    edition.removed.add("image")


REDESIGNS: list[Redesign] = [
    *(("utility classes", kind, (some_changes, utility_classes)) for kind in (SHOP, PRODUCT, NEWS)),
    *(("CSS modules, new values", kind, (new_values, css_modules)) for kind in (SHOP, PRODUCT, RECIPE)),
    *(("minified, all divs", kind, (all_divs, minified)) for kind in (SHOP, PRODUCT, NEWS, RECIPE)),
    *(("no classes, reversed", kind, (reversed_parts, no_classes)) for kind in (SHOP, PRODUCT, NEWS)),
    ("table to divs", JOBS, (all_divs, renamed)),
    ("cards to table", SHOP, (cards_to_table,)),
    ("cards to table, new values", SHOP, (new_values, cards_to_table)),
    *(("prices in parts, new values", kind, (new_values, split_prices)) for kind in (SHOP, PRODUCT)),
    ("struck by a style sheet", SHOP, (struck_by_style_sheet,)),
    *(("unmarked old price, hashed", kind, (unmarked_old_price, hashed)) for kind in (SHOP, PRODUCT)),
    *(("was and now on some", kind, (was_and_now,)) for kind in (SHOP, PRODUCT)),
    ("was and now, hashed", SHOP, (was_and_now, hashed)),
    *(("only the old price left", kind, (only_old_price_left,)) for kind in (SHOP, PRODUCT)),
    ("shipping for price, hashed", SHOP, (shipping_in_place_of_price, hashed)),
    *(("instalments added", kind, (instalments_added,)) for kind in (SHOP, PRODUCT)),
    ("instalments, new values, hashed", SHOP, (new_values, instalments_added, hashed)),
    ("featured box, renamed", SHOP, (featured_box, renamed)),
    ("featured box, hashed", NEWS, (featured_box, hashed)),
    ("adverts among rows, renamed", NEWS, (adverts_among_rows, renamed)),
    ("editor for author, hashed", NEWS, (editor_in_place_of_author, hashed)),
    ("seller for maker", PRODUCT, (seller_in_place_of_maker,)),
    ("column inserted", JOBS, (some_changes, column_inserted)),
    *(("facts to text", kind, (facts_to_text,)) for kind in (PRODUCT, RECIPE)),
    ("ingredients to table", RECIPE, (ingredients_to_table,)),
    ("all items new, renamed", NEWS, (all_new_items, renamed)),
    ("all items new, cards", JOBS, (all_new_items, cards)),
    ("arrows for pages", SHOP, (arrow_pager,)),
    ("numbers for pages", NEWS, (numbers_only_pager,)),
    ("images withheld, wrapped", SHOP, (lazy_images, wrapped)),
]
