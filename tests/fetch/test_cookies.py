from contextlib import closing

import pytest

from ripper.errors import InputError
from ripper.fetch.cookie_jar import CookieJar
from ripper.fetch.cookies_file import read_cookies_file
from ripper.http.cookies import Cookie
from ripper.http.response import Response
from ripper.settings.secrets import Secrets
from ripper.store.pages import PageStore

HERE = "https://www.shop.co.uk/dir/page"


@pytest.fixture
def pages(tmp_path):
    with closing(PageStore(tmp_path / "pages.sqlite", Secrets())) as pages:
        yield pages


def receive(jar, *headers, by_form=False):
    jar.take_from(Response(HERE, 200, tuple(("set-cookie", header) for header in headers)), by_form=by_form)


@pytest.mark.parametrize(
    ("headers", "url", "sent"),
    [
        (["a=1"], "https://www.shop.co.uk:8443/dir", "a=1"),
        (["a=1"], "https://www.shop.co.uk/directory", ""),
        (["a=1"], "https://cdn.www.shop.co.uk/dir/", ""),
        (["a=1; DOMAIN=.Shop.co.uk; Path=/"], "http://cdn.shop.co.uk/", "a=1"),
        (["a=1; Domain=shop.co.uk; Path=/"], "http://myshop.co.uk/", ""),
        (["a=1; Domain=co.uk; Path=/"], "https://bank.co.uk/", ""),
        (["a=1; Domain=bank.co.uk; Path=/"], "https://bank.co.uk/", ""),
        (["a=1; Secure"], "http://www.shop.co.uk/dir/", ""),
        (["a=1; Path=/", "a=2; Path=/dir", "b=3; Path=/"], HERE, "a=2; a=1; b=3"),
        (["a=1", "a=2"], HERE, "a=2"),
        (["a=1", "a=; Max-Age=0"], HERE, ""),
        (["a=1", "a=gone; expires=Thu, 01-Jan-1970 00:00:00 GMT"], HERE, ""),
        (["a=1; Expires=Die, 01 Okt 2030 00:00:00 GMT; Path=/"], "https://www.shop.co.uk/", "a=1"),
        (["a=1; Expires=Tue, 01 Okt 2030 00:00:00 GMT; Path=/"], "https://www.shop.co.uk/", "a=1"),
        (["a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], HERE, "a=1"),
        (["a=1; Expires=never; Max-Age=x; Partitioned; SameSite=Odd"], HERE, "a=1"),
        (['a[b]={"x": "1,2"}==', 'q="a b"'], HERE, 'a[b]={"x": "1,2"}==; q="a b"'),
        (["nothing", "=x", "big=" + "x" * 5000], HERE, ""),
    ],
)
def test_cookies_follow_rfc_6265(pages, headers, url, sent):
    jar = CookieJar(pages, None)
    receive(jar, *headers)
    assert jar.header(url) == sent


def test_cookies_outlast_a_restart_and_a_login_can_start_afresh(pages):
    first = CookieJar(pages, None)
    receive(first, "currency=EUR", "gone=1", "gone=; Max-Age=-1")
    receive(first, "session=old", by_form=True)
    resumed = CookieJar(pages, None)
    assert resumed.header(HERE) == "currency=EUR; session=old"
    assert resumed.header(HERE, restored=False) == ""
    resumed.end_restored_login(HERE)
    assert resumed.header(HERE) == "currency=EUR"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_netscape_file_is_read_as_exporters_write_it(tmp_path, encoding):
    lines = [
        "# Netscape HTTP Cookie File",
        "",
        "#HttpOnly_.a.test\tTRUE\t/\tTRUE\t0\tsid\tx y",
        "a.test\tFALSE\t/p\tFALSE\t4102444800.5\tempty",
        "a.test:8080  false  /  false  -1  spaced  1",
    ]
    (tmp_path / "c.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_cookies_file(tmp_path / "c.txt") == [
        Cookie("sid", "x y", "a.test", "/", host_only=False, secure=True, http_only=True),
        Cookie("empty", "", "a.test", "/p", expires=4102444800.5),
        Cookie("spaced", "1", "a.test"),
    ]


def test_a_file_in_another_format_is_refused_without_showing_it(tmp_path):
    (tmp_path / "c.txt").write_text('# mine\n[{"name": "sid", "value": "hunter2"}]')
    with pytest.raises(InputError, match=r"(?s)line 2.*Netscape") as raised:
        read_cookies_file(tmp_path / "c.txt")
    assert "hunter2" not in str(raised.value)
