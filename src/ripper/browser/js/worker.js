// Runs one script in a web worker. A primitive blocks this thread until its answer comes, so it
// needs no `await`. Only where the source plainly wants a promise (`.catch`, `Promise.race([...])`) is
// it given one.
(addWindow, parseExactly) => {
  "use strict";
  const FILE = "step-script";
  const OPENING = "(async function () {";
  const MAX_LOGS = 100;
  const MAX_LOG_LENGTH = 2000;
  const MAX_PROMISE_DEPTH = 100;
  const KEPT = new Set(
    `Object Function Array Number Boolean String Symbol Date Promise RegExp JSON Math Intl BigInt Map Set WeakMap
    WeakSet WeakRef Proxy Reflect Iterator Temporal Error AggregateError EvalError RangeError ReferenceError
    SyntaxError TypeError URIError ArrayBuffer DataView Int8Array Uint8Array Uint8ClampedArray Int16Array
    Uint16Array Int32Array Uint32Array Float32Array Float64Array BigInt64Array BigUint64Array parseFloat parseInt
    isFinite isNaN Infinity NaN undefined globalThis self eval escape unescape decodeURI decodeURIComponent
    encodeURI encodeURIComponent URL URLSearchParams TextEncoder TextDecoder atob btoa structuredClone crypto
    performance setTimeout clearTimeout setInterval clearInterval queueMicrotask`.split(/\s+/),
  );
  const COMBINATOR = /\bPromise\s*\.\s*(?:all|allSettled|any|race)\s*\(/g;
  const GAP = /^(?:\s|\/\/.*|\/\*[^]*?\*\/)*/;

  const AsyncFunction = (async () => {}).constructor;
  const { parse, stringify } = JSON;
  const { wait, store, load } = Atomics;
  const post = postMessage.bind(self);
  const send = (message) => post(stringify(message, plain));
  const promised = new Map(); // the resolver of each unanswered call, by its number
  const promiseSites = new Map(); // the result of wantsPromise, by position in the source
  let shared, source;
  let calls = 0;
  let logs = 0;

  function plain(_, value) {
    if (value instanceof Set) return [...value];
    if (value instanceof Map) return Object.fromEntries(value);
    return value instanceof Error ? String(value) : value;
  }

  // JSON would write a promise as {}, which is how `rows.map(async ...)` with no `await` would lose its data.
  async function resultOf(value) {
    const kept = new Map();
    for (let depth = 0; depth < MAX_PROMISE_DEPTH; depth++) {
      const open = [];
      try {
        const text = stringify({ kind: "returned", value }, (key, each) => {
          if (each instanceof Promise && !kept.has(each)) return void open.push(each);
          return plain(key, each instanceof Promise ? kept.get(each) : each);
        });
        if (!open.length) return text;
      } catch (error) {
        throw new Error(`its result is not JSON: ${error.message.split("\n")[0]}`);
      }
      await Promise.all(open.map(async (promise) => kept.set(promise, await promise)));
    }
    throw new Error("its result is not JSON: it holds promises without end");
  }

  function parses(expression) {
    try {
      return Boolean(new AsyncFunction(`(${expression}\n)`));
    } catch {
      return false;
    }
  }

  // The engine's own parser finds the closing bracket, so strings, comments and regexes cannot mislead.
  function endOfCall(start) {
    for (let end = source.indexOf(")", start) + 1; end; end = source.indexOf(")", end) + 1) {
      if (parses(source.slice(start, end))) return end;
    }
    return source.length;
  }

  // Whether the call at `start` is chained with `.then` or the like, or may end up in `Promise.all` or the like.
  function wantsPromise(start) {
    const before = source.slice(0, start);
    const after = source.slice(endOfCall(start)).replace(GAP, "");
    if (/^\??\.\s*(?:then|catch|finally)\b/.test(after)) return true;
    const combinators = [...source.matchAll(COMBINATOR)];
    if (/\bawait\s*$/.test(before)) return combinators.length > 0 && !/^(?:\??\.|[[(`])/.test(after);
    return combinators.some((match) => {
      const lead = source.slice(match.index + match[0].length, Math.max(start, match.index));
      const isElement = /^[,\]]/.test(after) && /^\s*\[/.test(lead) && parses(`${lead}...[]]`);
      const isMapped = /^,?\s*\)\s*,?\s*\)/.test(after) && /\.map\(\s*(?:[\w$]+|\([^()]*\))\s*=>\s*$/.test(lead);
      return isElement || (isMapped && parses(`${lead}0)`));
    });
  }

  // The stack frame from which the script called `primitive`, or null if other code called it.
  function siteOf(primitive) {
    const holder = {};
    const usual = Error.prepareStackTrace;
    Error.prepareStackTrace = (_, frames) => frames[0];
    Error.captureStackTrace(holder, primitive);
    const frame = holder.stack;
    Error.prepareStackTrace = usual;
    return frame?.getScriptNameOrSourceURL() === FILE ? frame : null;
  }

  function valueOrThrow(text, line) {
    const answer = parse(text);
    if ("error" in answer) throw Object.assign(new Error(answer.error), { line });
    return answer.value;
  }

  function blockingCall(request, line) {
    const head = new Int32Array(shared, 0, 2);
    store(head, 0, 0);
    post(request);
    while (!load(head, 0)) wait(head, 0, 0);
    return valueOrThrow(new TextDecoder().decode(new Uint8Array(shared, 8, load(head, 1)).slice()), line);
  }

  async function promisedCall(name, args, line) {
    const call = ++calls;
    send({ kind: "call", call, name, args });
    return valueOrThrow(await new Promise((resolve) => promised.set(call, resolve)), line);
  }

  // For `const rows = $list(css); rows.then(...)`. An object must shed `then` before a promise can hold it.
  function chainable(holder) {
    const methods = ["then", "catch", "finally"];
    for (const method of methods) {
      const value = function (...handlers) {
        if (typeof this === "object") methods.forEach((each) => delete this[each]);
        return Promise.resolve(this)[method](...handlers);
      };
      if (!Object.hasOwn(holder, method)) Object.defineProperty(holder, method, { value, configurable: true });
    }
    return holder;
  }

  function primitiveNamed(name) {
    return function primitive(...given) {
      const args = given.map((each) => (typeof each === "function" ? `return (${each})()` : each));
      const site = siteOf(primitive);
      const [start, line] = [site?.getPosition(), site?.getLineNumber()];
      if (!promiseSites.has(start)) promiseSites.set(start, !!site && source.startsWith(name, start) && wantsPromise(start));
      if (promiseSites.get(start)) return promisedCall(name, args, line);
      const value = blockingCall(stringify({ kind: "call", call: 0, name, args }, plain), line);
      return typeof value === "object" && value ? chainable(value) : value;
    };
  }

  function log(...values) {
    const shown = (value) => {
      try {
        return typeof value === "object" ? stringify(value, plain) : String(value);
      } catch {
        return "[not JSON]";
      }
    };
    if (++logs === MAX_LOGS + 1) send({ kind: "log", message: `[only the first ${MAX_LOGS} lines are kept]` });
    if (logs > MAX_LOGS) return;
    const line = values.map(shown).join(" ");
    const cut = line.length > MAX_LOG_LENGTH ? `… [${line.length - MAX_LOG_LENGTH} more characters]` : "";
    send({ kind: "log", message: line.slice(0, MAX_LOG_LENGTH) + cut });
  }

  // The page's policy and its offline context already stop the network. This also takes away storage and
  // channels, by which one script could reach another.
  function stripGlobals() {
    for (let scope = self; scope !== Object.prototype; scope = Object.getPrototypeOf(scope)) {
      for (const name of Object.getOwnPropertyNames(scope)) {
        if (!KEPT.has(name)) Reflect.deleteProperty(scope, name);
      }
    }
  }

  function threw(error) {
    const line = error?.line ?? Number(new RegExp(`${FILE}:(\\d+)`).exec(error?.stack)?.[1]);
    let message = error instanceof Error && error.name === "Error" ? error.message : String(error);
    if (message === "[object Object]") message = stringify(error);
    send({ kind: "threw", message, line });
  }

  async function run({ script, globals, primitives, windowSize }) {
    stripGlobals();
    if (windowSize) addWindow(self, windowSize, (request) => blockingCall({ parsed: stringify(request) }));
    Object.assign(self, globals, Object.fromEntries(primitives.map((name) => [name, primitiveNamed(name)])));
    self.console = { log, info: log, warn: log, error: log, debug: log };
    [String, Number, Boolean].forEach((type) => chainable(type.prototype));
    BigInt.prototype.toJSON = function () {
      return JSON.rawJSON(String(this));
    };
    new AsyncFunction(script); // throws unless the script is a function body by itself
    source = `${OPENING}${script}\n})`;
    const value = await (0, eval)(`${source}\n//# sourceURL=${FILE}`)();
    post(await resultOf(value));
  }

  addEventListener("unhandledrejection", (event) => threw(event.reason));
  addEventListener("message", ({ data }) => {
    if (data.call) {
      promised.get(data.call)(data.text);
      promised.delete(data.call);
    } else {
      shared = data.shared;
      run(parseExactly(data.task)).catch(threw);
    }
  });
}
