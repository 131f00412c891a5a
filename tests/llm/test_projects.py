"""`ripper generate` and `ripper repair --llm` on scrapers of plain pages."""

import json
import subprocess
import sys

import pytest

import ripper
from ripper.cli import invoke
from ripper.project.scaffold.one_page import write_project
from tests.support.model import KEY, ScriptedModel, completion
from tests.support.site import QUICK, Site, html

NAMES = ["Kettle", "Teapot", "Mug", "Whisk", "Ladle", "Sieve"]
PRICE = {"css": ".price", "as": "number", "required": True}
GOOD = {"each": "li.item", "fields": {"name": "h3", "price": PRICE, "link": {"css": "a", "attr": "href"}}}
MEND = {"fields": {"price": ".now"}}


def shop(price="price", more="next", link="<a href='/p/{n}'>See</a>", row="item", away="/2"):
    def listing(numbers, end):
        rows = (
            f"<li class={row}><h3>{NAMES[n]}</h3><s class=was>{n + 20}.00</s><b class={price}>{n + 10}.50</b>"
            f"<i class=ship>4.00</i><u class=id>{n + 9000}</u>{link.format(n=n)}</li>"
            for n in numbers
        )
        return html("Shop", body=f"<ul>{''.join(rows)}</ul>{end}")

    links = f"<a class={more} href='{away}'>Onward</a><a class=about href=/about>About</a>"
    return {"/": listing(range(3), links), "/2": listing(range(3, 6), ""), "/about": html("About")}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json*") if "output" not in path.parts}


def scraped(folder):
    summary = ripper.run(folder / "state.json")
    lines = (folder / "output/site/records.jsonl").read_text().splitlines()
    assert (summary.failed, summary.drift) == (0, [])
    return [json.loads(line) for line in lines]


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel("unscripted") as served:
        yield served.use(monkeypatch)


@pytest.fixture
def site():
    with Site(shop()) as served:
        yield served


@pytest.fixture
def generate(site, tmp_path):
    return lambda: invoke(
        ["generate", site.url(), "prices", "--out", str(tmp_path), "--set", "rateLimitMs=0"]
    )


@pytest.fixture
def repair(site, tmp_path):
    """For a project that has had a healthy run."""
    state = write_project(tmp_path, site.url(), GOOD, {"css": "a.next"}, QUICK)
    ripper.run(state)
    return lambda *flags: invoke(["repair", str(state), "--llm", *flags])


def test_a_draft_s_faults_go_back_until_it_makes_a_project_that_runs(model, generate, tmp_path, capsys):
    coded = GOOD["fields"] | {"id": {"css": ".id", "regex": r"9(\d+)"}}
    model.say(
        completion('{"each": "li', "length"),
        {"each": "li.item", "fields": {"name": "h2"}},
        GOOD | {"next": "a.about"},
        f"Here you are:\n```json\n{json.dumps(GOOD | {'fields': coded, 'next': 'a.next'})}\n```",
    )
    assert generate() == 0
    for prompt, said in zip(
        model.prompts, ["Wanted: prices", "cut short", '"name" has no', "no further"], strict=True
    ):
        assert said in prompt
    assert '"price": 10.5' in capsys.readouterr().out
    assert [(each["name"], each["id"]) for each in scraped(tmp_path)] == [
        (name, f"00{n}") for n, name in enumerate(NAMES)
    ]
    assert len(model.hits) == 4
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("I like turtles", "no JSON object"),
        (GOOD | {"node": "os:system", "urls": ["/x"], "into": "urls"}, '"urls" is not allowed'),
        ({"fields": {"a": "h3["}}, "not a valid CSS selector"),
        ({"fields": {"a": {"from": "page.url"}}}, "no field reads anything"),
        (GOOD | {"next": {"from": "input.url"}}, '"from" is not allowed'),
    ],
)
def test_bad_answers_end_in_an_error_and_no_files(model, generate, tmp_path, capsys, answer, said):
    model.say(answer)
    assert generate() == 1
    assert said in capsys.readouterr().err.partition("nothing was changed")[2]
    assert (len(model.hits), list(tmp_path.iterdir())) == (4, [])


def test_pagination_never_leaves_the_site_then_or_later(model, site, generate, tmp_path):
    model.say(GOOD | {"next": "a.next"})
    with Site(shop()) as other:
        site.routes = shop(away=other.url("/2"))
        assert generate() == 1
        site.routes = shop()
        assert generate() == 0
        site.routes = shop(away=other.url("/2"))
        assert len(scraped(tmp_path)) == 3
    assert not other.log


def test_the_cap_on_calls_ends_the_rounds(model, generate, monkeypatch, capsys):
    monkeypatch.setenv("RIPPER_MODEL_MAX_CALLS", "2")
    assert (generate(), len(model.hits)) == (1, 2)
    assert "RIPPER_MODEL_MAX_CALLS allows no more" in capsys.readouterr().err


def test_without_an_endpoint_nothing_is_fetched(model, site, generate, monkeypatch, capsys):
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert (generate(), invoke(["repair", "--llm"]), site.log) == (2, 2, [])
    assert capsys.readouterr().err.count("OPENAI_BASE_URL is not set") == 2


def test_a_page_that_is_not_there_costs_no_call(model, site, generate, capsys):
    site.routes = {}
    assert (generate(), model.hits) == (1, [])
    assert "404" in capsys.readouterr().err


