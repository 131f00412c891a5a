from itertools import combinations
from xml.etree import ElementTree

from hypothesis import HealthCheck, given, settings

from ripper.graph.builder import DAGBuilder
from ripper.graph.draw.svg import svg
from ripper.graph.draw.text import dot, mermaid, tree
from tests.support.graphs import chain, dags, paging_dag

ODD = '</text><script>"]; end\n\x1b[31m\\'


def boxes(root):
    for group in root.iterfind(".//{*}g[@data-placement]"):
        rect = group.find("{*}rect")
        yield [float(rect.get(key)) for key in ("x", "y", "width", "height")]


def texts(picture):
    return {each.text: each.get("fill") for each in ElementTree.fromstring(picture).iterfind(".//{*}text")}


def test_the_tree_shows_routes_and_loops():
    assert tree(paging_dag()).splitlines() == [
        "shop:list 1.0",
        "fetch  [html:fetch]",
        "├─ error → failed  (ends failed)",
        "└─ success, cached → extract  [html:extract]",
        "   ├─ empty → done  (ends completed)",
        "   └─ success → write  [jsonl:append]",
        "      └─ success → next  [html:follow]",
        "         ├─ next → fetch  (loops back)",
        "         └─ end → done  (ends completed)",
    ]
    assert tree(paging_dag(), ascii_only=True).isascii()


def test_a_long_chain_is_drawn_whole_and_narrow():
    dag = chain(300)
    lines = tree(dag).splitlines()
    assert sum("[a:b]" in line for line in lines) == 300
    assert max(map(len, lines)) < 100
    assert int(ElementTree.fromstring(svg(dag)).get("width")) < 400


@settings(
    derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
@given(dags())
def test_any_graph_is_well_formed_svg_whose_boxes_are_inside_and_apart(dag):
    root = ElementTree.fromstring(svg(dag))
    drawn = list(boxes(root))
    assert len(drawn) == len(dag.nodes)
    assert all(
        x >= -0.1 and x + w <= int(root.get("width")) and y + h <= int(root.get("height"))
        for x, y, w, h in drawn
    )
    for (x1, y1, w1, h1), (x2, y2, w2, h2) in combinations(drawn, 2):
        assert x1 + w1 <= x2 or x2 + w2 <= x1 or y1 + h1 <= y2 or y2 + h2 <= y1


def test_counts_and_failures_are_shown():
    counts = {("fetch", "success"): 1200, ("write", "skipped"): 2, ("gone", "success"): 1}
    picture = svg(paging_dag(), counts=counts, failed={"extract"})
    colours = texts(picture)
    assert colours["success ×1,200"] == colours["skipped ×2"] != colours["empty"]
    [marked] = ElementTree.fromstring(picture).iterfind(".//{*}g[@class='placement failed']")
    assert marked.get("data-placement") == "extract"


def test_names_stay_text_in_every_format():
    dag = DAGBuilder(ODD).node(ODD, ODD, {ODD: "done"}).terminal("done").build()
    assert ODD.replace("\n", "\\n").replace("\x1b", "\\x1b") in texts(svg(dag))
    assert "<script" not in svg(dag) + mermaid(dag)
    assert "\x1b" not in tree(dag) + mermaid(dag) + dot(dag)
    assert all(line.count('"') in (0, 2) for line in mermaid(dag).splitlines())
    unescaped = dot(dag).replace("\\\\", "").replace('\\"', "")
    assert all(line.count('"') % 2 == 0 for line in unescaped.splitlines())


def test_embedded_dags_are_drawn_once_and_linked():
    top = DAGBuilder("top").embedded_dag("a", "shop:list", {"success": "b"})
    top = top.embedded_dag("b", "shop:list", {"success": "done"}).terminal("done").build()
    known = {"shop:list": paging_dag(), "unused": chain(1)}
    for draw in (tree, mermaid, dot):
        assert draw(top, known).count("jsonl:append") == 1
        assert "a:b" not in draw(top, known)
    assert 'p0 -.->|"runs"| p3' in mermaid(top, known)
    assert "jsonl:append" in texts(svg(top, known))
