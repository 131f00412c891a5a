"""The server's configuration, which `ripper serve` fills from its flags and the environment."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from ripper.errors import Fault, InputError
from ripper.settings.model import Settings

MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """`folder` holds `services/`, which the user writes, and `.jobs/`, which the server does."""

    folder: Path
    key: str = field(repr=False)
    settings: Settings = field(default_factory=Settings)  # for step graphs; a scraper has its own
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


def key_from_environment() -> str:
    """Return the API key in RIPPER_API_KEY, or "" if it is not set."""
    key = os.environ.get("RIPPER_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        cure = "Use ASCII letters, digits and punctuation."
        raise InputError(Fault("holds a character that a header cannot carry.", cure, "RIPPER_API_KEY"))
    return key
