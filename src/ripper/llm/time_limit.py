"""Trying a model's selectors in a process that can be killed, before they run in this one."""

from __future__ import annotations

import json
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import anyio

from ripper.page import Page

CPU_SECONDS_A_PAGE = 2.0
SECONDS = 120  # by the clock, for systems that cannot limit processor time

_MOST_COMBINATORS = 2


async def is_quick(config: Mapping[str, Any], pages: Sequence[Page]) -> bool:
    """Whether an `html:extract` config reads the pages in good time. Plain selectors always do."""
    if not any(_may_be_slow(config)):
        return True
    bodies = [(page.url, page.html, page.headers.get("content-type", "")) for page in pages]
    job = [config, bodies, CPU_SECONDS_A_PAGE]
    with anyio.move_on_after(SECONDS):
        # -P, so that no file in the user's folder is taken for a module.
        ended = await anyio.run_process(
            [sys.executable, "-P", "-m", __name__], input=json.dumps(job).encode(), check=False
        )
        return ended.returncode == 0
    return False


def _may_be_slow(config: Mapping[str, Any]) -> Iterator[bool]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _may_be_slow(value)
        elif isinstance(value, str):
            is_long = len(re.findall(r"[\s>+]+", value)) > _MOST_COMBINATORS
            yield (
                key == "regex"
                or is_long
                or bool(re.search(r"~|\\|:(?:has|contains|lexbor)| of ", value, re.IGNORECASE))
            )


def _read_all() -> None:
    from contextlib import suppress

    from ripper.errors import NodeError
    from ripper.extract.compiler import compile_spec
    from ripper.extract.reader import Reader

    config, pages, seconds = json.load(sys.stdin.buffer)
    spec = compile_spec(config)
    for url, html, kind in pages:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)  # with no handler, its signal ends the process
        reader = Reader(Page(url, html=html, headers={"content-type": kind}), None, spec.locale)
        with suppress(NodeError):
            for scope in reader.scopes(spec.each) if spec.each else [None]:
                for field in spec.fields:
                    with suppress(NodeError):
                        reader.value(field, scope)


if __name__ == "__main__":
    _read_all()
