"""A model's selector for the next page, tied to the site."""

from __future__ import annotations

import re
from typing import Any

from ripper.engine.state import State
from ripper.errors import NodeError
from ripper.extract.next_page import compile_follow, next_value
from ripper.heal.patch import Config
from ripper.http.urls import checked, origin_of
from ripper.llm.allowlist import leaf_faults
from ripper.llm.rounds import Rejected, reject_if
from ripper.llm.time_limit import is_quick
from ripper.page import Page


async def follow_config(leaf: Any, pages: list[Page], place: str) -> Config:
    """The config of `html:follow`. Its regex passes over links to other sites, on pages yet unseen too."""
    reject_if(leaf_faults(leaf, ("css", "attr"), place))
    css = leaf if isinstance(leaf, str) else leaf.get("css")
    origins = sorted({re.escape(origin_of(checked(page.url or ""))) for page in pages})
    config = {
        "css": css,
        "regex": f"^{origins[0] if len(origins) == 1 else '(?:' + '|'.join(origins) + ')'}/.*",
    }
    compile_follow(config)
    if not await is_quick({"fields": {"next": {"css": css, "all": True}}}, pages):
        raise Rejected(f"{place}: it takes too long to match. Make it simpler.")
    return config


def leads_to(config: Config, page: Page) -> str | None:
    try:
        url = next_value(compile_follow(config), page, State({"page": page}).get)
    except NodeError:
        return None
    return url if isinstance(url, str) and url != page.url else None
