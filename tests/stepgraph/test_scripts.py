"""Scripts in real Chromium: the primitives, calls without `await`, and the limits of the sandbox."""

import time
from pathlib import Path

import pytest

from ripper.browser.script import ScriptError
from tests.support.chromium import chromium  # noqa: F401
from tests.support.site import Reply, Site, page, text
from tests.support.steps import open_script_runner

PAGES = {f"/{path.stem}": path.read_text() for path in (Path(__file__).parent / "pages").glob("*.html")}


def words():
    for word in ("Tea ", "is ", "a ", "leaf."):
        time.sleep(0.05)
        yield word.encode()


@pytest.fixture(scope="module")
def elsewhere():
    with Site({"*": "<p class=in>Foreign</p>"}) as site:
        yield site


@pytest.fixture(scope="module")
def site(elsewhere):
    routes = {
        **PAGES,
        "/robots.txt": text("User-agent: *\nDisallow: /private"),
        "/one": "<h1>Page one</h1><a href=/three>on</a>",
        "/three": "<h1>Page three</h1>",
        "/found": lambda hit: f"<h1>Found {hit.query['q']}</h1>",
        "/more": text(""),
        "/about": lambda hit: text(f"About {hit.query['who']}"),
        "/stream": lambda hit: Reply(words(), type="text/event-stream"),
        "/frames": f"<p class=in>Top</p><iframe id=a src=/a></iframe><iframe src={elsewhere.url()}></iframe>",
        "/a": "<p class=in>Outer</p><iframe id=b src=/b></iframe>",
        "/b": "<p class=in>Inner</p><button onclick='this.id=`hit`'>Go</button>",
        "/strict": page("Strict", headers={"Content-Security-Policy": "default-src 'none'"}),
    }
    with Site(routes) as site:
        yield site


@pytest.fixture(scope="module")
def scripts(chromium, tmp_path_factory):  # noqa: F811
    with open_script_runner(chromium, tmp_path_factory.mktemp("scripts")) as scripts:
        yield scripts


@pytest.fixture
def shop(scripts, site):
    """The shop, for a test that leaves it as it is."""
    return (
        scripts if scripts.tab.page.url == site.url("/shop?still") else scripts.open(site.url("/shop?still"))
    )


def test_an_element_is_plain_data(shop, site):
    title, link, box = shop.value("return [$('h1'), $list('.row a')[1], $('#agree')]")
    assert title.keys() == {
        "tagName",
        "id",
        "className",
        "textContent",
        "value",
        "href",
        "src",
        "checked",
        "disabled",
    }
    assert (title["tagName"], title["id"], title["className"]) == ("H1", "title", "big bold")
    assert (link["textContent"], link["href"]) == ("Two", site.url("/two"))
    assert (box["checked"], box["disabled"]) == (True, True)


READINGS = {
    "[$count('.row'), $count('.none'), $list('.none')]": [3, 0, []],
    "[$exists('h1'), $exists('#hidden'), $exists('.none', 20), $wait('#hidden', 1)]": [
        True,
        False,
        False,
        True,
    ],
    "[$extract('h1'), $extract('pre'), $extract('.shadow')]": ["Tea shop online", "a\n  b", "In shadow"],
    "[$extract('.row', 'data-sku'), $extract('.row', 'lang'), $extract('b', 'outerHTML')]": [
        "1",
        None,
        "<b>sh</b>",
    ],
    "[$check('#agree', 'checked'), $check('#name', 'value')]": [True, "old"],
    "$extract('[title=\"a::b\"]')": "Colons",
    "$extractList('.row', {name: 'a', tag: 'i', sku: {attr: 'data-sku'}})": [
        {"name": "One", "tag": "hot", "sku": "1"},
        {"name": "Two", "tag": None, "sku": "2"},
        {"name": "Three", "tag": "black", "sku": "3"},
    ],
    "$extractListMulti('.row', {tags: 'i'}).map(row => row.tags)": [["hot", "green"], [], ["black"]],
    "$extractList('.none', {name: 'a'}, {allowEmpty: true})": [],
}

