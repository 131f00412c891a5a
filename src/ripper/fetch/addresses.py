"""The rule that a public site cannot lead a run to a private address."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from ripper.fetch.desk import Ask
from ripper.fetch.trusted_origins import TrustedOrigins
from ripper.http.urls import hostname_of
from ripper.store.pages import PageStore

Resolve = Callable[[str], Awaitable[Sequence[str]]]

REFUSAL = (
    "refused, because a public site led to this loopback, private or link-local address. "
    'To allow it, name it in the settings, for example in "urls" or "input"'
)
_CARRIES_IPV4 = (IPv6Network("64:ff9b::/96"), IPv6Network("::/96"))
_READ_PUBLIC = "read a public site"


def is_private(address: str) -> bool:
    """Whether an IP address is anything but a public one, in any IPv6 wrapping."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.is_site_local:
            return True
        if any(ip in network for network in _CARRIES_IPV4):
            ip = IPv4Address(ip.packed[12:])
        else:
            ip = ip.ipv4_mapped or ip.sixtofour or ip
    return not ip.is_global or ip.is_multicast


def evident_addresses(hostname: str) -> list[str] | None:
    """The addresses of a host that needs no look-up."""
    if hostname.rstrip(".").rpartition(".")[2] == "localhost":  # RFC 6761 6.3
        return ["127.0.0.1"]
    with suppress(ValueError):
        return [str(ip_address(hostname))]
    return None


def may_be_private(*, named: bool, referrer_is_private: bool | None, read_public: bool) -> bool:
    """`referrer_is_private` is None when any page read so far may have given the URL."""
    return named or (not read_public if referrer_is_private is None else referrer_is_private)


async def system_resolve(hostname: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
    return [str(each[4][0]) for each in found]


class AddressPolicy:
    """Applies the rule. A name stays what it first resolved to, so a public site cannot turn private."""

    def __init__(
        self, named: TrustedOrigins, pages: PageStore, resolve: Resolve, is_remote: Callable[[str], bool]
    ) -> None:
        self._named = named
        self._pages = pages
        self._resolve = resolve
        self._is_remote = is_remote  # a proxy or a mirror stands for the host, so it is not looked up here
        self._read_public = pages.is_marked(_READ_PUBLIC)
        self._kinds: dict[str, frozenset[bool]] = {}  # for each host, `is_private` of its addresses
        self._lookups: dict[str, asyncio.Task[frozenset[bool]]] = {}

    async def admit(self, ask: Ask) -> bool | None:
        """None if `ask` is refused; else whether its connection must be to a public address."""
        kinds = await self._kinds_of(ask.url)
        if kinds == {False}:
            return not ask.vouched
        trusted = None if ask.referrer is None else await self._kinds_of(ask.referrer) == {True}
        named = ask.vouched or self._named.host(ask.url)
        if may_be_private(named=named, referrer_is_private=trusted, read_public=self._read_public):
            return False
        return None if kinds else True

    def has_read(self, url: str) -> None:
        """Note that a reply came from the host of an admitted URL."""
        if not self._read_public and self._kinds.get(hostname_of(url)) != frozenset({True}):
            self._read_public = True
            self._pages.mark(_READ_PUBLIC)

    async def _kinds_of(self, url: str) -> frozenset[bool]:
        """Empty if the name does not resolve; the request itself will say why."""
        hostname = hostname_of(url)
        if kinds := self._kinds.get(hostname):
            return kinds
        if evident := evident_addresses(hostname):
            return self._kinds.setdefault(hostname, frozenset(map(is_private, evident)))
        if self._is_remote(url):
            return frozenset({False})
        if hostname not in self._lookups:
            self._lookups[hostname] = asyncio.create_task(self._look_up(hostname))
        return await asyncio.shield(self._lookups[hostname])

    async def _look_up(self, hostname: str) -> frozenset[bool]:
        try:
            self._kinds[hostname] = frozenset(map(is_private, await self._resolve(hostname)))
        except (OSError, UnicodeError):
            return frozenset()
        finally:
            del self._lookups[hostname]
        return self._kinds[hostname]

    def close(self) -> None:
        for task in self._lookups.values():
            task.cancel()
