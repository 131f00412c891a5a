"""The simple selectors of one element, each with a cost: the likelier to outlive a redesign, the lower."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ripper.drift.landmarks import NAMING_ATTRIBUTES, vocabulary, words_in

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

CostedSelector = tuple[float, str]

_IDENTIFIER = re.compile(r"-?[^\W\d][\w-]*")
_GENERATED = re.compile(r"(?:css|sc|jsx|jss|svelte|astro|emotion|ng|styled|makeStyles|data-v)-|_|ember\d|:")
_MODULE = re.compile(r"([A-Za-z][A-Za-z_-]{2,60}(?:__|--)|[A-Za-z][A-Za-z_-]{2,60}?[_-])([\w-]{4,10})")
_NEXT_JS = re.compile(r"[A-Za-z-]+_[A-Za-z-]+__[\w-]{5}")
_STYLING = re.compile(
    r"-?(?:[mp][trblxyse]?|[wh]|gap|space|col|text|font|bg|border|rounded|shadow|flex|grid|items|justify|align|"
    r"leading|tracking|float|pull|d|fs|fw|z|order|offset|is|has|u|overflow|object)-.*"
    r"|flex|grid|block|inline|relative|absolute|row|col|container|wrapper|wrap|inner|outer|clearfix|left|right|"
    r"bold|small|large|truncate|border|rounded|shadow|odd|even|first|last|active|selected|hidden|uppercase"
)
_MEANINGFUL_TAGS = frozenset(
    (
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "time",
        "article",
        "address",
        "main",
        "blockquote",
        "figcaption",
        "cite",
        "img",
    )
)
_CONSONANT_WORDS = vocabulary("btn nav hdr ftr lbl txt msg pkg pdp plp html rrp msrp qty src cnt tbl ctrl mw")
_SHORT_WORDS = _CONSONANT_WORDS | {
    "id",
    "to",
    "by",
    "of",
    "in",
    "on",
    "is",
    "no",
    "ui",
    "up",
    "at",
    "my",
    "js",
}
_UNSAYABLE = re.compile(
    r"[^aeiouy]{5}|q(?!u|$)|[jvwx][^aeiouyhrnstlpcd]|[bcfghkmpt][xzjqv]|^[^aeiouy]{4}|[aeiou]{4}"
)


def is_stable(name: str) -> bool:
    """Whether a class or id looks written by a person, and not made by a build or from a database key."""
    if not _IDENTIFIER.fullmatch(name) or _GENERATED.match(name) or _NEXT_JS.fullmatch(name):
        return False
    return not any(map(_is_hash, re.split(r"[-_]+", name)))


def _is_hash(part: str) -> bool:
    if not part.isascii():
        return False
    if re.search(r"\d", part):
        worded = re.fullmatch(r"([A-Za-z]*)\d|()\d\d", part)
        return not worded or (
            len(worded[1] or "") > 1 and (_is_hash(worded[1]) or bool(re.fullmatch("[a-f]+", worded[1])))
        )
    words = words_in(part)
    if len(words) > 1 and any(
        word not in _SHORT_WORDS and not re.fullmatch(r"(?=.*[aeiouy]).{3,}", word) for word in words
    ):
        return True
    return any(
        len(word) >= 4 and word not in _CONSONANT_WORDS and _UNSAYABLE.search(word.replace("ght", "t"))
        for word in words
    )


def own_words(node: LexborNode) -> set[str]:
    """The words that a person chose for an element, without hashes and styling."""
    attributes = node.attributes
    names = [*(attributes.get("class") or "").split(), attributes.get("id") or ""]
    names = [name if is_stable(name) else _stem(name) or "" for name in names if not _STYLING.fullmatch(name)]
    names += [value for key in NAMING_ATTRIBUTES if (value := attributes.get(key))]
    return {word for word in words_in(" ".join(names)) if len(word) > 1}


def _stem(name: str) -> str | None:
    """The written part of a CSS module's class: `Card_price__` of `Card_price__x7Kq2`."""
    match = _MODULE.fullmatch(name)
    return match[1] if match and len(match[1]) > 4 and is_stable(match[1]) else None


def class_selector(name: str) -> str | None:
    """None for a class that is nothing but a hash."""
    if is_stable(name):
        return f".{name}"
    return f"[class*={quoted(stem)}]" if (stem := _stem(name)) else None


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def tag_of(node: LexborNode) -> str:
    return (node.tag or "*").replace(":", "\\:")


def simple_selectors(node: LexborNode) -> list[CostedSelector]:
    """Cheapest first. The bare tag is always among them."""
    tag, attributes = tag_of(node), node.attributes
    found = [*_by_class(tag, (attributes.get("class") or "").split()), *_by_attribute(tag, attributes)]
    if (name := attributes.get("id")) and is_stable(name) and not re.search(r"\d", name):
        found.append((1.0, f"#{name}"))
    found.append((1.1 if tag == "h1" else 1.6 if tag in _MEANINGFUL_TAGS else 2.2, tag))
    return sorted(found)


def _by_class(tag: str, classes: list[str]) -> Iterator[CostedSelector]:
    stable = [(3.0 if _STYLING.fullmatch(name) else 1.0, name) for name in classes[:12] if is_stable(name)]
    for at, (cost, name) in enumerate(stable):
        cost += 0.05 * at + (0.8 if re.search(r"\d", name) or len(name) < 3 else 0)
        yield cost, f".{name}"
        yield cost + 0.4, f"{tag}.{name}"
        for more, other in stable[at + 1 : 3]:
            yield max(cost, more) + 0.7, f".{name}.{other}"
    for name in classes:
        if not is_stable(name) and (css := class_selector(name)):
            yield 1.8, css


def _by_attribute(tag: str, attributes: dict[str, str | None]) -> Iterator[CostedSelector]:
    for key, value in attributes.items():
        if not re.fullmatch(r"[a-z][a-z-]*", key) or key.startswith("data-v-"):
            continue
        named = key in NAMING_ATTRIBUTES or key in ("rel", "role", "aria-label", "data-title")
        worded = value and len(value) <= 40 and all(map(is_stable, re.findall(r"[\w-]+", value)))
        if value and worded and (named or key.startswith("data-")) and value.isprintable():
            cost = 0.9 if key == "itemprop" or "test" in key else 1.3 if named else 2.6
            yield cost, f"{tag if tag in ('meta', 'link', 'a') else ''}[{key}={quoted(value)}]"
        if key.startswith("data-") and is_stable(key):
            yield 2.0, f"[{key}]"
        elif key in ("itemscope", "datetime", "title", "download"):
            yield 2.4, f"{tag}[{key}]"
