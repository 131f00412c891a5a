"""The JSON-LD side of a document: its context, its IRIs, and the way back from other forms."""

from __future__ import annotations

import json
import re
from typing import Any
from urllib.parse import quote

from ripper.errors import Fault, InputError, printable

FORMAT_VERSION = 1
VOCABULARY = f"urn:ripper:vocab:{FORMAT_VERSION}#"
_ANY_VOCABULARY = re.compile(r"urn:ripper:vocab:([0-9]{1,9})#")
# Their keys are data (ports, state paths, a node's options), which expansion would drop or rename.
_JSON_TERMS = ("outputs", "config", "stateMapping", "body", "gather", "reservoir", "meta")


def context() -> dict[str, Any]:
    terms = {term: {"@type": "@json"} for term in _JSON_TERMS}
    return {"@version": 1.1, "@vocab": VOCABULARY, "nodes": {"@container": "@list"}, **terms}


def dag_iri(dag: str) -> str:
    return "urn:ripper:dag:" + quote(dag, safe=":", errors="surrogatepass")


def placement_iri(dag: str, placement: str) -> str:
    return f"{dag_iri(dag)}/node/{quote(placement, safe=':', errors='surrogatepass')}"


def plain_form(document: Any) -> Any:
    """`document` in the plain shape, whether it is expanded, flattened or compacted under other terms."""
    if isinstance(document, dict):
        _refuse_later_format(json.dumps(document.get("@context")))
    return _from_linked(document) if _is_linked(document) else document


def _is_linked(document: Any) -> bool:
    if isinstance(document, list):
        return any(isinstance(each, dict) and _is_linked(each) for each in document)
    if not isinstance(document, dict):
        return False
    if "@graph" in document or any(_ANY_VOCABULARY.match(key) for key in document):
        return True
    # Under any context, the plain keys mean what they say. Only our vocabulary can be read under others.
    ours = document.get("@context")
    if ours == context() or VOCABULARY not in json.dumps(ours):
        return False
    return (
        document.get("@type") != "DAG" or not isinstance(document.get("nodes"), list) or _is_wrapped(document)
    )


def _is_wrapped(document: dict[str, Any]) -> bool:
    outputs = (each.get("outputs") for each in document["nodes"] if isinstance(each, dict))
    return any(isinstance(each, dict) and each.get("@type") == "@json" for each in outputs)


def _refuse_later_format(text: str) -> None:
    version = max(map(int, _ANY_VOCABULARY.findall(text)), default=FORMAT_VERSION)
    if version > FORMAT_VERSION:
        cause = f"this document is in format {version}, and this Ripper reads format {FORMAT_VERSION}."
        raise InputError(Fault(cause, "Upgrade Ripper."))


def _from_linked(document: Any) -> dict[str, Any]:
    subjects = _expand(document)
    _refuse_later_format(json.dumps([each.get("@type") for each in subjects]))
    dags = [each for each in subjects if VOCABULARY + "DAG" in each.get("@type", ())]
    if len(dags) != 1:
        cause = f"a document holds one subject of type {VOCABULARY}DAG, and this has {len(dags)}."
        raise InputError(Fault(cause, "Keep each DAG in a file of its own, under Ripper's context."))
    by_id = {each["@id"]: each for each in subjects if "@id" in each}
    members = dags[0].get(VOCABULARY + "nodes", [])
    placements = [each for member in members for each in member.get("@list", [member])]
    return _properties(dags[0]) | {
        "nodes": [_properties(by_id.get(each.get("@id"), {}) | each) for each in placements]
    }


def _expand(document: Any) -> list[dict[str, Any]]:
    from pyld import FrozenDocumentLoader, jsonld

    try:
        subjects: list[dict[str, Any]] = jsonld.expand(document, {"documentLoader": FrozenDocumentLoader({})})
    except jsonld.JsonLdError as error:
        if "remote context" in str(error.code) or "loading" in str(error.code):
            cause = "its @context is a URL, and Ripper never fetches a context."
            raise InputError(Fault(cause, "Put the context itself in the document.")) from None
        raise InputError(Fault(f"not valid JSON-LD: {printable(error.args[0])}")) from None
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError) as error:
        # pyld trusts parts of its input, and fails in these ways where they are misshapen.
        raise InputError(Fault(f"not valid JSON-LD: {printable(error)}.")) from None
    return [each for subject in subjects for each in subject.get("@graph", [subject])]


def _properties(subject: dict[str, Any]) -> dict[str, Any]:
    plain = {}
    for key, values in subject.items():
        if key == "@type" and isinstance(values, list):
            plain[key] = _lone([each.removeprefix(VOCABULARY) for each in values])
        elif not key.startswith("@"):
            plain[key.removeprefix(VOCABULARY)] = _lone([each.get("@value", each) for each in values])
    return plain


def _lone(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
