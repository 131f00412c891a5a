from email import message_from_bytes

import pytest

from ripper import Page
from ripper.extract.document import Document
from ripper.extract.forms import encode_form, read_form


def read(html, **fields):
    document = Document(Page("http://a.test/dir/page?old=1", html=html))
    return read_form(document, document.root.css_first("form"), fields)


def sent(html, **fields):
    return "&".join(f"{name}={value}" for name, value in read(html, **fields).entries)


@pytest.mark.parametrize(
    ("inside", "entries"),
    [
        ("<input type=HIDDEN name=t value='a&amp;b'><input name=e><input value=x>", "t=a&b&e="),
        ("<input name=a disabled><input type=reset name=r><button type=button name=b></button>", ""),
        ("<fieldset disabled><legend><input name=a></legend><input name=b></fieldset>", "a="),
        ("<input type=checkbox name=a checked><input type=checkbox name=b value=1>", "a=on"),
        ("<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked>", "r=2"),
        ("<select name=s><option disabled>x<option> two\n words <option>z</select>", "s=two words"),
        ("<select name=s><option>a<option value='' selected>b</select>", "s="),
        ("<select name=s multiple><option selected>a<option>b<option selected>c</select>", "s=a&s=c"),
        ("<select name=s multiple><option>a</select>", ""),
        ("<textarea name=t>\n<b> x</textarea>", "t=<b> x"),
        ("<button name=go value=1></button><input type=submit name=cancel value=2>", "go=1"),
        ("<input type=image name=map value=v>", "map.x=0&map.y=0"),
        ("<input type=submit name=go>", "go=Submit"),
        ("<template><input name=a></template><input name=b form=other>", ""),
    ],
)
def test_only_successful_controls_are_sent(inside, entries):
    assert sent(f"<form>{inside}</form>") == entries


def test_controls_outside_the_element_can_belong_to_it():
    assert sent("<input name=a form=f><form id=f><input name=b></form><input name=c>") == "a=&b="
    rows = "<tr><td><input name=a></td></tr></form><form><tr><td><input name=b></td></tr></form>"
    assert sent(f"<table><form>{rows}</table>") == "a="


@pytest.mark.parametrize(
    ("html", "entries"),
    [
        ("<div><form><input name=a></div><div><input name=b></form></div><input name=c>", "a=&b="),
        ("<table><form><tr><td><input name=a></tr><input name=b></table><input name=c></form>", "b=&a=&c="),
        (
            "<div><form></div><!-- </form> --><input name=a value='</form>'></FORM ><input name=b>",
            "a=</form>",
        ),
        ("<div><form></div><form><input name=a></form><form><input name=b></form>", "a="),
        ("<form><div></form><input name=a></div><input name=b>", "a="),
    ],
)
def test_a_badly_nested_form_sends_what_chromium_does(html, entries):
    assert sent(html) == entries


@pytest.mark.parametrize(
    ("inside", "fields", "entries"),
    [
        ("<input name=a value=old><input name=b value=1>", {"c": ["3"], "a": ["new"]}, "a=new&b=1&c=3"),
        ("<input name=a value=old>", {"a": []}, ""),
        ("<input type=checkbox name=a value=yes>", {"a": ["true"]}, "a=yes"),
        ("<input type=hidden name=a value=0><input type=checkbox name=a checked>", {"a": ["false"]}, "a=0"),
        (
            "<input type=checkbox name=a value=1><input type=checkbox name=a value=2>",
            {"a": ["1", "2"]},
            "a=1&a=2",
        ),
        ("<select name=s><option value=1>One<option value=2>Two</select>", {"s": ["Two"]}, "s=2"),
        ("<button name=save></button><button name=find value=1></button>", {"find": ["1"]}, "find=1"),
        ("<button name=save></button><button name=find value=1></button>", {"find": ["true"]}, "find=1"),
        ("<input type=image name=a><input type=image name=b>", {"b.y": ["6"]}, "b.x=0&b.y=6"),
        ("<input type=submit name=a><input type=image name=b>", {"b": ["true"]}, "b.x=0&b.y=0"),
        ("<input type=submit name=a><input type=image>", {"x": ["1"], "y": ["2"]}, "x=1&y=2"),
        ("<input type=submit name=search>", {"__EVENTTARGET": ["pager"]}, "__EVENTTARGET=pager"),
    ],
)
def test_fields_fill_the_form_as_a_user_would(inside, fields, entries):
    assert sent(f"<form>{inside}</form>", **fields) == entries


@pytest.mark.parametrize(
    ("html", "url", "body"),
    [
        ("<form><input name=q value='a b&é猫'>", "/dir/page?q=a+b%26%E9%26%2329483%3B", None),
        (
            "<base href=/b/><form method=POST><textarea name=t>a\nb</textarea>",
            "/dir/page?old=1",
            b"t=a%0D%0Ab",
        ),
        ("<base href=/b/><form action=go#x method=post>", "/b/go", b""),
        ("<form action=no><button formaction=/yes formmethod=post>", "/yes", b""),
        ("<form action=/p method=post enctype=text/plain><input name=a value='1 2'>", "/p", b"a=1 2\r\n"),
    ],
)
def test_where_and_how_it_is_sent(html, url, body):
    assert encode_form(read(html), "cp1252")[::2] == (f"http://a.test{url}", body)


def test_multipart_is_read_back_by_a_mime_parser():
    html = "<form method=post enctype=multipart/form-data><input name=a value=é><input type=file name=f>"
    _, media_type, body = encode_form(read(html), "utf-8")
    parts = message_from_bytes(f"Content-Type: {media_type}\r\n\r\n".encode() + body).get_payload()
    found = [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in parts
    ]
    assert found == [("a", None, "é".encode()), ("f", "", b"")]
