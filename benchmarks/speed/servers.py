"""The sites that the benchmark scrapes, all on loopback."""

from __future__ import annotations

import asyncio
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.measure import BenchmarkError

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
  access_log off;
  sendfile on;
  tcp_nopush on;
  keepalive_requests 1000000;
  types {{ text/html html; }}
  charset utf-8;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port};
    location = /robots.txt {{ return 200 "User-agent: *\\nDisallow: /private/\\n"; }}
    location ~ ^/copy\\d+/(.+)$ {{ alias {manual}/$1; }}
  }}
}}
"""

PAGE = b"<!doctype html><title>A page</title><h2>A heading</h2>" + b"<p>A line of text.</p>" * 100
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n" % len(
    PAGE
)
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


@contextmanager
def manual_site(folder: Path) -> Iterator[str]:
    """nginx, serving the manual under /copy0/, /copy1/ and so on. Gives its origin."""
    nginx = shutil.which("nginx", path=os.environ.get("PATH", "") + ":/usr/sbin")
    if not nginx or not MANUAL.is_dir():
        raise BenchmarkError("The site is missing. Run: apt-get install nginx postgresql-doc-15")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX.format(port=port, manual=MANUAL))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not _listens(port):
                if process.poll() is not None:
                    raise BenchmarkError("nginx did not start.")
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Traffic:
    """What a delayed site saw of requests for pages. Times are by time.monotonic."""

    origin: str = ""
    first_request: float = 0.0
    last_answer: float = 0.0


class _Connection(asyncio.Protocol):
    def __init__(self, delay: float, traffic: Traffic) -> None:
        self._delay = delay
        self._traffic = traffic
        self._head = b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        *requests, self._head = (self._head + data).split(b"\r\n\r\n")
        for request in requests:
            if request.startswith(b"GET /robots.txt "):
                self._transport.write(NOT_FOUND)
            else:
                self._traffic.first_request = self._traffic.first_request or time.monotonic()
                asyncio.get_running_loop().call_later(self._delay, self._answer)

    def _answer(self) -> None:
        self._traffic.last_answer = time.monotonic()
        self._transport.write(ANSWER + PAGE)


@contextmanager
def delayed_site(delay: float) -> Iterator[Traffic]:
    """A site that answers every path with one small page after `delay` seconds."""
    loop, traffic = asyncio.new_event_loop(), Traffic()
    server = loop.run_until_complete(
        loop.create_server(lambda: _Connection(delay, traffic), "127.0.0.1", 0, backlog=1024)
    )
    traffic.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield traffic
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
