// Editing a step graph. The server checks every change, and what it refuses is shown where it was typed.

import { call, path } from "./api.js";
import { action, card, fill, h, pretty, toast } from "./dom.js";
import { field, form, parseIn } from "./form.js";
import { graphCard } from "./graph.js";

const END = "TERMINATE";

export const hasChanges = () => document.querySelector(".changed") !== null;
export const mayLeave = () => !hasChanges() || confirm("Drop the changes that you have typed?");

/** Edits a saved service: each accepted change is written to its file. */
export function savedEditor(service, graphs, open) {
  const route = (...parts) => path("services", service.name, ...parts);
  const keep = async (change) => {
    await call(...change);
    toast("Saved.");
    const [exported, drawn] = await Promise.all([call("GET", route()), call("GET", route("graph"))]);
    return { service: exported.service, graphs: drawn.graphs };
  };
  return editor({ service, graphs }, open, "Save", {
    update: (_, id, step) => keep(["PUT", route("steps", id), step]),
    add: (_, after, step) => keep(["POST", `${route("steps")}?after=${encodeURIComponent(after)}`, step]),
    remove: (_, id) => keep(["DELETE", route("steps", id)]),
    replace: (whole) => keep(["PUT", route(), whole]),
  });
}

/** Edits a draft, which is in no file. `changed` is called with each accepted version. */
export function draftEditor(draft, changed) {
  const check = async (service, edit) => {
    const checked = await call("POST", "previews", { service, edit });
    changed(checked);
    return checked;
  };
  return editor(draft, draft.service.steps[0].id, "Apply", {
    update: (service, id, step) => check(service, { update: id, step }),
    add: (service, after, step) => check(service, { after, step }),
    remove: (service, id) => check(service, { remove: id }),
    replace: check,
  });
}

function editor(first, firstOpen, label, edits) {
  const [list, drawing] = [h("div.stack"), h("div.beside")];
  const panels = new Map();
  let service;

  function show(version, open) {
    service = version.service;
    // Panels that nothing has changed are kept, with whatever has been typed into them.
    const ids = service.steps.map((step) => step.id);
    const reused = (data, make) => {
      const key = JSON.stringify(data);
      return panels.get(key) ?? panels.set(key, make()).get(key);
    };
    const { steps, ...settings } = service;
    fill(
      list,
      steps.map((step, index) => reused([step, ids], () => stepPanel(step, index, ids))),
      reused(settings, settingsPanel),
    );
    for (const [key, panel] of panels) if (panel.parentNode !== list) panels.delete(key);
    fill(
      drawing,
      graphCard(version.graphs, (id) => reveal(id)?.scrollIntoView({ block: "nearest" })).element,
    );
    reveal(open);
  }

  function reveal(id) {
    const panel = [...list.children].find((each) => id && each.dataset.step === id);
    panel?.setAttribute("open", "");
    return panel;
  }

  function stepPanel(step, index, ids) {
    const save = async (values) => {
      const version = await edits.update(service, step.id, values);
      panel.classList.remove("changed");
      show(version, values.id);
    };
    const remove = async () =>
      confirm(`Remove the step "${step.id}"?`) && show(await edits.remove(service, step.id));
    const buttons = [
      action("", "Add a step after", () => panel.after(newPanel(step, ids))),
      action(".danger", "Remove", remove),
    ];
    const leads = `${step.onSuccess ?? END} / ${step.onFailure ?? END}`;
    const title = h(
      "summary",
      h("span.number", index + 1),
      h("strong", step.name || step.id),
      h("code.note", `→ ${leads}`),
    );
    const panel = h(
      "details.card.panel",
      { "data-step": step.id },
      title,
      stepForm(step, ids, label, save, buttons),
    );
    return panel;
  }

  function newPanel(before, ids) {
    const blank = { id: "", script: "return __lastResult__;", onSuccess: before.onSuccess };
    const add = async (values) => {
      const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
      show(await edits.add(service, before.id, given), values.id);
    };
    const panel = card(
      `New step after "${before.id}"`,
      stepForm(
        blank,
        ids,
        "Add",
        add,
        action("", "Cancel", () => panel.remove()),
      ),
    );
    return panel;
  }

  function settingsPanel() {
    const save = async (settings) => {
      show(await edits.replace({ ...service, ...settings }));
      panel.classList.remove("changed");
    };
    const panel = h(
      "details.card.panel",
      h("summary", h("strong", "Address, schemas and settings")),
      settingsForm(service, label, save),
    );
    return panel;
  }

  show(first, firstOpen);
  list.addEventListener("input", ({ target }) => target.closest(".card").classList.add("changed"));
  return h("div.columns", list, drawing);
}

