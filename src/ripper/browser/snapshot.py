"""A snapshot: a tab's page as its user would see it, in one HTML file that holds no secret.

It has the same elements as `Tab.html`, which is what extraction reads, so a selector finds the same in both.
`js/snapshot.js` adds what was typed and ticked, and how each element looked. Secrets are taken out here and
not there, since the page could read whatever its script is given. `reports.snapshots` makes one safe to show.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from html import escape
from itertools import accumulate
from secrets import token_hex
from typing import NamedTuple

from playwright.async_api import Error

from ripper.browser.javascript import source
from ripper.browser.tab import CAPTURE_SECONDS, Tab
from ripper.settings.secrets import MIN_SECRET_LENGTH, Secrets
from ripper.values import decode

MASK = "•" * 8  # whatever the secret's length


class Snapshot(NamedTuple):
    html: str
    is_secret_on_screen: bool  # in a field, where a screenshot would show it


class _Typed(NamedTuple):
    """What one field holds."""

    text: str
    is_secret: bool  # by the kind of field
    is_legible: bool


class SnapshotTaker:
    """Takes the snapshot of each step, unless the page is as the step before left it."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._state: object = None
        self._latest: Snapshot | None = None

    async def take(self, tab: Tab, html: str) -> Snapshot | None:
        """As `take_snapshot`. `html` is the tab's, just read."""
        state = None
        with tab.limit(CAPTURE_SECONDS) as limit, suppress(Error):
            appearance = await tab.when_ready(lambda: tab.page.evaluate(source("appearance")))
            state = (tab.page.url, html, appearance, frozenset(tab.typed_passwords))
        if limit.cancelled_caught:
            return None
        if state is None or state != self._state:
            self._latest = await take_snapshot(tab, self._secrets)
            self._state = state
        return self._latest


async def take_snapshot(tab: Tab, secrets: Secrets) -> Snapshot | None:
    """The tab's snapshot, unless its page is stuck or gone, or has broken what the script needs."""
    mark = f"typed-{token_hex(8)}-"
    script = f"mark => ({source('snapshot')})({source('looks')}, mark)"
    with tab.limit(CAPTURE_SECONDS), suppress(Error, ValueError, TypeError, LookupError):
        taken = decode(await tab.when_ready(lambda: tab.page.evaluate(script, mark)))
        fields = [_Typed(*each) for each in taken["typed"]]
        known = secrets.credentials | tab.typed_passwords | {each.text for each in fields if each.is_secret}
        texts = masked([each.text for each in fields], known)
        html = re.sub(rf"{mark}(\d+);", lambda at: _escaped(texts[int(at[1])]), taken["html"])
        changed = (
            each for each, text in zip(fields, texts, strict=True) if secrets.redact(text) != each.text
        )
        return Snapshot(secrets.redact(html), any(each.is_legible for each in changed))
    return None


def masked(texts: Sequence[str], secrets: Collection[str]) -> list[str]:
    """What a page's fields hold, in order, without `secrets`.

    A field may have regrouped a secret, changed its case or cut it short, and a code may be spread over a row
    of boxes. A secret so short that any text may hold it counts only where it is the whole of its fields.
    """
    shown = list(texts)
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            shown = [each.replace(secret, MASK) for each in shown]
    bare = [_bare(each) for each in shown]
    hidden = {at for secret in secrets for at in _holders(bare, _bare(secret))}
    return [MASK if at in hidden or each in secrets else each for at, each in enumerate(shown)]


def _holders(texts: Sequence[str], secret: str) -> Iterator[int]:
    """The positions of the texts that hold `secret`, most of it, or a share of it."""
    if not secret:
        return
    is_long = len(secret) >= MIN_SECRET_LENGTH
    for at, text in enumerate(texts):
        if text and secret.startswith(text):
            row = list(accumulate(texts[at : at + len(secret)]))
            if secret in row:
                yield from (each for each in range(at, at + row.index(secret) + 1) if texts[each])
            elif len(text) >= max(MIN_SECRET_LENGTH, len(secret) / 2):
                yield at
        elif is_long and secret in text:
            yield at


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def _escaped(text: str) -> str:
    return escape(text, quote=False).replace('"', "&quot;")
