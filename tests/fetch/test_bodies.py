import gzip
import itertools
import time

import pytest

from tests.support.fetching import opened
from tests.support.site import HANG_UP, Reply, Site

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
CUT_SHORT = {
    "length": Reply(raw=OK + b"Content-Length: 99\r\n\r\nhalf"),
    "chunks": Reply(raw=OK + b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"),
    "chunk size": Reply(raw=OK + b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\nzz\r\n"),
    "gzip": Reply(gzip.compress(b"half" * 99)[:-9], headers={"Content-Encoding": "gzip"}),
    "untidy length": Reply(raw=OK + b"no colon\r\nContent-Length: 99\r\n\r\nhalf"),
    "untidy chunks": Reply(raw=OK + b"no colon\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"),
    "two lengths": Reply(raw=OK + b"Content-Length: 2\r\nContent-Length: 4\r\n\r\nhalf"),
    "head": Reply(raw=b"HTTP/1.1 200 OK\r\nContent-Ty"),
    "not http": Reply(raw=b"220 mail ready\r\n\r\n"),
    "nothing": HANG_UP,
    "chunks under another coding": Reply(
        raw=OK + b"Transfer-Encoding: chunked, identity\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    ),
    "chunks with bare line feeds": Reply(raw=OK + b"Transfer-Encoding: chunked\r\n\r\n2\nhi\n0\n\n"),
    "endless head": Reply(raw=OK + b"X: " + b"x" * 1_000_000),
}


@pytest.mark.parametrize("broken", CUT_SHORT.values(), ids=CUT_SHORT)
async def test_half_a_response_is_tried_again_and_never_a_page(tmp_path, broken):
    with Site({"/once": [broken, "whole"], "/always": broken}) as site:
        async with opened(tmp_path, maxRetries=1) as web:
            assert await web.text(site.url("/once")) == "whole"
            error = await web.failure(site.url("/always"))
    assert (error.kind, error.attempts) == ("network", 2)
    assert "{" not in str(error)  # none of wreq's debug text


UNTIDY = {
    "until close": b"HTTP/1.0 200 OK\r\n\r\n<p>fine",
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 7\n\n<p>fine",
    "no reason": b"HTTP/1.1 200\r\nContent-Length: 7\r\n\r\n<p>fine",
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    + OK
    + b"Content-Length: 7\r\n\r\n<p>fine",
    "long header": OK + b"Content-Security-Policy: " + b"x" * 60_000 + b"\r\n\r\n<p>fine",
    "many headers": OK + b"X-Part: 1\r\n" * 300 + b"\r\n<p>fine",
    "folded header": OK + b"X-Note: one\r\n two\r\n\r\n<p>fine",
    "latin-1 header": OK + b"X-Name: caf\xe9\r\n\r\n<p>fine",
    "repeated type": OK + b"Content-Type: text/html\r\n\r\n<p>fine",
    "repeated length": OK + b"Content-Length: 7\r\nContent-Length: 7\r\n\r\n<p>fine",
    "length and chunks": OK
    + b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n7\r\n<p>fine\r\n0\r\n\r\n",
    "space in a name": OK + b"Cache Control: no\r\n\r\n<p>fine",
    "space before colon": OK + b"X-Old : 1\r\n\r\n<p>fine",
    "line with no colon": OK + b"just words\r\n\r\n<p>fine",
    "trailers": OK + b"Transfer-Encoding: chunked\r\n\r\n7;x=1\r\n<p>fine\r\n0\r\nX-Sum: 1\r\n\r\n",
    "more than the length": OK + b"Content-Length: 7\r\n\r\n<p>fine<!-- cached -->",
}


@pytest.mark.parametrize("raw", UNTIDY.values(), ids=UNTIDY)
async def test_untidy_framing_that_browsers_read_is_read(tmp_path, raw):
    with Site({"/": Reply(raw=raw)}) as site:
        async with opened(tmp_path) as web:
            response = await web.get(site.url())
    assert (response.text, response.is_html) == ("<p>fine", True)


def trickle():
    while True:
        yield b" "
        time.sleep(0.02)


@pytest.mark.parametrize("route", [lambda hit: Reply(trickle()), Reply(delay=60)], ids=["trickle", "silence"])
async def test_the_timeout_covers_the_whole_response(tmp_path, route):
    with Site({"/": route}) as site:
        async with opened(tmp_path, timeoutMs=150, maxRetries=0, robots=False) as web:
            assert (await web.failure(site.url())).kind == "timeout"


@pytest.mark.parametrize(
    "route",
    [
        Reply(b"x" * 5001),
        lambda hit: Reply(itertools.repeat(b"x" * 1000)),
        Reply(gzip.compress(b"x" * 1_000_000), headers={"Content-Encoding": "gzip"}),
    ],
    ids=["announced", "endless", "bomb"],
)
async def test_a_body_past_the_limit_fails_without_a_retry(tmp_path, route):
    with Site({"/": route, "/fits": "x" * 5000}) as site:
        async with opened(tmp_path, maxBytes=5000) as web:
            assert (await web.failure(site.url())).kind == "too-large"
            assert len(await web.text(site.url("/fits"))) == 5000
    assert site.paths == ["/", "/fits"]


@pytest.mark.parametrize(
    ("declared", "start", "media_type"),
    [
        ("video/mp4", b"", "video/mp4"),
        ("text/html", b"%PDF-1.7", "application/pdf"),
        (None, b"\x89PNG\r\n", "image/png"),
        ("application/octet-stream", b"\0\1", "application/octet-stream"),
    ],
)
async def test_what_is_not_text_is_not_downloaded(tmp_path, declared, start, media_type):
    endless = Reply(itertools.chain([start], itertools.repeat(b"x" * 1000)), type=declared)
    with Site({"/": endless}) as site:
        async with opened(tmp_path) as web:
            first, again = await web.failure(site.url()), await web.failure(site.url())
    assert first.kind == again.kind == "not-text"
    assert f"it is {media_type}," in str(first)
    assert str(again) == str(first)
    assert site.paths == ["/"]


@pytest.mark.parametrize("declared", ["application/ld+json", "TEXT/CSV", "application/octet-stream", None])
async def test_any_text_type_is_a_page(tmp_path, declared):
    with Site({"/": Reply('["é"]', type=declared)}) as site:
        async with opened(tmp_path) as web:
            assert await web.text(site.url()) == '["é"]'


async def test_a_binary_request_has_its_own_limit(tmp_path):
    with Site({"/": Reply(bytes(900), type="application/gzip")}) as site:
        async with opened(tmp_path, maxBytes=100) as web:
            assert (await web.get(site.url(), binary=True, max_bytes=1000)).body == bytes(900)
