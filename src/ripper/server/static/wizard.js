// A new step graph in four stages: describe it, review its steps, test it, save it.

import { link } from "./address.js";
import { call, follow, get, isOver, path } from "./api.js";
import { describeStage } from "./describe.js";
import { action, announce, card, fill, h, toast } from "./dom.js";
import { draftOf, NEW } from "./drafts.js";
import { editor } from "./editor.js";
import { faultIn, field, form } from "./form.js";
import { inputForm } from "./input.js";
import { cancelButton, jobPanel } from "./job.js";
import { stringify } from "./json.js";
import { keptInput } from "./kept-input.js";
import { isEmpty } from "./typed.js";
import { unsavedBar } from "./unsaved.js";
import { create, preview } from "./versions.js";

const STAGES = ["Describe", "Review", "Test", "Save"];
const [DESCRIBE, REVIEW, TEST, SAVE] = STAGES.keys();

// The draft of New.
const BLANK = {
  stage: DESCRIBE,
  url: "",
  description: "",
  writing: null, // the id of the job in which the model is writing the steps
  asked: "", // the address that the model was given
  version: null, // {service, inputSchema, graphs}, as the server last checked it
  typed: {}, // what is typed in Review and not yet applied
  trial: null, // the latest test: {jobId, tested, isPassed}, where `tested` is the step graph as text
  name: null,
};

export function wizardView({ model }, signal) {
  const draft = draftOf(NEW);
  const kept = keptInput(NEW);
  const [stages, body] = [h("ol.stages"), h("div.stack")];
  const state = () => draft.value ?? BLANK;
  let forms; // the editor of Review
  let leavingStage = new AbortController();

  function remember(changes) {
    const now = { ...state(), ...changes };
    const value = now.url || now.description || now.version ? now : null;
    if (stringify(value) !== stringify(draft.value)) draft.value = value;
  }

  function go(stage) {
    const takesFocus = body.isConnected && !document.activeElement.closest("nav, .stages");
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
    if (!takesFocus) return;
    scrollTo(0, 0);
    body.querySelector("input, textarea, select, summary, button").focus();
    announce(`Stage ${stage + 1} of ${STAGES.length}: ${STAGES[stage]}`);
  }

  function describe(shown) {
    return describeStage({ model, state, remember, kept, done: () => go(REVIEW) }, shown);
  }

  function review() {
    const write = (version, typed) => {
      const { targetUrl } = version.service;
      const isMoved = targetUrl !== state().version.service.targetUrl;
      // Steps that are being edited are no longer the model's to replace.
      remember({ version, typed, writing: null, ...(isMoved && { url: targetUrl }) });
    };
    const apply = async ({ service }, edit) => {
      const version = await preview(service, edit);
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

  function noteOutcome({ id, health }) {
    const isPassed = health?.state === "good";
    if (state().trial?.jobId === id) remember({ trial: { ...state().trial, isPassed } });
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
    const input = inputForm(inputSchema, "Run the test", run, {}, { kept, keepsSecrets: true });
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
    const showOutcome = () => (untested.hidden = Boolean(trial()?.isPassed));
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
      await saveAsNew({ ...service, name: chosen });
      if (state().version?.service === service && !unapplied()) draft.value = null;
      kept.reset();
      if (!signal.aborted) location.hash = link("services", chosen);
    };
    const fields = [field("name", "Name", name), untested, unapplied()];
    const fieldOf = ({ place }) => place;
    return h("div.narrow", card("", form(".stack", fields, "Save the service", store, fieldOf)));
  }

  const bar = unsavedBar(draft, signal, "What you type is kept until you save or discard it.", () => {
    kept.reset();
    go(state().stage);
  });
  go(state().stage);
  return [h("header.top", h("div", h("h1", "New step graph"))), bar, stages, body];
}

async function saveAsNew(service) {
  const { isSaved } = await create(service).catch((error) => {
    throw error.status === 409 ? faultIn("name", error.message) : error;
  });
  if (!isSaved) throw faultIn("name", "another service has this name. Choose another.");
}

/** The server deletes old jobs, and a draft may outlast its test. */
function unlessDeleted(error) {
  if (error.status !== 404) toast(error.message);
}
