"""Which URLs a crawl follows, and which it collects."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ripper.errors import NodeError
from ripper.web.urls import host_of


class Scope:
    """Made from the `crawler` object. Its regexes are searched in the absolute URL."""

    def __init__(self, crawler: Mapping[str, Any]) -> None:
        exclude = crawler.get("exclude") or ()
        self._domain = _compiled("domain", crawler.get("domain"))
        self._delimiter = _compiled("delimiter", crawler.get("delimiter"))
        self._target = _compiled("target", crawler.get("target"))
        patterns = (
            _compiled("exclude", each) for each in ([exclude] if isinstance(exclude, str) else exclude)
        )
        self._exclude = [pattern for pattern in patterns if pattern]
        self.hosts: set[str] = set()

    def add_start(self, url: str, final_url: str) -> None:
        """Take in a start URL's host after its redirects, and before them if only `www.` differs."""
        asked, final = host_of(url), host_of(final_url)
        self.hosts.add(final)
        if asked.removeprefix("www.") == final.removeprefix("www."):
            self.hosts.add(asked)

    def excludes(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._exclude)

    def refusal(self, url: str) -> str | None:
        """Why the crawl must stay away from `url` altogether."""
        if self._exclude and self.excludes(url):
            return "matches crawler.exclude"
        inside = self._domain.search(url) if self._domain else host_of(url) in self.hosts
        return None if inside else "is outside crawler.domain"

    def follows(self, url: str) -> bool:
        return self._delimiter is None or self._delimiter.search(url) is not None

    def collects(self, url: str) -> bool:
        return self._target is None or self._target.search(url) is not None

    def asks_for(self, url: str) -> bool:
        """Whether a `target` was written that matches: only then is what is not HTML collected."""
        return self._target is not None and self.collects(url)


def _compiled(key: str, pattern: Any) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except (re.error, TypeError) as error:
        raise NodeError(f"crawler.{key} is not a regex: {error}", kind="invalid") from None


def natural_order(url: str) -> str:
    """A sort key by which /page/2 comes before /page/10."""
    return re.sub(r"0*([0-9]+)", lambda digits: f"0{chr(len(digits[1]))}{digits[1]}", url) + "\0" + url
