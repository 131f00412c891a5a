"""Which proxy a URL goes through: the setting `proxy`, else HTTP_PROXY and the other usual variables."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from ripper.fetch.proxy_connections import DEFAULT_PORTS
from ripper.http.outages import no_answer, unreachable
from ripper.http.urls import hostname_of, origin_of, port_of
from ripper.settings.model import Settings

INVALID_PROXY = (
    "the proxy's URL is not valid. Write it as http://user:password@host:port, with / as %2F "
    "and so on. It may begin with http://, https://, socks5:// or socks4://"
)

_MOST_ORIGINS = 10_000  # for which the choice is remembered


class Proxies:
    def __init__(self, setting: str | tuple[str, ...] | None) -> None:
        """The first of a list stands for them all here. `ProxyPool` chooses among them."""
        self._by_scheme: dict[str, str] = {}
        self._by_origin: dict[str, str | None] = {}
        if setting:  # NO_PROXY does not apply: traffic must not slip past a proxy that the project sets
            self._by_scheme = {"all": setting if isinstance(setting, str) else setting[0]}
        elif any(name.lower().endswith("_proxy") for name in os.environ):
            from urllib.request import getproxies_environment  # slow to import

            self._by_scheme = getproxies_environment()

    def __bool__(self) -> bool:
        """Whether any URL may have a proxy."""
        return any(scheme in self._by_scheme for scheme in ("http", "https", "all"))

    @property
    def have_login(self) -> bool:
        return any("@" in proxy for proxy in self._by_scheme.values())

    def for_url(self, url: str) -> str | None:
        """The proxy's URL, or None for a direct connection."""
        if not self._by_scheme:
            return None
        origin = origin_of(url)
        if origin not in self._by_origin:
            if len(self._by_origin) >= _MOST_ORIGINS:
                self._by_origin.clear()
            proxy = (self._by_scheme.get(url.partition(":")[0]) or self._by_scheme.get("all", "")).strip()
            is_direct = not proxy or is_exempt(url, self._by_scheme.get("no", ""))
            self._by_origin[origin] = None if is_direct else _with_scheme(proxy)
        return self._by_origin[origin]


def is_exempt(url: str, no_proxy: str) -> bool:
    """Whether a value of NO_PROXY covers the URL. It takes all that curl or Go does."""
    hostname, port = hostname_of(url).rstrip("."), port_of(url)
    entries = (_host_and_port(each) for each in no_proxy.lower().replace(",", " ").split())
    return any(only in (None, port) and _covers(host, hostname) for host, only in entries)


def _host_and_port(entry: str) -> tuple[str, int | None]:
    """An entry's name, address or network, and its port. In IPv6 only a colon after "]" begins a port."""
    found = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry)
    host, port = (found[1], int(found[2])) if found else (entry, None)
    return re.sub(r"[][]|%[^]/]*", "", host), port


def _covers(entry: str, hostname: str) -> bool:
    if entry == "*":
        return True
    try:
        address = ip_address(hostname)
    except ValueError:
        domain = entry.removeprefix("*").strip(".")
        return hostname == domain or hostname.endswith(f".{domain}")
    with suppress(ValueError):
        return address in ip_network(entry, strict=False)
    return False


def _with_scheme(proxy: str) -> str:
    """No scheme means HTTP, as in curl and Go. GNOME writes "socks://", which is SOCKS5 as in Chromium."""
    scheme, separator, rest = proxy.partition("://")
    if not separator:
        return f"http://{proxy}"
    return f"{'socks5' if scheme.lower() == 'socks' else scheme.lower()}://{rest}"


def proxy_endpoint(proxy: str) -> str | None:
    """The "host:port" of a proxy's URL, which is safe to show. None if the URL is not valid."""
    with suppress(ValueError):  # whose words may quote the password
        parts = urlsplit(proxy)
        if (
            parts.hostname
            and parts.scheme in DEFAULT_PORTS
            and "@" not in parts.path + parts.query + parts.fragment
        ):
            return f"{parts.hostname}:{parts.port or DEFAULT_PORTS[parts.scheme]}"
    return None


def silence_message(url: str, settings: Settings) -> str:
    """The message for a request that timed out before any answer. A single proxy may be the silent one."""
    # The pool of a list has asked its proxy by then, and blamed it if it is down.
    proxy = None if isinstance(settings.proxy, tuple) else Proxies(settings.proxy).for_url(url)
    cause = no_answer(settings.timeout_ms / 1000)
    return unreachable(url, cause, proxy_endpoint(proxy) if proxy else None)
