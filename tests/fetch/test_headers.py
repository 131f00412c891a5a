import pytest

from ripper.fetch.headers import referer_for
from ripper.fetch.trusted_origins import TrustedOrigins
from ripper.settings.statefile import load_settings
from tests.support.fetching import opened
from tests.support.site import Reply, Site, redirect

pytestmark = pytest.mark.anyio


async def test_credentials_stay_with_the_origin_they_are_for(tmp_path):
    headers = {"Authorization": "Bearer x", "X-Key": "k", "Cookie": "a=1", "accept-language": "de"}
    with Site({"/": "there"}) as other, Site({"/": redirect(other.url())}) as site:
        async with opened(tmp_path, baseUrl=site.origin, headers=headers) as web:
            await web.get(site.url(), headers=(("X-Token", "t"), ("Accept", "text/html")))
    secret = {"authorization", "x-key", "cookie", "x-token"}
    assert secret <= site.hits[0].headers.keys()
    assert not any(secret & hit.headers.keys() for hit in other.log)
    assert (other.hits[0].headers["accept-language"], other.hits[0].headers["accept"]) == ("de", "text/html")


async def test_a_refusal_by_an_unnamed_origin_explains_the_missing_header(tmp_path, caplog):
    with Site({"*": Reply(status=401)}) as site:
        async with opened(tmp_path, headers={"X-Key": "k"}) as web:
            await web.all([site.url("/a"), site.url("/b")])
    assert ["X-Key was not sent" in message for message in caplog.messages] == [True]


def test_a_named_origin_covers_its_https_form_but_not_the_reverse():
    named = TrustedOrigins(load_settings({"urls": ["http://a.test/x", "https://b.test/"]}))
    urls = ["https://a.test/", "http://b.test/", "http://a.test:81/", "http://www.a.test/"]
    assert [named.has_origin(url) for url in urls] == [True, False, False, False]


async def test_the_user_agent_names_us_and_the_contact(tmp_path):
    with Site({"/": "x"}) as site:
        async with opened(tmp_path, contact="me@example.org") as web:
            await web.get(site.url())
    for hit in site.log:
        assert hit.headers["user-agent"].startswith("Ripper/")
        assert "me@example.org" in hit.headers["user-agent"]


async def test_written_filed_and_set_cookies_are_sent_together(tmp_path):
    (tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tfiled\t1\n")
    with Site({"/a": Reply(headers={"Set-Cookie": "sid=new"}), "/b": "x"}) as site:
        settings = {
            "baseUrl": site.origin,
            "cookiesFile": "cookies.txt",
            "headers": {"Cookie": "sid=old; w=2"},
        }
        async with opened(tmp_path, **settings) as web:
            await web.get(site.url("/a"))
            await web.get(site.url("/b"))
    assert site.hits[1].headers["cookie"] == "w=2; filed=1; sid=new"


async def test_a_password_in_the_url_is_sent_as_basic_authentication(tmp_path):
    with Site({"/": "x"}) as site:
        async with opened(tmp_path) as web:
            await web.get(site.url().replace("//", "//me:p%40ss@"))
    assert site.hits[0].headers["authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://a.test/b", "https://a.test/p?key=1"),
        ("https://b.test/", "https://a.test/"),
        ("http://a.test/", None),
    ],
)
def test_the_referer_tells_other_sites_only_the_origin(url, sent):
    assert referer_for("https://me:pw@a.test/p?key=1", url) == sent
