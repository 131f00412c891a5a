// Keeping one part of a running job's view up to date, at little cost to the server.

import { isOver, isTransient } from "./api.js";
import { fill, h, problem } from "./dom.js";

const REST_MS = 700;
const LONGEST_REST_MS = 30000;

/**
 * `ask(job)` has `work(job)` done soon, for the latest job that was given. Reading a large job is costly, so
 * it rests between turns for longer than the last one took. `fault` shows a failure, until a new try works.
 */
export function refresher(signal, work) {
  const fault = h("div");
  let waiting, working, wake;

  async function attempt(job) {
    try {
      await work(job);
      fill(fault);
    } catch (error) {
      if (isTransient(error)) waiting ??= job;
      if (!error.unreachable && fault.textContent !== error.message) fill(fault, problem(error.message));
    }
  }

  async function run() {
    working = true;
    while (waiting && !signal.aborted) {
      const [job, began] = [waiting, performance.now()];
      waiting = null;
      await attempt(job);
      if (!isOver(job) && waiting && isOver(waiting)) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, Math.min(LONGEST_REST_MS, REST_MS + 4 * (performance.now() - began)));
      });
    }
    working = false;
  }

  function ask(job) {
    waiting = job;
    if (!working) run();
    else if (isOver(job)) wake?.();
  }

  return { fault, ask };
}
