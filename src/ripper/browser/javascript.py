"""Reads the JavaScript files in `js/`, which are evaluated in pages and in the sandbox."""

from __future__ import annotations

from functools import cache
from importlib.resources import files


@cache
def source(name: str) -> str:
    return (files("ripper.browser") / "js" / f"{name}.js").read_text(encoding="utf-8")
