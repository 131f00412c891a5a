"""Holds one document as two trees, lexbor's for CSS and lxml's for XPath, with their elements paired.

`Document` builds a mirror for an XML page, and for an HTML page when XPath is first used on it. The second
tree is copied from the first and not parsed again, because two parsers would repair bad markup
differently.
"""

from __future__ import annotations

import html.entities
import re
from typing import TYPE_CHECKING, Any

from lxml import etree

from ripper.errors import NodeError
from ripper.limits import LimitError, scale_for
from ripper.parsing import MAX_ATTRIBUTES, MAX_NAMES

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_ELEMENTS = 700_000  # each is held twice, with Python's objects for both
MAX_XML_DEPTH = 2048  # libxml2's own limit

_USUAL_DEPTH = 100
_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_NAME = re.compile(r"""[\s&<>/"'{}\x00-\x1f\ufffe\uffff]""")
_CDATA_OR_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#\d+;|#x[\da-fA-F]+;)(\w+;)?", re.DOTALL)


class LxmlMirror:
    """Maps each lexbor node to its lxml element and back.

    `namespaces` holds the prefixes that an XML page declares.
    """

    def __init__(self) -> None:
        self.namespaces: dict[str, str] = {}
        self._levels = 0  # past the usual depth, summed over the elements
        self._elements: dict[int, etree._Element] = {}
        self._nodes: dict[etree._Element, LexborNode] = {}

    @property
    def nested_steps(self) -> int:
        """What deep nesting can cost `//a//b`: libxml2 compares each find under each `a` with the rest."""
        return self._levels * len(self._nodes)

    def element_of(self, node: LexborNode) -> etree._Element:
        return self._elements[node.mem_id]

    def node_of(self, element: etree._Element) -> LexborNode | None:
        return self._nodes.get(element)

    def pair(self, node: LexborNode, element: etree._Element, depth: int) -> None:
        if depth > _USUAL_DEPTH:
            self._levels += depth - _USUAL_DEPTH
        self._elements[node.mem_id] = element
        self._nodes[element] = node


def mirror_html(root: LexborNode, source: str) -> LxmlMirror:
    """Copy a lexbor tree, parsed from `source`, into lxml, replacing the characters that lxml refuses."""
    _check_size(source, "for XPath; CSS can read more")
    mirror = LxmlMirror()
    top = etree.HTMLParser().makeelement("html", _attributes(root))
    pending = [(root, top, 1)]
    while pending:
        node, element, depth = pending.pop()
        mirror.pair(node, element, depth)
        last: etree._Element | None = None
        for child in node.iter(include_text=True):
            if (text := child.text_content) is not None:
                text = _NOT_IN_XML.sub(" ", text)
                if last is None:
                    element.text = (element.text or "") + text
                else:
                    last.tail = (last.tail or "") + text
            elif child.is_element_node:
                last = etree.SubElement(element, _NOT_IN_NAME.sub("_", child.tag or "_"), _attributes(child))
                pending.append((child, last, depth + 1))
            elif child.is_comment_node:
                text = re.sub("-(?=-|$)", "- ", _NOT_IN_XML.sub(" ", child.comment_content or ""))
                element.append(last := etree.Comment(text))
    return mirror


def _check_size(source: str, purpose: str) -> None:
    most = MAX_ELEMENTS * scale_for(len(source))
    if len(source) > most and source.count("<") - source.count("</") > most:
        raise LimitError(f"the page has more than {most:,} elements, the limit {purpose}")


def _attributes(node: LexborNode) -> dict[str, str]:
    return {
        _NOT_IN_NAME.sub("_", name): _NOT_IN_XML.sub(" ", value or "")
        for name, value in node.attributes.items()
    }


def mirror_xml(text: str) -> tuple[LexborNode, LxmlMirror]:
    """Parse XML with lxml and copy it into lexbor. Return lexbor's root and the mirror.

    The default namespace is dropped, so that `//entry/title` finds an Atom feed's titles.
    """
    from ripper.tree import Tree

    _check_size(text, "for XML")
    mirror, tree = LxmlMirror(), Tree("")
    tree.tag_count = text.count("<")
    top = _parse_xml(text)
    _check_names(top)
    mirror.namespaces, prefixes = _declarations(top)
    root = tree.create_node(_written_name(top))
    pending = [(root, top, 1)]
    while pending:
        node, element, depth = pending.pop()
        mirror.pair(node, element, depth)
        for name, value in element.items():
            uri, _, local = name.lstrip("{").rpartition("}")
            node.attrs[f"{prefixes[uri]}:{local}" if uri in prefixes else local] = value
        if element.prefix is None and str(element.tag).startswith("{"):
            element.tag = _written_name(element)
        if element.text:
            node.insert_child(element.text)
        for child in element:
            if isinstance(child.tag, str):
                node.insert_child(tree.create_node(_written_name(child)))
                assert node.last_child is not None
                pending.append((node.last_child, child, depth + 1))
            if child.tail:
                node.insert_child(child.tail)
    return root, mirror


def _check_names(top: etree._Element) -> None:
    """Refuse a tree that lexbor would take quadratic time to copy."""
    names: set[object] = set()
    for element in top.iter():
        if len(keys := element.keys()) > MAX_ATTRIBUTES:
            raise LimitError(f"an element has more than {MAX_ATTRIBUTES:,} attributes")
        names.add(element.tag)
        names.update(keys)
    if len(names) > MAX_NAMES:
        raise LimitError(f"the page has more than {MAX_NAMES:,} different tag and attribute names")


def _declarations(top: etree._Element) -> tuple[dict[str, str], dict[str, str]]:
    """Return each prefix's namespace and each namespace's prefix. The first declaration of either counts."""
    namespaces: dict[str, str] = {}
    prefixes = {_XML_NAMESPACE: "xml"}
    declarations: Any = etree.iterwalk(top, events=("start-ns",))
    for _, (prefix, uri) in declarations:
        if prefix:
            namespaces.setdefault(prefix, uri)
            prefixes.setdefault(uri, prefix)
    return namespaces, prefixes


def _written_name(element: etree._Element) -> str:
    local = str(element.tag).rpartition("}")[2]
    return f"{element.prefix}:{local}" if element.prefix else local


def _parse_xml(text: str) -> etree._Element:
    # Feeds often hold bare ampersands and HTML's entities. After this, no entity is left to expand.
    escaped = _CDATA_OR_AMPERSAND.sub(_escape_ampersand, _NOT_IN_XML.sub(" ", text).lstrip("\ufeff \t\r\n"))
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, no_network=True, recover=True, huge_tree=True
    )
    try:
        top = etree.fromstring(escaped.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise NodeError(f"the page is not well-formed XML: {error}", kind="invalid") from None
    # An undeclared prefix loses nothing. But after a fatal error, the recovered tree is only a guess.
    if fatal := parser.error_log.filter_from_fatals():
        if "depth" in fatal[0].message:
            raise LimitError(f"the page's XML is nested more than {MAX_XML_DEPTH:,} deep")
        reason = f"{fatal[0].message} (line {fatal[0].line})"
        raise NodeError(f"the page is not well-formed XML: {reason}", kind="invalid")
    return top


def _escape_ampersand(match: re.Match[str]) -> str:
    if match[0].startswith("<"):
        return match[0]
    meant = html.entities.html5.get(match[1] or "")
    return "".join(f"&#{ord(char)};" for char in meant) if meant else f"&amp;{match[1] or ''}"
