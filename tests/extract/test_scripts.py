import pytest

from ripper.errors import NodeError
from ripper.extract.compiler import compile_field
from ripper.extract.reader import Reader
from ripper.page import Page


def read(path, *scripts):
    page = Page("https://shop.test/", html="".join(f"<script>{each}</script>" for each in scripts))
    return Reader(page).value(compile_field({"css": "script", "jmespath": path}))


@pytest.mark.parametrize(
    "script",
    [
        "var item = {sku: 'K7', price: 24.9,};",
        'var site = {"lang": "en"}; var item = {"price": 24.9};',
        'window.dataLayer = window.dataLayer || []; dataLayer.push({"price": 24.9});',
        "gtag('event', 'view', {price: 24.9})",
        "window.state = JSON.parse('{\\x22price\\x22: 24.9}');",
        "// old = {price: 30}\nvar s = 'x = {price: 1}', r = /['{]/; item = {/* now */ price: 24.9}",
        "item = {a: f(1, {price: 2}), go() { return 1 }, b: x => {}, c, ...d, [e]: 1, price: 24.9}",
        "$(function () { if (a == 1) { const item = {price: +24.9}; } });",
    ],
)
def test_a_value_is_found_however_a_script_writes_its_object(script):
    assert read("price", "start()", script) == 24.9


def test_javascripts_values_are_read_as_it_reads_them():
    script = r"x = {v: [!0, !1, void 0, undefined, 0x1f, .5, -1e3, `a`, 'it\'s' + ' \ud83d\ude00', y]}"
    assert read("v", script) == [True, False, None, None, 31, 0.5, -1000, "a", "it's 😀", None]


def test_a_variables_name_chooses_among_objects():
    script = "var other = {price: 4}; window['item'] = {price: 24.9};"
    assert read("item.price", script) == 24.9
    with pytest.raises(NodeError, match="name of the variable"):
        read("price", script)


@pytest.mark.parametrize("code", ["cost", "20 + 4.9", "cost(1)", "`${a}`", "'1' + b", "a ? 1 : 2"])
def test_code_is_never_given_as_a_value(code):
    with pytest.raises(NodeError, match="computes"):
        read("price", f"item = {{price: {code}}}")


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("start()", "not JSON"),
        ("item = {1 2, related: {price: 4}}", "not JSON"),
        ("item = " + "{a:" * 5000, "too deeply"),
        ("[" + "[]," * 2_000_001, "too large"),
    ],
    ids=["code", "broken", "deep", "huge"],
)
def test_data_that_cannot_be_read_is_refused(script, problem):
    with pytest.raises(NodeError, match=problem):
        read("price", script)
