"""Five kinds of site: their items, their first design, and the scraper that was written for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.redesigns.markup import Tag

Item = dict[str, Any]  # by field, as a right scraper gives it, but with links relative

COLOURS = [
    *("Blue", "Copper", "Slate", "Amber", "Ivory", "Moss"),
    *("Coral", "Black", "Linen", "Rust", "Teal", "Plum"),
]
GOODS = ["kettle", "teapot", "skillet", "colander", "whisk", "ladle", "grater", "toaster", "sieve", "mortar"]
PEOPLE = ["Ada Okafor", "Ben Lindqvist", "Chen Wei", "Dana Ruiz", "Emre Kaya", "Farah Noor", "Gus Moreau"]
TOWNS = ["Leeds", "Porto", "Ghent", "Tartu", "Lyon", "Graz", "Malmö", "Cork"]
FIRMS = [
    *("Northwind Labs", "Oakum", "Pellam & Sons"),
    *("Quarry Digital", "Redshank", "Sable Works", "Tern Freight"),
]
WORDS = [
    *("river", "council", "harbour", "winter", "market", "school", "bridge"),
    *("orchard", "railway", "festival", "library", "storm", "museum", "vote"),
]
STOCK = ["In stock", "In stock", "Low stock", "Sold out"]


@dataclass(frozen=True)
class Kind:
    name: str
    config: dict[str, Any]
    item: Callable[[Random, int], Item]
    draw: Callable[[Item], Tag]
    volatile: tuple[str, ...]  # the fields that change from day to day
    listing: Callable[[list[Tag]], Tag] | None = None  # None for a page about one item


def _name(number: int) -> str:
    return f"{COLOURS[number % 12]} {GOODS[(number // 12 + number) % 10]}" + " XL" * (number >= 120)


def _sentence(rng: Random, words: int) -> str:
    return " ".join(rng.sample(WORDS, words)).capitalize()


def _product(rng: Random, number: int) -> Item:
    return {
        "name": _name(number),
        "link": f"/products/{number}",
        "image": f"/media/{rng.getrandbits(32):x}.jpg",
        "price": rng.randrange(900, 9900) / 100,
        "stock": rng.choice(STOCK),
        "badge": rng.choice(["New", "Bestseller"]) if rng.random() < 0.3 else None,
    }


def _card(item: Item) -> Tag:
    return Tag(
        "article.product",
        Tag("img.thumb", src=item["image"], alt="", field="image"),
        item["badge"] and Tag("span.badge", item["badge"], field="badge"),
        Tag("h3.name", Tag("a", item["name"], href=item["link"], field="link"), field="name"),
        Tag("span.price", f"£{item['price']:.2f}", field="price"),
        Tag("p.stock", item["stock"], field="stock"),
        Tag("button.buy", "Add to basket"),
        field="row",
    )


def _detail(rng: Random, number: int) -> Item:
    return {
        "name": _name(number),
        "price": f"${rng.randrange(900, 9900) / 100:.2f}",
        "sku": f"{rng.randrange(10000, 99999)}",
        "maker": rng.choice(FIRMS),
        "weight": f"{rng.randrange(200, 3000)} g",
        "tags": rng.sample(WORDS, rng.randint(1, 4)),
        "description": f"{_sentence(rng, 9)}. {_sentence(rng, 7)}.",
    }


def _product_page(item: Item) -> Tag:
    facts = (
        Tag("tr", Tag("th", name.title()), Tag(f"td.{name}", item[name], field=name))
        for name in ("maker", "weight")
    )
    near = Random(item["name"])
    related = (
        Tag("li.tile", Tag("a", _name(n), href=f"/products/{n}"), Tag("span.cost", f"${10 + n}.50"))
        for n in near.sample(range(60), 3)
    )
    return Tag(
        "div.page",
        Tag("nav.breadcrumb", Tag("a", "Kitchen", href="/"), Tag("span", item["name"])),
        Tag(
            "div.product",
            Tag("h1.title", item["name"], field="name"),
            Tag("p.price", item["price"], field="price"),
            Tag("p.sku", f"Item no. {item['sku']}", field="sku"),
            Tag("div.description", item["description"], field="description"),
            Tag("table.facts", Tag("tbody", *facts)),
            Tag("ul.tags", *(Tag("li.tag", tag, field="tags") for tag in item["tags"])),
            field="row",
        ),
        Tag("section.related", Tag("h2", "You may also like"), Tag("ul", *related)),
    )


def _job(rng: Random, number: int) -> Item:
    return {
        "title": f"{rng.choice(['Senior', 'Junior', 'Lead'])} {WORDS[number % 14]} engineer, team {number}",
        "company": rng.choice(FIRMS),
        "town": rng.choice(TOWNS),
        "salary": rng.randrange(30, 95) * 1000,
        "posted": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
    }


def _job_row(item: Item) -> Tag:
    shown = item | {"salary": f"€{item['salary']:,}"}
    return Tag("tr", *(Tag("td", value, field=name) for name, value in shown.items()), field="row")


def _job_table(rows: list[Tag]) -> Tag:
    headings = (Tag("th", name.title(), field=f"{name} heading") for name in _job(Random(), 0))
    return Tag("table.jobs", Tag("thead", Tag("tr", *headings)), Tag("tbody", *rows))


def _article(rng: Random, number: int) -> Item:
    return {
        "headline": _sentence(rng, 5),
        "link": f"/news/story-{number}",
        "author": rng.choice(PEOPLE),
        "date": f"2026-11-{rng.randint(1, 28):02}",
        "comments": rng.randrange(2, 400),
    }


def _teaser(item: Item) -> Tag:
    return Tag(
        "li.story",
        Tag("h2.headline", Tag("a", item["headline"], href=item["link"], field="link"), field="headline"),
        Tag(
            "div.meta",
            Tag("span.author", item["author"], field="author"),
            Tag("time.date", f"{int(item['date'][-2:])} November 2026", datetime=item["date"], field="date"),
            Tag("span.comments", f"{item['comments']} comments", field="comments"),
        ),
        field="row",
    )


def _recipe(rng: Random, number: int) -> Item:
    foods = rng.sample(
        ["flour", "butter", "sugar", "leeks", "barley", "cream", "lentils", "thyme"], rng.randint(3, 5)
    )
    return {
        "title": f"{COLOURS[number % 12]} {WORDS[number % 14]} pie",
        "cook": rng.choice(PEOPLE),
        "minutes": rng.randrange(15, 180),
        "serves": rng.randint(2, 8),
        "ingredients": [{"amount": f"{rng.randrange(10, 900)} g", "food": food} for food in foods],
    }


def _recipe_page(item: Item) -> Tag:
    lines = (
        Tag("li.ingredient", Tag("span.amount", each["amount"]), " ", Tag("span.food", each["food"]))
        for each in item["ingredients"]
    )
    return Tag(
        "article.recipe",
        Tag("h1.recipe-title", item["title"], field="title"),
        Tag("p.byline", "By ", Tag("a.cook", item["cook"], href="/cooks", field="cook")),
        Tag(
            "dl.facts",
            *(Tag("dt", "Time"), Tag("dd.time", f"{item['minutes']} min", field="minutes")),
            *(Tag("dt", "Serves"), Tag("dd.serves", str(item["serves"]), field="serves")),
        ),
        Tag("ul.ingredients", *lines, field="ingredients"),
        Tag("ol.method", Tag("li", "Mix it all."), Tag("li", "Bake until golden.")),
        field="row",
    )


SHOP = Kind(
    "shop",
    {
        "each": "article.product",
        "fields": {
            "name": ".name",
            "link": {"css": ".name > a", "attr": "href"},
            "image": {"css": "img.thumb", "attr": "src"},
            "price": {"css": ".price", "as": "number"},
            "stock": "article > .stock",
            "badge": ".badge",
        },
    },
    _product,
    _card,
    ("price", "stock"),
    lambda rows: Tag("div.products", *rows),
)
PRODUCT = Kind(
    "product",
    {
        "fields": {
            "name": {"css": ".product > h1.title", "required": True},
            "price": ".product .price",
            "sku": {"css": ".product > .sku", "regex": r"no\. (\d+)"},
            "maker": "td.maker",
            "weight": ".facts tr:nth-child(2) td",
            "tags": {"css": ".tags > .tag", "all": True},
            "description": ".description",
        }
    },
    _detail,
    _product_page,
    ("price",),
)
JOBS = Kind(
    "jobs",
    {
        "each": "table.jobs tbody tr",
        "fields": {
            "title": "td:nth-child(1)",
            "company": "td:nth-child(2)",
            "town": "td:nth-child(3)",
            "salary": {"css": "td:nth-child(4)", "regex": r"€([\d,]+)", "as": "integer"},
            "posted": "td:nth-child(5)",
        },
    },
    _job,
    _job_row,
    ("salary", "posted"),
    _job_table,
)
NEWS = Kind(
    "news",
    {
        "each": "ul.stories > li",
        "fields": {
            "headline": "h2.headline",
            "link": {"css": "h2 > a", "attr": "href"},
            "author": ".meta > .author",
            "date": {"css": ".date", "as": "date"},
            "comments": {"css": ".comments", "as": "integer"},
        },
    },
    _article,
    _teaser,
    ("comments",),
    lambda rows: Tag("ul.stories", *rows),
)
RECIPE = Kind(
    "recipe",
    {
        "fields": {
            "title": ".recipe-title",
            "cook": ".byline > .cook",
            "minutes": {"css": "dd.time", "as": "integer"},
            "serves": {"css": ".facts dd:nth-of-type(2)", "as": "integer"},
            "ingredients": {"each": ".ingredients > li", "fields": {"amount": ".amount", "food": ".food"}},
        }
    },
    _recipe,
    _recipe_page,
    ("minutes",),
)
KINDS = (SHOP, PRODUCT, JOBS, NEWS, RECIPE)
