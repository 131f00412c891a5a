import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ripper import Page
from ripper.crawl import sitemaps
from ripper.crawl.links import LinkReader
from ripper.crawl.scope import natural_order
from ripper.crawl.sitemaps import read_sitemap
from ripper.http.urls import absolute

AT = "http://a.test/d/p?q=1"


@pytest.mark.parametrize(
    ("html", "links"),
    [
        ('<a href="x#1"></a><a href=" ../y\n"></a><a href="?z"></a>', ["/d/x", "/y", "/d/p?z"]),
        ('<map><area href="m"></map><iframe src="f"></iframe>', ["/d/m", "/d/f"]),
        (
            '<svg><a xlink:href="s"/><a href="t"/></svg><A HREF="u"></A><a href></a><a></a>',
            ["/d/s", "/d/t", "/d/u", "/d/p?q=1"],
        ),
        ('<template><a href="t"></a></template><script>"<a href=s>"</script><iframe></iframe>', []),
        ('<frameset><frame src="f"></frameset>', ["/d/f"]),
        ('<a href="x"></a><!-- <base href="/no/"> --><base href="/b/"><base href="/c/">', ["/b/x"]),
        (
            '<a href="http://[bad"></a><a href="mailto:a@b"></a><a href="file:///x"></a><a href="\\ok"></a>',
            ["/ok"],
        ),
        ('<a href="é?é=%23&amp;b"></a>', ["/d/%C3%A9?%C3%A9=%23&b"]),
    ],
)
def test_links_resolve_as_in_a_browser(html, links):
    assert LinkReader().links(Page(AT, html=html)) == [f"http://a.test{link}" for link in links]


def test_a_remembered_link_is_not_reused_where_it_means_something_else():
    reader, html = (
        LinkReader(),
        '<a href="?x"></a><a href=" ?y"></a><a href="#top"></a><a href="http:?z"></a>',
    )
    reader.links(Page("http://a.test/one", html=html))
    assert reader.links(Page("http://a.test/two", html=html)) == [
        f"http://a.test/two{q}" for q in ("?x", "?y", "", "?z")
    ]


PARTS = ["/", "\\", ".", "..", "x", "?", "#", ":", " ", "\t", "http", "https:", "http://b.test", "%2e"]
BASES = [
    "http://a.test/d/p",
    "http://a.test/d/q?r/s",
    "http://a.test/",
    "https://a.test/d/p",
    "http://b.test/d/",
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=4).map("".join), st.permutations(BASES))
def test_what_is_remembered_from_other_pages_never_changes_a_link(href, bases):
    reader = LinkReader()
    for base in bases:
        expected = absolute(href.partition("#")[0], base)
        assert reader.links(Page(base, html=f'<a href="{href}"></a>')) == ([expected] if expected else [])


def test_a_query_is_escaped_in_the_pages_encoding():
    links = LinkReader().links(Page(AT, html='<a href="/é?q=é猫"></a>'), "windows-1252")
    assert links == ["http://a.test/%C3%A9?q=%E9%26%2329483%3B"]


def test_natural_order_compares_numbers_by_value():
    urls = ["/p/2", "/p/10", "/p/010/a", "/p/" + "9" * 5000, "/q"]
    assert sorted(urls[3:] + urls[:3], key=natural_order) == urls


URLSET = '<urlset xmlns="urn:any"><url><loc>http://a.test/é?a&amp;b</loc></url></urlset>'


@pytest.mark.parametrize(
    "body",
    [
        URLSET.encode(),
        b"\xef\xbb\xbf\n <?xml version='1.0'?><!-- x -->" + URLSET.encode(),
        ('<?xml version="1.0" encoding="UTF-16"?>' + URLSET).encode("utf-16"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>' + URLSET).encode("latin-1"),
        gzip.compress(URLSET[:50].encode()) + gzip.compress(URLSET[50:].encode()),
        URLSET.replace("&amp;", "&").encode(),
        "<s:urlset xmlns:s='x'><s:url><s:loc>\n<![CDATA[/é?a&b]]> </s:loc></s:url></s:urlset>".encode(),
        URLSET.replace(
            "</url>", "<i:image xmlns:i='i'><i:loc>http://a.test/x.png</i:loc></i:image></url>"
        ).encode(),
        "<rss><channel><link>http://a.test/</link><item><link>/é?a&amp;b</link></item></channel></rss>".encode(),
        "<feed><entry><link rel='edit' href='/x'/><link href='/é?a&amp;b'/></entry></feed>".encode(),
        "\r\nhttp://a.test/é?a&b\r\n".encode(),
    ],
)
def test_every_form_of_sitemap_gives_its_pages(body):
    assert read_sitemap(body, "http://a.test/s").pages == ["http://a.test/%C3%A9?a&b"]


def test_a_sitemap_reads_no_file_through_an_entity(tmp_path):
    (tmp_path / "x").write_text("secret")
    entity = f'<!ENTITY e SYSTEM "{(tmp_path / "x").as_uri()}">'
    body = f"<!DOCTYPE u [{entity}]><urlset><url><loc>/&e;</loc></url></urlset>"
    assert "secret" not in str(read_sitemap(body.encode(), "http://a.test/s"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (gzip.compress(b" " * 5000), "larger than"),
        (gzip.compress(b"<a/>")[:-6], "damaged"),
        (b"<!doctype html><html>", "HTML"),
        (b"Gone", "no URL"),
    ],
)
def test_what_is_no_sitemap_is_refused_with_its_cause(monkeypatch, body, cause):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_BYTES", 1000)
    with pytest.raises(ValueError, match=cause):
        read_sitemap(body, "http://a.test/s")
