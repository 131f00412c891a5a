"""Converts parsed wikitext to the plain text that a reader would see, for `article`.

The wiki's templates are not available, so a template's text is estimated from its parameters. A few that
most wikis share have rules of their own, here and in `common_templates`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from mwparserfromhell import nodes
from mwparserfromhell.wikicode import Wikicode

from ripper.wiki.common_templates import text_of
from ripper.wiki.names import CATEGORY, FILE, Names
from ripper.wiki.open_tags import STRAY_TAG


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text.split(","))


_UNSEEN_TAGS = _words(
    "ref, references, gallery, imagemap, includeonly, indicator, templatedata, templatestyles, timeline,"
    "graph, mapframe, categorytree, inputbox, score, script, style"
)
_LITERAL_TAGS = _words("nowiki, pre, source, syntaxhighlight, math, chem")
_LINE_TAGS = _words(
    "div, p, center, blockquote, poem, pre, ul, ol, dl, table, caption, h1, h2, h3, h4, h5, h6"
)
_BREAK_TAGS = _words("br, hr, li, dt, dd, tr")

# Templates that most wikis have copied from Wikipedia, whose parameters are not simply words of the text.
_NOTE_TEMPLATES = _words(
    "citation needed, cn, fact, clarify, efn, refn, sfn, sfnp, rp, r, ref, note, reflist, anchor, clear, -"
)
_FLAG_TEMPLATES = _words("flagicon, flag icon, flagdeco")  # a picture, which the name of a place follows
_LIST_TEMPLATES = _words("ubl, unbulleted list, bulleted list, ordered list, hlist, collapsible list")
_SYMBOL_TEMPLATES = {
    "!": "|",
    "=": "=",
    "'": "'",
    "nbsp": " ",
    "br": "\n",
    "ndash": "–",
    "mdash": "—",
    "snd": " – ",
}
_SYMBOL_TEMPLATES |= {"·": " · ", "•": " • ", "dot": " · "}

_FUNCTION = re.compile(r"\s*(#\w+|[A-Z]{4,}|formatnum|lc|uc|lcfirst|ucfirst|int|ns|\w*url\w*)\s*:(.*)", re.S)
_STYLE = re.compile(r"'{5}|'{2,3}(?!')|__[A-Z]+__")
_BULLET = re.compile(r"^[ \t]*[*#]+ ", re.MULTILINE)
_SPACES = re.compile(r"[^\S\n]+")
_LINE_END = re.compile(r" ?\n ?")
_BREAK = "\x00"  # ends a line, unless it has ended already. MediaWiki never stores this character.
_BREAKS = re.compile(r"[ \n]*\x00[ \n\x00]*")


def name_of(named: nodes.Template | nodes.extras.Parameter) -> str:
    """Return the name of a template call or a parameter, without the comments that editors put in it."""
    return "".join(str(each) for each in named.name.nodes if not isinstance(each, nodes.Comment)).strip()


def is_function(name: str) -> bool:
    """Whether `{{name}}` is built into MediaWiki, as `{{#if:…}}` and `{{DEFAULTSORT:…}}` are."""
    return name in ("!", "=", "PAGENAME", "FULLPAGENAME") or (
        _FUNCTION.match(name) is not None and not name.upper().startswith(("TEMPLATE:", "SUBST:"))
    )


class PlainText:
    """Converts the wikitext of the page `title`.

    In its methods, `in_field` is true inside a template parameter's value and false in running text.
    """

    def __init__(self, names: Names, title: str) -> None:
        self._names = names
        self._title = title

    def prose(self, parts: Sequence[nodes.Node]) -> str:
        """Return running text.

        A template on lines of its own is taken for a box or a banner, and is left out.
        """
        kept = [each for index, each in enumerate(parts) if not _stands_alone(parts, index)]
        return re.sub(r"\n{3,}", "\n\n", _normalize_spaces("".join(self._node(each, False) for each in kept)))

    def value(self, code: Wikicode) -> str:
        """Return a parameter's value. One that is only a picture gives the name of the file or flag."""
        text = re.sub(r"\n+", "\n", _normalize_spaces(_BULLET.sub("", self._text(code, True))))
        if text:
            return text
        if flags := [each for each in code.ifilter_templates() if self._name(each) in _FLAG_TEMPLATES]:
            return "\n".join(self.value(each.params[0].value) for each in flags if each.params)
        links = (self._names.title(str(link.title)) for link in code.ifilter_wikilinks(recursive=False))
        return "\n".join(link.name for link in links if link.namespace == FILE)

    def _name(self, template: nodes.Template) -> str:
        return self._names.template(name_of(template)).name.lower()

    def _text(self, code: Wikicode | None, in_field: bool) -> str:
        return "".join(self._node(each, in_field) for each in code.nodes) if code is not None else ""

    def _node(self, part: nodes.Node, in_field: bool) -> str:
        match part:
            case nodes.Text():
                return _STYLE.sub("", STRAY_TAG.sub(_text_of_stray_tag, part.value))
            case nodes.HTMLEntity():
                return str(part.normalize())
            case nodes.Wikilink():
                return self._link(part, in_field)
            case nodes.ExternalLink():
                return self._text(part.title, in_field).strip() or str(part.url)
            case nodes.Tag():
                return self._tag(part, in_field)
            case nodes.Template():
                return self._template(part, in_field)
            case nodes.Heading():
                return self._text(part.title, in_field)
            case nodes.Argument():
                return self._text(part.default, in_field)
        return ""

    def _link(self, link: nodes.Wikilink, in_field: bool) -> str:
        target = str(link.title).strip()
        if not target.startswith(":") and (
            self._names.title(target).namespace in (FILE, CATEGORY)
            or self._names.interwiki(target) in self._names.languages
        ):
            return ""
        return self._text(link.text, in_field) or self._text(link.title, in_field).strip().removeprefix(":")

    def _tag(self, tag: nodes.Tag, in_field: bool) -> str:
        name = str(tag.tag).strip().lower()
        if name in _UNSEEN_TAGS:
            return ""
        inside = str(tag.contents or "") if name in _LITERAL_TAGS else self._text(tag.contents, in_field)
        if name in ("td", "th"):
            return f" {inside.strip()} "
        if name in _LINE_TAGS:
            return f"{_BREAK}{inside}{_BREAK}"
        return f"{_BREAK}{inside}" if name in _BREAK_TAGS else inside

    def _template(self, template: nodes.Template, in_field: bool) -> str:
        call, name = name_of(template), self._name(template)
        if name in _SYMBOL_TEMPLATES:
            return _SYMBOL_TEMPLATES[name]
        if is_function(call):
            return self._function(call)
        if name in _NOTE_TEMPLATES or name in _FLAG_TEMPLATES or name.startswith("cite "):
            return ""
        values = {
            str(each.name).strip(): self._text(each.value, in_field).strip() for each in template.params
        }
        numbered = sorted((int(key), value) for key, value in values.items() if key.isdecimal() and value)
        unnamed = [value for _, value in numbered]
        if (text := text_of(name, unnamed, values)) is not None:
            return text
        if unnamed:
            return (_BREAK if name in _LIST_TEMPLATES else " ").join(unnamed)
        if not in_field:
            return ""
        # In a field, {{Fire}} and {{Stats|hp=4}} are the data.
        return ", ".join(f"{key}: {value}" for key, value in values.items() if value) or call

    def _function(self, call: str) -> str:
        if call == "PAGENAME":
            return self._names.title(self._title).name
        if call == "FULLPAGENAME":
            return self._title
        function, _, argument = call.partition(":")
        return argument if function.strip().lower() == "formatnum" else ""


