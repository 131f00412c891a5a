"""Which proxy a URL goes through: the `proxy` setting, else the usual variables."""

from __future__ import annotations

import os
from collections.abc import Mapping
from ipaddress import ip_address, ip_network

from ripper.http.urls import host_of, hostname_of, origin_of


class Proxies:
    def __init__(self, setting: str | None, environ: Mapping[str, str] = os.environ) -> None:
        def variable(name: str) -> str:
            return environ.get(name, environ.get(name.upper(), "")).strip()

        self._by_scheme = {
            scheme: proxy if "://" in proxy else f"http://{proxy}"
            for scheme in ("http", "https")
            if (proxy := setting or variable(f"{scheme}_proxy") or variable("all_proxy"))
        }
        # NO_PROXY belongs to the variables. Traffic must not slip past a proxy that the project itself sets.
        self._direct = [] if setting else variable("no_proxy").lower().replace(",", " ").split()
        self._by_origin: dict[str, str | None] = {}

    def for_url(self, url: str) -> str | None:
        if not self._by_scheme:
            return None
        origin = origin_of(url)
        if origin not in self._by_origin:
            direct = any(_covers(entry, url) for entry in self._direct)
            self._by_origin[origin] = None if direct else self._by_scheme.get(url.partition(":")[0])
        return self._by_origin[origin]


def _covers(entry: str, url: str) -> bool:
    hostname = hostname_of(url)
    try:
        return ip_address(hostname) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        suffix = "." + entry.lstrip("*.")
        return entry == "*" or f".{hostname}".endswith(suffix) or f".{host_of(url)}".endswith(suffix)
