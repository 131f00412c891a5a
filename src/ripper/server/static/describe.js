// New's first stage: the address, and the first steps, which a model writes if the server has one.

import { call, follow } from "./api.js";
import { isSecret } from "./controls.js";
import { card, fill, h, problem, watching } from "./dom.js";
import { faultIn, field, form } from "./form.js";
import { cancelButton } from "./job.js";
import { isPasswordName } from "./kept-input.js";
import { carried, END } from "./typed.js";
import { preview } from "./versions.js";

const PLACEHOLDER = /\{\{\s*(\w+)\s*\}\}/g;
// A scheme, a path under the server's `baseUrl`, or an input. A bare host would be refused only by a job.
const ADDRESS_START = /^([a-z]+:\/\/|\/|\{\{)/i;

// What the user starts from without a model.
const FIRST_GRAPH = {
  name: "untitled",
  steps: [
    {
      id: "read",
      name: "Read the page",
      script: 'return {heading: await $extract("h1")};',
      onSuccess: END,
      onFailure: END,
    },
  ],
};

/** `state` and `remember` are for New's draft, and `kept` is its input. `done` is called once it has steps. */
export function describeStage({ model, state, remember, kept, done }, shown) {
  const url = h("input", {
    value: state().url,
    placeholder: "https://shop.example/search?q={{query}}",
    inputmode: "url",
  });
  const wish = h(
    "textarea",
    { rows: 4, placeholder: "Each product's name and price, from every page of results." },
    state().description,
  );
  const [examples, working] = [h("div.pair"), h("div.stack")];
  const example = ({ key, isPassword }) => {
    const writeOnly = isPassword || isSecret(state().version?.inputSchema.properties?.[key] ?? {});
    const control = h("input", { "data-key": key, type: writeOnly ? "password" : "text" });
    kept.attach(control, key, { properties: { [key]: { writeOnly } } });
    return field(`input.${key}`, `A ${key} to try`, control);
  };
  const showExamples = watching(examples, (keys) => keys.map(example));
  const readUrl = () => showExamples(keysIn(url.value));
  readUrl();
  url.addEventListener("input", () => {
    remember({ url: url.value });
    readUrl();
  });
  wish.addEventListener("input", () => remember({ description: wish.value }));

  /** Go on with the steps that there are, at the address as it is now. */
  async function keepSteps() {
    if (!ADDRESS_START.test(url.value.trim()))
      throw faultIn("url", 'give the whole address, such as "https://shop.example/".');
    const service = state().version?.service ?? FIRST_GRAPH;
    const version = await preview({ ...service, targetUrl: url.value.trim() });
    if (shown.aborted) return;
    remember({ version, writing: null, typed: carried(state().typed, service, version.service) });
    done();
  }

  async function writeSteps() {
    if (state().version && !confirm("Replace your steps with those that the model writes?")) return;
    const controls = [...examples.querySelectorAll("input")];
    const input = Object.fromEntries(controls.map((each) => [each.dataset.key, each.value]));
    const { jobId } = await call("POST", "drafts", { url: url.value.trim(), description: wish.value, input });
    remember({ writing: jobId, asked: url.value });
    await awaitSteps(jobId);
  }

  async function awaitSteps(jobId) {
    const isWanted = () => !shown.aborted && state().writing === jobId;
    const note = h("span.note");
    fill(working, h("progress"), h("div.bar", note, cancelButton(jobId)));
    try {
      const job = await follow(jobId, shown, (now) =>
        fill(note, now.progress?.note ?? `Waiting for ${model}.`),
      );
      if (!isWanted()) return;
      if (job.status === "failed") throw new Error(job.error);
      if (job.status !== "completed") return;
      // The job gives no password back that was typed into the address.
      const version = await preview({ ...job.result.service, targetUrl: state().asked.trim() });
      if (!isWanted()) return;
      // An address that was typed while the model wrote stays, for the user to apply.
      const isRetyped = url.value !== state().asked;
      remember({ version, typed: {}, writing: null, ...(!isRetyped && { url: version.service.targetUrl }) });
      done();
    } finally {
      if (isWanted()) remember({ writing: null });
      if (working.contains(note)) fill(working);
    }
  }

  if (state().writing) awaitSteps(state().writing).catch((error) => fill(working, problem(error.message)));
  const fields = [
    field("url", "Page", url, "Write {{name}} for a part that each job fills from its input."),
    model && examples,
    model && field("description", "What do you want from it?", wish),
    !model &&
      h(
        "p.note",
        "To have a model write the steps, start the server with RIPPER_MODEL and OPENAI_BASE_URL set.",
      ),
    !model && state().version && h("p.note", "Start keeps your steps, and changes only their address."),
    working,
  ];
  // The first choice is the one that Enter makes, so it never replaces steps.
  let choices = [["Start", keepSteps]];
  if (model && state().version)
    choices = [
      ["Keep the steps", keepSteps],
      ["Write them again", writeSteps],
    ];
  else if (model)
    choices = [
      ["Write the steps", writeSteps],
      ["Write them myself", keepSteps],
    ];
  const [[label, first], [otherLabel, second] = []] = choices;
  const other = otherLabel && h("button", otherLabel);
  const submit = (submitter) => (other && submitter === other ? second() : first());
  const fieldOf = ({ place }) => (place === "targetUrl" ? "url" : place);
  return h("div.narrow", card("", form(".stack", fields, label, submit, fieldOf, other)));
}

/** The `{key, isPassword}` of each input in an address. A password is known by its name or its place. */
function keysIn(address) {
  const keys = new Map();
  for (const { 1: key, index } of address.matchAll(PLACEHOLDER)) {
    const [before, rest] = [address.slice(0, index), address.slice(index)];
    const isInLogin = /\/\/[^/@]*:$/.test(before) && /^[^/]*@/.test(rest);
    const parameter = /([\w-]+)=$/.exec(before)?.[1] ?? "";
    keys.set(key, keys.get(key) || isInLogin || isPasswordName(key) || isPasswordName(parameter));
  }
  return Array.from(keys, ([key, isPassword]) => ({ key, isPassword }));
}