WITHOUT_AWAIT = {
    "{ready: $count('.row') >= 1}": {"ready": True},
    "await $count('.row') + (await $list('.row')).length + await $list('.row').length": 9,
    "['h1', '.none', '#hidden'].filter(css => $exists(css))": ["h1"],
    "(function twice() { const once = () => $count('.row'); return once() + once() })()": 6,
    "`${$extract('b')} × ${$count('.row')}`": "sh × 3",
    "(() => { let n = 0; while (n < $count('.row')) n++; return n })()": 3,
    "'$count(\"x\") stays text'": '$count("x") stays text',
    "$count('.row').then(n => n + 1)": 4,
    "$extract('.row', 'lang').then(value => [value])": [None],
    "$extract('.none:not(a)', null, 1) /* ) */\n  .catch(() => 'caught')": "caught",
    "(rows => rows.then(found => found.length))($list('.row'))": 3,
    "(n => n.then(found => found))($count('.row'))": 3,
    "Promise.all([$count('.row'), $count('h1') + 1, [$count('h1')]])": [3, 2, [1]],
    "Promise.all(['h1', '.row'].map(css => $count(css)))": [1, 3],
    "Promise.all(['h1', '.row'].map(async css => await $count(css) * $count(css)))": [1, 9],
    "Promise.race([$wait('.none'), $extract('b')])": "sh",
    "(await Promise.allSettled(['b', '.none'].map(css => $extract(css, null, 1)))).map(a => a.status)": [
        "fulfilled",
        "rejected",
    ],
    "new Promise(done => setTimeout(() => done($count('.row'))))": 3,
    "['h1', '.row'].map(async css => ({n: $count(css), text: $extract('b').catch(() => null)}))": [
        {"n": 1, "text": "sh"},
        {"n": 3, "text": "sh"},
    ],
    "new Set(['é'.repeat(3)])": ["ééé"],
    "undefined": None,
}


@pytest.mark.parametrize(("expression", "expected"), READINGS.items())
def test_primitives_read_the_page(shop, expression, expected):
    assert shop.value(f"return {expression}") == expected


@pytest.mark.parametrize(("expression", "expected"), WITHOUT_AWAIT.items())
def test_primitives_work_with_or_without_await(shop, expression, expected):
    assert shop.value(f"return {expression}") == expected


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("\n\nthrow new Error('No tea')", "No tea (line 3)"),
        ("\n$extract('.none', null, 1)", 'no element matches ".none" (line 2)'),
        ("$count('a[')", "$count: "),
        ("$click()", "$click: the selector must be text that is not empty, not null"),
        ("$type('#name', undefined)", "Is a key missing from the input?"),
        ("$extractList('.none', {a: 'a'})", "pass {allowEmpty: true}"),
        ("$extractList('.row', {a: {css: 'a'}})", 'takes "selector" and "attr", not "css"'),
        ("eval('$cuont(1)')", 'unknown primitive $cuont. Did you mean "$count"?'),
        ("const a = {}; a.a = a; return a", "its result is not JSON"),
        ("return [(async () => { throw new Error('Late') })()]", "Late (line 1)"),
        ("document.title", "A script runs apart from the page"),
        ("$openTab('file:///x', 'return 1')", "only http:// and https://"),
    ],
)
def test_a_scripts_error_says_what_and_where(shop, script, cause):
    assert cause in shop.error(script)


@pytest.mark.parametrize(
    ("script", "condition", "fault"),
    [
        ("const a = 1;\nreturn {a: ;}", None, "script: SyntaxError: Unexpected token ';' (line 2)"),
        ("}); (function () {", None, "script: SyntaxError"),
        ("if (1) $clik('a')", None, 'script: unknown primitive $clik. Did you mean "$click"?'),
        ("", "1 +", "condition: SyntaxError"),
        ("const $row = c => $(c); $row('$no()'); function $f() {} $f(); /$x(1)/ // $y()", "return 1;", None),
    ],
)
def test_faults_are_found_without_running_the_script(scripts, script, condition, fault):
    found = scripts.faults(script, condition)
    assert found.startswith(fault) if fault else found is None


