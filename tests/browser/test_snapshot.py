"""Snapshots, taken after real steps and shown as the report and the server's page show them."""

import pytest

from ripper.browser.snapshot import MASK, SnapshotTaker, masked, take_snapshot
from ripper.llm.redactor import Redactor
from ripper.llm.snapshot import snapshot as for_model
from ripper.page import Page
from ripper.reports.snapshots import inert_html
from ripper.settings.credentials import Credential
from ripper.settings.secrets import Secrets
from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium  # noqa: F401
from tests.support.site import Reply, Site
from tests.support.steps import open_script_runner, run_graph, service, step

FORM = """<form><input name=attributes><input name=childNodes>
<input id=query value=old><input id=cleared value=old><textarea id=note>old</textarea>
<input id=on type=checkbox><input id=off type=checkbox checked>
<input id=small type=radio name=size checked><input id=large type=radio name=size>
<select id=kind><option selected>Black<option>Green</select>
<input id=password type=password oninput="this.setAttribute('value', this.dataset.initial = this.value)">
<input id=revealed type=password><input id=key><input id=pin>
<input id=card oninput="value = value.toUpperCase()">
<input type=hidden value=opensesame></form>
<div id=editor contenteditable></div><div id=memo contenteditable></div><tea-box></tea-box>
<details><summary>More</summary>seen-details</details>
<details><summary>Less</summary>unseen-details</details>
<dialog id=ask>seen-dialog</dialog><dialog>unseen-dialog</dialog><div popover id=tip>seen-popover</div>
<button id=go onclick="revealed.type = 'text'; document.querySelector('details').open = true;
  ask.showModal(); tip.showPopover()">Go</button>
<script>document.querySelector("tea-box").attachShadow({mode: "open"}).innerHTML =
  "<input id=inner>"</script>"""
FILL = """
for (const [css, text] of Object.entries({
  "#query": '"tea" <b>', "#cleared": "", "#note": "a </textarea> b", "#kind": "Green",
  "#editor": "seen-typed",
  "#inner": "in shadow", "#password": "opensesame", "#revealed": "swordfish",
  "#key": __input__.apiKey,
  "#pin": __input__.code, "#card": __input__.apiKey, "#memo": "use " + __input__.apiKey,
})) await $type(css, text);
for (const css of ["#on", "#off", "#large", "#go"]) await $click(css);
"""

STYLED = """<link rel=stylesheet href=/own.css><link rel=stylesheet href=OTHER/other.css>
<style>@import "/imported.css"; .shown, .deleted { display: none }
@media (max-width: 600px) { .wide { display: none } }
@media (min-width: 601px) { .narrow { display: none } } .made::after { content: "</style>@import" }</style>
<style media=print>body { display: none }</style><noscript><style>body { display: none }</style></noscript>
<p class=own>unseen-own<p class=other>unseen-other<p class=imported>unseen-imported
<p class=adopted>unseen-adopted
<p class=inserted>unseen-inserted<p class=narrow>unseen-narrow<p class=wide>seen-wide
<p class=deleted>seen-deleted
<p class=shown hidden>seen-overruled<p class=veiled>unseen-veiled <b>seen-unveiled</b>
<p class=made>seen-made</p>
<div class=folded><p>unseen-folded</div><p class=away>unseen-away<p class=clear>unseen-clear
<p class=fading>seen-fading</p>
<noscript>unseen-noscript</noscript><canvas>unseen-fallback</canvas><template>unseen-template</template>
<tea-box>unseen-unslotted<i slot=s>seen-slotted</i><u>unseen-child</u></tea-box>
<script>
const own = document.querySelector("style").sheet;
own.cssRules[1].selectorText = ".shown";
own.insertRule(".inserted { display: none }", 1);
const adopted = new CSSStyleSheet();
adopted.replaceSync(".adopted { display: none }");
document.adoptedStyleSheets = [adopted];
document.querySelector("tea-box").attachShadow({mode: "open"}).innerHTML =
  "<style>p { display: none }</style><p>unseen-shadow</p><b>seen-shadow</b> <slot name=s></slot>";
window.changes = 0;
new MutationObserver(() => changes++).observe(document, {subtree: true, attributes: true, childList: true});
</script>"""
OWN_SHEET = """.own { display: none } p.shown { display: block }
.veiled { visibility: hidden } b { visibility: visible }
.folded { max-height: 0; overflow: hidden } .away { position: absolute; left: -9999px } .clear { opacity: 0 }
.fading { animation: 1000s appear } @keyframes appear { from { opacity: 0 } }"""

