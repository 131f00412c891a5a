import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import pytest

from ripper.errors import InputError
from ripper.schemacheck import schema_problems, shipped_schema
from ripper.settings.model import Settings
from ripper.settings.schema import settings_schema
from ripper.settings.statefile import load_settings

SCHEMA = shipped_schema("settings")
SECTIONS = [key for key, about in SCHEMA["properties"].items() if "properties" in about]
MANUAL = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")


def faults(data, *overrides):
    with pytest.raises(InputError) as caught:
        load_settings(data, overrides=overrides)
    return [str(fault) for fault in caught.value.faults]


def test_the_shipped_schema_is_the_one_that_the_model_gives():
    assert settings_schema() == SCHEMA, "run: python -m ripper.settings.schema"


def test_the_manual_has_a_row_for_each_key_with_its_default():
    keys = {key: about for key, about in SCHEMA["properties"].items() if key not in ("$schema", *SECTIONS)}
    for section in SECTIONS:
        keys |= {
            f"{section}.{key}": about for key, about in SCHEMA["properties"][section]["properties"].items()
        }
    rows = dict(re.findall(r"^\| `([\w.]+)` \|([^|]*)\|", MANUAL, re.MULTILINE))
    assert rows.keys() - set(SECTIONS) == keys.keys()
    for key, about in keys.items():
        if "default" in about:
            assert rows[key].strip() == f"`{json.dumps(about['default'])}`", key


def test_an_empty_file_gives_the_defaults(tmp_path):
    assert schema_problems(SCHEMA) == []
    loaded = load_settings({"$schema": "x"}, folder=tmp_path)
    assert (loaded.output.base_path, loaded.cache.mode) == (tmp_path / "output", "off")
    assert replace(loaded, output=Settings().output, cache=Settings().cache, folder=Path()) == Settings()


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "record.json").write_text('{"type": "object"}')
    data = {
        "mirror": {"HTTPS://Shop.example:443/": "site"},
        "outputSchema": "record.json",
        "cache": {"dir": "c"},
    }
    (tmp_path / "state.json").write_text(json.dumps(data), "utf-16")
    settings = pickle.loads(pickle.dumps(load_settings(tmp_path / "state.json")))
    assert settings.mirror == {"https://shop.example": tmp_path / "site"}
    assert settings.output_schema == {"type": "object"}
    assert (settings.cache.dir, settings.cache.mode) == (tmp_path / "c", "read-write")


def test_whole_numbers_become_ints_and_switches_stay_booleans():
    settings = load_settings({"parallelWorkers": True, "keepRuns": 2.0, "wiki": {"namespaces": [14.0]}})
    assert (
        repr((settings.parallel_workers, settings.keep_runs, settings.wiki.namespaces)) == "(True, 2, (14,))"
    )


def test_a_null_takes_the_default_except_inside_free_values():
    settings = load_settings({"headers": {"A": None}, "cache": {"mode": None}, "input": {"a": None}})
    assert (settings.headers, settings.cache.mode, settings.input) == ({}, "read-write", {"a": None})


def test_a_typed_in_wiki_password_is_used_but_not_stored():
    data = {"wiki": {"password": "s3cret"}}
    settings = load_settings(data)
    assert settings.wiki.password == data["wiki"]["password"] == "s3cret"
    assert "s3cret" not in json.dumps(settings.stored) + repr(settings)


def test_the_crawler_is_given_to_the_graph_as_json():
    crawler = {"startUrls": ["/a"], "exclude": "x", "maxDepth": 0, "maxPages": 5.0}
    settings = load_settings({"baseUrl": "https://a.example", "crawler": crawler})
    expected = {"startUrls": ["https://a.example/a"], "exclude": ["x"], "maxPages": 5, "maxDepth": 0}
    assert json.dumps(settings.crawler_json) == json.dumps(expected)


