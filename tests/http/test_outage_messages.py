"""The wording of a site that cannot be reached, and how it is known again."""

import errno
import socket

import pytest

from ripper.browser.net_errors import net_error_of, unreachable_by
from ripper.http import outages

DOWN = outages.unreachable("https://ada:pw@shop.example/p?x", outages.REFUSED)


def test_an_outage_stays_first_and_other_messages_get_their_place():
    assert (
        DOWN
        == "shop.example cannot be reached: connection refused.\n  Check the address, or run again later."
    )
    assert outages.prefixed("login", DOWN, "So it failed.") == f"{DOWN}\n  So it failed."
    assert outages.prefixed("login", "HTTP 404", "So it failed.") == "login: HTTP 404"
    assert str(outages.outage_in(outages.at_url("https://shop.example/p", DOWN))) == DOWN


def test_only_an_outage_behind_most_failures_speaks_for_the_run():
    assert str(outages.main_outage([DOWN, "no h1", f"{DOWN}\n  URL: x"])) == DOWN
    assert outages.main_outage([DOWN, "no h1"]) is None
    assert outages.main_outage([DOWN, DOWN.replace("shop", "blog")]) is None
    assert outages.main_outage([]) is None


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (socket.gaierror(socket.EAI_NONAME, "unknown"), outages.UNKNOWN_NAME),
        (socket.gaierror(socket.EAI_AGAIN, "later"), outages.NO_DNS),
        (UnicodeError("label too long"), outages.UNKNOWN_NAME),
        (OSError(errno.EHOSTUNREACH, "no route"), outages.NO_ROUTE),
        (OSError(errno.ETIMEDOUT, "timed out"), outages.CONNECT_TIMEOUT),
        (TimeoutError(), outages.CONNECT_TIMEOUT),
    ],
)
def test_the_systems_errors_have_a_cause(error, cause):
    assert outages.cause_of(error) == cause


@pytest.mark.parametrize(
    ("told", "words"),
    [
        (net_error_of("NameNotResolved"), "(DNS)"),
        ("net::ERR_CERT_DATE_INVALID at https://shop.example/", "expired"),
        ("net::ERR_CERT_REVOKED", "not trusted"),
        ("net::ERR_SSL_VERSION_OR_CIPHER_MISMATCH", "TLS failed (version or cipher mismatch)"),
    ],
)
def test_chromiums_errors_are_put_in_words(told, words):
    assert words in outages.outage_in(unreachable_by(told, "https://shop.example/")).headline


def test_an_error_of_chromium_that_is_no_outage_is_not_called_one():
    assert unreachable_by("net::ERR_TOO_MANY_REDIRECTS", "https://shop.example/") is None
