"""Runs a step's script with no access to the host, the scraped page or the network.

Each script runs in a new web worker (`js/worker.js`) of a blank, offline page. That page (`js/sandbox.js`)
relays messages between the worker and `Sandbox.run`: calls of primitives, their answers, log lines, and at
last the result. `stepgraph.session` supplies the primitives.
"""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from playwright.async_api import BrowserContext, Error, JSHandle, Page, Route

from ripper.browser.javascript import source
from ripper.browser.script import BrowserCrash, ScriptError
from ripper.errors import NodeError, did_you_mean, flatten_errors
from ripper.http.outages import outage_in
from ripper.values import encode

# No request for this leaves Chromium. It is https because only a secure, isolated page has shared memory.
_ADDRESS = "https://sandbox.ripper.invalid/"
_LEADING_PRIMITIVES = ("$click", "$clickInList", "$type", "$openTab")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-eval'; worker-src blob:",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
_UNDEFINED = re.compile(r"ReferenceError: (\S+) is not defined")
_INPUT_KEY = re.compile(r"""__input__(?:\??\.|\[['"])([\w$-]+)""")
_PAGE_GLOBALS = ("document", "window", "location", "localStorage", "sessionStorage", "navigator")
_NETWORK_GLOBALS = ("fetch", "XMLHttpRequest", "WebSocket", "EventSource", "importScripts")
STOP_SECONDS = 5


@dataclass(frozen=True)
class ScriptEnvironment:
    """All that a script can reach."""

    globals: Mapping[str, Any]
    primitives: Sequence[str]
    call: Callable[[str, list[Any]], Awaitable[Any]]  # runs a primitive, given its name and arguments
    log: Callable[[str], None]
    # With a width and height, the script has a `window` of that size, an empty `document` and `DOMParser`.
    window_size: Mapping[str, Any] | None = None


class Sandbox:
    """One page, used by one step at a time, so that a script that exhausts its memory harms no other."""

    def __init__(self, page: Page, relay: JSHandle) -> None:
        self.page = page
        self.is_unusable = False  # it crashed, or a script was cut short and may still be running
        self._relay = relay
        self._jobs = 0
        page.on("crash", lambda _: setattr(self, "is_unusable", True))

    @classmethod
    async def open(cls, context: BrowserContext) -> Sandbox:
        """`context` must be offline, and hold nothing but sandboxes."""
        page = await context.new_page()
        await page.route("**", _serve_blank_page)
        await page.goto(_ADDRESS)
        relay = f"worker => ({source('sandbox')})(worker, {source('parsed')})"
        worker = f"({source('worker')})({source('window')}, {source('exact_json')})"
        return cls(page, await page.evaluate_handle(relay, worker))

    async def run(self, script: str, environment: ScriptEnvironment) -> Any:
        """Return what the script returns. Raises ScriptError for what it throws, or BrowserCrash."""
        job = self._jobs = self._jobs + 1
        task = {
            "script": script,
            "globals": environment.globals,
            "primitives": environment.primitives,
            "windowSize": environment.window_size,
        }
        try:
            await self._call_relay("start", job, encode(task).decode())
            async with anyio.create_task_group() as calls:
                while (message := json.loads(await self._call_relay("next", job)))["kind"] in ("call", "log"):
                    if message["kind"] == "log":
                        environment.log(message["message"])
                    else:
                        calls.start_soon(self._run_primitive, job, message, environment)
                calls.cancel_scope.cancel()  # such as the losers of a Promise.race
            await self._call_relay("stop", job)
        except BaseException as error:
            self.is_unusable = True
            raise flatten_errors(error)[0] from None
        if message["kind"] == "threw":
            line = f" (line {message['line']})" if message.get("line") else ""
            if passed_on := _outage_from_primitive(str(message["message"]), line):
                raise ScriptError(passed_on)
            cause = _with_cure(str(message["message"]), line, environment.primitives)
            raise ScriptError(cause + _missing_input(cause, script, message.get("line"), environment.globals))
        return message.get("value")

    async def _run_primitive(
        self, job: int, message: Mapping[str, Any], environment: ScriptEnvironment
    ) -> None:
        """Answer one call from the script. A failure goes back to it as an error that it can catch."""
        name = message["name"]
        try:
            answer = {"value": await environment.call(name, message["args"])}
        except BrowserCrash:
            raise
        except NodeError as error:
            answer = {"error": f"{name}: {error}"}
        await self._call_relay("answer", job, message["call"], encode(answer).decode())

    async def _call_relay(self, method: str, *arguments: Any) -> Any:
        try:
            return await self._relay.evaluate("(relay, [m, ...a]) => relay[m](...a)", [method, *arguments])
        except Error as error:
            if "crashed" in error.message:
                raise ScriptError("the script crashed its sandbox, most likely for lack of memory") from None
            raise BrowserCrash("the browser closed") from None

    async def fault_in_script(self, script: str, primitives: Sequence[str]) -> str | None:
        """A syntax error or an unknown primitive, found without running anything."""
        if fault := await self._syntax_error(script):
            return fault
        unknown = await self.page.evaluate(source("unknown_primitives"), [script, list(primitives)])
        return _unknown_primitive(unknown[0], primitives) if unknown else None

    async def fault_in_condition(self, condition: str) -> str | None:
        """A condition's syntax error, if any. It may be an expression, or a body that returns."""
        fault = await self._syntax_error(f"return ({condition}\n)")
        if fault and re.search(r"\breturn\b", condition):
            return await self._syntax_error(condition)
        return fault

    async def _syntax_error(self, body: str) -> str | None:
        compiles = "body => { try { new (async () => {}).constructor(body) } catch (e) { return String(e) } }"
        message: str | None = await self.page.evaluate(compiles, body)
        if message is None:
            return None
        # Only the debugger's compiler reports the line.
        session = await self.page.context.new_cdp_session(self.page)
        await session.send("Runtime.enable")
        wrapped = {"expression": f"(async function () {{{body}\n}})", "sourceURL": "", "persistScript": False}
        details = (await session.send("Runtime.compileScript", wrapped)).get("exceptionDetails")
        await session.detach()
        if not details:
            return message
        if details["lineNumber"] > body.count("\n"):  # the error is in the wrapper's last line
            return "SyntaxError: its brackets do not match, or it ends too soon"
        return f"{message} (line {details['lineNumber'] + 1})"

    async def close(self) -> None:
        with anyio.move_on_after(STOP_SECONDS, shield=True), suppress(Error):
            await self.page.close()


