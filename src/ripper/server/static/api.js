// Calls to the server. The key stays in this tab's session storage, and travels only in a header.

import { pause, reach, RETRY_MS } from "./contact.js";
import { parse, stringify } from "./json.js";
import { store, stored, unstore } from "./storage.js";

const KEY_STORE = "ripper-key";
const RETRY_WINDOW_MS = 10 * 60 * 1000;

let apiKey = stored("sessionStorage", KEY_STORE);

export const key = {
  get: () => apiKey,
  set(value) {
    apiKey = value;
    if (!store("sessionStorage", KEY_STORE, value)) unstore("sessionStorage", KEY_STORE);
  },
  forget() {
    apiKey = null;
    unstore("sessionStorage", KEY_STORE);
  },
};

export const path = (...parts) => parts.map(encodeURIComponent).join("/");
export const isOver = (job) => job.status !== "queued" && job.status !== "running";

/** The `{value, at}` of the Idempotency-Key of each POST that has not yet succeeded, by its route and body. */
const unanswered = new Map();

function idempotencyKey(identity) {
  for (const [each, { at }] of unanswered) if (Date.now() - at > RETRY_WINDOW_MS) unanswered.delete(each);
  const value = unanswered.get(identity)?.value ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.set(identity, { value, at: Date.now() });
  return value;
}

/**
 * The response, or an Error with the server's `status`, `reply`, `faults` and `headers`.
 * A POST that is repeated because its reply was lost has the same Idempotency-Key, so it makes no second job.
 */
export async function request(method, route, body, headers = {}) {
  const text = body === undefined || body === null ? undefined : stringify(body);
  const identity = `${route} ${text}`;
  const sentKey = key.get();
  const response = await reach(`api/v1/${route}`, {
    method,
    body: text,
    headers: {
      "X-API-Key": sentKey ?? "",
      ...(text && { "Content-Type": "application/json" }),
      ...(method === "POST" && { "Idempotency-Key": idempotencyKey(identity) }),
      ...headers,
    },
  });
  if (method === "POST" && response.ok) unanswered.delete(identity);
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && sentKey === key.get()) dispatchEvent(new Event("ripper-locked"));
  const reply = await response.json().catch(() => ({ error: `The server answered ${status}.` }));
  throw Object.assign(new Error(reply.error), {
    status,
    reply,
    faults: reply.faults ?? [],
    headers: response.headers,
  });
}

/** The JSON of a response, with its numbers exact. */
export const jsonOf = async (response) => parse(await response.text());
export const call = async (method, route, body, headers) =>
  jsonOf(await request(method, route, body, headers));
export const get = (route) => call("GET", route);

/** A service as the server lists it now, or undefined if it is gone. */
export const listedService = async (name) =>
  (await get("services")).services.find((each) => each.name === name);

/** Whether the request that gave `error` may work if it is only sent again. */
export const isTransient = (error) => error.unreachable || error.status >= 500;

/** Repeat `step` until it returns true or `signal` aborts. It outlasts a restart of the server. */
export async function poll(signal, ms, step) {
  while (!signal.aborted) {
    try {
      if (await step()) return;
    } catch (error) {
      if (!isTransient(error)) throw error;
      await pause(RETRY_MS);
    }
    await pause(ms);
  }
}

/** Call `show` with each new state of a job as it runs. Returns the job as last seen. */
export async function follow(id, signal, show) {
  let job;
  await poll(signal, 100, async () => {
    ({ job } = await get(`${path("jobs", id, "wait")}?timeout=${job ? 0.3 : 0}`));
    if (!signal.aborted) show(job);
    return isOver(job);
  });
  return job;
}