# The words that would be painted, wherever one scrolled.
PAINTED = """() => {
  const words = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const range = new Range(), parent = node.parentElement;
    range.selectNode(node);
    const isClipped = parent.parentElement.clientHeight === 0 && parent.localName === "p";
    const isOpen = parent.localName !== "details" || parent.open;
    const isShown = parent.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    if (range.getBoundingClientRect().right > 0 && isShown && isOpen && !isClipped) words.push(node.data);
  }
  return words.join(" ").match(/\\w*seen-\\w+/g).sort();
}"""


def css(text):
    return Reply(text, type="text/css")


@pytest.fixture(scope="module")
def site():
    with Site({"/other.css": css(".other { display: none }")}) as other, Site() as started:
        started.routes |= {
            "/form": FORM,
            "/styled": STYLED.replace("OTHER", other.origin),
            "/own.css": css(OWN_SHEET),
            "/imported.css": css(".imported { display: none }"),
        }
        yield started


@pytest.fixture(scope="module")
def scripts(chromium, tmp_path_factory):  # noqa: F811
    with open_script_runner(chromium, tmp_path_factory.mktemp("snapshots")) as runner:
        yield runner


def shown(scripts, snapshot, script):
    """The value of `script` in a narrow window that shows `snapshot`."""

    async def look():
        async with scripts.browser.new_tab() as tab:
            await tab.page.set_viewport_size({"width": 390, "height": 700})
            await tab.page.set_content(inert_html(snapshot))
            return await tab.page.evaluate(script)

    return scripts.call(look)


def taken(scripts, url):
    return scripts.open(url).attempt("throw new Error('so that the page is kept')")


def test_it_has_what_was_typed_ticked_and_opened_but_no_secret(chromium, scripts, site, tmp_path):  # noqa: F811
    schema = {"type": "object", "properties": {"code": {"type": "string", "writeOnly": True}}}
    graph = service(site.url("/form"), step("fill", FILL + "throw new Error()"), inputSchema=schema)
    report = run_graph(graph, tmp_path, chromium.settings, {"apiKey": 'kx7&"q9<zw', "code": "731"})
    snapshot = (tmp_path / report.steps[0].snapshot).read_text()
    assert (report.steps[0].status, report.steps[0].screenshot) == ("failed", None)  # it would show the key
    fields = "[...document.querySelectorAll('input[id], textarea, select')]"
    state = f"Object.fromEntries({fields}.map((f) => [f.id, f.value === 'on' ? f.checked : f.value]))"
    values, painted, memo = shown(scripts, snapshot, f"[{state}, ({PAINTED})(), memo.textContent]")
    assert values == {
        "query": '"tea" <b>',
        "cleared": "",
        "note": "a </textarea> b",
        "kind": "Green",
        "on": True,
        "off": False,
        "small": False,
        "large": True,
        "inner": "in shadow",
        **dict.fromkeys(["password", "revealed", "key", "pin", "card"], MASK),
    }
    assert painted == ["seen-details", "seen-dialog", "seen-popover", "seen-typed"]
    assert memo == f"use {MASK}"
    assert not [each for each in ("opensesame", "swordfish", "kx7") if each in snapshot.lower()]


def test_it_shows_what_the_page_showed_and_keeps_the_rest_for_selectors(scripts, site):
    result = taken(scripts, site.url("/styled"))
    assert scripts.call(scripts.tab.page.evaluate, "changes") == 0
    hits = len(site.log)
    seen = ("deleted", "fading", "made", "overruled", "shadow", "slotted", "unveiled", "wide")
    assert shown(scripts, result.snapshot, PAINTED) == [f"seen-{each}" for each in seen]
    assert len(site.log) == hits

    plain, kept = (Page(site.url(), html=each) for each in (result.html, result.snapshot))
    assert [each.text() for each in kept.tree.css("p")] == [each.text() for each in plain.tree.css("p")]
    assert "_lk" not in result.html


