import pytest

from tests.support.fetching import opened

pytestmark = pytest.mark.anyio

ORIGIN = "https://shop.test"
FILES = ["index.html", "dir/index.html", "café au lait.html", "about.html", "list.php?p=2.html", "data.json"]


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "copy/dir").mkdir(parents=True)
    for name in FILES:
        (tmp_path / "copy" / name).write_text(name, encoding="utf-8")
    (tmp_path / "copy/robots.txt").write_text("User-agent: *\nCrawl-delay: 300\nDisallow: /staff")
    (tmp_path / "outside.html").write_text("private")
    (tmp_path / "copy/link.html").symlink_to(tmp_path / "outside.html")
    return {"mirror": {ORIGIN: "copy"}, "rateLimitMs": 300_000}


async def test_a_mirror_answers_as_a_file_server_would_with_no_delay(tmp_path, settings):
    paths = ["/", "/dir", "/café au lait.html", "/about", "/list.php?p=2", "/data.json?v=1"]
    async with opened(tmp_path, **settings) as web:
        responses = await web.all(ORIGIN + path for path in paths)
        assert web.scheduler.requests == len(paths) + 2
        assert (await web.failure(f"{ORIGIN}/staff")).kind == "robots"
    assert [response.text for response in responses] == FILES
    assert (responses[1].url, responses[-1].media_type) == (f"{ORIGIN}/dir/", "application/json")


@pytest.mark.parametrize(
    "path", ["/none", "/..%2Foutside.html", "/link.html", "/%00", "/" + "x" * 300], ids=len
)
async def test_nothing_outside_the_folder_is_served(tmp_path, settings, path):
    async with opened(tmp_path, **settings) as web:
        assert (await web.failure(ORIGIN + path)).status == 404
