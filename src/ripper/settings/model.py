"""The settings of a run, as types. `ripper.settings.statefile` reads them from `state.json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ripper.settings.secrets import Secrets

CacheMode = Literal["read-write", "read-only", "write-only", "off"]


def camel_case(name: str) -> str:
    """The JSON key of a field: `max_pages` is `maxPages`."""
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


@dataclass(frozen=True, kw_only=True)
class CrawlerSettings:
    start_urls: tuple[str, ...] = ()
    domain: str | None = None
    delimiter: str | None = None
    target: str | None = None
    exclude: tuple[str, ...] = ()
    max_pages: int | None = None
    max_depth: int | None = None
    sitemaps: bool | tuple[str, ...] = False  # true: find them; a tuple: their URLs
    render: bool = False
    under_start: bool = False
    # None means the run's own value.
    concurrency: int | None = None
    rate_limit_ms: int | None = None
    jitter_ms: int | None = None


@dataclass(frozen=True, kw_only=True)
class CacheSettings:
    dir: Path = Path(".ripper-cache")
    mode: CacheMode = "off"  # a `cache` object that names no mode is "read-write"
    ttl_ms: int | None = None


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    base_path: Path = Path("output")
    task_name: str | None = None
    pretty: bool = False
    append: bool = False


@dataclass(frozen=True, kw_only=True)
class WikiSettings:
    depth: int = 0
    namespaces: tuple[int, ...] = (0,)
    username: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class ReservoirSettings:
    key_field: str | None = None
    capacity: int | None = None
    idle_ms: int | None = None


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    address: str
    tls_ca_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None


@dataclass(frozen=True, kw_only=True)
class BrowserSettings:
    executable: str | None = None  # an absolute path, or a name to look up on PATH
    headless: bool = True
    profile: Path | None = None
    cdp_url: str | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    dag: Path | None = None
    base_url: str | None = None
    urls: tuple[str, ...] = ()
    urls_file: Path | None = None
    items_file: Path | None = None
    input: Mapping[str, Any] = field(default_factory=dict, repr=False)
    crawler: CrawlerSettings = CrawlerSettings()
    concurrency: int = 8
    rate_limit_ms: int = 250
    jitter_ms: int = 0
    max_retries: int = 3
    retry_base_delay_ms: int = 500
    retry_max_delay_ms: int = 30_000
    max_retry_after_ms: int = 600_000
    timeout_ms: int = 30_000
    max_bytes: int = 32 * 1024 * 1024
    robots: bool = True
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    contact: str | None = None
    cookies_file: Path | None = None
    proxy: str | None = field(default=None, repr=False)
    http2: bool = False
    cache: CacheSettings = CacheSettings()
    mirror: Mapping[str, Path] = field(default_factory=dict)  # origin, such as "https://a.example" -> folder
    output: OutputSettings = OutputSettings()
    output_schema: Mapping[str, Any] | None = None
    locale: str | None = None
    api_url: str | None = None
    categories: tuple[str, ...] = ()
    wiki: WikiSettings = WikiSettings()
    reservoir: ReservoirSettings | None = None
    parallel_workers: bool | int = False
    cluster: ClusterSettings | None = None
    browser: BrowserSettings = BrowserSettings()
    keep_runs: int = 3
    resume_within_ms: int | None = None

    # Not keys of the file: what loading it found out.
    folder: Path = Path()
    file: str = field(default="settings", compare=False)
    secrets: Secrets = field(default_factory=Secrets, repr=False, compare=False)
    stored: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def crawler_json(self) -> dict[str, Any]:
        """`state.crawler`: the keys of `crawler` that differ from their defaults, and always `startUrls`."""
        defaults = vars(CrawlerSettings())
        return {
            camel_case(name): list(value) if isinstance(value, tuple) else value
            for name, value in vars(self.crawler).items()
            if value != defaults[name] or name == "start_urls"
        }
