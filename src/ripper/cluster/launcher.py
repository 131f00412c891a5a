"""Starts worker processes on a Dask cluster: one for each thread of each Dask worker.

A Dask task cannot exchange messages with its client, and Dask runs a killed task again by itself. So items
are not Dask tasks. A Dask worker only starts the same child process as a local pool does, and its RPC
frames are relayed over Dask's own connections:

coordinator <-> Dask scheduler (`_relay_installer`) <-> Dask worker (`_install_host`) <-> child process

Only the scheduler has to be reachable, and a plugin that crashes takes no Dask worker with it.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

import asyncio
import logging
import re
import ssl
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from distributed import Client, Security
from distributed.comm.core import CommClosedError, connect

from ripper.errors import RunError
from ripper.settings.model import ClusterSettings
from ripper.workers.processes import ChildProcess
from ripper.workers.rpc import Channel

CONNECT_SECONDS = 10
REPLY_SECONDS = 60
CLOSE_SECONDS = 0.3
GRACE_SECONDS = 1.0

# The names of our handlers in Dask. The number keeps incompatible versions of Ripper on one cluster apart.
_RELAY, _HOST = "ripper_relay_1", "ripper_host_1"

_TLS_KEYS = '"tlsCaFile", "tlsCert" and "tlsKey"'


@asynccontextmanager
async def open_cluster(settings: ClusterSettings) -> AsyncIterator[ClusterLauncher]:
    """Connect to the Dask scheduler and install the relay on it. Raises RunError with a cause and a cure."""
    client = None
    try:
        try:
            security = _security(settings)
            client = Client(
                settings.address,
                security=security,
                asynchronous=True,
                set_as_default=False,
                timeout=CONNECT_SECONDS,
            )
            # Dask's own timeout leaves out the handshake, which another kind of server never answers.
            async with asyncio.timeout(2 * CONNECT_SECONDS):
                await client
            async with asyncio.timeout(REPLY_SECONDS):
                await client.run_on_scheduler(_relay_installer(), _RELAY, _HOST)
        except Exception as error:
            cause, advice = _explain(error, settings.address)
            raise RunError(
                f"cannot use the Dask scheduler at {settings.address}: {cause}\n  {advice}"
            ) from error
        yield ClusterLauncher(client, settings.address, security.get_connection_args("client"))
    finally:
        if client is not None:
            with anyio.move_on_after(CLOSE_SECONDS, shield=True), suppress(OSError):
                await client.close()


def _security(settings: ClusterSettings) -> Any:
    """Return Dask's TLS configuration.

    Files that the settings leave out come from Dask's own configuration.
    """
    files = {
        "tls_ca_file": settings.tls_ca_file,
        "tls_client_cert": settings.tls_cert,
        "tls_client_key": settings.tls_key,
    }
    given = {name: str(path) for name, path in files.items() if path}
    security: Any = Security(require_encryption=True, **given) if given else Security()
    if not _is_encrypted(settings.address):
        if given:
            raise _SettingsError(
                "the address is not encrypted, but TLS files are set",
                'Write tls:// in the address, or take the files out of "cluster".',
            )
    elif not (security.tls_ca_file and security.tls_client_cert):
        key = "tlsCert" if security.tls_ca_file else "tlsCaFile"
        raise _SettingsError(f'"cluster" has no "{key}"', f"An encrypted address needs {_TLS_KEYS}.")
    try:
        security.get_connection_args("client")
    except ssl.SSLError as error:
        raise _SettingsError(
            f"the TLS files cannot be loaded: {_message_of(error)}",
            'They must be in PEM format, and "tlsKey" must be the private key of "tlsCert".',
        ) from error
    return security


class _SettingsError(Exception):
    """A mistake in the "cluster" settings. Its two arguments are the cause and the cure."""


def _explain(error: Exception, address: str) -> tuple[str, str]:
    """Return why connecting failed and what to try, since Dask's own messages describe its internals."""
    if isinstance(error, _SettingsError):
        return error.args[0], error.args[1]
    port = "Give the address that the scheduler logs as it starts, not a dashboard's or a worker's."
    if isinstance(error, TimeoutError):
        return "the port is open, but no scheduler answers on it", port
    cause = _message_of(error.__cause__ or error)
    if ".identity()" in cause:
        return "that is a Dask worker, or a scheduler of another version", port
    if "WRONG_VERSION_NUMBER" in cause:
        return "it does not speak TLS", "Check the port, and start the scheduler with --protocol tls."
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return cause, '"tlsCaFile" must be the authority that signed the scheduler\'s certificate.'
    if isinstance(error, CommClosedError) and not _is_encrypted(address):
        return cause, f"If it was started with TLS, write tls:// in the address, and set {_TLS_KEYS}."
    return cause, 'Check that it is running, and the address and TLS files under "cluster".'


