"""Which of a navigation's own headers go with each request of its tab."""

import pytest

from ripper.browser.interceptor import inherited_headers
from ripper.http.request import Request

TOKEN, LANGUAGE = ("Authorization", "Bearer secret"), ("Accept-Language", "de")


@pytest.mark.parametrize(
    ("start", "url", "headers"),
    [
        ("https://shop.example/#cart", "https://shop.example/app.js", (TOKEN, LANGUAGE)),
        ("http://shop.example/", "https://shop.example/", (TOKEN, LANGUAGE)),
        ("https://shop.example/", "http://shop.example/", (LANGUAGE,)),
        ("https://shop.example/", "https://other.example/", ()),
    ],
    ids=["same origin", "upgrade", "downgrade", "other host"],
)
def test_a_placements_credentials_stay_on_their_origin(start, url, headers):
    navigation = Request(start, headers=(TOKEN, LANGUAGE))
    assert inherited_headers(navigation, url, is_first=False) == headers
