"""Turns a model's selector for the next page into an `html:follow` config that cannot leave the site."""

from __future__ import annotations

import re
from typing import Any

from ripper.drift.reextraction import next_url
from ripper.engine.node import Config
from ripper.extract.next_page import compile_follow
from ripper.http.urls import checked, origin_of
from ripper.llm.allowlist import leaf_faults
from ripper.llm.rounds import Rejected, reject_if
from ripper.llm.time_limit import is_quick
from ripper.page import Page


async def follow_config(leaf: Any, pages: list[Page], place: str) -> Config:
    """The config for the selector `leaf`, which `place` names in faults. Raises Rejected or InputError.

    It gets a regex that passes over links to other origins, and that goes on protecting later runs.
    """
    reject_if(leaf_faults(leaf, ("css", "attr"), place))
    css = leaf if isinstance(leaf, str) else leaf.get("css")
    origins = sorted({re.escape(origin_of(checked(page.url or ""))) for page in pages})
    any_origin = origins[0] if len(origins) == 1 else f"(?:{'|'.join(origins)})"
    config = {"css": css, "regex": f"^{any_origin}/.*"}
    compile_follow(config)
    if not await is_quick({"fields": {"next": {"css": css, "all": True}}}, pages):
        raise Rejected(f"{place}: it takes too long to match. Make it simpler.")
    return config


def leads_to(config: Config, page: Page) -> str | None:
    """The URL that `config` follows from `page`, unless that is the page itself."""
    url = next_url(config, page)
    return url if url != page.url else None
