// A new step graph in four stages: describe it, review its steps, test it, save it.

import { call, follow, get, isOver, path } from "./api.js";
import { action, card, fill, h, link, watching } from "./dom.js";
import { draftEditor, mayLeave } from "./editor.js";
import { faultIn, field, form, inputForm } from "./form.js";
import { cancelButton, jobPanel } from "./job.js";

const STAGES = ["Describe", "Review", "Test", "Save"];
const KEPT = "ripper-wizard";

export function wizardView({ services, model }, signal) {
  // Kept in the tab, so that a look at another page loses nothing.
  const state = JSON.parse(sessionStorage.getItem(KEPT)) ?? { stage: 0, url: "", description: "" };
  const remember = (changes) => sessionStorage.setItem(KEPT, JSON.stringify(Object.assign(state, changes)));
  const [stages, body] = [h("ol.stages"), h("div.stack")];
  const next = (label) => action(".primary", label, () => go(state.stage + 1));
  const revised = (draft) => remember({ draft, passed: false });

  function go(stage) {
    if (!mayLeave()) return;
    remember({ stage });
    const button = (title, index) =>
      h(
        "button",
        {
          "aria-current": index === stage && "step",
          disabled: index > 0 && !state.draft,
          onclick: () => go(index),
        },
        h("span.number", index + 1),
        title,
      );
    fill(
      stages,
      STAGES.map((title, index) => h("li", button(title, index))),
    );
    fill(body, [describe, review, test, save][stage]());
  }

  function describe() {
    const url = h("input", {
      value: state.url,
      placeholder: "https://shop.example/search?q={{query}}",
      inputmode: "url",
    });
    const wish = h(
      "textarea",
      { rows: 4, placeholder: "Each product's name and price, from every page of results." },
      state.description,
    );
    const working = h("div.stack");
    const examples = h("div.pair");
    const example = (key) =>
      field(`input.${key}`, `A ${key} to try`, h("input", { "data-key": key, value: state.input?.[key] }));
    const showExamples = watching(examples, (keys) => keys.map(example));
    const readUrl = () =>
      showExamples([...new Set([...url.value.matchAll(/\{\{\s*(\w+)\s*\}\}/g)].map((match) => match[1]))]);
    url.addEventListener("input", readUrl);
    readUrl();
    const start = async (service) => {
      revised(await call("POST", "previews", { service }));
      go(1);
    };
    const write = async (submitter) => {
      remember({ url: url.value.trim(), description: wish.value });
      if (!model || submitter === byHand) return start(blank(state.url));
      const input = Object.fromEntries(
        [...examples.querySelectorAll("input")].map((each) => [each.dataset.key, each.value]),
      );
      remember({ input });
      const { jobId } = await call("POST", "drafts", {
        url: state.url,
        description: state.description,
        input,
      });
      const note = h("span.note");
      const tell = (now) => fill(note, now.progress?.note ?? `Waiting for ${model}.`);
      fill(working, h("progress"), h("div.bar", note, cancelButton(jobId)));
      const job = await follow(jobId, signal, tell).finally(() => fill(working));
      if (job?.status === "failed") throw new Error(job.error);
      if (job?.status === "completed") await start(job.result.service);
    };
    const byHand = h("button", { name: "byHand" }, "Write them myself");
    const fields = [
      field("url", "Page", url, "Write {{name}} for a part that each job fills from its input."),
      model && examples,
      model && field("description", "What do you want from it?", wish),
      !model &&
        h(
          "p.note",
          "To have a model write the steps, start the server with RIPPER_MODEL and OPENAI_BASE_URL set.",
        ),
      working,
    ];
    const fieldOf = ({ place }) => (place === "targetUrl" ? "url" : place);
    return h(
      "div.narrow",
      card("", form(".stack", fields, model ? "Write the steps" : "Start", write, fieldOf, model && byHand)),
    );
  }

  function review() {
    return [draftEditor(state.draft, revised), h("div.actions", next("Next: test"))];
  }

  function test() {
    const { service, inputSchema, graphs } = state.draft;
    const [outcome, buttons] = [h("div"), h("div.actions", next("Next: save"))];
    const run = async (input) => {
      remember({ input });
      const { jobId } = await call("POST", "trials", { service, input });
      const { job } = await get(path("jobs", jobId));
      const cancel = buttons.appendChild(cancelButton(jobId));
      const changed = (now) => {
        if (isOver(now)) cancel.remove();
        remember({ passed: now.status === "completed" });
      };
      fill(outcome, jobPanel(job, graphs, signal, changed));
    };
    return [card("Input", inputForm(inputSchema, "Run the test", run, state.input)), outcome, buttons];
  }

  function save() {
    const name = h("input", { value: state.draft.service.name });
    const store = async () => {
      const chosen = name.value.trim();
      if (!chosen) throw faultIn("name", "give it a name.");
      if (chosen.includes("/")) throw faultIn("name", 'a name cannot hold "/".');
      if (services.some((each) => each.name === chosen))
        throw faultIn("name", "another service has this name.");
      await call("PUT", path("services", chosen), { ...state.draft.service, name: chosen });
      sessionStorage.removeItem(KEPT);
      location.hash = link("services", chosen);
    };
    const fields = [
      field("name", "Name", name),
      !state.passed && h("p.notice", "This version has not passed a test."),
    ];
    return h(
      "div.narrow",
      card(
        "",
        form(".stack", fields, "Save the service", store, () => "name"),
      ),
    );
  }

  go(state.stage);
  return [h("header.top", h("div", h("h1", "New step graph"))), stages, body];
}

function blank(targetUrl) {
  const script = 'return {heading: await $extract("h1")};';
  const step = { id: "read", name: "Read the page", script, onSuccess: "TERMINATE", onFailure: "TERMINATE" };
  return { name: "untitled", targetUrl, steps: [step] };
}
