"""Credentials are stored nowhere, however they were given, and scraped values are never rewritten."""

import json
import stat

import pytest

from ripper.settings.credentials import Credential, credentials_in
from ripper.settings.secrets import Secrets
from ripper.settings.statefile import load_settings
from tests.support.running import chain, run_graph
from tests.support.site import Site

KEY = "k7Qw2Zp9"
OWN_URL = ("html:extract", {"fields": {"url": {"from": "page.url"}, "to": {"css": "a", "attr": "href"}}})
WRITERS = ("jsonl:append", "json:write", ("markdown:write", {"frontMatter": True}))


def found(value):
    return {each.value for each in credentials_in(value)}


@pytest.mark.parametrize(
    "value",
    [
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"headers": {"X-Shop": KEY}},
        {"headers": {"Cookie": f"lang=en; s={KEY}"}},
        {"proxy": f"socks5://ann:{KEY}@proxy.test:1080"},
        {"browser": {"cdpUrl": f"wss://grid.test/?token={KEY}"}},
        {"urls": [f"/a?apiKey={KEY}&page=1", f"/a?key={KEY}"]},
        {"wiki": {"password": KEY}},
        {"input": {"accounts": [{"clientSecret": KEY}]}},
        {"input": {"tokens": {"shop": KEY}}},
    ],
)
def test_a_credential_is_known_by_its_place_or_name(value):
    assert KEY in found(value)
    assert KEY not in json.dumps(Secrets(found=credentials_in(value)).redact_given(value))


@pytest.mark.parametrize(
    "value",
    [
        {"author": KEY, "keyword": KEY, "passenger": KEY, "pageToken": KEY, "maxTokens": 4096},
        {"key": "PROJ-123", "session": "2024-spring"},
        {"urls": [f"https://docs.test/?key={KEY}{n}" for n in range(2)]},
        [{"token": "bitcoin"}, {"token": "ether"}],
        {"headers": {"Accept-Language": "en-GB", "X-Region": "europe", "X-Key": "{{input.key}}"}},
    ],
)
def test_an_ordinary_value_is_no_credential(value):
    assert found(value) == set()


def test_a_short_password_is_not_stored_either():
    settings = load_settings({"locale": "de"}, overrides=["input.password=de", "proxy=http://a:b@proxy.test"])
    stored = {"locale": "de", "input": {"password": "${password}"}, "proxy": "http://${login}@proxy.test"}
    assert settings.stored == stored


def test_a_gathered_value_outlasts_a_changed_password():
    before, after = (Secrets({"PASSWORD": each}) for each in ("shoes", "boots"))
    kept = before.redact_credentials('["/shoes?kind=shoes", "/?password=shoes"]')
    assert after.restore(kept) == '["/shoes?kind=shoes", "/?password=boots"]'


def test_a_page_is_found_where_the_last_release_stored_it():
    secrets = Secrets({"KIND": "shoes"}, [Credential("key", KEY)])
    keys = secrets.storage_keys(f"http://a.test/?kind=shoes&key={KEY}", "", across_runs=False)
    assert [url for url, _ in keys] == [
        "http://a.test/?kind=shoes&key=${key}",
        f"http://a.test/?kind=${{KIND}}&key={KEY}",
    ]
    assert keys[1][1] == ""


@pytest.mark.parametrize("given", ["settings", "document", "userinfo", "list"])
def test_a_typed_credential_is_in_no_file_or_log(tmp_path, caplog, given):
    with Site({"/": "<a href='/b'>B</a>"}) as site:
        url = site.url(f"/?api_key={KEY}")
        (tmp_path / "urls.txt").write_text(url)
        config, settings = {
            "settings": ({"url": site.url("/?k={{input.token}}")}, {"input": {"token": KEY}}),
            "document": ({"url": url, "headers": {"X-Auth": KEY}}, {}),
            "userinfo": ({"url": "/"}, {"baseUrl": site.url().replace("//", f"//ann:{KEY}@")}),
            "list": ({"url": "{{urls.0}}"}, {"urlsFile": "urls.txt"}),
        }[given]
        dead = ("html:fetch", {"url": "/gone?from={{page.url}}"})
        dag = chain("t:main", ("html:fetch", config), OWN_URL, *WRITERS, dead)
        ran = run_graph(tmp_path, dag, settings={**settings, "cache": {"dir": "cache"}})
    assert (len(ran.records), len(ran.failures)) == (1, 1)
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "urls.txt"]
    assert [
        each for each in files if KEY.lower().encode() in (each.name.encode() + each.read_bytes()).lower()
    ] == []
    assert KEY not in caplog.text


@pytest.mark.parametrize("name", ["kind", "password"])
def test_input_rewrites_no_scraped_value_and_no_file_name(tmp_path, monkeypatch, name):
    monkeypatch.setenv("KIND", "shoes")
    with Site({"*": "<a href='/buy?kind=shoes'>Buy</a>"}) as site:
        url = site.url("/shoes?kind=shoes")
        dag = chain("t:main", ("html:fetch", {"url": url}), OWN_URL, *WRITERS)
        ran = run_graph(tmp_path, dag, settings={"input": {name: "${KIND}"}})
    assert ran.records == [{"url": url, "to": site.url("/buy?kind=shoes")}]
    (markdown,) = tmp_path.rglob("shoes-kind-shoes-*.md")
    assert "/buy?kind=shoes" in markdown.read_text()


@pytest.mark.parametrize("name", ["kind", "token"])
def test_the_cache_tells_one_value_of_a_variable_from_another(tmp_path, monkeypatch, name):
    with Site({"*": lambda hit: f"<h1>{hit.query['q']}</h1>"}) as site:
        fetch = ("html:fetch", {"url": site.url(f"/?q={{{{input.{name}}}}}")})
        dag = chain("t:main", fetch, ("html:extract", {"fields": {"q": "h1"}}), "jsonl:append")
        for value in ("AB-1234", "AB-5678", "AB-1234"):
            monkeypatch.setenv("VALUE", value)
            settings = {"input": {name: "${VALUE}"}, "cache": {"dir": "cache"}}
            assert run_graph(tmp_path, dag, settings=settings).records == [{"q": value}]
    assert len(site.hits) == 2


def test_the_journal_is_made_private(tmp_path):
    dag = chain("t:main", "jsonl:append")
    run_graph(tmp_path, dag)
    (journal,) = tmp_path.rglob("journal.sqlite")
    journal.chmod(0o644)
    journal.parent.chmod(0o755)
    run_graph(tmp_path, dag)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (journal, journal.parent)] == [0o600, 0o700]
