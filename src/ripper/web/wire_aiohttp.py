"""The former name of `wires.by_aiohttp`."""

from ripper.web.wires import by_aiohttp  # noqa: F401
