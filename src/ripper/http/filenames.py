"""The extension under which `file:download` saves a response, and whether it is the file at all."""

from __future__ import annotations

import mimetypes
import re
from functools import cache
from urllib.parse import unquote

from ripper.http.mediatypes import SNIFFED_BYTES, has_binary_bytes, is_text
from ripper.http.response import Response
from ripper.http.urls import path_of

_EXTENSION = re.compile(r"(?<=[^/])(?:\.tar)?\.(?=[0-9]*[a-z])[a-z0-9]{1,8}$")
_FILENAME = re.compile(r"""filename\*?\s*=\s*(?:"([^"]*)"|([^;]*))""", re.IGNORECASE)
_SCRIPTS = {".php", ".asp", ".aspx", ".ashx", ".jsp", ".cgi", ".cfm", ".do", ".action"}
_MAY_BE_PAGES = {*_SCRIPTS, ".html", ".htm", ".xhtml", ".shtml", ".mht", ".mhtml", ".pl", ".py"}
_MORE_FILES = {
    ".7z",
    ".apk",
    ".bz2",
    ".deb",
    ".dmg",
    ".flac",
    ".iso",
    ".jar",
    ".jsonl",
    ".m4a",
    ".mkv",
    ".ods",
}
_MORE_FILES |= {".odt", ".ogg", ".parquet", ".rar", ".rpm", ".rtf", ".tgz", ".ttf", ".woff2", ".xz", ".zst"}
_DOCUMENT = re.compile(rb"(?is)(?:\xef\xbb\xbf)?\s*+(?:<!--.*?-->\s*+)*+<(?:!doctype\s+html|html)[\s>]")
_TAG = re.compile(rb"(?i)<(?:!doctype\s+html|html|head|body|title|meta|script|form|div|h[1-3]|p|a|br?)[\s>/]")
_USUAL = {
    "image/jpeg": ".jpg",
    "image/jpg": ".jpg",
    "image/webp": ".webp",
    "image/avif": ".avif",
    "application/gzip": ".gz",
    "application/xml": ".xml",
    "application/xhtml+xml": ".html",
    "application/epub+zip": ".epub",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
}


def extension_of(url: str, response: Response) -> str:
    """From the name that the server suggests, else the URL, else the media type, else ".bin"."""
    suggested = ["".join(each) for each in _FILENAME.findall(response.header("content-disposition") or "")]
    by_type = _USUAL.get(response.media_type) or _types().guess_extension(response.media_type)
    for name in (*reversed(suggested), path_of(response.url), path_of(url)):
        match = _EXTENSION.search(unquote(name).strip().lower())
        if match and match[0] not in _SCRIPTS:
            return match[0]
    return by_type or ".bin"


def is_page_in_place_of(url: str, response: Response) -> bool:
    """Whether `url` names a type of file other than HTML, and `response` is a web page all the same."""
    match = _EXTENSION.search(unquote(path_of(url)).lower())
    extension = match[0].replace(".tar.", ".") if match else ""
    named_type = _types().types_map[True].get(extension, "")
    if extension in _MAY_BE_PAGES or not (named_type or extension in {*_MORE_FILES, *_USUAL.values()}):
        return False
    if (response.header("content-disposition") or "").lower().startswith("attachment"):
        return False  # it is meant as the file, as when an "Excel export" is an HTML table
    # The declared type alone proves nothing: scripts that hand out files often leave text/html in place.
    head = response.body[:SNIFFED_BYTES]
    if response.is_html:
        return not has_binary_bytes(head) and _TAG.search(head) is not None and b"<svg" not in head[:200]
    return not is_text(named_type) and _DOCUMENT.match(head) is not None


@cache
def _types() -> mimetypes.MimeTypes:
    return mimetypes.MimeTypes()  # not the module's table, which differs between machines
