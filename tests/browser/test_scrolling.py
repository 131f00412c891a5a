"""`scroll` and shadow trees: a rendered page holds all that a person would have seen, once."""

from tests.support.chromium import chromium  # noqa: F401
from tests.support.running import chain, over, run_graph
from tests.support.site import Reply, Site

NUMBERS = [str(n) for n in range(12)]
ROW = "const row = (n, style = '') => `<p style='margin:0;height:200px;${style}'>${n}</p>`;"
WINDOW = "const inView = y => [0, 1, 2, 3, 4].map(k => k + Math.floor(y / 200)).filter(n => n < 12);"

PAGES = {
    "filled in view and emptied outside it": """<script>
        const watch = new IntersectionObserver(all => all.forEach(each =>
            each.target.textContent = each.isIntersecting ? each.target.id : ""));
        for (let n = 0; n < 12; n++) document.write(`<p id=${n} style="height:200px"></p>`);
        document.querySelectorAll("p").forEach(each => watch.observe(each))</script>""",
    "a box whose rows are reused": """<div id=box style="height:600px;overflow:auto">
        <div id=list style="height:2400px;position:relative"></div></div><script>
        list.innerHTML = row("", "position:absolute").repeat(5);
        (box.onscroll = () => inView(box.scrollTop).forEach(n => {
            const reused = list.children[n % 5];
            reused.textContent = n, reused.style.top = n * 200 + "px" }))()</script>""",
    "a list that is drawn anew, under a bar that changes": """
        <div style="position:fixed"><b id=bar></b></div>
        <div id=app style="height:2400px"></div><script>(onscroll = () => {
            const shown = inView(scrollY);
            bar.textContent = scrollY;
            app.innerHTML =
                `<div style="padding-top:${shown[0] * 200}px">${shown.map(n => row(n)).join("")}`
        })()</script>""",
    "a feed with a spinner, all drawn anew": """<div id=app></div><script>let count = 4;
        const draw = () => app.innerHTML = [...Array(count).keys()].map(n => row(n)).join("")
            + (count < 12 ? row("Loading") : "");
        onscroll = () => scrollY + innerHeight > app.offsetHeight - 50 && count < 12 && draw(count += 4);
        draw()</script>""",
    "shadow trees with slots": """<x-list id=host><p slot=s>1</p></x-list><script>
        const root = host.attachShadow({mode: "open"});
        root.innerHTML = `<p>0</p><slot name=s><p>unused</p></slot><x-rest></x-rest>`;
        root.lastChild.attachShadow({mode: "open"}).innerHTML =
            [...Array(10).keys()].map(n => row(n + 2)).join("")
        </script>""",
}
ENDLESS = """<script>let n = 0;
    const more = () => document.body.insertAdjacentHTML("beforeend", row(n++, "height:900px"));
    onscroll = () => scrollY + innerHeight > document.body.offsetHeight - 50 && more(); more()</script>"""


def scrolled(chromium, folder, pages, scroll=True, **settings):  # noqa: F811
    routes = {
        f"/{n}": f"<!doctype html><body style='margin:0'><script>{ROW}{WINDOW}</script>{body}"
        for n, body in enumerate(pages)
    }
    fields = {"url": {"from": "page.url"}, "rows": {"css": "p", "all": True}}
    body = chain(
        "t:page", ("browser:fetch", {"scroll": scroll}), ("html:extract", {"fields": fields}), "jsonl:append"
    )
    with Site(routes) as site:
        settings |= {"urls": [site.url(path) for path in routes], **chromium.settings}
        return run_graph(folder, over("urls", {"dag": "t:page"}), body, settings=settings)


def test_every_row_is_read_once_and_in_order(chromium, tmp_path):  # noqa: F811
    records = sorted(scrolled(chromium, tmp_path, PAGES.values()).records, key=lambda each: each["url"])
    assert dict(zip(PAGES, (each["rows"] for each in records), strict=True)) == dict.fromkeys(PAGES, NUMBERS)


def test_a_feed_without_an_end_fails_unless_it_is_given_a_number(chromium, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("ripper.browser.scrolling.TIMEOUTS_TO_END", 0.001)
    (failure,) = scrolled(chromium, tmp_path / "all", [ENDLESS]).failures
    assert "still growing" in failure["message"]
    assert scrolled(chromium, tmp_path / "some", [ENDLESS], 2).records[0]["rows"] == ["0", "1", "2"]


def test_a_request_that_outlasts_settling_is_waited_for(chromium, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("ripper.browser.tab.SETTLE_SECONDS", 0.1)
    script = (
        "<body><script>fetch('/data').then(r => r.text()).then(t => document.body.innerHTML = t)</script>"
    )
    with Site({"/": script, "/data": Reply("<p>late</p>", delay=1)}) as site:
        steps = (
            ("browser:fetch", {"url": site.url()}),
            ("html:extract", {"fields": {"text": "p"}}),
            "jsonl:append",
        )
        ran = run_graph(tmp_path, chain("t:main", *steps), settings=chromium.settings)
    assert ran.records == [{"text": "late"}]
