// Starting a service's job: from its form, or again from an earlier job.

import { here, link, staying, withQuery } from "./address.js";
import { call, get, listedService, path } from "./api.js";
import { isSecret } from "./controls.js";
import { action, card, fill, h, toast } from "./dom.js";
import { subjectOf } from "./drafts.js";
import { inputForm, withheldKeys } from "./input.js";
import { keptInput } from "./kept-input.js";

const formAddress = (name, from) => withQuery(link("services", name, "run"), { from });
const start = async (name, input) => (await call("POST", path("services", name, "execute"), { input })).jobId;

/** Show a job that has just been sent, unless the user has moved on meanwhile. */
export function openSent(name, jobId, isHere) {
  if (isHere) location.hash = link("jobs", jobId);
  else toast(`A job of ${name} has been sent. It is under Jobs.`);
}

/** Repeat a job. Where its input cannot be sent as it is, as a job keeps no secrets, open it in the form. */
export async function runAgain({ id, service: name, input, withheld }) {
  const hasStayed = staying();
  const { inputSchema } = (await listedService(name)) ?? {};
  if (!Object.values(inputSchema?.properties ?? {}).some(isSecret) && !withheld.length) {
    try {
      return openSent(name, await start(name, input), hasStayed());
    } catch (error) {
      if (error.status !== 422 || !inputSchema) throw error;
      toast("The service has changed, and no longer takes this input.");
    }
  }
  if (hasStayed()) location.hash = formAddress(name, id);
}

/** The card with a service's form. With `?from=` in the address, it starts from that job's input. */
export async function runCard({ name, kind, inputSchema, targetUrl }) {
  const { from } = here().query;
  const kept = keptInput(subjectOf(name));
  const isAnother = Boolean(from) && from !== kept.from;
  const earlier = await inputOf(from || kept.from);
  if (isAnother) kept.reset(from);
  if (isAnother && !earlier) toast("That job is no longer kept, so the form shows the defaults.");
  const holder = h("div");

  async function send(input) {
    const hasStayed = staying();
    const jobId = await start(name, input);
    kept.from = jobId;
    // Back then finds this job's input, even after a reload.
    const isHere = hasStayed();
    if (isHere) history.replaceState(history.state, "", formAddress(name, jobId));
    openSent(name, jobId, isHere);
  }

  function show(given) {
    const options = { kept, withheld: withheldKeys(given), merges: kind === "scraper" };
    fill(holder, inputForm(inputSchema, "Run", send, given, options));
  }

  function reset() {
    kept.reset();
    history.replaceState(history.state, "", formAddress(name));
    show({});
  }

  show(earlier ?? {});
  const resetButton = holder.querySelector(".field") && action(".quiet", "Reset", reset);
  return card(["Input", resetButton], targetUrl && h("code.note", targetUrl), holder);
}

/** A job's input, or null if there is no such job. */
async function inputOf(jobId) {
  try {
    return jobId ? (await get(path("jobs", jobId))).job.input : null;
  } catch (error) {
    if (error.status !== 404) throw error;
    return null;
  }
}
