import json
import sqlite3
from collections import Counter
from contextlib import closing
from random import Random

import pytest

import ripper
from ripper.cli import invoke
from ripper.drift.fields import Comparison, columns_of, pair_up
from ripper.drift.ports import paging_change, port_change
from ripper.drift.sample import MOST, sample_records
from ripper.drift.values import Share, chance_of_fall
from ripper.errors import InputError
from ripper.project.scaffold.one_page import write_project
from ripper.reports.run_list import accept_run
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.runs import Recipe, Runs
from tests.support.running import chain, over
from tests.support.running import write_project as write_graph
from tests.support.site import QUICK, Site


def records(size, seed=0, **fields):
    rng = Random(seed)
    usual = {
        "name": lambda n: f"Kettle model {n}",
        "maker": lambda n: ["Oakum", "Tern", "Sable"][n % 3],
        "price": lambda n: f"£{rng.randrange(900, 9900) / 100:.2f}",
        "count": lambda n: rng.randrange(50),
        "badge": lambda n: rng.choice(["New", "Sale"]) if rng.random() < 0.2 else None,
        "tags": lambda n: rng.sample("abcdef", rng.randint(0, 3)),
        "specs": lambda n: [{"key": key, "value": f"{rng.randrange(99)} cm"} for key in ("Width", "Height")],
    }
    return [{name: make(n) for name, make in (usual | fields).items()} for n in range(size)]


def changes(before, now):
    pairs = [(before[one], now[other]) for one, other in pair_up(before, now)]
    return Comparison(columns_of(before), columns_of(now), pairs).changes()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"price": lambda n: None}, "filled in 0 of 30"),
        ({"price": lambda n: f"£{n}.00" if n % 2 else ""}, "filled in 15 of 30"),
        ({"count": str}, "holds text, was numbers"),
        ({"price": lambda n: "£0.00"}, "turned constant"),
        ({"price": lambda n: f"Add item {n} to basket"}, "holds text"),
        ({"price": lambda n: f"£{n + 9}.00 £{n}.00"}, "several figures"),
        ({"price": lambda n: f"{n}%"}, "is written as"),
        ({"price": lambda n: f"£{n + 20}00.00"}, "figures are about"),
        ({"maker": lambda n: ["Oakum", "Tern", "Sable"][n % 3] + " See all"}, "other text around"),
        ({"badge": lambda n: "Add"}, "filled in 30 of 30"),
    ],
)
def test_a_broken_field_is_named_with_a_reason(fields, reason):
    found = changes(records(30), records(30, 1, **fields))
    assert found.keys() == fields.keys()
    assert reason in found.popitem()[1]


def test_a_nested_field_is_named_by_its_path():
    now = records(30, 1, specs=lambda n: [{"key": key, "value": None} for key in ("Width", "Height")])
    assert list(changes(records(30), now)) == ["specs.value"]


def test_two_fields_that_swapped_their_values_are_both_named():
    before = records(20)
    now = [each | {"name": each["maker"], "maker": each["name"]} for each in before]
    assert changes(before, now).keys() == {"name", "maker"}


@pytest.mark.parametrize("count", [5, 12, 40, 300])
def test_fresh_draws_of_the_same_data_raise_no_alarm(count):
    assert [seed for seed in range(25) if changes(records(count, seed), records(count - 1, seed + 99))] == []


@pytest.mark.parametrize(
    ("before", "now", "drifts"),
    [
        ("Kettle {}", "Cup {}", False),
        ("Cup {}", "Tea pot #{}", False),
        ("{}h", "{}m", False),
        ("{}h", "Dec {}", False),
        ("USD {}", "EUR {}", True),
        ("{} bedrooms", "{} bathrooms", True),
        ("Kettle {}", "£{}", True),
    ],
)
def test_new_names_and_ages_are_not_drift_but_new_units_are(before, now, drifts):
    assert bool(changes(*([{"v": form.format(n)} for n in range(1, 21)] for form in (before, now)))) == drifts


def test_fishers_test_agrees_with_the_tea_tasting_figure():
    assert chance_of_fall(Share(4, 4), Share(0, 4)) == pytest.approx(1 / 70)
    assert chance_of_fall(Share(3, 4), Share(1, 4)) == pytest.approx(17 / 70)


@pytest.mark.parametrize(
    ("before", "now", "port"),
    [
        ({"success": 1}, {"empty": 1}, "empty"),
        ({"success": 40}, {"success": 20, "error": 20}, "error"),
        ({"success": 40}, {"success": 37, "error": 3}, None),
        ({"success": 900}, {"success": 850, "error": 50}, None),
        ({"success": 10, "error": 30}, {"success": 40}, None),
        ({"all-success": 30}, {"partial": 30}, None),
        ({"book": 30, "default": 5}, {"default": 35}, "default"),
    ],
)
def test_only_a_large_move_between_ports_is_drift(before, now, port):
    change = port_change(Counter(before), Counter(now))
    assert (change and change[0]) == port


