import pytest
from selectolax.lexbor import LexborHTMLParser

from ripper.reports.snapshots import inert_html


@pytest.mark.parametrize(
    "markup",
    [
        "<script>elsewhere()</script>",
        "<link rel=preconnect href=//elsewhere.test>",
        "<meta http-equiv=refresh content='0;//elsewhere.test'>",
        "<base href=//elsewhere.test>",
        "<img src=//elsewhere.test srcset=//elsewhere.test onerror=elsewhere()>",
        "<iframe srcdoc='<img src=//elsewhere.test>'></iframe>",
        "<form action=//elsewhere.test><a href=//elsewhere.test ping=//elsewhere.test>a</a></form>",
        "<svg><image xlink:href=//elsewhere.test /></svg>",
        "<style>@import '//elsewhere.test'; b {background: URL( '//elsewhere.test' )}</style>",
        "<b style='background: url(//elsewhere.test)'>",
    ],
)
def test_nothing_is_left_that_runs_or_loads(markup):
    shown = inert_html(f"<p>Tea</p>{markup}")
    assert "<p>Tea</p>" in shown
    assert "elsewhere" not in shown


def test_a_style_cannot_close_its_sheet():
    assert not LexborHTMLParser(inert_html("<b style='</style><link href=x>'>")).css("link")


def test_plain_html_of_an_earlier_release_keeps_its_styles_media_and_loses_its_passwords():
    shown = inert_html("<style media=print>p {display: none}</style><input type=Password value=sesame>")
    assert "@media print { p {display: none} }" in shown
    assert "sesame" not in shown
