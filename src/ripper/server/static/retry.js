// Retrying a scraper's failed items. That is a new job, which needs the secrets that the old one has erased.

import { link, staying } from "./address.js";
import { call, get, path } from "./api.js";
import { action, fill, h, toast } from "./dom.js";
import { inputForm } from "./input.js";

const INPUT = "input.";

/** `button` sends the retry. If the server asks for secrets, a form for them appears in `prompt`. */
export function retryControls({ id, service, input }) {
  const prompt = h("div.stack.narrow");

  async function send(secrets) {
    const hasStayed = staying();
    const { jobId } = await call("POST", path("jobs", id, "retry"), { input: secrets });
    if (hasStayed()) location.hash = link("jobs", jobId);
    else toast(`A retry of ${service} has been sent. It is under Jobs.`);
  }

  async function ask(keys) {
    const { inputSchema } = (await get("services")).services.find((each) => each.name === service);
    const properties = Object.fromEntries(keys.map((key) => [key, inputSchema.properties[key]]));
    const schema = { properties, additionalProperties: false };
    const withheld = keys.filter((key) => Object.hasOwn(input, key));
    const note = h("p.note", "A job keeps no secrets once it has ended. Give the same ones again.");
    fill(prompt, note, inputForm(schema, "Retry", send, input, { withheld, merges: true }));
    prompt.querySelector("[name]").focus();
  }

  const button = action("", "Retry failed", () =>
    send({}).catch((error) => {
      const asked = (error.faults ?? []).filter(
        ({ place, cause }) => place.startsWith(INPUT) && /secret/.test(cause),
      );
      if (!asked.length) throw error;
      return ask(asked.map(({ place }) => place.slice(INPUT.length)));
    }),
  );
  return { button, prompt };
}
