"""Bytes to text, by WHATWG's encoding sniffing and its Encoding standard."""

from __future__ import annotations

import codecs
import re
from functools import cache, lru_cache

import webencodings

_BOMS = ((b"\xef\xbb\xbf", "utf-8"), (b"\xfe\xff", "utf-16be"), (b"\xff\xfe", "utf-16le"))
_CHARSET = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;,"']+))""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([^"']+)""")
_META_OR_SKIPPED = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<(script|style|title|textarea)\b.*?(?:</\1|\Z)"""
    rb"""|<meta[\s/]((?:"[^"]*+"|'[^']*+'|[^>]){0,2000}+)|<[a-z](?:=\s*"[^"]*+"|=\s*'[^']*+'|[^>])*+""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))?""")
_META_REACH = 256 * 1024  # the prescan reads 1,024 bytes, but browsers start over at a later <meta>

# The web's encodings are supersets of Python's of the same name.
_CODECS = {
    "shift_jis": "cp932",
    "euc-jp": "euc_jis_2004",
    "iso-2022-jp": "iso2022_jp_ext",
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "big5": "big5hkscs",
}
# Those in real use; among more, a detector's near ties go to code pages that no site has.
_GUESSES = {
    "cp1252": "windows-1252",
    "cp1251": "windows-1251",
    "cp1250": "windows-1250",
    "cp932": "shift_jis",
    "euc_jp": "euc-jp",
    "gb18030": "gbk",
    "cp949": "euc-kr",
    "big5": "big5",
    "koi8_r": "koi8-r",
    "iso8859_2": "iso-8859-2",
    "cp1253": "windows-1253",
    "cp1254": "windows-1254",
    "cp1255": "windows-1255",
    "cp1256": "windows-1256",
    "cp874": "windows-874",
}
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
# Inside a word, these bytes are letters in Central Europe and Turkey, and rare signs in the West.
_NOT_WESTERN = re.compile(rb"[a-z][\x9a\x9d\x9e\x9f\xb1\xb3\xb6\xb9\xbc\xbe\xbf\xfd][a-z]")
_MARKUP = re.compile(rb"<[a-zA-Z/!][^<>\x80-\xff]*>")


def decode(body: bytes, media_type: str, content_type: str) -> tuple[str, str]:
    """The text, and the name of the encoding that it was in."""
    for bom, name in _BOMS:
        if body.startswith(bom):
            return _decoded(body[len(bom) :], name), name
    declared = _last_charset(content_type) or _declared_inside(body, media_type)
    if declared:
        return _decoded(body, declared), declared
    if b"\x1b$B" in body and body.isascii():
        return _decoded(body, "iso-2022-jp"), "iso-2022-jp"
    if b"\0" in body[:2] and (wide := {b"<\0": "utf-16le", b"\0<": "utf-16be"}.get(body[:2])):
        return _decoded(body, wide), wide
    try:
        return body.decode(), "utf-8"
    except UnicodeDecodeError:
        guessed = _guess(body)
        return _decoded(body, guessed), guessed


def encoding_named(label: str) -> str | None:
    encoding = webencodings.lookup(label) if label.isascii() else None
    return str(encoding.name) if encoding else None


def codec_of(name: str) -> str:
    """Python's codec for an encoding that text is to be sent in."""
    if name in ("utf-16le", "utf-16be", "replacement", "x-user-defined"):
        return "utf-8"
    return _CODECS.get(name) or _codec_info(name).name


def _codec_info(name: str) -> codecs.CodecInfo:
    return (webencodings.lookup(name) or webencodings.UTF8).codec_info


@lru_cache(maxsize=64)
def _last_charset(text: str) -> str | None:
    found = _CHARSET.findall(text)
    return encoding_named("".join(found[-1])) if found else None


def _declared_inside(body: bytes, media_type: str) -> str | None:
    name = _meta_charset(body) if media_type == "text/html" else None
    if name is None and (declaration := _XML_DECLARATION.match(body, 0, 1024)):
        name = encoding_named(declaration[1].decode("latin-1"))
    if name is None and media_type == "application/xhtml+xml":
        name = _meta_charset(body)
    # What could be read as ASCII to find this label is not UTF-16.
    return {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}.get(name or "", name)


def _meta_charset(body: bytes) -> str | None:
    if b"charset" not in body[:1024] and b"charset" not in body[:_META_REACH].lower():
        return None
    for match in _META_OR_SKIPPED.finditer(body, 0, _META_REACH):
        if not match[2]:
            continue
        pairs = _ATTRIBUTE.findall(match[2].decode("latin-1").lower())
        attributes = {key: "".join(value) for key, *value in reversed(pairs)}
        if "charset" in attributes:
            name = encoding_named(attributes["charset"].rstrip("/"))
        elif attributes.get("http-equiv") == "content-type":
            name = _last_charset(attributes.get("content", ""))
        else:
            continue
        if name:
            return name
    return None


def _guess(body: bytes) -> str:
    sample = body[:_META_REACH]
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - broken >= 2 * broken:
        return "utf-8"  # with a stray byte, or cut off inside a character
    candidates = list(_GUESSES)
    if _is_latin(sample):
        if not _NOT_WESTERN.search(sample):
            return "windows-1252"  # what browsers assume, and a detector has too few letters to go by
        candidates = ["cp1252", "cp1250", "iso8859_2", "cp1254"]
    from charset_normalizer import from_bytes

    matches = from_bytes(_MARKUP.sub(b" ", sample), cp_isolation=candidates, preemptive_behaviour=False)
    best = matches.best()
    fitting = set(best.could_be_from_charset) if best else set()
    return next((name for codec, name in _GUESSES.items() if codec in fitting), "windows-1252")


def _is_latin(sample: bytes) -> bool:
    """Accents come in ones and twos among ASCII letters. Other scripts come in runs."""
    runs = _HIGH_RUN.findall(sample)
    in_words = len(re.findall(rb"[A-Za-z][\x80-\xff]", sample))
    longest_mean = 2.5 if 2 * in_words > len(runs) else 1.5
    is_shift_jis = re.search(rb"(?:[\x81-\x9f][\x40-\xfc]){3}", sample)  # whose second bytes can be ASCII
    return sum(map(len, runs)) < longest_mean * len(runs) and not is_shift_jis


def _decoded(body: bytes, name: str) -> str:
    if name == "utf-8":
        return body.decode(errors="replace")
    if name.startswith("windows-"):
        return codecs.charmap_decode(body, "replace", _windows_table(name))[0]
    if name in _CODECS:
        return body.decode(_CODECS[name], "replace")
    return _codec_info(name).decode(body, "replace")[0]


@cache
def _windows_table(name: str) -> str:
    """Where Python leaves a byte from 0x80 to 0x9F undefined, the web has the control of that number."""
    chars = bytes(range(256)).decode(codec_of(name), "replace")
    return "".join(chr(byte) if char == "\ufffd" and byte < 0xA0 else char for byte, char in enumerate(chars))
