"""The arguments that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

StateFile = Annotated[Path, typer.Argument(metavar="[STATE]", help="The state file.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The run's folder, in place of <output.basePath>/<taskName>."),
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting, as in crawler.maxPages=50. Repeatable."
    ),
]
Limit = Annotated[int | None, typer.Option("--limit", metavar="N", min=1, help="Stop after N items.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start a new run even if the last one is unfinished.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run the last run's failures again.")]
Strict = Annotated[
    bool, typer.Option("--strict", help="Exit 1 if any item failed, and 3 if the records drifted.")
]

DEFAULT_STATE = Path("state.json")
