"""Language tags, and the error for text that cannot be read as the type asked for."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel import Locale

_NO_WIDTH = re.compile("[\u00ad\u200b\u2060\ufeff\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class ConversionError(ValueError):
    """A value has no reading as the type asked for, or more than one."""

    def __init__(self, value: object, problem: str) -> None:
        shown = str(value)
        super().__init__(f'"{shown if len(shown) <= 80 else shown[:79] + "…"}" {problem}')


@lru_cache(maxsize=256)
def find_locale(tag: str | None) -> Locale | None:
    """The locale that `de`, `en-GB` or `pt_BR` names, or None if there is none."""
    parts = re.split("[-_]", (tag or "").strip())
    if not all(part.isalnum() for part in parts) or parts[0].lower() in ("und", "root", "x"):
        return None
    from babel import Locale, UnknownLocaleError

    # Extensions and private parts begin at the first one-letter subtag.
    parts = parts[: next((at for at, part in enumerate(parts) if len(part) == 1), None)]
    for length in range(len(parts), 0, -1):
        try:
            return Locale.parse("_".join(parts[:length]))
        except (UnknownLocaleError, ValueError):
            continue
    return None


def plain_digits(text: str) -> str:
    """`text` with the digits of any script, and full-width punctuation, in ASCII."""
    if text.isascii():
        return text
    text = _NO_WIDTH.sub("", text).translate(_FULL_WIDTH)
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)
