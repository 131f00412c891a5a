"""Draws a DAG as text for `ripper graph`: a tree for the terminal, Mermaid, or Graphviz's dot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from ripper.graph.draw.captions import FAILURE_PORTS, caption, plain, routes_of, with_embedded
from ripper.graph.loops import back_edges
from ripper.graph.model import DAG, EmbeddedDAGNode, Placement, ScatterNode, TerminalNode, dag_run_by

Known = Mapping[str, DAG] | None  # other DAGs by name; those that the DAG runs are drawn too
_ArrowKind = Literal["route", "failure", "loop", "runs"]

# Deeper branches start again at the margin, so that a long chain does not run off the screen.
_MAX_INDENT = 48


def tree(dag: DAG, known: Known = None, *, ascii_only: bool = False) -> str:
    """Draw each route as a branch. The DAGs of `known` that it runs follow, each as a tree of its own."""
    glyphs = ("|- ", "`- ", "|  ", "->") if ascii_only else ("├─ ", "└─ ", "│  ", "→")
    return "\n\n".join("\n".join(_tree(each, *glyphs)) for each in with_embedded(dag, known)) + "\n"


def _tree(dag: DAG, fork: str, corner: str, bar: str, arrow: str) -> Iterator[str]:
    yield f"{plain(dag.name)} {plain(dag.version)}"
    loops, seen = back_edges(dag), set[str]()
    roots = [dag.entrypoint] if dag.entrypoint in dag.placements else []
    for root in roots:
        pending = [("", "", "", root)]
        while pending:
            start, indent, source, name = pending.pop()
            placement = dag.placements[name]
            if isinstance(placement, TerminalNode):
                yield f"{start}{plain(name)}  (ends {placement.outcome})"
            elif name in seen:
                note = "loops back" if (source, name) in loops else "drawn elsewhere"
                yield f"{start}{plain(name)}  ({note})"
            elif len(indent) > _MAX_INDENT:
                roots.append(name)
                yield f"{start}{plain(name)}  (continued below)"
            else:
                seen.add(name)
                yield f"{start}{plain(name)}  [{caption(placement)}]"
                # Routes that end at once come first, so that the main line is not split by them.
                routes = sorted(
                    routes_of(dag, placement).items(),
                    key=lambda route: (
                        route[0] not in seen and not isinstance(dag.placements[route[0]], TerminalNode)
                    ),
                )
                for index, (target, ports) in enumerate(reversed(routes)):
                    branch = f"{indent}{fork if index else corner}{', '.join(map(plain, ports))} {arrow} "
                    pending.append((branch, indent + (bar if index else "   "), name, target))


@dataclass(frozen=True)
class _Arrow:
    source: str
    target: str
    label: str
    kind: _ArrowKind


def _ids_and_edges(dags: list[DAG]) -> tuple[dict[tuple[str, str], str], list[_Arrow]]:
    """Return an id for each (DAG, placement), and the arrows between those ids.

    Names cannot serve as ids: they may hold any character, and `end` and `graph` are keywords in these
    languages.
    """
    names = [(dag.name, name) for dag in dags for name in dag.placements]
    ids = {key: f"p{index}" for index, key in enumerate(names)}
    entries = {dag.name: ids.get((dag.name, dag.entrypoint)) for dag in dags}
    edges = []
    for dag in dags:
        loops = back_edges(dag)
        for name, placement in dag.placements.items():
            source = ids[dag.name, name]
            for target, ports in routes_of(dag, placement).items():
                kind: _ArrowKind = "failure" if set(ports) <= FAILURE_PORTS else "route"
                if (name, target) in loops:
                    kind = "loop"
                edges.append(_Arrow(source, ids[dag.name, target], ", ".join(map(plain, ports)), kind))
            if entry := entries.get(dag_run_by(placement) or ""):
                label = "each" if isinstance(placement, ScatterNode) else "runs"
                edges.append(_Arrow(source, entry, label, "runs"))
    return ids, edges


def mermaid(dag: DAG, known: Known = None) -> str:
    dags = with_embedded(dag, known)
    ids, edges = _ids_and_edges(dags)
    lines = ["flowchart TD"]
    for index, each in enumerate(dags):
        lines.append(f'  subgraph d{index}["{_mermaid_text(plain(each.name))}"]')
        for name, placement in each.placements.items():
            lines.append(f"    {ids[each.name, name]}{_mermaid_box(placement)}")
        lines.append("  end")
    for edge in edges:
        arrow = "-.->" if edge.kind in ("loop", "runs") else "-->"
        lines.append(f'  {edge.source} {arrow}|"{_mermaid_text(edge.label) or " "}"| {edge.target}')
    lines.append("  classDef completed fill:#dcfce7,stroke:#16a34a,color:#14532d")
    lines.append("  classDef failed fill:#fee2e2,stroke:#dc2626,color:#7f1d1d")
    return "\n".join(lines) + "\n"


def _mermaid_box(placement: Placement) -> str:
    name = _mermaid_text(plain(placement.name))
    if isinstance(placement, TerminalNode):
        return f'(["{name}"]):::{placement.outcome}'
    text = f'"{name}<br>{_mermaid_text(caption(placement))}"'
    if isinstance(placement, ScatterNode):
        return f"[/{text}/]"
    return f"[[{text}]]" if isinstance(placement, EmbeddedDAGNode) else f"[{text}]"


def _mermaid_text(text: str) -> str:
    return re.sub(r"[^\w ,.:/-]", lambda match: f"#{ord(match[0])};", text)


def dot(dag: DAG, known: Known = None) -> str:
    dags = with_embedded(dag, known)
    ids, edges = _ids_and_edges(dags)
    lines = [
        f"digraph {_quoted(plain(dag.name))} {{",
        '  graph [fontname="Helvetica", style=rounded, color="#cbd5e1"]',
        '  node [fontname="Helvetica", fontsize=11, shape=box, style=rounded]',
        '  edge [fontname="Helvetica", fontsize=9]',
    ]
    for index, each in enumerate(dags):
        lines += [f"  subgraph cluster_{index} {{", f"    label={_quoted(plain(each.name))}"]
        lines += [f"    {ids[each.name, name]} [{_dot_box(p)}]" for name, p in each.placements.items()]
        lines.append("  }")
    styles = {"route": "", "failure": ', color="#dc2626"', "loop": ", style=dashed", "runs": ", style=dotted"}
    lines += [f"  {e.source} -> {e.target} [label={_quoted(e.label)}{styles[e.kind]}]" for e in edges]
    return "\n".join([*lines, "}"]) + "\n"


def _dot_box(placement: Placement) -> str:
    if isinstance(placement, TerminalNode):
        fill = "#dcfce7" if placement.outcome == "completed" else "#fee2e2"
        return f'label={_quoted(plain(placement.name))}, shape=oval, style=filled, fillcolor="{fill}"'
    label = f"label={_quoted(plain(placement.name), caption(placement))}"
    if isinstance(placement, ScatterNode):
        return f"{label}, shape=box3d"
    return f"{label}, peripheries=2" if isinstance(placement, EmbeddedDAGNode) else label


def _quoted(*lines: str) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
