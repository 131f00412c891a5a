"""Draws a DAG as SVG, for `ripper graph`, the HTML report and the server.

The picture has no script, style sheet, id or font file, so one page can hold several. `layout` decides
where things go.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from html import escape
from itertools import pairwise
from unicodedata import east_asian_width

from ripper.graph.draw.captions import FAILURE_PORTS, caption, plain, routes_of, with_embedded
from ripper.graph.draw.layout import Edge, LayoutCell, Route, Size, layout
from ripper.graph.loops import closing_paths, successors
from ripper.graph.model import DAG, EmbeddedDAGNode, Placement, ScatterNode, TerminalNode

Counts = Mapping[tuple[str, str], int]

# In a monospaced font, the width of a text is known without measuring it.
_FONT = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_ADVANCE = 0.61  # a character's width, as a share of the font's size
_NAME_SIZE, _SMALL_SIZE, _LINE = 13, 11, 14
_MAX_CHARACTERS = 44
_PADDING, _HEADER = 20, 56
_INK, _SOFT, _FAINT, _RED, _BLUE = "#0f172a", "#526078", "#c3ccd9", "#dc2626", "#2563eb"
_COLOURS = {  # fill, border
    "SingleNode": ("#f8fafc", "#94a3b8"),
    "EmbeddedDAGNode": ("#eff6ff", "#60a5fa"),
    "ScatterNode": ("#f5f3ff", "#a78bfa"),
    "completed": ("#dcfce7", "#22a559"),
    "failed": ("#fee2e2", "#f87171"),
}


def svg(
    dag: DAG,
    known: Mapping[str, DAG] | None = None,
    *,
    counts: Counts | None = None,
    failed: Collection[str] = (),
) -> str:
    """Return a picture of `dag`, with the DAGs of `known` that it runs beside it.

    `counts` says how often each (placement, port) of `dag` was taken, and routes that were never taken are
    then drawn faint. `failed` names the placements of `dag` to mark as failed.
    """
    panels = [
        _Panel(dag, counts, failed),
        *(_Panel(each, None, ()) for each in with_embedded(dag, known)[1:]),
    ]
    height = max(panel.height for panel in panels)
    parts, left = [], 0.0
    for panel in panels:
        parts += [f'<g transform="translate({left:.0f} 0)">', *panel.shapes(height), "</g>"]
        left += panel.width + 12
    size = f'width="{left - 12:.0f}" height="{height:.0f}" viewBox="0 0 {left - 12:.0f} {height:.0f}"'
    name = escape(plain(dag.name))
    about = f'role="img" aria-label="{name}" font-family="{_FONT}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {about}>'
    return "\n".join([opening, *parts, "</svg>"]) + "\n"


class _Panel:
    """The drawing of one DAG, in a frame of its own."""

    def __init__(self, dag: DAG, counts: Counts | None, failed: Collection[str]) -> None:
        self._dag, self._counts, self._failed = dag, counts, failed
        self._ports = {
            (name, target): ports
            for name, placement in dag.placements.items()
            for target, ports in routes_of(dag, placement).items()
        }
        # A port with no route of its own may still have been taken: `cached` follows that of `success`.
        for name, port in counts or ():
            placement = dag.placements.get(name)
            target = (
                None if placement is None or isinstance(placement, TerminalNode) else placement.route(port)
            )
            if port not in (ports := self._ports.get((name, target or ""), [port])):
                ports.append(port)
        roots = [name for name in (dag.entrypoint, *dag.placements) if name in dag.placements]
        self._back = {(path[-1], to) for path, to in closing_paths(roots, lambda name: successors(dag, name))}
        routes = {
            edge: Route(_label_size(self._lines(edge)), edge in self._back, self._weight(edge))
            for edge in self._ports
            if edge[0] != edge[1]
        }
        margins = {a: _label_size(self._lines((a, b)))[0] + 30 for a, b in self._ports if a == b}
        self._layout = layout({name: _box_size(dag.placements[name]) for name in roots}, margins, routes)
        self.width = round(
            max(self._layout.width, _width(_short(plain(dag.name)), _NAME_SIZE)) + 2 * _PADDING
        )
        self.height = round(self._layout.height + _HEADER + _PADDING)

    def _lines(self, edge: Edge) -> list[str]:
        """Return the lines of a route's label: its ports, each with its count."""
        taken = {port: (self._counts or {}).get((edge[0], port)) for port in self._ports[edge]}
        return [_short(plain(port)) + (f" ×{count:,}" if count else "") for port, count in taken.items()]

    def _weight(self, edge: Edge) -> float:
        """The main line is drawn straight, and failures and loops give way to it."""
        return 1 if edge in self._back or set(self._ports[edge]) <= FAILURE_PORTS else 6

    def _colour(self, edge: Edge) -> str:
        ports = self._ports[edge]
        if self._counts is not None and not any(self._counts.get((edge[0], port)) for port in ports):
            return _FAINT
        return _RED if set(ports) <= FAILURE_PORTS else _BLUE if edge in self._back else _SOFT

    def shapes(self, height: float) -> Iterator[str]:
        yield _rect(0.5, 0.5, self.width - 1, height - 1, 10, "#ffffff", "#e2e8f0")
        yield _text(_PADDING, 22, _short(plain(self._dag.name)), _NAME_SIZE, _SOFT, 'font-weight="600"')
        left = (self.width - self._layout.width) / 2
        yield f'<g transform="translate({left:.1f} {_HEADER})" text-anchor="middle">'
        if entry := self._layout.boxes.get(self._dag.entrypoint):
            top = entry.y - entry.height / 2
            yield f'<circle cx="{entry.x:.1f}" cy="{top - 17:.1f}" r="3.5" fill="{_SOFT}"/>'
            yield _stroke(f"M{entry.x:.1f} {top - 17:.1f}v12", _SOFT) + _arrow(entry.x, top, 1, _SOFT)
        yield from self._routes()
        for edge, cell in self._layout.labels.items():
            yield from self._label(edge, cell.x, cell.y)
        for name, cell in self._layout.boxes.items():
            yield from _box(self._dag.placements[name], cell, name in self._failed)
            if (name, name) in self._ports:
                yield from self._self_loop(name, cell)
        yield "</g>"

    def _routes(self) -> Iterator[str]:
        """Draw each segment once, since routes share them.

        A shared one is faint only if all its routes are.
        """
        boxes = set(self._layout.boxes.values())
        colours: dict[tuple[LayoutCell, LayoutCell], str] = {}
        order = sorted(
            self._layout.paths, key=lambda edge: (_SOFT, _BLUE, _RED, _FAINT).index(self._colour(edge))
        )
        loops = {
            segment for edge in order if edge in self._back for segment in pairwise(self._layout.paths[edge])
        }
        for edge in order:
            path = list(self._layout.paths[edge])
            while (
                path[-1] not in boxes and (path[-1], following := next(iter(path[-1].below))) not in colours
            ):
                path.append(following)
            for segment in pairwise(path):
                colours.setdefault(segment, self._colour(edge))
        for (upper, lower), colour in reversed(colours.items()):
            is_loop = (upper, lower) in loops
            x1 = _attachment_x(upper, lower, upper.below) if upper in boxes else upper.x
            x2 = _attachment_x(lower, upper, lower.above) if lower in boxes else lower.x
            y1 = upper.y + (upper.height / 2 if upper in boxes else 0)
            y2 = lower.y - (lower.height / 2 if lower in boxes else 0)
            heads_down, heads_up = lower in boxes and not is_loop, upper in boxes and is_loop
            start, end = upper.y + upper.half_row + 6 * heads_up, lower.y - lower.half_row - 6 * heads_down
            middle = (start + end) / 2
            curve = f"C{x1:.1f} {middle:.1f} {x2:.1f} {middle:.1f} {x2:.1f} {end:.1f}"
            line = f"M{x1:.1f} {y1 + 6 * heads_up:.1f}V{start:.1f}{curve}V{y2 - 6 * heads_down:.1f}"
            yield _stroke(line, colour, dashed=is_loop)
            if heads_down or heads_up:
                yield _arrow(x2, y2, 1, colour) if heads_down else _arrow(x1, y1, -1, colour)

    def _label(self, edge: Edge, x: float, y: float) -> Iterator[str]:
        lines, colour = self._lines(edge), self._colour(edge)
        width, height = _label_size(lines)
        yield _rect(x - width / 2, y - height / 2, width, height, 4, "#ffffff", "none")
        for index, line in enumerate(lines):
            offset = (index - (len(lines) - 1) / 2) * _LINE
            yield _text(x, y + offset, line, _SMALL_SIZE, "#8793a6" if colour == _FAINT else colour)

    def _self_loop(self, name: str, cell: LayoutCell) -> Iterator[str]:
        x, colour = cell.x + cell.width / 2, self._colour((name, name))
        yield _stroke(f"M{x:.1f} {cell.y + 9:.1f}h6c26 4 26-22 0-18", colour, dashed=True)
        yield f'<path d="M{x:.1f} {cell.y - 9:.1f}l8-4v8z" fill="{colour}"/>'
        yield from self._label((name, name), x + 15 + cell.margin / 2, cell.y)


