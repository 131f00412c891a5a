import pytest

from ripper import NodeError
from ripper.nodes.templates import fill, fill_url, names_its_host

VALUES = {
    "q": "a/b?c&d=#é %",
    "n": 2,
    "url": "https://a.test/x/",
    "host": "a.test:81",
    "up": "..",
    "ids": [1, 2],
}


@pytest.mark.parametrize(
    ("template", "url"),
    [
        ("/s/{{q}}?p={{ n }}", "/s/a%2Fb%3Fc%26d%3D%23%C3%A9%20%25?p=2"),
        ("{{url}}", "https://a.test/x/"),
        ("{{url}}/more?from={{url}}", "https://a.test/x/more?from=https%3A%2F%2Fa.test%2Fx%2F"),
        ("http://{{host}}/{{up}}x", "http://a.test:81/..x"),
        ("/list?after={{unset}}", "/list?after="),
    ],
)
def test_a_value_stays_in_its_place_in_a_url(template, url):
    assert fill_url(template, VALUES.get) == url


@pytest.mark.parametrize("template", ["{{unset}}", "/items/{{unset}}", "/items/{{up}}/admin"])
def test_a_url_that_would_lead_elsewhere_is_an_error(template):
    with pytest.raises(NodeError, match=r"unset|up"):
        fill_url(template, VALUES.get)


def test_a_lone_placeholder_keeps_its_type_and_values_are_not_filled_again():
    template = {"n": "{{n}}", "deep": ["{{ids}}", "{{unset}}", "page {{n}}{{unset}}", 1.5], "text": "{{t}}!"}
    filled = fill(template, {**VALUES, "t": "{{n}}"}.get)
    assert filled == {"n": 2, "deep": [[1, 2], None, "page 2", 1.5], "text": "{{n}}!"}


def test_only_a_written_host_is_the_users_own():
    templates = ["http://db:9200/{{q}}", "http://{{host}}/", "http://db{{q}}", "{{url}}"]
    assert list(map(names_its_host, templates)) == [True, False, False, False]
