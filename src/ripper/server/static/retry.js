// Retrying a scraper's failed items. That is a new job, which needs the secrets that the old one has erased.

import { staying } from "./address.js";
import { call, listedService, path } from "./api.js";
import { action, fill, h } from "./dom.js";
import { inputForm, withheldKeys } from "./input.js";
import { openSent } from "./run.js";

const INPUT_KEY = /^input\.(.+)/s;

/** `button` sends the retry. If the server asks for secrets, a form for them appears in `prompt`. */
export function retryControls({ id, service, input }) {
  const prompt = h("div.stack.narrow");
  const withheld = withheldKeys(input);

  async function send(secrets) {
    const hasStayed = staying();
    const { jobId } = await call("POST", path("jobs", id, "retry"), { input: secrets });
    openSent(service, jobId, hasStayed());
  }

  async function ask(keys) {
    const { inputSchema } = await listedService(service);
    const properties = Object.fromEntries(
      keys.map((key) => [key, inputSchema.properties[key] ?? { writeOnly: true }]),
    );
    const schema = { properties, required: keys, additionalProperties: false };
    // Null stands for the service's own value, which an old job may have run with.
    const submit = (given) => send({ ...Object.fromEntries(keys.map((key) => [key, null])), ...given });
    const note = h("p.note", "A job keeps no secrets once it has ended. Give the same ones again.");
    fill(prompt, note, inputForm(schema, "Retry", submit, input, { withheld, merges: true }));
    prompt.querySelector("[name]").focus();
  }

  /** A fault at a key whose value the job still has is no request for it: the service has changed. */
  const isErased = (key) => !Object.hasOwn(input, key) || withheld.includes(key);

  const button = action("", "Retry failed", () =>
    send({}).catch((error) => {
      const keys = (error.faults ?? []).map(({ place }) => INPUT_KEY.exec(place)?.[1]);
      if (!keys.length || !keys.every((key) => key && isErased(key))) throw error;
      return ask(keys);
    }),
  );
  return { button, prompt };
}
