import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from ripper.store.slugs import title_slug, url_slug
from tests.support.running import chain, over, run_graph
from tests.support.site import Site, page

AWKWARD = [
    "/" + "a" * 400,
    "/" + "a" * 399 + "b",
    "/猫/犬",
    "/Logo",
    "/logo",
    "/p?v=1",
    "/p?v=2",
    "/..%2F..%2Fx",
    "/CON",
    "/nul.txt",
    "/",
    "/d",
    "/d/",
]


def test_awkward_urls_each_get_their_own_file_inside_out(tmp_path):
    extract = ("html:extract", {"fields": {"url": {"from": "page.url"}}})
    dags = (
        over("urls", {"dag": "t:page"}),
        chain("t:page", "html:fetch", "html:write-raw", extract, "json:write"),
    )
    with Site({"*": page("Any")}) as site:
        ran = run_graph(tmp_path, *dags, settings={"urls": [site.url(path) for path in AWKWARD]})
    for folder in ("raw", "json"):
        assert len({path.name.casefold() for path in (tmp_path / "out" / folder).iterdir()}) == len(AWKWARD)
    assert (ran.summary.records, ran.summary.files) == (len(AWKWARD), 2 * len(AWKWARD))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_slug_is_readable_and_never_changes():
    assert (
        url_slug("https://shop.test/tea/Sencha%20Bio.html?v=2#top") == "tea-sencha-bio-v-2-321cb03b307351d7"
    )
    assert title_slug("竜王/Variants").startswith("竜王-variants-")


@settings(max_examples=200, derandomize=True)
@given(st.text(), st.text())
def test_slugs_fit_any_file_system_and_differ(one, other):
    slug = title_slug(one)
    assert len(slug.encode()) <= 120
    assert not re.search(r'[<>:"/\\|?*.\x00-\x20]', slug)
    folded = [unicodedata.normalize("NFD", title_slug(each)).casefold() for each in (one, other)]
    assert (folded[0] == folded[1]) == (one == other)
