"""Runs `jmespath` on the data that a script, another element or an attribute holds."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ripper.errors import NodeError
from ripper.extract.jsonquery import JsonQuery
from ripper.extract.literals import COMPUTED, Budget, Literal, check_size, literals_in, without_computed


def search_scripts(query: JsonQuery, texts: Iterable[str]) -> list[Any]:
    """Return the result of `query` in each text that has one.

    A selector such as `script` also finds scripts that hold no data, so one that cannot be read raises
    NodeError only if no other gives a result.
    """
    results: list[Any] = []
    errors: list[NodeError] = []
    budget = Budget()
    for text in filter(None, map(str.strip, texts)):
        try:
            results.append(_search(query, text, budget))
        except NodeError as error:
            errors.append(error)
        except (ValueError, RecursionError) as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
            errors.append(NodeError(f"what it selects cannot be read as JSON: {reason}", kind="invalid"))
    if errors and all(map(_is_empty, results)):
        raise errors[0]
    return results


def _search(query: JsonQuery, text: str, budget: Budget) -> Any:
    check_size(text)
    try:
        data = json.loads(text, strict=False)
    except ValueError as error:
        not_json = NodeError(f"what it selects is not JSON: {error}", kind="invalid")
    else:
        return query.search(data)
    literals: list[Literal] = []
    results: list[Any] = []
    errors: list[NodeError] = []
    for literal in literals_in(text, budget):
        literals.append(literal)
        try:
            results.append(query.search(literal.value))
        except NodeError as error:  # a function of the query was given another object's data
            errors.append(error)
            continue
        # The first is the first match, as among elements, and the rest of the script need not be read.
        if len(literals) == 1 and literal.is_json and not _is_empty(results[0]):
            return results[0]
    answers = [each for each in results if not _is_empty(each)]
    if not answers:
        with suppress(NodeError):
            by_name = query.search({each.name: each.value for each in literals if each.name})
            answers = [] if _is_empty(by_name) else [by_name]
    if answers:
        return _only(query, answers)
    if errors or not literals or any(each.value is COMPUTED for each in literals):
        raise errors[0] if errors else not_json
    return without_computed(results[0])


def _only(query: JsonQuery, answers: list[Any]) -> Any:
    if any(each != answers[0] for each in answers):
        raise NodeError(
            f'several objects in the script have "{query.source}": start it with the name of the variable',
            kind="invalid",
        )
    if answers[0] is COMPUTED:
        raise NodeError(f'the script computes "{query.source}", so it cannot be read', kind="invalid")
    return without_computed(answers[0])


def _is_empty(result: Any) -> bool:
    """Whether a result holds nothing. `{a: a}` and `[a]` give nulls on an object that lacks the keys."""
    values = result.values() if isinstance(result, dict) else result if isinstance(result, list) else [result]
    return all(each is None for each in values)