def test_pagination_that_is_a_page_shorter_is_not_drift():
    assert paging_change(Counter(next=5, end=1), Counter(next=4, end=1)) is None
    assert "ends at page 1" in paging_change(Counter(next=5, end=1), Counter(end=1))


def test_the_sample_of_a_large_run_is_bounded_and_of_the_same_pages(tmp_path):
    out = OutFolder(tmp_path)
    with out.locked(), closing(Runs(out)) as runs, closing(sqlite3.connect(out.journal)) as db:
        for run in (runs.begin(Recipe("", {}, {})).id for _ in range(2)):
            rows = ((run, f"/{n // 10}") for n in Random(run).sample(range(20_000), 20_000))
            insert = (
                "INSERT INTO records VALUES (NULL, ?, x'', 'records', 'jsonl', NULL, 1, 'd', 'p', ?, '{}',"
                " NULL, 0)"
            )
            db.executemany(insert, sorted(rows, key=lambda row: row[1][:: 1 if run == 1 else -1]))
            db.commit()
        samples = sample_records(*(History(runs, run) for run in runs.all()))
    before, now = (next(iter(each.by_source.values())) for each in samples)
    assert before.keys() == now.keys()
    assert 500 <= sum(map(len, now.values())) <= MOST


FIELDS = {"name": "h1", "price": {"css": ".price", "as": "number"}, "note": ".note"}


class Shop:
    def __init__(self, site, folder):
        self.site, self.folder = site, folder
        self.show()

    def show(self, price='<b class="price">{}</b>', notes=20):
        for n in range(20):
            note = f'<p class="note">Note {n}</p>' * (n < notes)
            self.site.routes[f"/{n}"] = f"<h1>Kettle {n}</h1>{price.format(10 + n)}{note}"

    def write(self, fields=FIELDS):
        for path in (*self.folder.glob("dags/*"), *self.folder.glob("state.json")):
            path.unlink()
        urls = [self.site.url(f"/{n}") for n in range(20)]
        self.state = write_project(self.folder, urls[0], {"fields": fields}, None, {**QUICK, "urls": urls})

    def drifted(self, **options):
        return {each["field"]: each["reason"] for each in ripper.run(self.state, **options).drift}

    def accept(self, run):
        accept_run(OutFolder(self.folder / "output/site"), run)


@pytest.fixture
def shop(tmp_path):
    with Site() as site:
        shop = Shop(site, tmp_path)
        shop.write()
        assert shop.drifted() == {}
        yield shop


def test_a_drifted_run_exits_3_and_is_no_baseline_until_accepted(shop):
    shop.show(price="<i>{}</i>")
    assert invoke(["run", str(shop.state)]) == 3
    (drift,) = json.loads((shop.folder / "output/site/summary.json").read_text())["drift"]
    assert drift == {
        "placement": "extract",
        "field": "price",
        "reason": "filled in 0 of 20 records, was 20 of 20",
    }
    assert list(shop.drifted()) == ["price"]
    with pytest.raises(InputError, match="no run 9"):
        shop.accept(9)
    shop.accept(3)
    assert shop.drifted() == {}


def test_a_struck_out_price_is_noticed_though_no_value_changed(shop):
    shop.show(price='<del class="price">{}</del> <b class="price">5</b>')
    assert "struck-out" in shop.drifted()["price"]


def test_a_run_with_a_limit_is_judged_on_its_own_pages(shop):
    assert shop.drifted(limit=2) == {}
    shop.show(price="")
    assert list(shop.drifted(limit=2)) == ["price"]


def test_a_required_field_that_fails_every_item_does_not_hide_the_others(shop):
    shop.write(FIELDS | {"price": {**FIELDS["price"], "required": True}})
    shop.show(price="", notes=0)
    assert shop.drifted().keys() == {"price", "note"}


def test_fields_that_the_user_added_removed_or_converted_are_not_drift(shop):
    shop.write({"name": "h1", "price": ".price", "new": ".absent"})
    assert shop.drifted() == {}


def test_a_slow_decay_is_noticed_though_each_step_is_small(shop):
    seen = []
    for notes in (17, 14, 11):
        shop.show(notes=notes)
        seen.append(shop.drifted())
    assert seen[:2] == [{}, {}]
    assert "decayed" in seen[2]["note"]


def listing(count=30, first=0, **fields):
    """A page of rows. Each field is a function of the row's number that gives its text, or its markup."""

    def cell(name, text):
        return "" if not text else text if "<" in str(text) else f'<p class="{name}">{text}</p>'

    cells = ("".join(cell(name, make(n)) for name, make in fields.items()) for n in range(count))
    return "".join(f"<li><h2>Kettle {first + n}</h2>{each}</li>" for n, each in enumerate(cells))


def every(step, text="Sale"):
    return lambda n: n % step == 0 and text


