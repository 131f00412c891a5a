"""Where to get all of whatever the report shows a part of, as commands that name its run and its folder."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any

from ripper.reports.html.markup import Content, Markup, tag
from ripper.reports.run_list import why_not_acceptable
from ripper.store.history import History
from ripper.textfile import shown_path


class Sources:
    """Each method gives the words that follow "and 12 more"."""

    def __init__(self, history: History) -> None:
        self._run, self._out = history.run, history.runs.out
        is_held = not (history.runs.summary(self._run.id) or {}).get("published")
        self.may_be_accepted = is_held and why_not_acceptable(history.runs, self._run) is None
        named = str(history.runs.recipe(history.run.id).settings.get("dag"))
        self.script = [named] if named.endswith(".py") else []  # the scraper, if it is a Python file

    def command(self, *words: str, of_run: bool = True) -> Markup:
        run = ("--run", str(self._run.id)) if of_run else ()
        return tag("code", shlex.join(["ripper", *words, *run, "--out", self.path()]))

    def path(self, name: str = "") -> str:
        return shown_path(Path(self._out.path, name))

    def failures(self) -> Content:
        listed = self.command("failures"), " lists them all"
        # The file is that of whichever run stopped last.
        summary = self._out.read_summary()
        if summary.get("run") != self._run.id or summary.get("outcome") == "unfinished":
            return listed
        return *listed, ", as does ", tag("code", self.path("failures.json")), " until the next run"

    def records(self, name: str, *, with_unchanged: bool = False) -> Content:
        # No other format has the records that `changedOnly` held back.
        format = ("--format", "sqlite") if with_unchanged else ()
        return self.command("export", "--name", name, *format), " writes them all"

    def item(self, value: Any) -> Content:
        query = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return self.command("show", query, "--json"), " has all of it"

    def run(self) -> Content:
        return self.command("runs", "--json", of_run=False), " has all of it"
