import pickle

import pytest
from ada_url import URL
from hypothesis import given, settings
from hypothesis import strategies as st

from ripper.http.response import FetchError
from ripper.http.urls import absolute, checked, host_of, hostname_of, identity, origin_of, target_of


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (" ../b c\n#top", "http://a.test/b%20c"),
        ("HTTP://Bücher.test:80", "http://xn--bcher-kva.test/"),
        ("//b.test\\x", "http://b.test/x"),
        ("/a%2Fb/c%23/50%25", "http://a.test/a%2Fb/c%23/50%25"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[link", None),
        ("file:///etc/hosts", None),
        ("\ud800", None),
    ],
    ids=ascii,
)
def test_urls_are_read_as_a_browser_reads_them(written, url):
    assert absolute(written, "http://a.test/dir/page") == url


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(["http://a.test/", "https://a.test:443/", "http://0x7f.1/", "http://a.test:99999/"]),
    st.lists(st.sampled_from([*"a~-_,=+&:/?#' é\n", ".", "..", "%2e", "%"]), max_size=8).map("".join),
)
def test_the_short_cut_for_plain_urls_agrees_with_the_parser(root, rest):
    parsed = URL(root + rest).href.partition("#")[0] if URL.can_parse(root + rest) else None
    assert absolute(root + rest) == parsed


def test_equal_spellings_have_one_identity_and_reserved_escapes_stay():
    assert identity("http://a.test/%7eu/%c3%a9/%2f%2541") == "http://a.test/~u/%C3%A9/%2F%2541"


def test_the_parts_of_a_url():
    url = "https://me:pw@[::1]:8443/a@b?c=/d"
    parts = origin_of(url), host_of(url), hostname_of(url), target_of(url)
    assert parts == ("https://[::1]:8443", "[::1]:8443", "::1", "/a@b?c=/d")


@pytest.mark.parametrize(
    ("url", "words"),
    [("ftp://a.test/", "only http"), ("shop.test/a", "baseUrl"), ("http://a.test/" + "x" * 40_000, "longer")],
    ids=["scheme", "relative", "long"],
)
def test_a_refusal_names_its_cause_and_crosses_processes(url, words):
    with pytest.raises(FetchError, match=words) as raised:
        checked(url)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.kind, copy.attempts) == (str(raised.value), "invalid", 0)
