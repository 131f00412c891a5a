"""Saves an edited DAG: all or nothing, and with a document's own layout left as it was typed."""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError
from ripper.graph.document import DAGDocument, checked
from ripper.graph.jsonld import plain_form
from ripper.graph.model import DAG
from ripper.graph.serializer import laid_out, one_line
from ripper.graph.validation import Catalog
from ripper.textfile import decode_text, encode_like, shown_path

_BETWEEN = re.compile(r"[\s,:]*")


def save(dag: DAG, path: Path | str, *, catalog: Catalog | None = None) -> None:
    """Write `dag` to `path`. If it is not valid, or cannot be written, the file stays as it was."""
    dag, path = checked(dag, catalog), Path(path)
    try:
        old = path.read_bytes() if path.exists() else b""
        if (new := _revised(old, dag)) != old:
            replace_file(path.resolve(), new)
    except OSError as error:
        raise InputError(Fault(f"cannot be saved: {error.strerror}.", file=shown_path(path))) from None


def replace_file(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _revised(old: bytes, dag: DAG) -> bytes:
    fresh = DAGDocument.serialize(dag)
    try:
        text = decode_text(old)
        before = DAGDocument.loads(text)
    except InputError:
        return fresh.encode()
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    written = json.loads(text)
    # What the serializer wrote stays as it would write it, so that `ripper build --check` agrees.
    if text != DAGDocument.serialize(before) and plain_form(written) is written:
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        base, new = DAGDocument.to_dict(before), DAGDocument.to_dict(dag)
        if not any("@id" in each for each in written["nodes"]):
            for placement in (*base["nodes"], *new["nodes"]):
                del placement["@id"]
        if "@id" not in written:
            del base["@id"], new["@id"]
        patched = text[:start] + _patched(text, start, end, base, new) + text[end:]
        with suppress(InputError):
            if DAGDocument.loads(patched) == dag:
                fresh = patched
    return encode_like(fresh.replace("\n", newline), old)


@dataclass(frozen=True)
class _Member:
    """Where a member of an object or list stands in the text. A list's members have no key."""

    lead: str
    start: int
    value_start: int
    end: int
    key: str
    value: Any


def _members(text: str, start: int, end: int) -> list[_Member]:
    def skip(position: int) -> int:
        match = _BETWEEN.match(text, position)
        return match.end() if match else position

    decoder, members, last = json.JSONDecoder(), [], start + 1
    while (first := skip(last)) < end - 1:
        key, position = decoder.raw_decode(text, first) if text[start] == "{" else ("", first)
        value, stop = decoder.raw_decode(text, skip(position))
        members.append(_Member(text[last:first], first, skip(position), stop, key, value))
        last = stop
    return members


def _patched(text: str, start: int, end: int, base: Any, new: Any) -> str:
    """The text of a value, changed only where `new` differs from `base`, which is what that text means."""
    if one_line(base) == one_line(new):
        return text[start:end]
    members = _members(text, start, end) if type(base) is type(new) and isinstance(new, dict | list) else []
    if members and isinstance(new, dict) and [k for k in base if k in new] == [k for k in new if k in base]:
        rows = _object_rows(text, members, base, new)
    elif (
        members and isinstance(new, list) and all(isinstance(e, dict) and "@type" in e for e in (*base, *new))
    ):
        rows = _placement_rows(text, members, base, new)
    else:
        return _written(new, text, start, multiline="\n" in text[start:end])
    if not rows:
        return one_line(new)
    gap = members[-1].lead if len(members) > 1 else "," + (members[0].lead or " ")
    leads = [members[0].lead] + [lead if "," in lead else gap for lead, _ in rows[1:]]
    body = "".join(lead + row for lead, (_, row) in zip(leads, rows, strict=True))
    return text[start] + body + text[members[-1].end : end]


def _object_rows(text: str, members: list[_Member], base: Any, new: Any) -> list[tuple[str, str]]:
    rows = {}
    for each in members:
        if each.key in new:
            value = _patched(text, each.value_start, each.end, base.get(each.key), new[each.key])
            rows[each.key] = (each.lead, text[each.start : each.value_start] + value)
        elif each.key not in base:  # `$schema`, or a default that was spelled out
            rows[each.key] = (each.lead, text[each.start : each.end])
    order, keys = list(rows), list(new)
    multiline = "\n" in members[0].lead
    for index, key in enumerate(keys):
        if key not in rows and (key not in base or base[key] != new[key]):
            rows[key] = (
                "",
                f"{one_line(key)}: {_written(new[key], text, members[0].start, multiline=multiline)}",
            )
            later = (order.index(each) for each in keys[index + 1 :] if each in order)
            order.insert(next(later, len(order)), key)
    return [rows[key] for key in order]


def _placement_rows(text: str, members: list[_Member], base: Any, new: Any) -> list[tuple[str, str]]:
    known = {one_line(old.get("name")): (each, old) for each, old in zip(members, base, strict=True)}
    first = members[0]
    multiline = text[first.start + 1 : first.end].lstrip(" ").startswith("\n")
    rows = []
    for placement in new:
        if found := known.get(one_line(placement.get("name"))):
            each, old = found
            rows.append((each.lead, _patched(text, each.start, each.end, old, placement)))
        else:
            rows.append(("", _written(placement, text, first.start, multiline=multiline)))
    return rows


def _written(value: Any, text: str, beside: int, *, multiline: bool) -> str:
    """A new value, indented like the line that holds `beside`."""
    if not multiline:
        return one_line(value)
    line = text[text.rfind("\n", 0, beside) + 1 : beside]
    step = re.search(r"\n([ \t]+)", text)
    return laid_out(value, line[: len(line) - len(line.lstrip())], step[1] if step else "  ")