def test_clicks_and_keys_are_real_input(scripts, site):
    script = """
        $type('#name', 'né'); $type('#size', 'Large'); $click('#ask'); $click('#later');
        return [$check('#name', 'value'), $extract('#size', 'value'),
            $extract('#ask'), $('#late').id, $extract('#events')]"""
    *values, events = scripts.open(site.url("/shop")).value(script)
    assert values == ["né", "l", "true", "late"]
    assert events.endswith("n click click")


def test_click_in_list_reaches_each_row_though_rows_leave_the_list(scripts, site):
    outcome, bought = scripts.open(site.url("/shop")).value(
        "return [$clickInList('.row', 'button'), $count('.bought')]"
    )
    assert outcome == {"clicked": 2, "errors": [{"index": 1, "reason": 'no element matches "button"'}]}
    assert bought == 2


def test_a_script_survives_navigation_and_never_reads_the_page_it_left(scripts, site):
    script = """
        const seen = []; $type('[name=q]', 'a&b\\n'); seen.push($extract('h1'));
        const body = "const here = $extract('h1'); $click('a'); return [here, $extract('h1'), __input__]";
        seen.push($openTab('/one', body));
        return [...seen, $openTab('/three', () => $count('h1')), $extract('h1')]"""
    seen = scripts.open(site.url("/shop")).value(script, __input__="kept")
    assert seen == ["Found a&b", ["Page one", "Page three", "kept"], 1, "Found a&b"]


def test_clicks_and_new_tabs_obey_robots_txt(scripts, site):
    assert "robots.txt" in scripts.open(site.url("/shop")).error("$click('#forbidden')")
    assert "robots.txt" in scripts.error("$openTab('/private', 'return 1')")
    assert scripts.value("$click('#popup'); return $extract('b')") == "sh"
    assert "/private" not in site.paths


def test_an_infinite_feed_is_scrolled_to_its_end(scripts, site):
    script = """
        $wait('article');
        const moves = [$scrollBy(150), $scrollBy(30, '#box'),
            $scrollToBottom('#box'), $scrollToBottom('#box')];
        while (!$exists('#end')) $scrollToBottom();
        return [moves, $count('article'), $scrollIntoView('#box'),
            $scrollIntoView('.none'), $scrollBy(-99).newY]"""
    moves, *rest = scripts.open(site.url("/feed")).value(script)
    assert [tuple(move.values()) for move in moves] == [
        (True, 0, 150),
        (True, 0, 30),
        (True, 30, 400),
        (False, 400, 400),
    ]
    assert rest == [30, {"found": True}, {"found": False}, 0]


def test_a_scroll_is_not_over_until_a_slow_page_has_drawn_it(scripts, site):
    site.routes["/slow"] = """<p style="height: 5000px"><script>
        requestAnimationFrame = (draw) => setTimeout(() => draw(document.title += "frame "), 400)</script>"""
    assert (
        scripts.open(site.url("/slow")).value("$scrollBy(9); return $count('title') && $extract('title')")
        == "frameframe"
    )


def test_selectors_search_nested_frames_of_the_same_origin(scripts, site):
    script = """
        $click('iframe#a::iframe#b::button');
        return [$list('.in').map(each => each.textContent),
            $extract('iframe#a::.in'), $extract('#b::.in'), $exists('#hit')]"""
    assert scripts.open(site.url("/frames")).value(script) == [
        ["Top", "Outer", "Inner"],
        "Outer",
        "Inner",
        True,
    ]


def test_each_row_gets_its_own_hover_cards(scripts, site):
    script = "return $extractWithHover('.post', {title: 'b'}, {hover: {anchorSel: 'a', popoverSel: '.card'}})"

    def card(who):
        snippet = f'<div class="card">About {who}</div>'
        return {"htmlSnippet": snippet, "anchorHref": site.url(f"/{who.lower()}"), "anchorText": who}

    assert scripts.open(site.url("/cards")).value(script) == [
        {"title": "First", "hovercards": [card("Ada"), card("Bob")]},
        {"title": "Second", "hovercards": []},
        {"title": "Third", "hovercards": [card("Cy")]},
    ]
    script = """
        return [$hover('.post a', null, {index: 1}), $hover('#plain', '.card', {timeoutMs: 50}),
            $hover('#styled')]"""
    assert [each["htmlSnippet"] for each in scripts.value(script)] == [
        card("Bob")["htmlSnippet"],
        None,
        "<span>Shown by CSS</span>",
    ]