def _attachment_x(box: LayoutCell, other: LayoutCell, neighbours: Collection[LayoutCell]) -> float:
    """Return where a route meets a box: beside the other routes, and in the middle if it runs straight."""
    order = sorted(neighbours, key=lambda cell: cell.x)
    aligned = (index for index, cell in enumerate(order) if abs(cell.x - box.x) < 6)
    straight = next(aligned, (len(order) - 1) / 2)
    step = min(16, max(box.width / 2 - 14, 4) / max(straight, len(order) - 1 - straight, 1))
    offset = order.index(other) - straight
    return other.x if offset == 0 and abs(other.x - box.x) < 6 else box.x + offset * step


def _box(placement: Placement, cell: LayoutCell, failed: bool) -> Iterator[str]:
    name, about = plain(placement.name), caption(placement)
    x, y, width, height = cell.x - cell.width / 2, cell.y - cell.height / 2, cell.width, cell.height
    kind = placement.outcome if isinstance(placement, TerminalNode) else type(placement).__name__
    fill, border = ("#fef2f2", _RED) if failed else _COLOURS[kind]
    yield f'<g class="placement{" failed" * failed}" data-placement="{escape(name)}">'
    yield f"<title>{escape(name)}: {escape(about)}{' (failed here)' * failed}</title>"
    if isinstance(placement, ScatterNode):
        yield from (
            _rect(x + shift, y + 6 - shift, width - 6, height - 6, 8, fill, border) for shift in (6, 3)
        )
        y, width, height = y + 6, width - 6, height - 6
    yield _rect(
        x, y, width, height, height / 2 if isinstance(placement, TerminalNode) else 8, fill, border, failed
    )
    if isinstance(placement, EmbeddedDAGNode):
        yield _rect(x + 3, y + 3, width - 6, height - 6, 5, "none", border)
    x, y = x + width / 2, y + height / 2
    if isinstance(placement, TerminalNode):
        yield _text(x, y, _short(name), _NAME_SIZE, _INK, 'font-weight="600"')
    else:
        yield _text(x, y - 8, _short(name), _NAME_SIZE, _INK, 'font-weight="600"')
        yield _text(x, y + 9, _short(about), _SMALL_SIZE, _SOFT)
    yield "</g>"