def test_the_model_reads_the_same_in_a_snapshot_as_in_the_page(scripts, site):
    scripts.open(site.url("/form"))
    result = scripts.attempt("await $type('#query', 'private'); await $click('#on'); throw new Error()")
    plain, kept = (
        for_model(Page(site.url(), html=each), Redactor(load_settings({})), 20_000)
        for each in (result.html, result.snapshot)
    )
    assert "private" in result.snapshot
    assert kept == plain


def test_far_down_a_long_page_it_still_hides_what_was_hidden(scripts, site):
    end = "<p class=own>unseen-own<div class=folded><p>unseen-folded</div><p>seen-last"
    site.routes["/long"] = f"<link rel=stylesheet href=/own.css>{'<i>row</i> ' * 1600}{end}"
    assert shown(scripts, taken(scripts, site.url("/long")).snapshot, PAINTED) == ["seen-last"]


def test_rows_of_one_kind_keep_what_sets_each_apart(scripts, site):
    rows = "".join(f"<div><input type=checkbox><i></i><p data-n={n}>seen-{n}</div>" for n in range(10, 40))
    site.routes["/rows"] = f"""<style>p::after {{ content: attr(data-n) }} i::before {{ content: "x" }}
    :checked + i::before {{ font-weight: 900 }} :nth-child(20) > p {{ visibility: hidden }}
    div {{ overflow: hidden }} div:nth-child(22) {{ height: 0 }} :nth-child(24) > p {{ scale: 0 }}</style>
    {rows}<script>document.querySelectorAll("input")[26].checked = true</script>"""
    looks = """[...document.querySelectorAll("div")].map(({clientHeight, children: [, i, p]}) => [
      clientHeight > 0, getComputedStyle(p).visibility, getComputedStyle(p).scale,
      getComputedStyle(p, "::after").content, getComputedStyle(i, "::before").fontWeight].join())"""
    snapshot = taken(scripts, site.url("/rows")).snapshot
    assert shown(scripts, snapshot, looks) == scripts.call(scripts.tab.page.evaluate, looks)


def test_a_snapshot_is_taken_again_only_if_the_page_has_changed_even_if_its_html_has_not(scripts, site):
    site.routes["/still"] = """<style>b { color: red }</style><input id=q><input id=on type=checkbox>
    <select id=kind><option>a<option>b</select><b>x</b><p popover id=tip>y</p>"""
    tab, taker = scripts.open(site.url("/still")).tab, SnapshotTaker(load_settings({}).secrets)
    html = scripts.call(tab.html)
    last = scripts.call(taker.take, tab, html)
    assert scripts.call(taker.take, tab, html) is last
    for change in (
        "q.value = 'tea'",
        "on.checked = true",
        "kind.value = 'b'",
        "tip.showPopover()",
        "document.styleSheets[0].insertRule('b { font-style: italic }')",
        "document.styleSheets[0].cssRules[0].style.display = 'none'",
    ):
        scripts.call(tab.page.evaluate, change)
        before, last = last, scripts.call(taker.take, tab, html)
        assert last.html != before.html, change
    assert scripts.call(tab.html) == html


def test_a_secret_in_a_comment_or_in_generated_text_is_redacted(scripts, site):
    site.routes["/echo"] = """<style>p::after { content: "k@y&7>1" }</style><p>x<!-- k@y&7>1 -->"""
    secrets = Secrets(found=[Credential("apiKey", "k@y&7>1")])
    snapshot = scripts.call(take_snapshot, scripts.open(site.url("/echo")).tab, secrets)
    assert snapshot.html.count("${apiKey}") == 3  # with the one in the page's own sheet


@pytest.mark.parametrize(
    ("texts", "secret", "expected"),
    [
        (["4111 1111 1111 1234", "tea"], "4111111111111234", [MASK, "tea"]),
        (["cut-sho", "cut"], "cut-short", [MASK, "cut"]),
        (["4", "tea", "4", "8", "1", "5"], "4815", ["4", "tea", MASK, MASK, MASK, MASK]),
        (["731", "17310"], "731", [MASK, "17310"]),
        (["my key is s3cret."], "s3cret", [f"my key is {MASK}."]),
        (["!?!", ""], "!?!", [MASK, ""]),
    ],
)
def test_a_secret_is_masked_in_whatever_form_a_field_gave_it(texts, secret, expected):
    assert masked(texts, {secret}) == expected
