import pytest
from selectolax.lexbor import LexborHTMLParser

from ripper.extract.text import visible_text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("", ""),
        ("<!-- note -->", ""),
        (" a \n\t b&nbsp;c ", "a b c"),
        ("un<b>believ</b><!-- x -->able", "unbelievable"),
        ("a<br>b<p>c</p>d<ul><li>e<li>f</ul><table><tr><td>g<td>h</table>", "a b c d e f g h"),
        ("a<script>x</script><style>y</style><template>z</template><noscript>w</noscript>b", "ab"),
        ('a<span hidden>x</span><span style="color: red; DISPLAY: none">y</span><svg><title>z</svg>', "a"),
        ("<span>" * 5000 + "deep", "deep"),
    ],
    ids=lambda value: value[:30],
)
def test_text_is_as_a_reader_sees_it(source, text):
    assert visible_text(LexborHTMLParser(f"<div>{source}</div>").css_first("div")) == text


def test_a_hidden_element_that_is_asked_for_is_read():
    assert visible_text(LexborHTMLParser("<p hidden>a <b>b</b>").css_first("p")) == "a b"
