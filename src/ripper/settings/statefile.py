"""Loads `state.json` into `Settings`, and reports everything that is wrong with it at once."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from ripper.errors import Fault, InputError
from ripper.jsonfile import as_json, read_json
from ripper.schemacheck import either, located_faults, schema_problems, shipped_schema, shown, without
from ripper.settings.model import (
    BrowserSettings,
    CacheSettings,
    ClusterSettings,
    CrawlerSettings,
    OutputSettings,
    ReservoirSettings,
    Settings,
    WikiSettings,
    camel_case,
)
from ripper.settings.overrides import Expansion, apply_override
from ripper.settings.secrets import Secrets
from ripper.textfile import near_file, shown_path

SECTIONS: Mapping[str, type] = {
    "crawler": CrawlerSettings,
    "cache": CacheSettings,
    "output": OutputSettings,
    "wiki": WikiSettings,
    "reservoir": ReservoirSettings,
    "cluster": ClusterSettings,
    "browser": BrowserSettings,
}
_FREE_FORM = ("input", "outputSchema")
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")  # RFC 9110 5.6.2
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def load_settings(
    source: Path | str | Mapping[str, Any],
    *,
    overrides: Sequence[str] = (),
    folder: Path | None = None,
    file: str = "settings",
) -> Settings:
    """The settings in a file or a mapping, changed by `--set` strings.

    Paths are relative to `folder`: by default the file's own, or the current one for a mapping.
    `file` stands for a mapping in messages.
    """
    if isinstance(source, Mapping):
        folder, data = folder or Path(), as_json(source)
    else:
        path = Path(source)
        file, folder, data = shown_path(path), folder or path.parent, read_json(path)
    if not isinstance(data, dict):
        cure = 'For example {"dag": "crawl.dag.jsonld"}.'
        raise InputError(Fault(f"settings must be an object, not {shown(data)}.", cure, file=file))
    if "@type" in data or "entrypoint" in data:
        cure = 'Name it under "dag" in a state file, and give that file instead.'
        raise InputError(Fault("this is a DAG document, not a state file.", cure, file=file))

    schema = shipped_schema("settings")
    faults: list[Fault] = []
    for override in overrides:
        try:
            apply_override(data, override, schema)
        except InputError as error:
            faults += error.faults
    stored = _without_nulls(data, schema)

    expansion = Expansion(os.environ, schema)
    data = expansion.expand(stored, secret=False)
    unset = {path for path, _ in expansion.faults}
    misshapen = [each for each in located_faults(data, schema) if not unset & {each[0], each[0][:-1]}]
    data = expansion.expand(data, secret=True)
    located = [*misshapen, *expansion.faults]
    reader = _Reader(Path(os.path.abspath(folder)))  # noqa: PTH100 (resolve would follow links)
    settings = reader.settings(without(data, (path for path, _ in located)))
    faults += [fault for _, fault in located] + reader.faults
    if faults:
        raise InputError(*(fault.within(file=file) for fault in faults))
    if settings.wiki.password and stored["wiki"]["password"] == settings.wiki.password:
        stored = {**stored, "wiki": {**stored["wiki"], "password": "(not stored)"}}
    return replace(settings, file=file, secrets=Secrets(expansion.secrets), stored=stored)


def _without_nulls(data: dict[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """A null stands for the default, which lets `--set key=null` undo what the file says."""
    known = schema.get("properties")
    return {
        key: _without_nulls(value, known[key])
        if isinstance(value, dict) and known and key in known and key not in _FREE_FORM
        else value
        for key, value in data.items()
        if value is not None or (known and key not in known)
    }


class _Reader:
    """Turns values of the right JSON type into settings, and notes those that still cannot be used."""

    def __init__(self, folder: Path) -> None:
        self.faults: list[Fault] = []
        self._folder = folder
        self._base_url: str | None = None
        files = ("dag", "urlsFile", "itemsFile", "cookiesFile")
        self._readers: Mapping[str, Callable[[Any], Any]] = {
            **dict.fromkeys((*files, "cluster.tlsCaFile", "cluster.tlsCert", "cluster.tlsKey"), self._file),
            **dict.fromkeys(("cache.dir", "output.basePath", "browser.profile"), self._folder_to_make),
            **dict.fromkeys(("crawler.domain", "crawler.delimiter", "crawler.target"), _regex),
            "crawler.exclude": _regex,
            "crawler.startUrls": self._url,
            "crawler.sitemaps": lambda value: value if isinstance(value, bool) else self._url(value),
            "baseUrl": self._base,
            "apiUrl": self._url,
            "contact": _header_value,
            "proxy": lambda value: _address(value, "http", "https", "socks5", "socks5h"),
            "cluster.address": lambda value: _address(value, "tcp", "tls", "ws", "wss", "inproc"),
            "browser.cdpUrl": lambda value: _address(value, "http", "https", "ws", "wss"),
            "browser.executable": lambda value: (
                str(self._file(value)) if re.search(r"[/\\]", value) else value
            ),
            "headers": self._headers,
            "mirror": self._mirror,
            "outputSchema": self._schema,
            "output.taskName": _task_name,
            "locale": _locale,
        }

    def settings(self, data: dict[str, Any]) -> Settings:
        data = {"output": {}, **data}
        data["output"] = {"basePath": str(OutputSettings.base_path), **data["output"]}
        mode = "read-write" if "cache" in data else "off"
        data["cache"] = {"dir": str(CacheSettings.dir), "mode": mode, **data.get("cache", {})}
        if isinstance(exclude := data.get("crawler", {}).get("exclude"), str):
            data["crawler"]["exclude"] = [exclude]
        return Settings(**self._fields(Settings, data, ""), folder=self._folder)

    def _fields(self, kind: type, data: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        values = {}
        for field in fields(kind):
            key = camel_case(field.name)
            if key in data and (value := self._value(prefix + key, data[key])) is not None:
                values[field.name] = value
        return values

    def _value(self, key: str, value: Any) -> Any:
        if key in SECTIONS:
            values = self._fields(SECTIONS[key], value, f"{key}.")
            return None if key == "cluster" and "address" not in values else SECTIONS[key](**values)
        read = self._readers.get(key, lambda each: int(each) if isinstance(each, float) else each)
        if isinstance(value, list):
            return tuple(self._attempt(key, read, each) for each in value)
        return self._attempt(key, read, value)

    def _attempt(self, place: str, read: Callable[[Any], Any], value: Any) -> Any:
        try:
            return read(value)
        except InputError as error:
            self.faults += [fault if fault.file else fault.within(place) for fault in error.faults]
        except OSError as error:
            self.faults.append(Fault(f"{shown(value)} cannot be used: {error.strerror}.", place=place))
        return None

    def _path(self, text: str) -> Path:
        if _CONTROL.search(text) or "\t" in text:
            raise InputError(Fault(f"{shown(text)} is not a path.", "Write / between folders."))
        return Path(os.path.normpath(self._folder / os.path.expanduser(text)))  # noqa: PTH111 (never raises)

    def _file(self, text: str) -> Path:
        path = self._path(text)
        if path.is_dir():
            raise InputError(Fault(f"{shown(text)} is a folder.", "Name a file in it."))
        if not path.exists():
            raise InputError(Fault(f"there is no file {shown(text)}.", near_file(path)))
        return path

    def _folder_to_make(self, text: str) -> Path:
        path = self._path(text)
        if path.is_file():
            raise InputError(Fault(f"{shown(text)} is a file.", "Name a folder."))
        return path

    def _saved_site(self, text: str) -> Path:
        path = self._folder_to_make(text)
        if not path.is_dir():
            raise InputError(Fault(f"there is no folder {shown(text)}.", near_file(path)))
        return path

    def _base(self, text: str) -> str:
        self._base_url = self._url(text)
        return self._base_url

    def _url(self, text: str) -> str:
        """An absolute URL as it was written, or a relative one joined to `baseUrl`."""
        url = _web_url(text, self._base_url)
        return text.strip() if re.match(r"\s*https?://", text, re.IGNORECASE) else str(url.href)

    def _headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        for name in headers:
            if not _HEADER_NAME.fullmatch(name):
                cure = 'A name has no spaces or colon: "Accept-Language".'
                self.faults.append(Fault(f"{shown(name)} is not a header name.", cure, "headers"))
        return {name: self._attempt(f"headers.{name}", _header_value, each) for name, each in headers.items()}

    def _mirror(self, mirror: Mapping[str, str]) -> dict[str, Path]:
        return {
            self._attempt("mirror", _origin, origin): self._attempt("mirror", self._saved_site, folder)
            for origin, folder in mirror.items()
        }

    def _schema(self, value: Any) -> Any:
        file = ""
        if isinstance(value, str):
            path = self._file(value)
            file, value = shown_path(path), read_json(path)
        if problems := schema_problems(value):
            raise InputError(*(problem.within(file=file) for problem in problems))
        return value


def _web_url(text: str, base: str | None = None) -> Any:
    from ada_url import URL

    try:
        url = URL(text, base)
    except ValueError:
        url = None
    if url is None or url.protocol not in ("http:", "https:"):
        bare = re.match(r"[\w-]+(\.[\w-]+)+(:\d+)?(/|$)|localhost\b", text)
        cure = f"Did you mean {shown('https://' + text)}?" if bare else 'For example "https://shop.example/".'
        raise InputError(Fault(f"{shown(text)} is not an http or https URL.", cure))
    return url


def _origin(text: str) -> str:
    url = _web_url(text)
    if url.pathname != "/" or url.search:
        cure = f"Write {shown(url.origin)}, and name the folder that stands for the site's root."
        raise InputError(Fault(f"{shown(text)} is not an origin: it has a path.", cure))
    return str(url.origin)


def _address(text: str, *schemes: str) -> str:
    """The text is never quoted: it may hold a password."""
    try:
        parts = urlsplit(text)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return text
    except ValueError:
        pass
    cure = f"The scheme is {either(schemes)}. Percent-encode any /, # or ? in a password."
    raise InputError(Fault(f"must be an address such as {schemes[0]}://host:port.", cure))


def _header_value(text: str) -> str:
    if _CONTROL.search(text):
        cure = "Remove it. A variable that was read from a file often ends in one."
        raise InputError(Fault("holds a line break or control character, which a header cannot.", cure))
    return text.strip()


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        cure = 'It is searched for in the URL, and is not a glob: "any .html page" is "\\\\.html$".'
        raise InputError(Fault(f"{shown(text)} is not a regular expression: {error}.", cure)) from None
    return text


def _task_name(text: str) -> str:
    path = PureWindowsPath(text)  # it splits at both kinds of slash
    if path.anchor or not path.parts or ".." in path.parts or _CONTROL.search(text):
        cure = 'Use a plain name such as "shop", and choose the place with output.basePath.'
        raise InputError(Fault(f"{shown(text)} is not a folder inside output.basePath.", cure))
    return text


def _locale(text: str) -> str:
    from babel import Locale, UnknownLocaleError

    try:
        Locale.parse(text.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise InputError(Fault(f"unknown locale {shown(text)}.", 'For example "en-US" or "de".')) from None
    return text
