"""What a model may write in a step graph, and the limit on where its scripts can take a tab."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ripper.http.urls import absolute, origin_of
from ripper.llm.allowlist import unknown_keys
from ripper.llm.redactor import Redactor
from ripper.stepgraph.model import StepGraph, place

CODE_KEYS = ("script", "condition", "maxIterations", "intervalMs")
STEP_KEYS = ("id", "name", *CODE_KEYS, "onSuccess", "onFailure")
MOST_STEPS = 20

_BOUNDS = {"maxIterations": 200, "intervalMs": 10_000}
_ID = re.compile(r"\w[\w-]{0,63}")
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
# A condition runs in the page, with the page's network and cookies, so it may only look.
_TEST = rf"!{{0,2}}document\.querySelector\( ?{_STRING} ?\)(?: ?[!=]==? ?null)?"
_CONDITION = re.compile(rf"{_TEST}(?: ?(?:&&|\|\|) ?{_TEST}){{0,3}};?")
_ADDRESS = re.compile(r"""https?://[\w.:@\[\]-]+|(?<=["'`])//[\w.:@\[\]-]+""", re.IGNORECASE)
_TYPED = re.compile(rf"(\$type\(\s*(?:{_STRING}|`[^`]*`|[\w.$]+)\s*,\s*)({_STRING}|`[^`$]*`|\d+)")
_OPTIONS = {"selector", "attr", "allowEmpty", "delayMs", "interval", "stableChecks", "timeoutMs", "index"}
_OPTIONS |= {"hover", "anchorSel", "popoverSel"}
_PRIMITIVE = re.compile(r"(?<![\w$.])(\$\w*)\s*\(")


def step_faults(step: Any, origins: Collection[str], old: Mapping[str, Any] | None = None) -> Iterator[str]:
    """`old` is the step that it replaces, whose own values are taken on trust."""
    if not isinstance(step, Mapping):
        yield "a step must be an object."
        return
    new = {key: value for key, value in step.items() if value is not None and value != (old or {}).get(key)}
    name = place(str((old or step).get("id")))
    yield from unknown_keys(new, CODE_KEYS if old else STEP_KEYS, name)
    if "id" in new and not _ID.fullmatch(str(new["id"])):
        yield f"{name}: an id is letters, digits, - and _."
    if new.get("condition") and not _CONDITION.fullmatch(
        " ".join(re.split(" +", str(new["condition"]).strip()))
    ):
        yield f'{name}: a condition can only be document.querySelector("css"), with or without ! before it.'
    for key, most in _BOUNDS.items():
        if isinstance(new.get(key), int | float) and new[key] > most:
            yield f'{name}: "{key}" can be {most} at most.'
    # This only saves a trial. What holds a script to the site is `confined`.
    for origin in sorted(origins_in(str(new.get("script", ""))) - set(origins)):
        yield f"{name}: the script names another site, {origin}."


def origins_in(script: str) -> set[str]:
    return origins_of(each if each[0] != "/" else f"https:{each}" for each in _ADDRESS.findall(script))


def origins_of(urls: Iterable[str | None]) -> set[str]:
    return {origin_of(url) for each in urls if (url := absolute(each or ""))}


def confined(step_graph: StepGraph, origins: Collection[str]) -> StepGraph:
    """With `config.origins`, beyond which no tab goes. A list that is there is never widened."""
    config = step_graph.config or {}
    return (
        step_graph
        if config.get("origins") is not None
        else replace(step_graph, config={**config, "origins": sorted(origins)})
    )


def keys_in(script: str) -> set[str]:
    """The keys that a script writes in objects, which are mostly the fields of its result."""
    bare = re.sub(_STRING, lambda match: match[0][1:-1] if match[0][1:-1].isidentifier() else "''", script)
    return set(re.findall(r"[{,]\s*(\w+)\s*:", bare)) - _OPTIONS


def primitives_in(script: str) -> set[str]:
    return set(_PRIMITIVE.findall(script))


class TypedTexts:
    """The texts that a service's scripts type into the page, which are often passwords."""

    def __init__(self, step_graph: StepGraph, redactor: Redactor) -> None:
        self._redactor = redactor
        literals = dict.fromkeys(
            match[2] for step in step_graph.steps for match in _TYPED.finditer(step.script)
        )
        self._marks = {literal: f"{{{{typed {number}}}}}" for number, literal in enumerate(literals, 1)}
        for literal, mark in self._marks.items():
            redactor.hide(literal if literal.isdigit() else literal[1:-1], mark)

    def hidden(self, script: str) -> str:
        return self._redactor.code(_TYPED.sub(lambda match: f"{match[1]}'{self._marks[match[2]]}'", script))

    def restored(self, script: str) -> str:
        """Only as the text of a `$type`, so that an answer cannot have one put anywhere else."""
        literals = {mark: literal for literal, mark in self._marks.items()}
        return _TYPED.sub(lambda match: match[1] + literals.get(match[2][1:-1], match[2]), script)
