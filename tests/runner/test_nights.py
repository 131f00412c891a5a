"""Random nights against a changing shop. No bad one may cost good data, or use up a change."""

import subprocess
import sys
from pathlib import Path
from random import Random

from tests.support.inspecting import OUT, project, written
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.running import chain, over, read_records
from tests.support.site import HANG_UP, Reply

KINDS = ("good", "blocked", "down", "killed", "killed while publishing", "limit", "replay")
CHALLENGE = '<title>Just a moment...</title><script src="/cdn-cgi/challenge-platform/h/b/v1"></script>'
# Runs the command, and dies with no clean-up before the Nth file that it moves into, or out of, pending/.
DYING = """import os, sys
from ripper.cli import invoke
from ripper.store.folder import OutFolder

is_publishing, left, move_in = sys.argv[1] == "publishing", int(sys.argv[2]), OutFolder.move_in

def dying(self, source, name):
    global left
    left -= "pending" in source.parts or "publishing" in source.parts if is_publishing else "pending" in name
    if not left:
        os._exit(9)
    move_in(self, source, name)

OutFolder.move_in = dying
invoke(["run", "--fresh"])
"""


class Shop:
    def __init__(self, site, random):
        self.prices, self.random, self.trouble = {f"Kettle {n}": 20 + n for n in range(12)}, random, None
        site.routes["*"] = self.page

    def page(self, hit):
        name = f"Kettle {hit.path[1:]}"
        if self.trouble and int(hit.path[1:]) >= 3:
            return self.trouble
        return f"<h1>{name}</h1><b>{self.prices[name]}</b>"

    def change(self):
        for name in self.random.sample(sorted(self.prices), 3):
            self.prices[name] = self.random.randrange(20, 24)  # so that some go back to an earlier price


def prices_in(name):
    rows = read_records(OUT / f"{name}.jsonl")
    prices = {row["name"]: row["price"] for row in rows}
    assert len(prices) == len(rows)
    return prices


def test_output_is_always_a_good_run_s_and_the_changes_rebuild_the_shop(ripper, site):
    random = Random(13)
    shop = Shop(site, random)
    fields = {"name": "h1", "price": {"css": "b", "as": "number"}}
    changes = ("jsonl:append", {"name": "changes", "key": "name", "changedOnly": True})
    body = chain(
        "t:page",
        "html:fetch",
        ("html:extract", {"fields": fields}),
        "jsonl:append",
        changes,
        "html:write-raw",
    )
    urls = [site.url(f"/{n}") for n in range(12)]
    project(over("urls", {"dag": "t:page"}), body, urls=urls, maxRetries=0, maxOutageMs=1)
    nights = [*KINDS * 2, *["good", "replay"] * 3]
    random.shuffle(nights)
    good, rebuilt, published, unread = {}, {}, [], {}

    for night in ["good", *nights, "good"]:
        if night != "replay":
            shop.change()
        blocks = [Reply(CHALLENGE), Reply("<p>Back soon"), Reply("No", 403)]
        shop.trouble = {"blocked": random.choice(blocks), "down": HANG_UP}.get(night)
        if night.startswith("killed"):
            when = [night.split()[-1], str(random.randint(1, 12))]
            assert subprocess.run([sys.executable, "-c", DYING, *when], capture_output=True).returncode == 9
            assert prices_in("records") in (good, shop.prices)
            ripper(after_kill := random.choice(["run", "runs"]) if night != "killed" else "runs")
        else:
            command = {"limit": ["run", "--fresh", "--limit", "4"], "replay": ["replay"]}
            code = ripper.exit_code(*command.get(night, ["run", "--fresh"]))
            assert night == "replay" or (code in (1, 3) if shop.trouble else code == 0), night
        summary = written("summary")
        if night != "replay":
            assert summary["published"] == (night in ("good", "killed while publishing")), night
        if summary["published"] and night != "replay":
            good, published = dict(shop.prices), prices_in("changes")
            changed = {name for name, price in good.items() if rebuilt.get(name) != price}
            assert published == {name: good[name] for name in changed.union(unread)}
            rebuilt |= published
            unread = published if night.startswith("killed") and after_kill == "runs" else {}
        elif summary["published"]:
            unread = {}

        assert prices_in("records") == rebuilt == good, night
        assert prices_in("changes") == published, night
        pages = sorted(path.read_text() for path in Path(OUT, "raw").iterdir())
        assert pages == sorted(f"<h1>{name}</h1><b>{price}</b>" for name, price in good.items()), night
