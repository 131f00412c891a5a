import pytest

from ripper import Page
from ripper.crawl.fingerprint import fingerprint
from ripper.crawl.links import LinkReader
from ripper.crawl.spellings import without_inert, without_loops

HOST = "http://a.test"
TEXT = "<p>" + "A mug of stoneware. " * 20
TOKEN, OTHER_TOKEN = "4f1c" * 8, "9b2e" * 8


@pytest.mark.parametrize(
    ("written", "bare"),
    [
        ("/a?UTM_Source=x&id=1&fbclid=y", "/a?id=1"),
        ("/a;JSESSIONID=0A.node1?b=1", "/a?b=1"),
        ("/a;jsessionid=0A/b;v=2", "/a/b;v=2"),
        ("/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/a.aspx"),
        ("/a?CFID=1&CFTOKEN=2&PHPSESSID=3", "/a"),
        *(
            (each, each)
            for each in ("/a?sid=1&session=2&ref=3&gclids=4", "/a?utm_id=1;id=2", "/a?q=utm_id=1")
        ),
    ],
)
def test_only_parameters_known_to_be_inert_are_dropped(written, bare):
    assert without_inert(HOST + written) == HOST + bare


@pytest.mark.parametrize(
    ("path", "shorter"), [("/a/a/", "/a/"), ("/x/a/b/a/b/c?q=a", "/x/a/b/c?q=a"), ("/a/b/", "/a/b/")]
)
def test_loops_are_cut_from_a_path(path, shorter):
    assert without_loops(HOST + path) == HOST + shorter


def content(html, query):
    page = Page(f"{HOST}/p?{query}", html=html)
    return fingerprint(page, page.url, LinkReader().links(page))


@pytest.mark.parametrize(
    "html",
    [
        "<!-- made in {} -->",
        "<script nonce='{}'>go()</script>",
        "<meta name=csrf-token content={}><input type=hidden value={} name=authenticity_token>",
        "<a href='/a?sid={}'>a</a>",
        "<a href='/a?x=1&amp;visit={}'>a</a><a href='/b?visit={}'>b</a>",
        "<img src='/a.png;jsessionid={}'>",
    ],
)
def test_what_each_response_makes_anew_is_not_content(html):
    first, second = (TEXT + html.replace("{}", token) for token in (TOKEN, OTHER_TOKEN))
    assert content(first, "v=a") == content(second, "v=b")


@pytest.mark.parametrize(
    "html",
    [
        TEXT + "<img src='/p?id={}'>",
        TEXT + "<a href='/file?id={}'>Download</a>",
        TEXT + "<a href='?post={}'>Read more</a>",
        TEXT + "<script>var item = {}</script>",
        TEXT + "<input type=hidden name=sku value={}>",
        TEXT + "<!-- <table><tr><td>{}</table> -->",
        TEXT + "<div id=app></div><script src=app.js></script>",
        TEXT + "<script>load(location.search)</script>",
        "<p>Loading<script src=app.js></script>",
    ],
)
def test_whatever_may_be_scraped_is_content(html):
    assert content(html.replace("{}", "1"), "id=1") != content(html.replace("{}", "2"), "id=2")
