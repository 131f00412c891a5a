"""The report's section on step graphs: a few executions, with each step's result and the page after it."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Iterator

from ripper.drift.sample import Place
from ripper.engine.protocols import TraceEntry
from ripper.reports.causes import EXAMPLES
from ripper.reports.excerpts import as_item
from ripper.reports.html.markup import Content, Markup, badge, card, clipped, more, tag
from ripper.reports.html.sources import Sources
from ripper.reports.html.survey import ItemSurvey
from ripper.reports.snapshots import inert_html
from ripper.stepgraph.conversion import UNOPENED
from ripper.store.folder import run_folder
from ripper.store.history import History, StoredItem

STEPS_SHOWN = 20  # half from each end of a long path
LONGEST_RESULT = 2000
PICTURE_BYTES = 2_000_000  # for the whole report
_PICTURES = {"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "webp": "image/webp"}
_STATUS = {"success": "completed", "unmet": "skipped"}


class StepsCard:
    """Renders the section, keeping its pictures within `PICTURE_BYTES` in all."""

    def __init__(self, history: History, browser_steps: set[Place], sources: Sources) -> None:
        self._history, self._browser_steps, self._sources = history, browser_steps, sources
        self._bytes_left = PICTURE_BYTES

    def render(self, survey: ItemSurvey) -> Markup | None:
        failed, fine = survey.stepped_examples
        # Failed executions come first, but one that worked is shown too if there is any.
        shown = [*failed[: EXAMPLES - bool(fine)], *fine][:EXAMPLES]
        if not shown:
            return None
        executions = [self._execution(item, is_open=not at) for at, item in enumerate(shown)]
        source = self._sources.command("show", "ITEM", "--json"), " has the steps of any one"
        return card("Steps", executions, more(survey.stepped, len(shown), "execution", source))

    def _execution(self, item: StoredItem, *, is_open: bool) -> Markup:
        steps = list(enumerate((s for s in self._history.steps(item) if s[:2] in self._browser_steps), 1))
        left_out, half = len(steps) - STEPS_SHOWN, STEPS_SHOWN // 2
        steps = steps[:half] + steps[-half:] if left_out > 0 else steps
        # The entry DAG has no value, and is found by its page.
        source = self._sources.item(
            (steps[0][1].detail or {}).get("url") if item.value is None else item.value
        )
        # From the end, so that if there is no room for all pictures, the one of the failure is there.
        rows = [self._step(number, step, source) for number, step in reversed(steps)][::-1]
        if left_out > 0:
            rows.insert(half, tag("li", more(left_out, 0, "step", source)))
        name = steps[0][1].dag if item.value is None else as_item(item.value)
        title = tag("summary", badge("failed" if item.failure else "completed"), tag("code", name))
        return tag("details", title, tag("ol", rows, class_="steps"), open="" if is_open else None)

    def _step(self, number: int, step: TraceEntry, source: Content) -> Markup:
        detail = step.detail or {}
        tries = f", {detail['tries']} tries" if "tries" in detail else ""
        title = tag(
            "div",
            tag("strong", f"{number}. {step.placement}"),
            badge("skipped", "not run")
            if detail.get(UNOPENED)
            else badge(_STATUS.get(step.port, "failed"), step.port),
            tag("small", f"{step.ms:,.0f} ms{tries}"),
            class_="title",
        )
        return tag("li", tag("div", title, _details(step, source), class_="stack"), self._picture(step))

    def _picture(self, step: TraceEntry) -> Markup | None:
        """The screenshot if one was taken, else the snapshot in a frame that runs and loads nothing."""
        detail, about = step.detail or {}, f"The page after {step.placement}"
        path = detail.get("screenshot") or detail.get("snapshot")
        out = self._history.runs.out.path
        own_folder = (out / run_folder(self._history.run.id)).resolve()
        if not isinstance(path, str) or not (out / path).resolve().is_relative_to(own_folder):
            return None
        try:
            content = (out / path).read_bytes()
        except OSError:
            return None
        if media_type := _PICTURES.get(path.rpartition(".")[2]):
            picture = tag("img", src=f"data:{media_type};base64,{b64encode(content).decode()}", alt=about)
        else:
            page = inert_html(content.decode(errors="replace")).replace("\r", "")
            picture = tag("iframe", srcdoc=page, sandbox="", title=about, loading="lazy")
        if len(picture) > self._bytes_left:
            return tag("small", "Too large for this file: ", tag("code", self._sources.path(path)))
        self._bytes_left -= len(picture)
        return tag("figure", picture)


def _details(step: TraceEntry, source: Content) -> Iterator[Content]:
    detail = step.detail or {}
    if url := detail.get("url"):
        yield tag("code", clipped(str(url), LONGEST_RESULT, source), class_="note")
    for key, kind in (("error", "problem"), ("warning", "notice")):
        if key in detail:
            yield tag("p", clipped(str(detail[key]), LONGEST_RESULT, source), class_=kind)
    if "result" in detail:
        text = json.dumps(detail["result"], indent=2, ensure_ascii=False)
        yield tag("pre", text[:LONGEST_RESULT] + "…" * (len(text) > LONGEST_RESULT))
        yield more(len(text), LONGEST_RESULT, "character", source)
