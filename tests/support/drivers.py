"""Lets runs take turns with Playwright's driver, whose start costs as much as all the rest of a short run.

Playwright starts the program that PLAYWRIGHT_NODEJS_PATH names. `share_drivers` names one that hands its
pipes to this file's process, which connects them to a real driver that no other run is using. When the run
hangs up, its browsers are closed, as the driver's exit would close them. A driver is used again only if it
then holds nothing of that run, so a change in Playwright's protocol costs time and no more.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

NODE = "PLAYWRIGHT_NODEJS_PATH"
READ_BY_DRIVER = re.compile(r"HOME|PATH|TZ|LANG|DISPLAY|TMPDIR|(SSL|XDG|NODE|PW|PLAYWRIGHT).*|.*_proxy", re.I)
CLOSE_SECONDS = 30
STAND_IN = """
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as lender:
    lender.connect({address!r})
    socket.send_fds(lender, [b"."], [0, 1])
    lender.sendall(json.dumps([sys.argv[1:], dict(os.environ)]).encode() + b"\\n")
    lender.recv(1)
"""


def share_drivers(folder):
    """From now on, this process and its children borrow their drivers. The lender ends with this process."""
    node = os.environ.get(NODE) or Path(find_spec("playwright").origin).with_name("driver") / "node"
    address, stand_in = str(folder / "drivers"), folder / "node"
    borrow = shlex.join([sys.executable, "-ISc", STAND_IN.format(address=address)])
    stand_in.write_text(f'#!/bin/sh\nexec {borrow} "$@"\n')
    stand_in.chmod(0o755)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-IS", __file__, node, str(listener.fileno())]
        lender = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True
        )
    os.environ[NODE] = str(stand_in)
    return lender


def messages(pipe):
    """Each message as it was sent, and parsed."""
    while len(head := pipe.read(4)) == 4:
        size = int.from_bytes(head, "little")
        if len(body := pipe.read(size)) == size:
            yield head + body, json.loads(body)


def framed(message):
    body = json.dumps(message).encode()
    return len(body).to_bytes(4, "little") + body


def send(pipe, data):
    with suppress(OSError, ValueError):  # the other end has gone, or this one was closed
        pipe.write(data)
        pipe.flush()


class Driver:
    def __init__(self, command, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=environment, **pipes)
        self._client = None
        self._greeting = []  # what it said to its first call, which it answers only once
        self._is_greeted = False
        self._objects = {}  # made since the greeting: by id, each one's type and its parent's id
        self._unanswered = set()
        self._changed = threading.Condition()
        threading.Thread(target=self._listen, daemon=True).start()

    def serve(self, calls, answers):
        """Relay until the client hangs up. Returns whether another client may follow."""
        self._client = answers
        for number, (data, call) in enumerate(messages(calls)):
            if number == 0 and self._is_greeted:
                *events, answer = self._greeting
                send(answers, b"".join(map(framed, [*events, answer | {"id": call["id"]}])))
            else:
                if not call["method"].startswith("__"):  # those are notices, which get no answer
                    self._unanswered.add(call["id"])
                send(self._process.stdin, data)
        self._client = None
        browsers = [guid for guid, (kind, _) in list(self._objects.items()) if kind == "Browser"]
        closing = dict(enumerate(browsers, 2**30))
        for number, guid in closing.items():
            self._unanswered.add(number)
            close = {"id": number, "guid": guid, "method": "close", "params": {}, "metadata": {}}
            send(self._process.stdin, framed(close))
        with self._changed:
            self._changed.wait_for(lambda: self._unanswered.isdisjoint(closing), CLOSE_SECONDS)
            is_clean = self._is_greeted and not self._objects and not self._unanswered
        return is_clean and self._process.poll() is None

    def end(self):
        self._process.stdin.close()
        self._process.wait()

    def _listen(self):
        for data, message in messages(self._process.stdout):
            with self._changed:
                client = self._client
                self._note(message)
                self._changed.notify_all()
            if client:
                send(client, data)
        if client := self._client:
            with suppress(OSError):
                client.close()

    def _note(self, message):
        method, guid, params = message.get("method"), message.get("guid"), message.get("params")
        self._unanswered.discard(message.get("id"))
        if not self._is_greeted:
            self._greeting.append(message)
            self._is_greeted = "id" in message
        elif method == "__create__":
            self._objects[params["guid"]] = params["type"], guid
        elif method == "__adopt__" and params["guid"] in self._objects:
            self._objects[params["guid"]] = self._objects[params["guid"]][0], guid
        elif method == "__dispose__":
            gone = {guid}
            while gone:
                for each in gone:
                    self._objects.pop(each, None)
                gone = {each for each, (_, parent) in self._objects.items() if parent in gone}


def lend(node, idle, connection):
    _, (calls, answers), *_ = socket.recv_fds(connection, 1, 2)
    with connection, suppress(OSError), os.fdopen(calls, "rb") as calls, os.fdopen(answers, "wb") as answers:
        with connection.makefile() as lines:
            arguments, environment = json.loads(lines.readline())
        settings = sorted(each for each in environment.items() if READ_BY_DRIVER.fullmatch(each[0]))
        alike = idle.setdefault(json.dumps([arguments, settings]), [])
        try:
            driver = alike.pop()
        except IndexError:
            driver = Driver([node, *arguments], environment)
        if driver.serve(calls, answers):
            alike.append(driver)
        else:
            driver.end()


def accept(node, listener):
    idle = {}
    while True:
        threading.Thread(target=lend, args=(node, idle, listener.accept()[0]), daemon=True).start()


if __name__ == "__main__":
    listening = socket.socket(fileno=int(sys.argv[2]))
    threading.Thread(target=accept, args=(sys.argv[1], listening), daemon=True).start()
    sys.stdin.read()
    os._exit(0)  # each driver ends when its pipe closes
