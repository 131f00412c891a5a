"""Building the report's HTML. Every string is escaped unless it is `Markup`, since most text is scraped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from ripper.errors import printable


class Markup(str):
    """A string that is already HTML, and is not escaped again."""

    __slots__ = ()


Content = str | Iterable["Content"] | None


def tag(name: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """An element. `class_` stands for class, and `data_status` for data-status. What is None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(printable(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>" + ("" if name in ("img", "meta") else f"{_joined(content)}</{name}>"))


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escape(printable(content), quote=False)
    return "".join(map(_joined, content or ()))


def card(title: str, *content: Content, note: Content = None) -> Markup:
    return tag(
        "section", tag("header", tag("h2", title), note and tag("small", note)), *content, class_="card"
    )


def badge(status: str, text: str | None = None) -> Markup:
    return tag("span", text or status, class_="badge", data_status=status)


def figure(text: str) -> Markup:
    return tag("td", text, class_="figure")


def table(
    headings: Sequence[str], rows: Iterable[Content], *, figures: int = 0, class_: str = "scroll"
) -> Markup:
    """A table whose last `figures` columns hold numbers."""
    first = len(headings) - figures
    head = (tag("th", each, class_="figure" if at >= first else None) for at, each in enumerate(headings))
    body = tag("tbody", (tag("tr", row) for row in rows))
    return tag("div", tag("table", tag("thead", tag("tr", head)), body), class_=class_, tabindex=0)


def bar(share: float) -> Markup:
    return tag(
        "svg", tag("rect", width=f"{100 * share:.1f}%", height="100%"), class_="bar", aria_hidden="true"
    )


def percent(part: float, whole: float) -> str:
    """Rounding must not make "nearly always" read as always, nor "hardly ever" as never."""
    return f"{min(max(round(100 * part / whole), int(part > 0)), 99 + (part >= whole))}%"


def more(total: int, shown: int, noun: str, source: Content) -> Markup | None:
    """The note that says how many were left out and where they are, or None if none were."""
    left = total - shown
    return tag("small", f"and {left:,} more {noun}{'s' * (left != 1)}: ", source, ".") if left > 0 else None


def clipped(text: str, width: int, source: Content) -> Content:
    """At most `width` characters of `text`, and where any others are."""
    rest = more(len(text), width, "character", source)
    return (text[:width], "… ", rest) if rest else text
