import pytest

from ripper.llm import time_limit
from ripper.llm.allowlist import record_faults, with_paths_spelled_out
from ripper.llm.record_checks import blank_result_fields
from ripper.llm.scripts import dropped_work, reads_data, result_faults, step_faults
from ripper.page import Page

HOME = {"http://shop.test"}


@pytest.mark.anyio
async def test_a_regex_that_is_slow_on_this_page_is_killed(monkeypatch):
    monkeypatch.setattr(time_limit, "CPU_SECONDS_A_PAGE", 0.2)
    page = Page("http://shop.test/", html=f"<p>{'a' * 10**6}</p>")
    assert not await time_limit.is_quick({"fields": {"a": {"css": "p", "regex": r"(.*)\d"}}}, [page])


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"fields": {"a": {"from": "input.password"}}}, '"from" can only be'),
        ({"each": {"from": "input"}, "fields": {"a": "@"}}, '"from" is not allowed'),
        ({"fields": {"a": {"fields": {"b": {"from": "page.headers"}}}}}, 'field "a.b"'),
        ({"fields": {"a": {"css": "p", "default": 1}}}, '"default" is not allowed'),
        ({"fields": {"a": {"xpath": "'made up'"}}}, '"xpath" is not allowed'),
        ({"fields": {"a": {"jmespath": "price || `1`"}}}, "plain path"),
        (
            {"each": {"jmespath": "rows[?a > `1`]"}, "fields": {"a": "'made up'"}},
            'field "a": "jmespath" must',
        ),
        ({"fields": {"=cmd()": "p"}}, "cannot name a field"),
        ({"fields": ["p"]}, "must be an object"),
    ],
)
def test_only_leaves_are_allowed(config, said):
    assert said in " ".join(record_faults(with_paths_spelled_out(config)))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            {"condition": '!document.querySelector(\'[id="x"]\') && document.querySelector("b")'},
            None,
        ),
        ({"script": "return $openTab('http://shop.test/a', 'return 1')"}, None),
        ({"condition": "fetch('/' + document.cookie)"}, "a condition can only"),
        ({"condition": "document.querySelector('a' + (location = '/'))"}, "a condition can only"),
        ({"condition": "document.querySelector('a').click()"}, "a condition can only"),
        ({"script": "return $openTab('//other.test', '')"}, "another site"),
        ({"node": "shop:parse"}, '"node" is not allowed'),
        ({"maxIterations": 10**9}, "200 at most"),
    ],
)
def test_a_step_holds_only_a_script_and_edges(keys, said):
    faults = " ".join(step_faults({"id": "a", "script": "return 1", **keys}, HOME))
    assert said in faults if said else not faults


@pytest.mark.parametrize(
    ("script", "result", "said"),
    [
        ("$count('li')", None, "returns no data"),
        ("return {ok: $exists('li')}", {"ok": True}, "returns no data"),
        ("return $extractList('x', {}, {allowEmpty: true})", [], "returns no data"),
        (
            "return {a: $extract('h1'), price: 9.5}",
            {"a": "Tea", "price": 9.5},
            '"price" a value that is written',
        ),
        ("return $list('li').map(e => ({a: e.id || 'n/a'}))", [{"a": "n/a"}], '"a" a value that is written'),
        (
            "return {rows: $extractList('li', {a: 'b', c: 'd'})}",
            {"rows": [{"a": "Tea", "c": None}]},
            '"c" has no value',
        ),
        ("try { $click('a') } catch {}; return $extract('h1')", "Tea", "catches errors"),
        ("return $extract('h1')", "Tea", "no longer calls $click"),
    ],
)
def test_a_script_that_hides_the_fault_is_seen_through(script, result, said):
    old = "$click('.more'); return $extract('h1')"
    faults = [
        *result_faults(result, "it", script, old),
        *blank_result_fields(result),
        *dropped_work(old, script),
    ]
    assert said in " ".join(faults)


def test_a_script_may_not_drop_a_field():
    old = "return $extractList('li, a:not(b)', {name: 'b', 'price': {selector: 'i'}})"
    faults = dropped_work(old, "return $extractList('li', {name: 'b'})")
    assert list(faults) == ['the script no longer gives "price".']


@pytest.mark.parametrize(
    ("script", "reads"),
    [
        ("return $list('a').map(a => a.href)", True),
        ("return $extractList('a', {}, {allowEmpty: true});", True),
        ("return {ok: $extract('h1') === 'Hi'};", False),
        ("$type('#a', $extract('b')); return true", False),
    ],
)
def test_only_a_step_that_reads_must_give_data(script, reads):
    assert reads_data(script) is reads