def test_a_repair_is_shown_then_applied_and_keeps_the_field_s_meaning(model, site, repair, tmp_path, capsys):
    healthy, before = scraped(tmp_path), files_in(tmp_path)
    assert (repair(), model.hits) == (0, [])
    site.routes = shop(price="now")
    model.say({"fields": {"price": ".now", "name": "a"}})
    assert (repair(), files_in(tmp_path)) == (0, before)
    assert "healthy 10.5, before null, after 10.5" in capsys.readouterr().out
    assert repair("--apply") == 0
    page = json.loads((tmp_path / "dags/page.dag.jsonld").read_text())
    assert page["nodes"][1]["config"]["fields"] == GOOD["fields"] | {"price": PRICE | {"css": ".now"}}
    assert scraped(tmp_path) == healthy


@pytest.mark.parametrize(
    ("price", "said"),
    [
        ({"css": ".gone", "default": 0}, '"default" is not allowed'),
        ({"css": ".gone", "required": False}, '"required" is not allowed'),
        (".gone", "no value in any record"),
        (".ship", "the same in every record"),
        (".was", "marks as a former one"),
        (".id", "its figures are about 900"),
    ],
)
def test_an_answer_that_hides_the_fault_is_no_repair(model, site, repair, tmp_path, capsys, price, said):
    before, site.routes = files_in(tmp_path), shop(price="now")
    model.say({"fields": {"price": price}})
    assert (repair("--apply"), files_in(tmp_path)) == (1, before)
    assert said in capsys.readouterr().err.partition("nothing was changed")[2]


def test_a_link_must_stay_a_link_to_the_same_site(model, site, repair):
    site.routes = shop(link="<q cite='http://127.0.0.1:1/{n}' title='/p/{n}'>See it</q>")
    model.say({"fields": {"link": "h3"}}, {"fields": {"link": {"css": "q", "attr": "cite"}}})
    assert repair() == 1
    assert "it gives text, and gave URLs" in model.prompts[1]
    assert "leads to another site" in model.prompts[2]


def test_rows_and_the_next_link_are_mended_one_after_the_other(model, site, repair, tmp_path):
    healthy, site.routes = scraped(tmp_path), shop(row="card", more="on")
    model.say({"each": "li.card"}, {"css": "a.about"}, {"css": "a.on"})
    assert repair("--apply") == 0
    assert "not to the next one" in model.prompts[2]
    assert scraped(tmp_path) == healthy


def test_a_good_answer_is_dropped_if_the_run_still_fails(model, site, repair, tmp_path, capsys):
    before, site.routes = files_in(tmp_path), shop(price="now")
    ripper.run(tmp_path / "state.json")
    site.routes = {}
    model.say(MEND)
    assert (repair("--apply"), files_in(tmp_path)) == (1, before)
    assert "the run does not pass with the model's answer" in capsys.readouterr().err


def test_a_scraper_that_never_worked_can_be_repaired(model, site, tmp_path):
    site.routes = shop(price="now")
    state = write_project(tmp_path, site.url(), GOOD, None, QUICK)
    model.say(MEND)
    assert invoke(["repair", str(state), "--llm", "--apply"]) == 0
    assert [each["price"] for each in scraped(tmp_path)] == [10.5, 11.5, 12.5]


def test_a_run_imports_none_of_it(model, site, tmp_path):
    state = write_project(tmp_path, site.url(), GOOD, None, QUICK)
    program = "import sys, ripper.cli\n"
    program += "print(ripper.cli.invoke(sys.argv[1:]), [m for m in sys.modules if '.llm' in m])"
    ended = subprocess.run(
        [sys.executable, "-c", program, "run", state], capture_output=True, text=True, check=True
    )
    assert (ended.stdout.splitlines()[-1], model.log) == ("0 []", [])


def test_an_answer_cannot_fish_for_what_the_snapshot_leaves_out(model, site, generate):
    site.routes = {
        "/": html(
            "Shop", body='<script>"x" + quietword</script><input type=hidden value=stillword><b>Free</b>'
        )
    }
    model.say(
        *(
            {"fields": {"a": leaf | {"as": "number"}}}
            for leaf in ({"css": "script"}, {"css": "input", "attr": "value"}, {"css": "b"})
        )
    )
    assert generate() == 1
    assert [word in model.all_sent for word in ("quietword", "stillword", '"Free"')] == [False, False, True]


def test_nested_fields_of_a_json_page_are_mended_by_path(model, site, tmp_path):
    def api(key):
        return {"/": {"rows": [{"name": name, "sizes": [{key: n}]} for n, name in enumerate(NAMES, 1)]}}

    site.routes = api("ml")
    fields = {"name": "name", "sizes": {"each": "sizes", "fields": {"ml": "ml"}}}
    state = write_project(tmp_path, site.url(), {"each": {"jmespath": "rows"}, "fields": fields}, None, QUICK)
    healthy, site.routes = scraped(tmp_path), api("volume")
    model.say(*({"fields": {"sizes": {"fields": {"ml": path}}}} for path in ("ml || `1`", "volume")))
    assert invoke(["repair", str(state), "--llm", "--apply"]) == 0
    assert "plain path" in model.prompts[1]
    assert scraped(tmp_path) == healthy