def _box_size(placement: Placement) -> Size:
    name = _width(_short(plain(placement.name)), _NAME_SIZE)
    if isinstance(placement, TerminalNode):
        return max(name + 36, 84), 32
    stack = 6 * isinstance(placement, ScatterNode)
    return max(name, _width(_short(caption(placement)), _SMALL_SIZE), 80) + 28 + stack, 48 + stack


def _label_size(lines: Sequence[str]) -> Size:
    return max(_width(line, _SMALL_SIZE) for line in lines) + 8, _LINE * len(lines) + 4


def _short(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"


def _width(text: str, size: float) -> float:
    return size * sum(1.1 if east_asian_width(char) in "WF" else _ADVANCE for char in text)


def _text(x: float, y: float, text: str, size: float, colour: str, more: str = "") -> str:
    place = f'x="{x:.1f}" y="{y + size * 0.35:.1f}"'
    return f'<text {place} font-size="{size}" fill="{colour}"{more and " "}{more}>{escape(text)}</text>'


def _rect(
    x: float, y: float, width: float, height: float, radius: float, fill: str, border: str, bold: bool = False
) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="{radius:g}"'
    return f'<rect {place} fill="{fill}" stroke="{border}" stroke-width="{2.5 if bold else 1}"/>'


def _stroke(path: str, colour: str, *, dashed: bool = False) -> str:
    dashes = ' stroke-dasharray="5 3"' if dashed else ""
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.3"{dashes}/>'


def _arrow(x: float, y: float, direction: int, colour: str) -> str:
    return f'<path d="M{x:.1f} {y:.1f}l-4 {-8 * direction}h8z" fill="{colour}"/>'
