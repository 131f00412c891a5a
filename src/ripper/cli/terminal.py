"""Writing to the terminal: progress and logs to standard error, results to standard output."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ripper.errors import printable


def say(message: object = "") -> None:
    """Tell the person at the terminal."""
    print(printable(message), file=sys.stderr, flush=True)


def result(text: object = "") -> None:
    """Give a command's result, in whatever the terminal's encoding can show."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + self.format(record))


@contextmanager
def show_logs() -> Iterator[None]:
    logger, handler = logging.getLogger("ripper"), _ToTerminal()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