def test_a_card_that_never_closes_counts_only_when_it_is_filled_again(scripts, site):
    site.routes["/sticky"] = """<p><a onmouseenter="card.innerHTML = 'Ada'">1</a>
        <p><a onmouseenter="card.innerHTML = 'Ada'">2</a><p><a>3</a><div id=card></div>"""
    script = (
        "return $extractWithHover('p', {}, {hover: {anchorSel: 'a', popoverSel: '#card', timeoutMs: 50}})"
    )
    cards = [row["hovercards"][0]["htmlSnippet"] for row in scripts.open(site.url("/sticky")).value(script)]
    assert cards == ['<div id="card">Ada</div>', '<div id="card">Ada</div>', None]


def test_a_script_that_trips_over_a_missing_input_names_the_key(shop):
    script = "const page = __input__.page ?? 1\nreturn __input__.lang + __input__.query.trim()"
    assert shop.error(script, __input__={"lang": "en"}).endswith('(line 2). The input has no key "query".')


def test_streamed_text_is_read_once_it_stops(scripts, site):
    script = """
        $click('button');
        return [$waitForStable('#answer', {interval: 300}), $extract('#answer'),
            $waitForStable('#clock', {interval: 50, timeoutMs: 200})]"""
    assert scripts.open(site.url("/chat")).value(script) == [True, "Tea is a leaf.", False]


def test_a_condition_sees_the_page_whatever_its_policy(shop, site):
    assert shop.attempt("", condition="window.secret && document.querySelector('h1');").ending == "returned"
    assert shop.attempt("", condition="return __input__.n > 1", __input__={"n": 1}).ending == "unmet"
    assert "use document.querySelector" in shop.error("", condition="$exists('h1')")
    assert (
        shop.open(site.url("/strict")).attempt("", condition="document.title !== 'Strict'").ending == "unmet"
    )


def test_a_script_reaches_neither_the_host_nor_the_page_nor_another_script(shop):
    names = "window document secret process require indexedDB caches BroadcastChannel Worker postMessage"
    reach = f"return '{names} left'.split(' ').filter(name => name in Function('return this')())"
    assert shop.value("globalThis.left = 1; " + reach) == ["left"]
    assert shop.value(reach) == []


def test_a_script_has_no_network(shop, site):
    url = site.url("/leak")
    calls = [
        f"{name}('{url}')"
        for name in ("fetch", "importScripts", "new EventSource", "new WebSocket", "await import")
    ]
    for call in (*calls, "new XMLHttpRequest()"):
        assert shop.error(call)
    assert "/leak" not in site.paths


def test_the_sandbox_has_no_network_even_beneath_its_missing_globals(scripts, site):
    async def from_the_sandboxes_page():
        async with scripts.browser.sandbox() as sandbox:
            return await sandbox.page.evaluate(
                "url => fetch(url, {mode: 'no-cors'}).catch(String)", site.url("/leak")
            )

    assert scripts.call(from_the_sandboxes_page) == "TypeError: Failed to fetch"
    assert "/leak" not in site.paths


def test_a_wait_gives_up_before_its_step_does_and_names_the_selector(shop):
    from ripper.stepgraph.primitives import Primitives

    async def wait():
        with shop.tab.limit(60):
            await Primitives(shop.tab, margin=59.9, open_tab=None).call("$wait", [".none"])

    with pytest.raises(ScriptError, match=r'no element matches "\.none"'):
        shop.call(wait)


def test_an_endless_loop_is_stopped_and_the_next_script_runs(shop):
    assert shop.error("while (true) {}", timeout_ms=300) == "timed out after 300 ms (config.timeoutMs)"
    attempt = shop.attempt("console.log('rows', {n: $count('.row')})")
    assert (attempt.ending, attempt.logs) == ("returned", ['rows {"n":3}'])


def test_an_endless_condition_is_stopped_and_leaves_the_page_usable(shop):
    cause = shop.error("", condition="(() => { for (;;); })()", timeout_ms=300)
    assert cause == "condition: timed out after 300 ms (config.timeoutMs)"
    assert shop.value("return $count('.row')") == 3
