"""What the operator decides about a server."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ripper.settings.model import Settings

MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    folder: Path
    key: str = field(repr=False)
    settings: Settings = field(default_factory=Settings)  # for step graphs, which have no state file
    host: str = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()
    concurrency: int = 2
    max_queue: int = 1000
    max_body_bytes: int = MIB
    keep_jobs: int = 1000
    keep_bytes: int = 2048 * MIB
    grace_seconds: float = 5  # how long a stopping server waits for jobs that cannot resume

    @property
    def services(self) -> Path:
        return self.folder / "services"

    @property
    def jobs(self) -> Path:
        return self.folder / ".jobs"