@pytest.mark.parametrize(
    ("override", "read", "expected"),
    [
        ("crawler.maxPages=5", lambda s: s.crawler.max_pages, 5),
        ("robots=false", lambda s: s.robots, False),
        ("output.taskName=2026", lambda s: s.output.task_name, "2026"),
        ("crawler.target=[0-9]", lambda s: s.crawler.target, "[0-9]"),
        ("crawler.target=[1]", lambda s: s.crawler.target, "[1]"),
        ("crawler.sitemaps=true", lambda s: s.crawler.sitemaps, True),
        ("urls=https://a.example/?a=1", lambda s: s.urls, ("https://a.example/?a=1",)),
        ("categories=1984", lambda s: s.categories, ("1984",)),
        ("wiki.namespaces=14", lambda s: s.wiki.namespaces, (14,)),
        ('urls=["a", "b"]', lambda s: s.urls, ("a", "b")),
        ("input.a.b=1", lambda s: s.input, {"a": {"b": 1}}),
        ("input.q=red shoes", lambda s: s.input, {"q": "red shoes"}),
        ("headers.X-Version=2.0", lambda s: s.headers, {"X-Version": "2.0"}),
        ("concurrency=null", lambda s: s.concurrency, 8),
    ],
)
def test_set_gives_a_key_the_type_that_it_takes(override, read, expected):
    data = {"concurrency": 2}
    assert read(load_settings(data, overrides=[override])) == expected
    assert data == {"concurrency": 2}


def test_secrets_are_read_from_the_environment_and_not_kept(monkeypatch):
    for name, value in {"TOKEN": "s3cret!", "SITE": "https://a.example", "SPEED": "4"}.items():
        monkeypatch.setenv(name, value)
    data = {"headers": {"A": "Bearer ${TOKEN}"}, "baseUrl": "${SITE}", "concurrency": "${SPEED}"}
    settings = load_settings(data | {"input": {"a": "$${TOKEN}"}})
    assert (settings.headers, settings.concurrency) == ({"A": "Bearer s3cret!"}, 4)
    assert settings.input == {"a": "${TOKEN}"}
    assert settings.secrets.redact("https://a.example/s3cret!") == "https://a.example/${TOKEN}"
    assert "s3cret" not in json.dumps(settings.stored) + repr(settings)


def test_no_fault_quotes_a_secret(monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret\n")
    found = faults({"headers": {"A": "${TOKEN}"}, "proxy": "${TOKEN}", "input": "${TOKEN}"})
    assert len(found) == 3
    assert "s3cret" not in "".join(found)


MISTAKES = {
    "rateLimit": (1, 'Did you mean "rateLimitMs"?'),
    "maxPages": (1, 'Did you mean "crawler.maxPages"?'),
    "concurrency": (0, "at least 1"),
    "timeoutMs": ("500", "Write 500, without quotes"),
    "jitterMs": ("${NOT_SET_HERE}", "NOT_SET_HERE is not set"),
    "maxRetries": (True, "a whole number, not true"),
    "urls": ("https://a.example", 'Write ["https://a.example"]'),
    "urlsFile": ("no-such.txt", "there is no file"),
    "itemsFile": ("C:\new", "is not a path"),
    "baseUrl": ("shop.example", 'Did you mean "https://shop.example"?'),
    "apiUrl": ("ftp://a.example", "not an http or https URL"),
    "crawler": ({"target": "*.html"}, "not a regular expression"),
    "headers": ({"A": "b\r\nC: d"}, "line break"),
    "mirror": ({"https://a.example": "no-such"}, "there is no folder"),
    "output": ({"taskName": "../up"}, "not a folder inside"),
    "outputSchema": ({"type": "strng"}, 'Did you mean "string"?'),
    "cache": ({"mode": "readonly"}, 'Did you mean "read-only"?'),
    "cluster": ({}, '"address" is missing'),
    "proxy": ("a.example:80", "must be an address"),
    "locale": ("xx-nope", "unknown locale"),
}


def test_every_fault_is_listed_at_once_and_once():
    found = faults({key: value for key, (value, _) in MISTAKES.items()}, "oops")
    assert len(found) == len(MISTAKES) + 1
    for key, (_, message) in MISTAKES.items():
        assert any(
            re.match(rf'settings: (unknown key ")?{key}\b', each) and message in each for each in found
        ), key


@pytest.mark.parametrize("junk", [5, "x", [[]], {"x": []}, "\0"], ids=repr)
def test_junk_under_every_key_is_refused_without_a_crash(junk):
    assert faults(dict.fromkeys(SCHEMA["properties"], junk))
    assert faults({name: dict.fromkeys(SCHEMA["properties"][name]["properties"], junk) for name in SECTIONS})


def test_a_document_is_not_taken_for_settings():
    assert "this is a DAG document" in faults({"@type": "DAG", "nodes": []})[0]
