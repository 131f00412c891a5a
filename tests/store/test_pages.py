import sqlite3
from contextlib import closing

import pytest

from ripper import InputError, RunError
from ripper.http.response import Response
from ripper.settings.secrets import Secrets
from ripper.store.pages import BATCH_BYTES, PageStore

URL = "http://a.test/"


def opened(tmp_path, **options):
    return closing(PageStore(tmp_path / "pages.sqlite", Secrets(), **options))


def test_a_page_is_read_back_at_once_and_by_others_after_a_flush(tmp_path):
    with opened(tmp_path) as pages, opened(tmp_path, read_only=True) as reader:
        pages.put(URL, "rendered", Response(f"{URL}final", 200, (("a", "é"), ("a", "2")), b"body"))
        assert (pages.get(URL), reader.find(URL), pages.get(URL, "rendered").body) == (None, None, b"body")
        pages.flush()
        found = reader.find(URL)
    assert (found.url, found.headers, found.body) == (f"{URL}final", (("a", "é"), ("a", "2")), b"body")


def test_forgetting_failures_keeps_pages_and_redirects(tmp_path):
    responses = [
        Response(URL, 200),
        Response(URL, 301),
        Response(URL, 404),
        Response(URL, 200, failure="timeout"),
    ]
    with opened(tmp_path) as pages:
        for variant, response in zip("abcd", responses, strict=True):
            pages.put(URL, variant, response)
        assert [failed for _, failed in pages.times()] == [False, True, True]
        pages.forget_failures()
        assert [variant for variant in "abcd" if pages.get(URL, variant)] == ["a", "b"]


def test_a_store_that_cannot_be_written_fails_every_flush(tmp_path):
    with opened(tmp_path):
        pages = PageStore(tmp_path / "pages.sqlite", Secrets(), read_only=True)
        pages.put(URL, "", Response(URL, 200))
        for write in (pages.flush, pages.close):
            with pytest.raises(RunError, match="cannot write"):
                write()


def test_text_that_is_no_unicode_does_not_keep_other_pages_out(tmp_path):
    with opened(tmp_path) as pages:
        pages.put(URL, "odd", Response(URL, 0, (("a", "\udcff"),), failure="missing", message="\udcff.html"))
        pages.put(URL, "", Response(URL, 200, body=b"body"))
    with opened(tmp_path) as pages:
        assert (pages.get(URL).body, pages.get(URL, "odd").message) == (b"body", "?.html")


def test_a_store_from_a_newer_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "pages.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer"):
        opened(tmp_path)


def test_every_response_reads_back_while_batches_are_being_compressed(tmp_path):
    bodies = [bytes([n]) * (BATCH_BYTES // 4) * (n % 3) for n in range(30)]
    with closing(PageStore(tmp_path / "pages.sqlite", Secrets())) as pages:
        for n, body in enumerate(bodies):
            pages.put(f"{URL}{n}", "", Response(f"{URL}{n}", 200, body=body))
            if n % 7 == 6:
                assert pages.get(f"{URL}{n - 4}").body == bodies[n - 4]
    with closing(PageStore(tmp_path / "pages.sqlite", Secrets(), read_only=True)) as pages:
        assert [pages.get(f"{URL}{n}").body for n in range(30)] == bodies
