import pytest

from ripper import Page
from ripper.extract.compiler import compile_spec
from ripper.extract.reader import extract

HTML = """<title>t</title><H2>one</H2><p><h2>two</h2><template><h2>inert</h2></template><shop>own</shop>
<svg><title>drawn</title><a>link</a><foreignObject><h2>three</h2></foreignObject></svg><x:h2>other</x:h2>"""


@pytest.mark.parametrize("tag", ["html", "title", "h2", "a", "shop", "foreignobject", "absent"])
@pytest.mark.parametrize("many", [False, True])
def test_a_bare_tag_finds_what_any_other_selector_for_it_does(tag, many):
    fields = {"bare": {"css": tag, "all": many}, "other": {"css": f":is({tag})", "all": many}}
    record = extract(compile_spec({"fields": fields}), Page("http://a.test/", html=HTML))
    assert record["bare"] == record["other"]
    assert bool(record["bare"]) == (tag != "absent")
