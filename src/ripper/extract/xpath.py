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

_FUNCTIONS = names(
    "boolean ceiling concat contains count false floor id lang last local-name name namespace-uri "
    "normalize-space not number position round starts-with string string-length substring "
    "substring-after substring-before sum translate true comment node processing-instruction text "
    "and or div mod re:test re:match re:replace"
)
_EXSLT = {"re": "http://exslt.org/regular-expressions"}


@dataclass(frozen=True, slots=True)
class XPath:
    source: str
    _prefixes: tuple[str, ...]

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
        xpath = cls(source, tuple(sorted(set(re.findall(r"([^\W\d][\w.-]*):", bare)) - {"xml"})))
        try:
            xpath._bound({})(etree.Element("html"))
        except (etree.XPathError, ValueError, TypeError, re.error) as error:
            raise InputError(Fault(f'"{source}" is not valid XPath: {error}.')) from None
        return xpath

    def search(self, element: etree._Element, namespaces: Mapping[str, str]) -> list[Any]:
        """Return the results as a list.

        A prefix means what the page declares, and an undeclared one matches nothing.
        """
        try:
            result = self._bound(namespaces)(element)
        except (etree.XPathError, TypeError, re.error) as error:
            raise NodeError(f'"{self.source}" cannot be applied: {error}', kind="invalid") from None
        return result if isinstance(result, list) else [result]

    def _bound(self, namespaces: Mapping[str, str]) -> etree.XPath:
        known = {**_EXSLT, **namespaces}
        return _compiled(
            self.source, tuple((each, known.get(each, "urn:undeclared")) for each in self._prefixes)
        )


@lru_cache(maxsize=512)
def _compiled(source: str, namespaces: tuple[tuple[str, str], ...]) -> etree.XPath:
    return etree.XPath(source, namespaces=dict(namespaces))
