"""Graphs for the tests of documents, edits and drawings."""

from hypothesis import strategies as st

from ripper.graph.builder import DAGBuilder
from ripper.graph.model import SCATTER_PORTS


def paging_dag():
    return (
        DAGBuilder("shop:list")
        .node("fetch", "html:fetch", {"success": "extract", "cached": "extract", "error": "failed"})
        .node(
            "extract",
            "html:extract",
            {"success": "write", "empty": "done"},
            config={"fields": {"b": "b", "a": "a"}},
        )
        .node("write", "jsonl:append", {"success": "next"})
        .node("next", "html:follow", {"next": "fetch", "end": "done"}, config={"css": "a.next"})
        .terminal("done")
        .terminal("failed", "failed")
        .build()
    )


def chain(length):
    builder = DAGBuilder("long")
    for index in range(length):
        builder.node(f"p{index}", "a:b", {"success": f"p{index + 1}", "error": "failed"})
    return builder.terminal(f"p{length}").terminal("failed", "failed").build()


AWKWARD = [
    "@id",
    "@type",
    "@value",
    "@context",
    "@list",
    "@json",
    "_:b0",
    "a/b",
    "a b",
    "urn:x",
    "%",
    "end",
    "nodes",
]
names = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=6)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | names
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)
objects = st.none() | st.dictionaries(names, values, max_size=3)
counts = st.none() | st.integers(1, 2**70)
paths = st.none() | st.dictionaries(names, names, max_size=2)
gathers = st.one_of(
    st.sampled_from([None, {}, {"strategy": "discard"}]),
    st.fixed_dictionaries({"strategy": st.just("collect"), "field": names, "target": names}),
    st.fixed_dictionaries(
        {"strategy": st.just("partition"), "partitions": st.fixed_dictionaries({"error": names})}
    ),
)


@st.composite
def dags(draw):
    """Each placement leads to the next, so all are reached, and its other ports lead anywhere."""
    order = draw(st.lists(names, min_size=1, max_size=6, unique=True))
    anywhere = st.sampled_from(order)
    name = draw(names)
    other = names.filter(lambda each: each != name)
    builder = DAGBuilder(name, draw(names), max_steps=draw(counts), meta=draw(objects)).entrypoint(order[0])
    for index in draw(st.permutations(range(len(order)))):
        here, meta, kind = order[index], draw(objects), draw(st.integers(0, 2))
        if here == order[-1]:
            builder.terminal(here, draw(st.sampled_from(["completed", "failed"])), meta=meta)
        elif kind == 0:
            routes = draw(st.dictionaries(names.filter(lambda port: port != "retry"), anywhere, max_size=3))
            limits = {key: draw(counts) for key in ("max_iterations", "interval_ms", "timeout_ms")}
            routes["success"] = order[index + 1]
            builder.node(here, draw(names), routes, config=draw(objects), meta=meta, **limits)
        elif kind == 1:
            routes = {"success": order[index + 1], "error": draw(anywhere)}
            builder.embedded_dag(
                here, draw(other), routes, inputs=draw(paths), outputs=draw(paths), meta=meta
            )
        else:
            builder.scatter(
                here,
                draw(names),
                {draw(st.sampled_from(["dag", "node"])): draw(other)},
                {port: draw(anywhere) for port in SCATTER_PORTS} | {"partial": order[index + 1]},
                item_key=draw(st.none() | names),
                inputs=draw(paths),
                gather=draw(gathers),
                reducer=draw(st.sampled_from([None, "aggregate"])),
                container=draw(st.sampled_from([None, "worker"])),
                concurrency=draw(counts),
                reservoir=draw(st.sampled_from([None, {}, {"capacity": 5, "idleMs": 10}])),
                meta=meta,
            )
    return builder.build()
