"""What an extraction config means, once it has been checked."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ripper.extract.css import Css
from ripper.extract.jsonquery import JsonQuery

if TYPE_CHECKING:
    from ripper.extract.xpath import XPath

Conversion = Literal["number", "integer", "date", "html", "markdown", "table"]


@dataclass(frozen=True, slots=True)
class Selection:
    """Steps that each work on what the one before found. With none, it finds the element itself."""

    state_path: str | None = None
    jsonld: str | None = None
    css: Css | None = None
    xpath: XPath | None = None
    attr: str | None = None
    jmespath: JsonQuery | None = None
    linked: bool = False  # whether `jmespath` runs on JSON-LD


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    selection: Selection
    regex: re.Pattern[str] | None = None
    conversion: Conversion | None = None
    fields: tuple[Field, ...] | None = None  # each match becomes a record of these
    many: bool = False
    required: bool = False
    default: Any = None
    locale: str | None = None


@dataclass(frozen=True, slots=True)
class Spec:
    fields: tuple[Field, ...]
    each: Selection | None = None
    into: str = "output"
    locale: str | None = None
