"""A loopback web server that does as it is told, however wrong, and logs what it is asked.

    with Site({"/": page("Home", "/a"), "/a": redirect("/b"), "/b": "<title>B</title>"}) as site:
        ripper.run({..., "urls": [site.url("/")]})
        assert site.paths == ["/"]

A route's key is a path with its query, a path alone, or "*" (anything but /robots.txt). Its value is a
`Reply`, HTML as text, a dict (sent as JSON), a list of those (one for each request in turn; the last
repeats), or a function of the `Hit` that gives one. `site.routes` may be changed while it runs.
"""

import json
import socket
import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from urllib.parse import parse_qsl

# Settings that take the waiting out of a test.
QUICK = {"rateLimitMs": 0, "retryBaseDelayMs": 1, "retryMaxDelayMs": 20}


@dataclass
class Reply:
    body: object = b""  # text, bytes, or an iterable of bytes that is sent chunked
    status: int = 200
    headers: object = field(default_factory=dict)  # a dict or pairs, sent as Latin-1
    type: str | None = "text/html; charset=utf-8"
    delay: float = 0
    close: bool = False
    raw: bytes | None = None  # exactly these bytes instead, and then the connection is closed


HANG_UP = Reply(raw=b"")


def html(title, *links, head="", body=""):
    anchors = "".join(f'<a href="{escape(link)}">{escape(link)}</a>' for link in links)
    return (
        f"<!doctype html><html><head>{head}<title>{title}</title></head><body>{body}{anchors}</body></html>"
    )


def page(title, *links, head="", body="", **reply):
    return Reply(html(title, *links, head=head, body=body), **reply)


def redirect(to, status=302, headers=()):
    return Reply(status=status, headers={"Location": to, **dict(headers)})


def text(body, **reply):
    return Reply(body, type="text/plain", **reply)


def as_json(value, **reply):
    return Reply(json.dumps(value), type="application/json", **reply)


@dataclass
class Hit:
    """One request."""

    method: str
    path: str  # with its query
    headers: dict  # names in lower case
    body: bytes
    nth: int = 1  # counts the requests for this path
    at: float = field(default_factory=time.monotonic)

    @property
    def query(self):
        return dict(parse_qsl(self.path.partition("?")[2], keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def cookies(self):
        pairs = (pair.partition("=") for pair in self.headers.get("cookie", "").split("; ") if pair)
        return {name: value for name, _, value in pairs}


class Site:
    """One origin on a free port, served from when it is entered. `tls` is a server's SSLContext."""

    def __init__(self, routes=None, *, tls=None, port=0):
        self.routes = dict(routes or {})
        self.log = []  # every Hit, robots.txt included
        self.counts = Counter()  # by path
        self.most_at_once = 0
        self.stopping = threading.Event()  # a route that should hang can wait for this
        self._tls = tls
        self._at_once = 0
        self._lock = threading.Lock()
        self._sockets = set()
        self._server = _Server(("127.0.0.1", port), self._serve)
        self.port = self._server.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def url(self, path="/"):
        return self.origin + path

    @property
    def hits(self):
        """The log without robots.txt."""
        return [hit for hit in self.log if hit.path != "/robots.txt"]

    @property
    def paths(self):
        return [hit.path for hit in self.hits]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.stopping.is_set():
            return
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _serve(self, connection, *_):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self._sockets.add(connection)
            try:
                with connection, connection.makefile("rb") as incoming:
                    while (hit := _read(incoming)) and _send(connection, hit, self._answer(hit)):
                        pass
            finally:
                self._sockets.discard(connection)

    def _answer(self, hit):
        with self._lock:
            self.counts[hit.path] += 1
            hit.nth = self.counts[hit.path]
            self.log.append(hit)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            keys = [hit.path, hit.path.partition("?")[0], *(["*"] if hit.path != "/robots.txt" else [])]
            route = next((self.routes[key] for key in keys if key in self.routes), page("Gone", status=404))
            reply = _reply_of(route, hit)
            if reply.delay:
                self.stopping.wait(reply.delay)
            return reply
        finally:
            with self._lock:
                self._at_once -= 1


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 1024


def _reply_of(route, hit):
    if callable(route):
        return _reply_of(route(hit), hit)
    if isinstance(route, list):
        return _reply_of(route[min(hit.nth, len(route)) - 1], hit)
    if isinstance(route, dict):
        return as_json(route)
    return route if isinstance(route, Reply) else Reply(route)


def _read(incoming):
    words = incoming.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    headers = {}
    for line in iter(lambda: incoming.readline().rstrip(b"\r\n"), b""):
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    return Hit(words[0], words[1], headers, incoming.read(int(headers.get("content-length", 0))))


def _send(connection, hit, reply):
    """Whether the connection can take another request."""
    if reply.raw is not None:
        connection.sendall(reply.raw)
        return False
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    whole = isinstance(body, bytes)
    headers = list(reply.headers.items() if isinstance(reply.headers, dict) else reply.headers)
    framing = ("Content-Length", len(body)) if whole else ("Transfer-Encoding", "chunked")
    given = {name.lower() for name, _ in headers}
    headers += [pair for pair in (("Content-Type", reply.type), framing) if pair[0].lower() not in given]
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers if value is not None)
    head = f"HTTP/1.1 {reply.status} Reply\r\n{lines}\r\n".encode("latin-1")
    if hit.method == "HEAD" or reply.status in (204, 304):
        connection.sendall(head)
    elif whole:
        connection.sendall(head + body)
    else:
        connection.sendall(head)
        for chunk in filter(None, body):
            connection.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        connection.sendall(b"0\r\n\r\n")
    return not reply.close
