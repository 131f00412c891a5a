"""Builds the request that a browser would send for a form, for `html:submit`.

`read_form` follows the HTML standard's "constructing the entry list", and `encode_form` encodes the
result. No script is run, and no file can be attached.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from ripper.extract.document import Document, absolute_url, ancestors, closest_ancestor
from ripper.extract.form_owners import FormOwners

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

Entries = list[tuple[str, str | None]]  # None is a file input with no file chosen

# ASP.NET's `__doPostBack` fills in these two fields, and submits the form by script.
POSTBACK_TARGET, POSTBACK_ARGUMENT = "__EVENTTARGET", "__EVENTARGUMENT"

_BUTTONS = ("submit", "image")
_NEWLINE = re.compile(r"\r\n|\r|\n")
_MULTIPART, _PLAIN, _URLENCODED = "multipart/form-data", "text/plain", "application/x-www-form-urlencoded"


@dataclass(frozen=True, slots=True)
class Submission:
    """What a form would send, before it is encoded."""

    url: str
    method: str
    enctype: str
    charsets: tuple[str, ...]  # the labels in accept-charset
    entries: Entries


def read_form(document: Document, form: LexborNode, fields: Mapping[str, Sequence[str]]) -> Submission:
    """Return what submitting `form` would send.

    `fields` replace the form's own values of those names, and names that the form lacks are added at the
    end. A field that names a button presses it.
    """
    controls = [each for each in FormOwners(document).controls_of(form) if not _is_disabled(each)]
    submitter = _submitter([each for each in controls if _kind(each) in _BUTTONS], fields)
    entries: Entries = []
    unplaced = dict(fields)
    for control in controls:
        name = _attribute(control, "name")
        if submitter is not None and control.mem_id == submitter.mem_id:
            entries += _pressed(control, unplaced)
        elif _kind(control) in _BUTTONS:
            continue
        elif name in fields:
            entries += [(name, value) for value in _chosen(control, controls, unplaced.pop(name, ()))]
        else:
            entries += _entries_of(control, controls)
    entries += [(name, value) for name, values in unplaced.items() for value in values]

    def setting(name: str) -> str:
        if submitter is not None and f"form{name}" in submitter.attributes:
            return _attribute(submitter, f"form{name}").strip()
        return _attribute(form, name).strip()

    action, enctype = setting("action"), setting("enctype").lower()
    return Submission(
        absolute_url(document.base, action) if action else document.page.url or "",
        "POST" if setting("method").lower() == "post" else "GET",
        enctype if enctype in (_MULTIPART, _PLAIN) else _URLENCODED,
        tuple(_attribute(form, "accept-charset").replace(",", " ").split()),
        entries,
    )


def encode_form(submission: Submission, codec: str) -> tuple[str, str | None, bytes | None]:
    """Return the URL, the content type and the body of the request. A GET has only the URL."""

    def encoded(text: str | None) -> bytes:
        return _NEWLINE.sub("\r\n", text or "").encode(codec, "xmlcharrefreplace")

    pairs = [(encoded(name), encoded(value)) for name, value in submission.entries]
    url = submission.url.partition("#")[0]
    if submission.method == "GET":
        return f"{url.partition('?')[0]}?{urlencode(pairs, safe='*')}", None, None
    if submission.enctype == _URLENCODED:
        return url, _URLENCODED, urlencode(pairs, safe="*").encode()
    if submission.enctype == _PLAIN:
        return url, _PLAIN, b"".join(b"%b=%b\r\n" % pair for pair in pairs)
    # The boundary is not random, because a replay finds a request by its body.
    boundary = b"----RipperFormBoundary7d1c0f5a9e"
    while any(boundary in name or boundary in value for name, value in pairs):
        boundary += b"x"
    body = b""
    for (name, value), (_, given) in zip(pairs, submission.entries, strict=True):
        name = name.replace(b'"', b"%22").replace(b"\r", b"%0D").replace(b"\n", b"%0A")
        file = b'; filename=""\r\nContent-Type: application/octet-stream' if given is None else b""
        head = b'Content-Disposition: form-data; name="%b"%b' % (name, file)
        body += b"--%b\r\n%b\r\n\r\n%b\r\n" % (boundary, head, value)
    return url, f"{_MULTIPART}; boundary={boundary.decode()}", body + b"--%b--\r\n" % boundary


def _attribute(element: LexborNode, name: str) -> str:
    return element.attributes.get(name) or ""


def _kind(control: LexborNode) -> str:
    """Return the type of an input or a button, or the tag of any other control."""
    written = _attribute(control, "type").lower()
    if control.tag == "button":
        return written if written in ("button", "reset") else "submit"
    return written if control.tag == "input" else control.tag or ""


def _is_disabled(control: LexborNode) -> bool:
    inner = control
    for outer in ancestors(control):
        if outer.tag == "datalist":
            return True
        if outer.tag == "fieldset" and "disabled" in outer.attributes:
            legend = next((child for child in outer.iter() if child.tag == "legend"), None)
            if legend is None or legend.mem_id != inner.mem_id:
                return True
        inner = outer
    return "disabled" in control.attributes


def _submitter(buttons: list[LexborNode], fields: Mapping[str, Sequence[str]]) -> LexborNode | None:
    """Return the button that `fields` names, or else the one that Enter presses. A postback presses none."""
    named = [each for each in buttons if any(map(fields.get, _names_of(each)))]
    exact = [each for each in named if _attribute(each, "value") in fields.get(_attribute(each, "name"), ())]
    if named or any(fields.get(POSTBACK_TARGET, ())):
        return next(iter(exact or named), None)
    return next(iter(buttons), None)


def _names_of(button: LexborNode) -> list[str]:
    """Return the names that can press a button: its own and, for an image, those of its coordinates."""
    name = _attribute(button, "name")
    return [name, *(f"{name}.{axis}" if name else axis for axis in "xy" if _kind(button) == "image")]


def _pressed(button: LexborNode, unplaced: dict[str, Sequence[str]]) -> Entries:
    """Return what the pressed button sends, and take the fields that name it out of `unplaced`."""
    name, *axes = _names_of(button)
    given = list(unplaced.pop(name, ["true"]))
    if axes or not name:
        return [(axis, value) for axis in axes for value in unplaced.pop(axis, ()) or ["0"]]
    is_unlabelled = button.tag == "input" and "value" not in button.attributes
    own = "Submit" if is_unlabelled else _attribute(button, "value")
    return [(name, value) for value in ([own] if given == ["true"] else given)]


def _chosen(control: LexborNode, controls: list[LexborNode], values: Sequence[str]) -> list[str]:
    """Translate the user's `values` into what the control sends.

    True ticks a checkbox and false clears it. An option may be named by its text.
    """
    name = _attribute(control, "name")
    boxes = [each for each in controls if _attribute(each, "name") == name and _kind(each) == "checkbox"]
    if len(boxes) == 1 and list(values) in (["true"], ["false"]):
        # A hidden field of the same name is how some frameworks send "not ticked".
        hidden = [_attribute(control, "value")] if _kind(control) == "hidden" else []
        return [*hidden, _box_value(boxes[0])] if values[0] == "true" else hidden
    if control.tag == "select":
        options = control.css("option")
        meant = {_option_text(each): _option_value(each) for each in reversed(options)}
        meant |= {_option_value(each): _option_value(each) for each in options}
        return [meant.get(value, value) for value in values]
    return list(values)


def _entries_of(control: LexborNode, controls: list[LexborNode]) -> Entries:
    """Return what a control sends if the user leaves it as it is."""
    name, kind, value = _attribute(control, "name"), _kind(control), _attribute(control, "value")
    if not name or kind in ("button", "reset"):
        return []
    if kind in ("checkbox", "radio"):
        return [(name, _box_value(control))] if _is_checked(control, controls) else []
    if kind == "select":
        return [(name, _option_value(option)) for option in _selected(control)]
    if kind == "textarea":
        return [(name, control.text())]
    if kind == "file":
        return [(name, None)]
    return [(name, value if kind == "hidden" else _NEWLINE.sub("", value))]


def _is_checked(control: LexborNode, controls: list[LexborNode]) -> bool:
    """Of several radio buttons of one name that are marked as checked, only the last one is."""
    if "checked" not in control.attributes:
        return False
    if _kind(control) == "checkbox":
        return True
    name = _attribute(control, "name")
    group = [each for each in controls if _kind(each) == "radio" and _attribute(each, "name") == name]
    return [each for each in group if "checked" in each.attributes][-1].mem_id == control.mem_id


def _box_value(control: LexborNode) -> str:
    return _attribute(control, "value") if "value" in control.attributes else "on"


def _selected(select: LexborNode) -> list[LexborNode]:
    def is_enabled(option: LexborNode) -> bool:
        group = closest_ancestor(option, "optgroup")
        return "disabled" not in option.attributes and not (group and "disabled" in group.attributes)

    options = select.css("option")
    selected = [each for each in options if "selected" in each.attributes]
    if "multiple" not in select.attributes:
        is_drop_down = _attribute(select, "size").strip() in ("", "0", "1")
        selected = selected[-1:] or (list(filter(is_enabled, options))[:1] if is_drop_down else [])
    return list(filter(is_enabled, selected))


def _option_text(option: LexborNode) -> str:
    return re.sub(r"[\t\n\f\r ]+", " ", option.text()).strip(" ")


def _option_value(option: LexborNode) -> str:
    return _attribute(option, "value") if "value" in option.attributes else _option_text(option)
