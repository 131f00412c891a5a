// Forms whose faults are shown beside the field at fault.

import { busy, h, problem } from "./dom.js";

let fields = 0;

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
    busy(button, async () => {
      clearFaults(element);
      await submit(event.submitter).catch((error) => showFaults(element, error, fieldOf));
    });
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
    const note = problem(asSentence(said));
    if (!home) element.lastElementChild.before(note);
    home?.append(note);
    home?.closest("details")?.setAttribute("open", "");
    home?.querySelector("[name]").setAttribute("aria-invalid", "true");
  }
  element.querySelector("[aria-invalid]")?.focus();
}

/** Start with a capital, unless the first word is a name such as "shop.example" or "maxIterations". */
const asSentence = (text) => text.replace(/^[a-z](?=[a-z]*,? )/, (letter) => letter.toUpperCase());

export function faultIn(place, cause) {
  return Object.assign(new Error(cause), { faults: [{ place, cause, cure: "" }] });
}
