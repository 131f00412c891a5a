// The forms that edit a step graph. The server checks every change, and what it refuses is shown in place.
//
// The forms hold nothing of their own: each keystroke goes to the host's draft, and they are drawn from it.

import { showAgain } from "./address.js";
import { call } from "./api.js";
import { action, fill, h, toast } from "./dom.js";
import { findBy, focusSummary, openDetails, signatureOf } from "./focus.js";
import { form } from "./form.js";
import { graphCard } from "./graph.js";
import { settingsFieldOf, settingsFields, stepFieldOf, stepFields, withStepNamed } from "./step-fields.js";
import {
  carried,
  changed,
  END,
  partOf,
  SETTINGS,
  stepKey,
  valuesOf,
  withNewStep,
  without,
  withText,
} from "./typed.js";

/**
 * The host keeps the step graph, and is either a saved service or New. It has:
 * - `label`, the word for accepting a change;
 * - `read()`, which gives `{version, typed}`, and `write(version, typed)`. A version has `service`;
 * - `apply(version, edit, key)`, which gives the next version, or null if the host has something to ask first.
 *   An edit is `{update, step}`, `{after, step}`, `{remove}` or `{whole}`, and `key` is its form's;
 * - `graphs()`, the drawings of the present version.
 */
export function editor(host, firstOpen) {
  const [list, drawing] = [h("div.stack"), h("div.beside")];
  const panelOf = (key) => [...list.children].find((each) => each.dataset.id === key);
  const now = () => ({ service: host.read().version.service, typed: host.read().typed });
  const retype = (change) => host.write(host.read().version, change(now()));
  const settled = () => lastEdit.catch(() => {}); // an edit's own form shows its fault
  let lastEdit = Promise.resolve();

  function redraw(reveal) {
    const { service, typed } = now();
    const following = (id) => Object.keys(typed).filter((key) => typed[key].after === id);
    const keys = [...service.steps.flatMap(({ id }) => [stepKey(id), ...following(id)]), SETTINGS];
    const isOpen = (key) => key === reveal || (panelOf(key)?.open ?? key in typed);
    const panels = keys.map((key) => panel(key, isOpen(key)));
    const active = document.activeElement;
    const [place, signature] = [
      [...list.children].findIndex((each) => each.contains(active)),
      signatureOf(active),
    ];
    fill(list, panels);
    // The control has no successor if its step was removed, renamed or added, or its changes were discarded.
    if (place >= 0 && !findBy(signature, list)?.checkVisibility())
      focusSummary(panelOf(reveal) ?? panels[place] ?? panels.at(-1));
  }

  async function drawGraph() {
    const choose = (id) => openDetails(panelOf(stepKey(id)));
    const graphs = await Promise.resolve(host.graphs()).catch(() => []);
    fill(drawing, graphs.length > 0 && graphCard(graphs, choose).element);
  }

  function panel(key, open) {
    const { service, typed } = now();
    const { after, fields = {} } = typed[key] ?? {};
    const part = partOf(service, typed, key);
    const isNew = after !== undefined;
    const isStep = !isNew && key !== SETTINGS;
    const discard = () => {
      retype(({ typed }) => without(typed, key));
      redraw(key);
    };
    const addAfter = () => {
      retype(({ typed }) => withNewStep(typed, part.id));
      redraw();
      panelOf(Object.keys(now().typed).at(-1)).querySelector("input").focus();
    };
    const remove = h("button.danger", "Remove");
    const buttons = [
      action(".if-unsaved", "Discard", discard),
      isStep && [action("", "Add a step after", addAfter), remove],
    ];
    // One edit at a time, so that each starts from the version that the last one made.
    const submit = (submitter) =>
      (lastEdit = settled().then(() => (submitter === remove ? removeStep(key) : accept(key))));
    const fieldOf = (fault, names) =>
      key === SETTINGS
        ? settingsFieldOf(fault, names)
        : stepFieldOf(part, now().typed[key]?.fields ?? {}, fault, names);
    const body = key === SETTINGS ? settingsFields(service, fields) : stepFields(part, fields, service);
    const title = isNew
      ? `New step after "${after}"`
      : isStep
        ? part.name || part.id
        : "Address, schemas and settings";
    const element = h(
      "details.card.panel",
      { open, "data-id": key, "data-step": isStep && part.id },
      h(
        "summary",
        isStep && h("span.number", service.steps.indexOf(part) + 1),
        h("strong", title),
        h("span.tag.draft.if-unsaved", "unsaved"),
        h("code.note", isStep && `→ ${part.onSuccess || END} / ${part.onFailure || END}`),
      ),
      form(".stack", body, isNew ? "Add" : host.label, submit, fieldOf, buttons),
    );
    const mark = () => element.classList.toggle("changed", key in now().typed);
    element.addEventListener("input", ({ target }) => {
      retype(({ service, typed }) => withText(typed, service, key, target.name, target.value));
      mark();
    });
    mark();
    return element;
  }

  async function accept(key) {
    const { service, typed } = now();
    if (!(key in typed)) return toast("Nothing has changed here.");
    const { after, fields } = typed[key];
    const part = partOf(service, typed, key);
    const values = valuesOf(fields, part);
    const whole = changed(part, values);
    if (key !== SETTINGS && ("script" in values || "condition" in values)) await checkCode(whole);
    const stepEdit = after === undefined ? { update: part.id, step: values } : { after, step: whole };
    const version = await apply(key === SETTINGS ? { whole } : stepEdit, key);
    if (!version) return;
    const home = key === SETTINGS ? key : stepKey(whole.id);
    const renames = new Map("update" in stepEdit && key !== SETTINGS ? [[part.id, whole.id]] : []);
    // What was typed here while the server was answering is still unsaved.
    let rest = carried(without(now().typed, key), service, version.service, renames);
    for (const [name, text] of Object.entries(now().typed[key]?.fields ?? {}))
      if (text !== fields[name]) rest = withText(rest, version.service, home, name, text);
    moveTo(version, rest, home);
  }

  async function removeStep(key) {
    const { service, typed } = now();
    const { id } = partOf(service, typed, key);
    if (!confirm(`Remove the step "${id}"${key in typed ? ", and what you have typed in it" : ""}?`)) return;
    const version = await apply({ remove: id }, key);
    if (version) moveTo(version, carried(without(now().typed, key), service, version.service, new Map()));
  }

  async function apply(edit, key) {
    try {
      return await host.apply(host.read().version, edit, key);
    } catch (error) {
      throw Object.assign(error, { faults: error.faults?.map(withStepNamed) });
    }
  }

  function submitForm(key) {
    if (!(key in now().typed)) return;
    panelOf(key).open = true;
    panelOf(key).querySelector("form").requestSubmit();
  }

  function moveTo(version, typed, reveal) {
    host.write(version, typed);
    if (list.isConnected) {
      redraw(reveal);
      drawGraph();
    } else if (document.querySelector(".panel")) {
      showAgain(); // the user left while the server answered, and came back to forms of the version before
    }
  }

  redraw(firstOpen && stepKey(firstOpen));
  drawGraph();
  return {
    element: h("div.columns", list, drawing),
    /** Show the host's state again, and submit the form under `key` if that is given and has changes. */
    refresh(key) {
      redraw(key);
      drawGraph();
      focusSummary(panelOf(key) ?? list.firstChild);
      submitForm(key);
    },
    /** Resolves when no edit is under way. */
    settled,
    /** Submit each form that has changes, in turn. Resolves to false at the first that is refused. */
    async acceptAll() {
      await settled();
      for (const key of Object.keys(now().typed)) {
        submitForm(key);
        await settled();
        if (key in now().typed) return false;
      }
      return true;
    },
  };
}

/** A server with no browser cannot check code, but can still save it. */
async function checkCode({ script, condition }) {
  try {
    await call("POST", "checks", { script, condition });
  } catch (error) {
    if (error.status !== 503) throw error;
  }
}
