"""The extension under which `file:download` saves a response."""

from __future__ import annotations

import mimetypes
import re
from functools import cache
from urllib.parse import unquote

from ripper.http.response import Response
from ripper.http.urls import path_of

_EXTENSION = re.compile(r"(?<=[^/])(?:\.tar)?\.(?=[0-9]*[a-z])[a-z0-9]{1,8}$")
_FILENAME = re.compile(r"""filename\*?\s*=\s*(?:"([^"]*)"|([^;]*))""", re.IGNORECASE)
_SCRIPTS = {".php", ".asp", ".aspx", ".ashx", ".jsp", ".cgi", ".cfm", ".do", ".action"}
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


@cache
def _types() -> mimetypes.MimeTypes:
    return mimetypes.MimeTypes()  # not the module's table, which differs between machines