async def _serve_blank_page(route: Route) -> None:
    if route.request.url == _ADDRESS:
        await route.fulfill(content_type="text/html", headers=_HEADERS, body="")
    else:
        await route.abort()


def _unknown_primitive(name: str, primitives: Sequence[str]) -> str:
    cure = did_you_mean(name, primitives) or f"The primitives are {', '.join(primitives)}."
    return f"unknown primitive {name}. {cure}"


def _outage_from_primitive(thrown: str, line: str) -> str | None:
    """If a script let a primitive's error for a dead site pass, that error with the site first again."""
    found = re.fullmatch(r"(?:Error: )?(\$\w*): (.*)", thrown, re.DOTALL)
    if not found or not outage_in(found[2]):
        return None
    verb = "led there" if found[1] in _LEADING_PRIMITIVES else "found that the page had left for it"
    return f"{found[2]}\n  {found[1]}{line} {verb}."


def _missing_input(cause: str, script: str, line: int | None, names: Mapping[str, Any]) -> str:
    """A sentence to add to an error about `undefined`, if its line reads a key that the input lacks."""
    given = names.get("__input__")
    if not line or not isinstance(given, Mapping) or not re.search("undefined|null", cause):
        return ""
    read = _INPUT_KEY.findall("".join(script.split("\n")[line - 1 : line]))
    missing = [key for key in read if key not in given]
    return f'. The input has no key "{missing[0]}".' if missing else ""


def _with_cure(message: str, line: str, primitives: Sequence[str]) -> str:
    """The script's error, with advice if it used a name that the sandbox does not have."""
    undefined = _UNDEFINED.fullmatch(message)
    name = undefined[1] if undefined else ""
    if name.startswith("$"):
        return _unknown_primitive(name, primitives)
    if name in _PAGE_GLOBALS:
        return f"{message}{line}. A script runs apart from the page: use primitives such as $extract."
    if name == "DOMParser":
        return f'{message}{line}. Only a graph whose config.dialect is "scrapewright" has it.'
    if name in _NETWORK_GLOBALS:
        return f"{message}{line}. A script has no network of its own: use $openTab."
    return message + line
