"""XPath 1.0 expressions, for the option `xpath`. lxml runs them on the tree in `lxml_mirror`.

Functions and variables are checked at compile time. Namespace prefixes are bound for each page.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from lxml import etree

from ripper.errors import Fault, InputError, NodeError, did_you_mean
from ripper.extract.text import names
from ripper.limits import LimitError
from ripper.patterns import Pattern, compile_pattern

_FUNCTIONS = names(
    "boolean ceiling concat contains count false floor id lang last local-name name namespace-uri "
    "normalize-space not number position round starts-with string string-length substring "
    "substring-after substring-before sum translate true comment node processing-instruction text "
    "and or div mod re:test re:match re:replace"
)
MAX_NESTED_STEPS = 3_000_000_000  # a few seconds
_DESCENT = re.compile(r"//|\b(?:descendant|ancestor)(?:-or-self)? |\b(?:following|preceding) ")
_EXSLT = {"re": "http://exslt.org/regular-expressions"}


@dataclass(frozen=True, slots=True)
class XPath:
    source: str
    _prefixes: tuple[str, ...]
    _descends_twice: bool

    @classmethod
    def compile(cls, source: str) -> XPath:
        """Raises InputError for an expression that is not valid."""
        bare = re.sub(r""""[^"]*"|'[^']*'""", "''", source).replace("::", " ")
        # libxml2 looks up functions and variables only when it reaches them.
        for name in re.findall(r"([^\W\d][\w.:-]*)\s*\(", bare):
            if name not in _FUNCTIONS and not name.endswith("-"):
                raise InputError(
                    Fault(f"XPath 1.0 has no function {name}().", did_you_mean(name, _FUNCTIONS))
                )
        if "$" in bare:
            raise InputError(Fault(f'"{source}" uses a variable, and none is defined.'))
        prefixes = tuple(sorted(set(re.findall(r"([^\W\d][\w.-]*):", bare)) - {"xml"}))
        xpath = cls(source, prefixes, any(len(_DESCENT.findall(path)) > 1 for path in bare.split("|")))
        try:
            xpath._bound({})(etree.Element("html"))
        except (etree.XPathError, ValueError, TypeError) as error:
            raise InputError(Fault(f'"{source}" is not valid XPath: {error}.')) from None
        return xpath

    def search(self, element: etree._Element, namespaces: Mapping[str, str], nested_steps: int) -> list[Any]:
        """Return the results as a list. `nested_steps` is the page's, from `LxmlMirror`.

        A prefix means what the page declares, and an undeclared one matches nothing.
        """
        if self._descends_twice and nested_steps > MAX_NESTED_STEPS:
            raise LimitError(
                f'"{self.source}" could take more than {MAX_NESTED_STEPS:,} steps on this page, which is '
                'very deeply nested. Use "//" only once, or CSS.'
            )
        try:
            result = self._bound(namespaces)(element)
        except (etree.XPathError, TypeError, ValueError) as error:
            raise NodeError(f'"{self.source}" cannot be applied: {error}', kind="invalid") from None
        return result if isinstance(result, list) else [result]

    def _bound(self, namespaces: Mapping[str, str]) -> etree.XPath:
        known = {**_EXSLT, **namespaces}
        return _compiled(
            self.source, tuple((each, known.get(each, "urn:undeclared")) for each in self._prefixes)
        )


@lru_cache(maxsize=512)
def _compiled(source: str, namespaces: tuple[tuple[str, str], ...]) -> etree.XPath:
    # lxml's own EXSLT functions use Python's `re`, which has no time limit.
    functions = {"test": _test, "match": _match, "replace": _replace}
    extensions: Any = {(_EXSLT["re"], name): function for name, function in functions.items()}
    return etree.XPath(source, namespaces=dict(namespaces), regexp=False, extensions=extensions)


def _test(_: Any, text: Any, source: Any, flags: Any = "") -> bool:
    return _pattern(source, flags).search(_string(text)) is not None


def _match(_: Any, text: Any, source: Any, flags: Any = "") -> list[etree._Element]:
    """With the flag "g", give each match, or its groups joined. Otherwise give one match and its groups."""
    matches = _pattern(source, flags).finditer(_string(text))
    if "g" in _string(flags):
        texts = ["".join(match.groups("")) if match.groups() else match[0] for match in matches]
    else:
        texts = [first[0], *first.groups("")] if (first := next(matches, None)) else []
    holder = etree.Element("matches")
    for each in texts:
        etree.SubElement(holder, "match").text = each
    return list(holder)


def _replace(_: Any, text: Any, source: Any, flags: Any, replacement: Any) -> str:
    count = 0 if "g" in _string(flags) else 1
    return _pattern(source, flags).sub(_string(replacement), _string(text), count)


def _pattern(source: Any, flags: Any) -> Pattern:
    return compile_pattern(("(?i)" if "i" in _string(flags) else "") + _string(source))


def _string(value: Any) -> str:
    """Convert an argument as XPath does: a set of nodes gives the text of the first."""
    if isinstance(value, list):
        value = value[0] if value else ""
    return "".join(value.itertext()) if isinstance(value, etree._Element) else str(value)
