"""Nothing here leaves loopback: the scheduler only grants or refuses slots, and names come from a table."""

import pytest

from ripper.fetch.addresses import is_private
from ripper.fetch.scheduler import Slot
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import checked
from tests.support.fetching import opened
from tests.support.site import Site

pytestmark = pytest.mark.anyio

PUBLIC = "93.184.216.34"
NAMES = {
    "shop.test": [PUBLIC],
    "intranet.test": ["10.0.0.5"],
    "wiki.intranet.test": ["10.0.0.6"],
    "both.test": [PUBLIC, "192.168.1.1"],
}
SHOP, INTRANET = "http://shop.test/", "http://intranet.test/"


async def resolve(hostname):
    return NAMES[hostname]


async def gets_a_slot(web, url, **fields):
    answer = await web.scheduler.acquire(b"t", Request(checked(url), store=False, **fields))
    await web.scheduler.release(b"t")
    return isinstance(answer, Slot)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1"),
        *("224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "::10.0.0.1"),
        *("64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_private_addresses(address):
    assert is_private(address)


@pytest.mark.parametrize(
    "address", [PUBLIC, "172.32.0.1", "2606:2800::1", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"]
)
def test_public_addresses(address):
    assert not is_private(address)


@pytest.mark.parametrize(
    "url",
    [INTRANET, "http://both.test/", "http://2130706433/", "http://[::ffff:7f00:1]/", "http://a.localhost./"],
)
async def test_a_public_page_cannot_lead_to_a_private_address(tmp_path, url):
    async with opened(tmp_path, resolve=resolve, robots=False) as web:
        assert not await gets_a_slot(web, url, referrer=SHOP)
        assert await gets_a_slot(web, url, referrer="http://wiki.intranet.test/")


@pytest.mark.parametrize(
    "settings", [{"baseUrl": INTRANET}, {"input": {"hosts": [INTRANET]}}, {"urlsFile": "urls.csv"}]
)
async def test_a_host_that_the_settings_name_may_be_private(tmp_path, settings):
    rows = f"name;url\r\nHome;{INTRANET}\r\nOut;{SHOP}?to=http://intranet.test:81/\r\n"
    (tmp_path / "urls.csv").write_text(rows, encoding="utf-16")
    async with opened(tmp_path, resolve=resolve, robots=False, **settings) as web:
        assert await gets_a_slot(web, INTRANET + "x", referrer=SHOP)
        assert not await gets_a_slot(web, "http://intranet.test:81/", referrer=SHOP)


async def test_once_a_public_page_is_read_any_unnamed_url_may_have_come_from_it(tmp_path):
    async with opened(tmp_path, resolve=resolve, robots=False) as web:
        assert await gets_a_slot(web, INTRANET)
        assert (await web.scheduler.acquire(b"t", Request(SHOP))).public_only
        await web.scheduler.complete(b"t", Response(SHOP, 200, body=b""))
        assert not await gets_a_slot(web, INTRANET)
    async with opened(tmp_path, resolve=resolve, robots=False) as resumed:
        assert not await gets_a_slot(resumed, INTRANET)
        assert await gets_a_slot(resumed, INTRANET, trusted=True)


@pytest.mark.parametrize("http2", [False, True])
async def test_a_name_that_turns_private_is_caught_when_connecting(tmp_path, http2):
    answers = [[PUBLIC], ["127.0.0.1"]]  # for the scheduler's check, and then for the connection

    async def rebinding(hostname):
        return answers.pop(0)

    with Site({"/": "secret"}) as site:
        async with opened(tmp_path, resolve=rebinding, robots=False, http2=http2) as web:
            error = await web.failure(f"http://shop.test:{site.port}/")
            assert (error.kind, site.log) == ("invalid", [])
            assert await web.text(f"http://shop.test:{site.port}/named", trusted=True, any_status=True)
