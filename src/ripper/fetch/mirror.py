"""The setting `mirror`: the scheduler answers an origin from a folder, as a plain file server would."""

from __future__ import annotations

import mimetypes
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from ripper.http.response import HeaderPairs, Response
from ripper.http.urls import absolute, origin_of, target_of

_SCRIPTS = (".php", ".asp", ".aspx", ".jsp", ".cgi", ".pl")  # a saved copy holds what they printed


class Mirrors:
    def __init__(self, folders: Mapping[str, Path]) -> None:
        self._folders = {origin_of(url): path for name, path in folders.items() if (url := absolute(name))}
        # A table of its own, since the module's reads the machine's, and results would differ between them.
        self._types = mimetypes.MimeTypes() if folders else None

    def covers(self, url: str) -> bool:
        return bool(self._folders) and origin_of(url) in self._folders

    def answer(self, url: str, method: str) -> Response:
        if method not in ("GET", "HEAD"):
            return Response(url, 405, source="mirror")
        try:
            return self._read(url, self._folders[origin_of(url)].resolve())
        except PermissionError:
            return Response(url, 403, source="mirror")
        except (OSError, ValueError):  # a name that no file can have
            return Response(url, 404, source="mirror")

    def _read(self, url: str, root: Path) -> Response:
        """The file that `url` names under `root`, a redirect to a folder's own URL, or a 404."""
        path, mark, query = target_of(url).partition("?")
        name = unquote(path).lstrip("/") + ("index.html" if path.endswith("/") else "")
        # wget keeps the query in a file's name, and with --adjust-extension adds ".html".
        stems = dict.fromkeys((name + mark + unquote(query), name + mark + query, name))
        for candidate in (stem + suffix for stem in stems for suffix in ("", ".html")):
            file = (root / candidate).resolve()
            if file.is_relative_to(root) and len(file.name.encode()) < 256 and file.is_file():
                headers = self._type_of(candidate if candidate.endswith(".html") else name)
                return Response(url, 200, headers, file.read_bytes(), source="mirror")
        folder = (root / name).resolve()
        if folder.is_relative_to(root) and folder.is_dir():
            location = f"{origin_of(url)}{path}/{mark}{query}"
            return Response(url, 301, (("location", location),), source="mirror")
        return Response(url, 404, source="mirror")

    def _type_of(self, name: str) -> HeaderPairs:
        """The Content-Type header for a file's name. With none, the type is sniffed from the body."""
        assert self._types is not None
        media_type, coding = self._types.guess_type("file" + Path(name).suffix)
        return (
            (("content-type", media_type),)
            if media_type and not coding and not name.endswith(_SCRIPTS)
            else ()
        )
