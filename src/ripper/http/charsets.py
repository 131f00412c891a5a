"""A body's bytes as text, and the encoding in which a page's forms and links send text back."""

from __future__ import annotations

import re

from w3lib.encoding import html_body_declared_encoding, html_to_unicode, resolve_encoding

# A byte that is neither ASCII nor, in windows-1252, punctuation or a sign that stands apart from any word.
_LETTER_BEYOND_ASCII = re.compile(
    rb"[^\x00-\x80\x85\x91-\x97\x99\xa0\xa2\xa3\xa5\xa7\xa9\xae\xb0\xb1\xbd]"
    rb"|[\xa2\xa3\xa5\xa7\xa9\xae\xb1\xbd][A-Za-z]|[A-Za-z][\xa3\xa5\xb1\xbd]|[\x80-\x9f\xa1-\xff]{2}"
)


def decode(body: bytes, content_type: str = "", url: str | None = None) -> tuple[str, str]:
    """The Python codec of a body and its text, found as a browser finds them.

    That is by the byte-order mark, then `content_type`, then `<meta>` or the XML declaration, and then by
    detection, which takes the top-level domain of `url` as a hint.
    """
    if "json" in content_type and "charset" not in content_type.lower():
        content_type = "application/json; charset=utf-8"  # RFC 8259 8.1, whatever markup its strings hold
    codec, text = html_to_unicode(content_type, body, url=url)
    if codec.startswith("utf") or "charset" in content_type.lower() or _LETTER_BEYOND_ASCII.search(body):
        return codec, text
    # Detection needs words. Given only a price's sign, it reads £5 as Ł5.
    is_guess = not body.isascii() and html_body_declared_encoding(body) is None
    return ("cp1252", body.decode("cp1252")) if is_guess else (codec, text)


def output_codec(label: str) -> str | None:
    """The Python codec for sending text in the encoding `label`, or None if the web has no such encoding.

    As in WHATWG's "get an output encoding", one that cannot be sent becomes UTF-8.
    """
    codec = resolve_encoding(label)
    return "utf-8" if codec and codec.startswith(("utf", "replacement", "x-user-defined")) else codec