HALF_SOLD = listing(v=lambda n: "In stock" if n % 2 else "Sold out")
VOTES = listing(v=lambda n: 300 + n)
NIGHTS = {
    "a sale begins": (listing(v=every(6)), listing(v=every(1)), True),
    "a sale ends": (listing(v=every(2)), listing(), True),
    "a badge gets rarer": (listing(99, v=lambda n: n % 4 and "New"), listing(99, v=every(4, "New")), True),
    "a badge's class is renamed": (listing(v=every(2)), listing(v=every(2, "<b>Sale</b>")), False),
    "a button takes a badge's class": (listing(v=every(6)), listing(v=every(1, "Add")), False),
    "all is back in stock": (HALF_SOLD, listing(v=every(1, "In stock")), True),
    "all says one new thing": (HALF_SOLD, listing(v=every(1, "Loading")), False),
    "new stories have few votes": (VOTES, listing(first=50, v=lambda n: 1 + n % 9), True),
    "the same stories have few votes": (VOTES, listing(v=lambda n: 1 + n % 9), False),
    "new stories are of one day": (
        listing(9, v=lambda n: f"2020-01-1{n}"),
        listing(9, first=50, v=every(1, "2020-02-01")),
        True,
    ),
    "a page grows": (listing(5), listing(60), True),
    "a page repeats itself": (listing(10), listing(10) * 6, False),
}


def nightly(folder, site, pages):
    """Scrape these pages, as /0, /1 and so on, and return the summary."""
    site.routes = {f"/{n}": page for n, page in enumerate(pages)}
    if not (folder / "state.json").exists():
        spec = {"each": "li", "fields": {"name": "h2", "v": ".v"}}
        page = chain("t:page", "html:fetch", ("html:extract", spec), "jsonl:append")
        write_graph(folder, over("urls", {"dag": "t:page"}), page, urlsFile="urls.txt")
    (folder / "urls.txt").write_text("\n".join(map(site.url, site.routes)))
    return ripper.run(folder / "state.json")


@pytest.mark.parametrize("night", NIGHTS)
def test_what_sound_sites_do_is_reported_and_published_but_its_broken_twin_is_held(tmp_path, night):
    before, now, is_sound = NIGHTS[night]
    with Site() as site:
        nightly(tmp_path, site, [before])
        summary = nightly(tmp_path, site, [now])
    assert summary.drift
    assert summary["published"] == is_sound


def test_new_pages_with_no_records_hold_nothing_back_on_any_night(tmp_path):
    products = [listing(2, first=2 * n) for n in range(12)]
    with Site() as site:
        nights = [nightly(tmp_path, site, products + ["<p>Blog"] * blogs) for blogs in (0, 24, 24)]
    assert [night["published"] for night in nights] == [True] * 3


@pytest.mark.parametrize("writer", ["markdown:write", "html:write-raw", "file:download"])
def test_files_are_not_replaced_by_copies_of_an_unknown_maintenance_page(tmp_path, writer):
    steps = [(writer, {"from": "currentItem"})] if writer == "file:download" else ["html:fetch", writer]
    pages = ["<h1>Kettle {n}</h1>", "<h1>Teapot {n}, new</h1>", "<p>/{n} is back soon. Request 4f{n}0a91c77e"]
    published = []
    with Site() as site:
        urls = [site.url(f"/{n}") for n in range(8)]
        state = write_graph(tmp_path, over("urls", {"dag": "t:page"}), chain("t:page", *steps), urls=urls)
        for page in pages:
            site.routes = {f"/{n}": page.format(n=n) for n in range(8)}
            published.append(ripper.run(state)["published"])
    assert published == [True, True, False]
    assert sum("Teapot" in path.read_text() for path in tmp_path.glob("output/t/[mrf]*/*")) == 8


def test_a_field_that_took_another_s_values_is_named_though_some_of_them_are_new():
    before = [{"firm": firm, "city": "Leeds"} for firm in ("Acme", "Globex", "Hooli", "Initech")]
    now = [{"city": firm, "firm": firm} for firm in ("Acme", "Globex", "Hooli", "Wonka")]
    assert Comparison(columns_of(before), columns_of(now), []).changes() == {
        "city": 'holds values that "firm" had'
    }


def test_a_scatter_over_one_node_is_compared_like_any_other(tmp_path):
    routes = dict.fromkeys(("all-success", "partial", "all-error", "empty"), "done")
    dag = ripper.DAGBuilder("site:all").scatter("parts", "urls", {"node": "html:fetch"}, routes)
    (tmp_path / "all.dag.jsonld").write_text(ripper.DAGDocument.serialize(dag.terminal("done").build()))
    with Site({f"/{n}": "<p>Here</p>" for n in range(12)}) as site:
        state = tmp_path / "state.json"
        urls = [site.url(f"/{n}") for n in range(12)]
        state.write_text(json.dumps({"dag": "all.dag.jsonld", "urls": urls, **QUICK}))
        ripper.run(state)
        assert ripper.run(state).drift == []
        site.routes = {}
        assert ripper.run(state).drift != []
