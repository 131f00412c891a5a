// Starting a service's job: from its form, or again from an earlier job.

import { here, link, staying, withQuery } from "./address.js";
import { call, get, path, stringify } from "./api.js";
import { isSecret } from "./controls.js";
import { action, card, fill, h, toast } from "./dom.js";
import { inputForm, placeholderIn } from "./input.js";

/** What has been typed into each service's form. It may hold credentials, so it is kept in memory alone. */
const typedByService = new Map();

export const forgetTyped = () => typedByService.clear();

const formAddress = (name, from) => withQuery(link("services", name, "run"), { from });
const withheldKeys = (input) => Object.keys(input).filter((key) => placeholderIn(stringify(input[key])));
const start = async (name, input) => (await call("POST", path("services", name, "execute"), { input })).jobId;

/** Show a job that has just been sent, unless the user has moved on meanwhile. */
function open(name, jobId, isHere) {
  if (isHere) location.hash = link("jobs", jobId);
  else toast(`A job of ${name} has been sent. It is under Jobs.`);
}

/** Repeat a job. Where its input cannot be sent as it is, as a job keeps no secrets, open it in the form. */
export async function runAgain({ id, service: name, input }) {
  const hasStayed = staying();
  const { inputSchema } = (await get("services")).services.find((each) => each.name === name) ?? {};
  if (!Object.values(inputSchema?.properties ?? {}).some(isSecret) && !withheldKeys(input).length) {
    try {
      return open(name, await start(name, input), hasStayed());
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
  let kept = typedByService.get(name);
  if (!kept || (from && from !== kept.from)) kept = { from, given: await inputOf(from), typed: new Map() };
  const holder = h("div");

  async function send(input) {
    const hasStayed = staying();
    const jobId = await start(name, input);
    kept.from = jobId;
    // Back then finds this job's input, even after a reload.
    const isHere = hasStayed();
    if (isHere) history.replaceState(history.state, "", formAddress(name, jobId));
    open(name, jobId, isHere);
  }

  function show() {
    typedByService.set(name, kept);
    const options = { typed: kept.typed, withheld: withheldKeys(kept.given), merges: kind === "scraper" };
    fill(holder, inputForm(inputSchema, "Run", send, kept.given, options));
  }

  function reset() {
    kept = { given: {}, typed: new Map() };
    history.replaceState(history.state, "", formAddress(name));
    show();
  }

  show();
  const resetButton = holder.querySelector(".field") && action(".quiet", "Reset", reset);
  return card(["Input", resetButton], targetUrl && h("code.note", targetUrl), holder);
}

async function inputOf(jobId) {
  if (!jobId) return {};
  try {
    return (await get(path("jobs", jobId))).job.input;
  } catch (error) {
    if (error.status !== 404) throw error;
    toast("That job is no longer kept, so the form shows the defaults.");
    return {};
  }
}