function stepForm(step, ids, label, save, buttons) {
  const text = (name) => h("input", { value: step[name], spellcheck: "false" });
  const number = (name, placeholder) => h("input", { value: step[name], inputmode: "numeric", placeholder });
  const targets = [...ids.filter((id) => id !== step.id), END];
  const edge = (name) =>
    h(
      "select",
      targets.map((id) => h("option", { value: id, selected: id === (step[name] ?? END) }, id)),
    );
  const code = (name, rows) =>
    h("textarea.code", { rows, spellcheck: "false", autocapitalize: "off" }, step[name]);
  const body = [
    h("div.pair", field("id", "Id", text("id")), field("name", "Name", text("name"))),
    field("script", "Script", code("script", 6)),
    h(
      "div.pair",
      field("onSuccess", "On success", edge("onSuccess")),
      field("onFailure", "On failure", edge("onFailure")),
    ),
    field(
      "condition",
      "Condition",
      text("condition"),
      "Evaluated in the page. If false, the step is skipped.",
    ),
    h(
      "div.pair",
      field("maxIterations", "Tries", number("maxIterations", "1"), "Above 1, {done: false} runs it again."),
      field("intervalMs", "Between tries, ms", number("intervalMs", "250")),
    ),
  ];
  const read = ([name, value]) => {
    if (name === "id" || name === "script") return [name, value];
    const isNumber = (name === "maxIterations" || name === "intervalMs") && /^-?\d+$/.test(value);
    return [name, isNumber ? Number(value) : value || null];
  };
  const submit = async () => {
    const values = Object.fromEntries([...new FormData(element)].map(read));
    const { script, condition } = values;
    if (script !== step.script || condition !== (step.condition ?? null))
      await checkCode({ script, condition });
    await save(values);
  };
  const element = form(".stack", body, label, submit, fieldOf, buttons);
  return element;

  function fieldOf({ place, cause }, names) {
    const about = /^step "(.*?)"/.exec(place)?.[1];
    if (about && ![step.id, element.elements.id.value].includes(about)) return undefined;
    return (
      names.find((name) => place.split(": ").includes(name)) ??
      names.find((name) => new RegExp(`\\b${name}\\b`).test(cause))
    );
  }
}

/** A server with no browser cannot check code, but can still save it. */
async function checkCode(code) {
  try {
    await call("POST", "checks", code);
  } catch (error) {
    if (error.status !== 503) throw error;
  }
}

function settingsForm(service, label, save) {
  const objects = { inputSchema: "Input schema", outputSchema: "Output schema", config: "Config" };
  const area = (name) =>
    h("textarea.code", { rows: 3, spellcheck: "false" }, service[name] && pretty(service[name]));
  const body = [
    field("description", "Description", h("input", { value: service.description })),
    field(
      "targetUrl",
      "Address",
      h("input", { value: service.targetUrl }),
      "{{name}} is filled from the input.",
    ),
    Object.entries(objects).map(([name, title]) => field(name, title, area(name))),
  ];
  const read = ([name, text]) => [
    name,
    text.trim() ? (name in objects ? parseIn(name, text) : text) : undefined,
  ];
  const fieldOf = ({ place, cause }, names) =>
    names.find((name) => place.startsWith(name) || cause.includes(`"${name}"`));
  const element = form(
    ".stack",
    body,
    label,
    async () => save(Object.fromEntries([...new FormData(element)].map(read))),
    fieldOf,
  );
  return element;
}
