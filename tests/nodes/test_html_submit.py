import json
import secrets

import pytest

from ripper import InputError
from ripper.cli import invoke
from tests.support.page_dag import run_pages, scatter, step
from tests.support.site import QUICK, Reply, Site, page, redirect


def club():
    """A site whose token is good once and for one session, and which hides its form from members."""
    tokens, members = {}, set()

    def login(hit):
        session = hit.cookies.get("sid")
        if hit.method == "POST":
            if tokens.pop(session, "none") != hit.form["token"]:
                return Reply(status=403)
            if hit.form["password"] != "p&ss word":
                return page("Wrong password")
            members.add(session)
        if session in members:
            return redirect("/account")
        session = session or secrets.token_hex()
        tokens[session] = secrets.token_hex()
        form = f"<input type=hidden name=token value={tokens[session]}><input type=password name=password>"
        body = f"<form action=/search><input name=q></form><form id=in method=post>{form}</form>"
        return page("Log in", body=body, headers={"Set-Cookie": f"sid={session}"})

    def account(hit):
        return (
            page("Account", body="<a class=out>Log out</a>")
            if hit.cookies.get("sid") in members
            else redirect("/login")
        )

    return Site({"/login": login, "/account": account})


def logging_in(fetch=None, **config):
    config = {"fields": {"password": "{{input.password}}"}, "expect": "a.out", **config}
    return [
        step("fetch", "html:fetch", fetch, success="submit"),
        step("submit", "html:submit", config, success="read"),
        step("read", "html:extract", {"fields": {"title": "title"}}, success="write", empty="done"),
        step("write", "jsonl:append", success="done"),
    ]


GOOD = {"input": {"password": "p&ss word"}}


@pytest.mark.parametrize("config", [{"form": "#in"}, {"form": "[type=password]"}, {}])
def test_a_login_sends_its_token_and_follows_the_redirect(tmp_path, config):
    with club() as site:
        records, _ = run_pages(tmp_path, [site.url("/login")], logging_in(**config), settings=GOOD)
    assert records == [{"title": "Account"}]
    assert (site.hits[1].headers["origin"], site.hits[1].headers["referer"]) == (
        site.origin,
        site.url("/login"),
    )


@pytest.mark.parametrize(
    ("config", "kind", "words"), [({}, "invalid", "Wrong password"), ({"form": "#none"}, "missing", "#none")]
)
def test_a_login_that_fails_says_why(tmp_path, config, kind, words):
    with club() as site:
        records, [failure] = run_pages(
            tmp_path, [site.url("/login")], logging_in(**config), settings={"input": {"password": "x"}}
        )
    assert (records, failure["kind"]) == ([], kind)
    assert words in failure["message"]


@pytest.mark.parametrize("fetch", [{}, {"fresh": True}], ids=["stored", "fresh"])
def test_a_continued_run_logs_in_again_from_the_form_and_can_be_replayed(tmp_path, fetch):
    with club() as site:
        account = site.routes["/account"]
        site.routes["/account"] = Reply(status=404)
        _, failures = run_pages(tmp_path, [site.url("/login")], logging_in(fetch), settings=GOOD)
        assert len(failures) == 1
        site.routes["/account"] = account
        state = {
            **QUICK,
            **GOOD,
            "dag": "main.dag.jsonld",
            "urls": [site.url("/login")],
            "output": {"basePath": "out"},
        }
        (tmp_path / "state.json").write_text(json.dumps(state))
        site.log.clear()
        assert invoke(["run", str(tmp_path / "state.json"), "--retry-failed", "--strict"]) == 0
    form, post = [hit for hit in site.hits if hit.path == "/login"][-2:]
    assert (form.method, form.cookies, post.method) == ("GET", {}, "POST")
    assert invoke(["replay", str(tmp_path / "state.json")]) == 0
    assert json.loads((tmp_path / "out/t/records.jsonl").read_text()) == {"title": "Account"}


def test_the_page_that_led_to_the_login_is_another_page_after_it(tmp_path):
    fetch, submit, read, write = logging_in({"url": "/account"})
    main = [fetch, {**submit, "outputs": {"success": "pages"}}, scatter("pages", "urls", "t:page")]
    each = [step("fetch", "html:fetch", success="read"), read, write]
    with club() as site:
        records, _ = run_pages(
            tmp_path, ["/account"], each, main=main, settings={**GOOD, "baseUrl": site.url()}
        )
    assert records == [{"title": "Account"}]


def test_a_cached_form_is_fetched_again(tmp_path):
    with club() as site:
        for _ in range(2):
            settings = {**GOOD, "cache": {"dir": str(tmp_path / "cache")}}
            assert run_pages(tmp_path, [site.url("/login")], logging_in(), settings=settings)[1] == []
    assert [hit.method for hit in site.hits if hit.path == "/login"] == ["GET", "POST"] * 2


def test_a_form_goes_in_its_pages_encoding_and_is_not_sent_twice(tmp_path):
    form = Reply("<form method=post action=/buy>", type="text/html; charset=windows-1251")
    with Site({"/": form, "/buy": Reply(status=500)}) as site:
        run_pages(tmp_path, [site.url()], logging_in(fields={"q": "да"}))
    assert [hit.body for hit in site.hits] == [b"", b"q=%E4%E0"]


def test_a_bad_selector_is_refused_before_the_run(tmp_path):
    with pytest.raises(InputError, match="expect"):
        run_pages(tmp_path, [], logging_in(expect="a[["))