def _text_of_stray_tag(tag: re.Match[str]) -> str:
    """A tag without its other half shows as nothing, but may still end a line."""
    return _BREAK if tag[1].lower() in _LINE_TAGS | _BREAK_TAGS else ""


def _stands_alone(parts: Sequence[nodes.Node], index: int) -> bool:
    """Whether a part is a template that shares its line only with other templates and comments."""
    part = parts[index]
    if not isinstance(part, nodes.Template) or is_function(name_of(part)):
        return False
    before, after = range(index - 1, -1, -1), range(index + 1, len(parts))
    return _ends_line(parts, before, -1) and _ends_line(parts, after, 0)


def _ends_line(parts: Sequence[nodes.Node], indexes: range, near_end: int) -> bool:
    """Whether a line ends before any text, going through `indexes`.

    `near_end` picks each text's nearer end.
    """
    for index in indexes:
        part = parts[index]
        if isinstance(part, nodes.Text):
            if text := part.value.strip(" \t"):
                return bool(text[near_end] == "\n")
        elif not isinstance(part, nodes.Template | nodes.Comment):
            return False
    return True


def _normalize_spaces(text: str) -> str:
    text = _LINE_END.sub("\n", _SPACES.sub(" ", text))
    return _BREAKS.sub(lambda gap: "\n\n" if "\n\n" in gap[0] else "\n", text).strip()
