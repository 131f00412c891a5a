"""What nodes reach through `context`: the fetcher, the download spool and the log.

The coordinator, each worker and a dry run all build theirs here.
"""

from __future__ import annotations

import logging
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ripper.errors import NodeError, printable
from ripper.fetch.fetcher import Fetcher
from ripper.fetch.live import LiveIds
from ripper.settings.model import Settings
from ripper.store.effects import EarlierLinks
from ripper.store.spool import Spool

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")


class RunServices:
    """The engine's `Services`, by which it gives nodes what it knows nothing about itself."""

    def __init__(
        self, settings: Settings, fetcher: Fetcher, spool: Spool, earlier: EarlierLinks | None = None
    ) -> None:
        self._secrets = settings.secrets
        self._fetcher = fetcher
        self._by_kind: dict[type[Any], object] = {Fetcher: fetcher, Spool: spool}
        self._by_kind[EarlierLinks] = earlier or EarlierLinks()

    def get(self, kind: type[T]) -> T:
        if kind not in self._by_kind:
            raise NodeError(f"the run has no service of the kind {kind.__name__}")
        return cast(T, self._by_kind[kind])

    def lane_of(self, item: Any) -> str | None:
        url = item.get("url") if isinstance(item, dict) else item
        return (
            url.split("/", 3)[2] if isinstance(url, str) and url.startswith(("http://", "https://")) else None
        )

    async def distrust(self, urls: Sequence[str]) -> None:
        await self._fetcher.scheduler.distrust(urls)

    async def seconds_since_trouble(self) -> float:
        return await self._fetcher.scheduler.seconds_since_trouble()

    def http_client(self, key: bytes) -> httpx.AsyncClient:
        from ripper.fetch.httpx_client import make_client

        return make_client(self._fetcher, LiveIds(key + b" http", self._secrets))


class RunLog(logging.LoggerAdapter[logging.Logger]):
    """The `ripper` logger, with secrets redacted and the control characters of scraped text made harmless."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(logging.getLogger("ripper"))
        self._secrets = settings.secrets

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        if not self.isEnabledFor(level):
            return
        text = logging.LogRecord("", level, "", 0, msg, args, None).getMessage()
        if raised := kwargs.pop("exc_info", None):
            lines = (
                traceback.format_exception(raised)
                if isinstance(raised, BaseException)
                else [traceback.format_exc()]
            )
            text += "\n" + "".join(lines).rstrip()
        self.logger.log(level, "%s", printable(self._secrets.redact(text)), **kwargs)
