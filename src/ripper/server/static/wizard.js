// A new step graph in four stages: describe it, review its steps, test it, save it.

import { call, follow, get, isOver, path, stringify } from "./api.js";
import { describeStage } from "./describe.js";
import { action, card, fill, h, link, toast } from "./dom.js";
import { draftOf, NEW } from "./drafts.js";
import { editor } from "./editor.js";
import { faultIn, field, form } from "./form.js";
import { inputForm } from "./input.js";
import { cancelButton, jobPanel } from "./job.js";
import { forgetInput, keepInput, storable } from "./test-input.js";
import { isEmpty } from "./typed.js";
import { unsavedBar } from "./unsaved.js";

const STAGES = ["Describe", "Review", "Test", "Save"];
const [DESCRIBE, REVIEW, TEST, SAVE] = STAGES.keys();

// The draft of New.
const BLANK = {
  stage: DESCRIBE,
  url: "",
  description: "",
  input: {}, // the texts of the test input, without passwords
  writing: null, // the id of the job in which the model is writing the steps
  asked: "", // the address that the model was given
  version: null, // {service, inputSchema, graphs}, as the server last checked it
  typed: {}, // what is typed in Review and not yet applied
  trial: null, // the latest test: {jobId, tested, status}, where `tested` is the step graph as text
  name: null,
};

export function wizardView({ model }, signal) {
  const draft = draftOf(NEW);
  const [stages, body] = [h("ol.stages"), h("div.stack")];
  const state = () => draft.value ?? BLANK;
  let forms; // the editor of Review
  let leavingStage = new AbortController();

  function remember(changes) {
    const now = { ...state(), ...changes };
    now.input = storable(now.input, now.version?.inputSchema);
    const value = now.url || now.description || now.version ? now : null;
    if (stringify(value) !== stringify(draft.value)) draft.value = value;
  }

  const keepingInput = (element) =>
    keepInput(
      element,
      () => state().input,
      (input) => remember({ input }),
    );

  function go(stage) {
    remember({ stage });
    leavingStage.abort();
    leavingStage = new AbortController();
    const button = (title, index) =>
      h(
        "button",
        {
          "aria-current": index === stage && "step",
          disabled: index > DESCRIBE && !state().version,
          onclick: () => (forms ? forms.settled().then(() => go(index)) : go(index)),
        },
        h("span.number", index + 1),
        title,
      );
    fill(
      stages,
      STAGES.map((title, index) => h("li", button(title, index))),
    );
    fill(body, [describe, review, test, save][stage](AbortSignal.any([signal, leavingStage.signal])));
  }

  function describe(shown) {
    return describeStage({ model, state, remember, keepingInput, done: () => go(REVIEW) }, shown);
  }

  function review() {
    const write = (version, typed) => {
      const { targetUrl } = version.service;
      const isMoved = targetUrl !== state().version.service.targetUrl;
      // Steps that are being edited are no longer the model's to replace.
      remember({ version, typed, writing: null, ...(isMoved && { url: targetUrl }) });
    };
    const apply = async ({ service }, { whole, ...edit }) => {
      const version = await call("POST", "previews", whole ? { service: whole } : { service, edit });
      const isStillWanted = state().version?.service === service;
      return isStillWanted ? version : null;
    };
    const host = { label: "Apply", read: state, write, apply, graphs: () => state().version.graphs };
    forms = editor(host, state().version.service.steps[0].id);
    const onward = async () => (await forms.acceptAll()) && go(TEST);
    return [forms.element, h("div.actions", action(".primary", "Next: test", onward))];
  }

  /** What was typed and is not part of the version that is tested and saved, as a notice. */
  function unapplied() {
    const { typed, url, version } = state();
    const notice = (text, stage) =>
      h(
        "div.bar.notice",
        h("span", text),
        action("", `Back to ${STAGES[stage]}`, () => go(stage)),
      );
    if (!isEmpty(typed)) return notice("What you typed in Review is not applied yet.", REVIEW);
    const isMoved = url.trim() !== version.service.targetUrl.trim();
    return isMoved && notice("The address that you typed in Describe is not applied yet.", DESCRIBE);
  }

  /** The latest test, if it was of the present version. */
  function trial() {
    const { trial, version } = state();
    return trial && trial.tested === stringify(version.service) ? trial : null;
  }

  function noteOutcome({ id, status }) {
    if (state().trial?.jobId === id) remember({ trial: { ...state().trial, status } });
  }

  function test(shown) {
    const { service, inputSchema, graphs } = state().version;
    const [outcome, cancel] = [h("div"), h("span")];
    let leavingJob = new AbortController();
    const show = async (jobId) => {
      leavingJob.abort();
      leavingJob = new AbortController();
      const watched = AbortSignal.any([shown, leavingJob.signal]);
      const { job } = await get(path("jobs", jobId));
      if (watched.aborted) return;
      fill(cancel, cancelButton(jobId));
      const changed = (now) => {
        if (isOver(now)) fill(cancel);
        noteOutcome(now);
      };
      fill(outcome, jobPanel(job, graphs, watched, changed));
    };
    const run = async (input) => {
      const { jobId } = await call("POST", "trials", { service, input });
      if (state().version?.service === service) remember({ trial: { jobId, tested: stringify(service) } });
      await show(jobId);
    };
    if (trial()) show(trial().jobId).catch(unlessDeleted);
    const input = keepingInput(inputForm(inputSchema, "Run the test", run));
    return [
      unapplied(),
      card("Input", input),
      outcome,
      h(
        "div.actions",
        action(".primary", "Next: save", () => go(SAVE)),
        cancel,
      ),
    ];
  }

  function save(shown) {
    const { service } = state().version;
    const name = h("input", { value: state().name ?? service.name });
    name.addEventListener("input", () => remember({ name: name.value }));
    const untested = h("p.notice", "This version has not passed a test.");
    const showOutcome = () => (untested.hidden = trial()?.status === "completed");
    showOutcome();
    if (trial() && !untested.hidden)
      follow(trial().jobId, shown, (job) => {
        noteOutcome(job);
        showOutcome();
      }).catch(unlessDeleted);
    const store = async () => {
      const chosen = name.value.trim();
      if (unapplied()) throw new Error("Apply or discard what you typed first, so that it is not lost.");
      if (!chosen) throw faultIn("name", "give it a name.");
      if (chosen.includes("/")) throw faultIn("name", 'a name cannot hold "/".');
      await create({ ...service, name: chosen });
      if (state().version?.service === service && !unapplied()) draft.value = null;
      forgetInput();
      if (!signal.aborted) location.hash = link("services", chosen);
    };
    const fields = [field("name", "Name", name), untested, unapplied()];
    const fieldOf = ({ place }) => place;
    return h("div.narrow", card("", form(".stack", fields, "Save the service", store, fieldOf)));
  }

  const bar = unsavedBar(draft, signal, "What you type is kept until you save or discard it.", () => {
    forgetInput();
    go(state().stage);
  });
  go(state().stage);
  return [h("header.top", h("div", h("h1", "New step graph"))), bar, stages, body];
}

/** Save a step graph, unless the server has a service of its name. */
async function create(service) {
  try {
    await call("PUT", path("services", service.name), service, { "If-None-Match": "*" });
  } catch (error) {
    if (error.status === 412) throw faultIn("name", "another service has this name. Choose another.");
    throw error.status === 409 ? faultIn("name", error.message) : error;
  }
}

/** The server deletes old jobs, and a draft may outlast its test. */
function unlessDeleted(error) {
  if (error.status !== 404) toast(error.message);
}