def _message_of(error: BaseException) -> str:
    return re.sub(r"in <.*?>: | \(_ssl\.c:\d+\)", "", str(error)) or "it did not answer"


def _is_encrypted(address: str) -> bool:
    return address.lower().startswith(("tls://", "wss://"))


class ClusterLauncher:
    """A `workers.supervisor.Launcher` whose places are the threads of the Dask workers."""

    def __init__(self, client: Any, address: str, connection_args: dict[str, Any]) -> None:
        self._client = client
        self._address = address
        self._connection_args = connection_args
        self._hosts: dict[str, str] = {}

    async def places(self) -> Collection[str]:
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                threads = await self._client.nthreads()
        except Exception as error:
            raise RunError(f"the Dask scheduler at {self._address} was lost. Run again to resume.") from error
        self._hosts = {
            f"worker {number + 1} on {host}": host
            for host, count in threads.items()
            for number in range(count)
        }
        return self._hosts.keys()

    async def launch(self, place: str) -> CommChannel:
        host = self._hosts[place]
        try:
            await self._client.run(_install_host, workers=[host])
        except ImportError as error:
            raise RunError(f"{error}. Install the same version of Ripper on {host}") from error
        except Exception as error:
            raise ConnectionError(f"{host} did not answer: {error}") from error
        comm = await connect(self._address, timeout=CONNECT_SECONDS, **self._connection_args)
        await comm.write({"op": _RELAY, "host": host, "reply": False})
        return CommChannel(comm)


class CommChannel:
    """A `Channel` over one of Dask's connections. A last message of text says how the worker ended."""

    def __init__(self, comm: Any) -> None:
        self._comm = comm
        self._exit_reason = "was lost"

    async def send(self, frame: bytes) -> None:
        await self._comm.write(frame)

    async def receive(self) -> bytes:
        message: bytes | str = await self._comm.read()
        if isinstance(message, str):
            self._exit_reason = message
            raise EOFError
        return message

    async def stop(self, grace: float) -> str:
        self._comm.abort()  # the Dask worker then stops its child
        return self._exit_reason


def _relay_installer() -> Any:
    """Return the function that installs the relay on the Dask scheduler.

    It is nested so that it is pickled by value, and the scheduler does not need Ripper installed.
    """

    def install(relay_name: str, host_name: str, dask_scheduler: Any) -> None:
        import asyncio

        from distributed.comm.core import connect

        async def copy(source: Any, target: Any) -> None:
            try:
                while True:
                    await target.write(await source.read())
            except OSError:
                await target.close()

        async def relay(comm: Any, host: str) -> None:
            try:
                if host in dask_scheduler.workers:
                    host_comm = await connect(host, **dask_scheduler.connection_args)
                    await host_comm.write({"op": host_name, "reply": False})
                    await asyncio.gather(copy(comm, host_comm), copy(host_comm, comm), return_exceptions=True)
            finally:
                comm.abort()

        dask_scheduler.handlers[relay_name] = relay

    return install


def _install_host(dask_worker: Any) -> None:
    """Run on a Dask worker: add the handler that starts a child process for each relayed connection."""

    async def host(comm: Any) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="ripper-", dir=dask_worker.local_directory) as folder:
                await _host_child(comm, folder)
        except (OSError, RunError) as error:
            logging.getLogger("distributed.worker").info("A Ripper worker ended: %s", error)
        finally:
            await comm.close()

    dask_worker.handlers[_HOST] = host


async def _host_child(comm: Any, folder: str) -> None:
    """Start a child process, copy frames both ways until either side ends, and report how the child ended."""

    async def copy(source: Channel, target: Channel) -> None:
        with suppress(EOFError, OSError):
            while True:
                await target.send(await source.receive())

    coordinator, child = CommChannel(comm), await ChildProcess.start(folder)
    copies = [asyncio.create_task(copy(coordinator, child)), asyncio.create_task(copy(child, coordinator))]
    try:
        await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
    finally:
        exit_reason = await child.stop(GRACE_SECONDS)
    # The copies are not cancelled, which would abort the connection. They end with it and with the child.
    if not comm.closed():
        await comm.write(exit_reason)
