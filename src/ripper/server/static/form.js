// Forms whose faults are shown beside the field at fault, and the one made from an input schema.

import { parse } from "./api.js";
import { busy, h, problem } from "./dom.js";

let fields = 0;

export const isSecret = (schema) => schema.writeOnly || schema.format === "password";

export function field(name, label, control, hint) {
  const id = `field-${(fields += 1)}`;
  Object.assign(control, { id, name });
  const note = hint && h("small", { id: `${id}-hint` }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", { "data-name": name }, h("label", { for: id }, label), control, note);
}

/** A form that calls `submit`. `fieldOf(fault, names)` names the field that a fault belongs to. */
export function form(selector, body, label, submit, fieldOf, ...otherButtons) {
  const button = h("button.primary", label);
  const element = h(`form${selector}`, { novalidate: true }, body, h("div.actions", button, otherButtons));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    clearFaults(element);
    busy(button, () => submit(event.submitter).catch((error) => showFaults(element, error, fieldOf)));
  });
  return element;
}

function clearFaults(element) {
  for (const each of element.querySelectorAll(".problem")) each.remove();
  for (const each of element.querySelectorAll("[aria-invalid]")) each.removeAttribute("aria-invalid");
}

function showFaults(element, error, fieldOf) {
  const byName = new Map([...element.querySelectorAll(".field")].map((each) => [each.dataset.name, each]));
  for (const fault of error.faults?.length ? error.faults : [{ place: "", cause: error.message, cure: "" }]) {
    const home = byName.get(fieldOf(fault, [...byName.keys()]));
    const said = [!home && fault.place && `${fault.place}:`, fault.cause, fault.cure]
      .filter(Boolean)
      .join(" ");
    const note = problem(said[0].toUpperCase() + said.slice(1));
    if (!home) element.lastElementChild.before(note);
    home?.append(note);
    home?.closest("details")?.setAttribute("open", "");
    home?.querySelector("[name]").setAttribute("aria-invalid", "true");
  }
  element.querySelector("[aria-invalid]")?.focus();
}

export function faultIn(place, cause) {
  return Object.assign(new Error(cause), { faults: [{ place, cause, cure: "" }] });
}

export function parseIn(place, text) {
  try {
    return parse(text);
  } catch (error) {
    throw faultIn(place, `this is not JSON: ${error.message}`);
  }
}

/** A form for a service's input. Empty fields are left out, so that the service's defaults apply. */
export function inputForm(schema, label, submit, given = {}) {
  const properties = Object.entries(schema.properties ?? {});
  const required = new Set(Array.isArray(schema.required) ? schema.required : []);
  const controls = properties.map(([name, each]) => [
    name,
    each,
    controlFor(name, each, given[name] ?? each.default),
  ]);
  const body = controls.map(([name, each, { control }]) => {
    const title = [each.title ?? name, required.has(name) && h("em", "required")];
    return field(name, title, control, each.description);
  });
  const free =
    !properties.length &&
    schema.additionalProperties !== false &&
    h("textarea.code", { rows: 3 }, JSON.stringify(given));
  if (free)
    body.push(field("input", "Input", free, "This service has no input schema: give any JSON object."));
  if (!body.length) body.push(h("p.note", "This service takes no input."));
  const read = () => {
    if (free) return parseIn("input", free.value || "{}");
    return Object.fromEntries(controls.map(([name, , each]) => [name, each.read()]));
  };
  const fieldOf = ({ place, cause }, names) =>
    names.find((name) => place === name || `${place.replaceAll("[", ".")}.`.startsWith(`input.${name}.`)) ??
    names.find((name) => cause.includes(`"${name}"`));
  return form(".stack", body, label, async () => submit(read()), fieldOf);
}

function controlFor(name, schema, value) {
  const type = [schema.type].flat().find((each) => each !== "null");
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : null);
  if (choices) {
    const shown = (each) => (typeof each === "string" ? each : JSON.stringify(each));
    const control = h(
      "select",
      h("option", ""),
      choices.map((each) => h("option", { selected: each === value }, shown(each))),
    );
    return { control, read: () => choices[control.selectedIndex - 1] };
  }
  if (type === "integer" || type === "number") {
    const control = h("input", { inputmode: "decimal", value });
    // What is not a number goes as it was typed, for the server to explain.
    const typed = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
    return { control, read: () => (control.value.trim() ? typed(control.value) : undefined) };
  }
  if (type === "array" && schema.items?.type === "string") {
    const control = h(
      "textarea",
      { rows: 3, placeholder: "One on each line" },
      Array.isArray(value) && value.join("\n"),
    );
    return { control, read: () => (control.value ? control.value.split("\n").filter(Boolean) : undefined) };
  }
  if (type === "array" || type === "object" || schema.$ref) {
    const control = h("textarea.code", { rows: 3, placeholder: "JSON" }, JSON.stringify(value));
    return { control, read: () => (control.value.trim() ? parseIn(name, control.value) : undefined) };
  }
  const control = h("input", {
    type: isSecret(schema) ? "password" : "text",
    value,
    placeholder: schema.examples?.[0],
  });
  return { control, read: () => control.value || undefined };
}
