// Single values, as JSON or in a cell. What is too long to show at once says so, and opens on request.

import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { pretty, stringify } from "./json.js";

const CHARACTERS_IN_BLOCK = 20000;
const CHARACTERS_IN_CELL = 120;
const MISSING = "missing";
// Text that would pass for something else, or for nothing, is shown in quotation marks.
const MISLEADING = new RegExp(`^\\s*(|null|true|false|${MISSING}|"\\s*")\\s*$`);

export const json = (value) => block(pretty(value ?? null));
export const block = (text) => h("pre", { tabindex: 0 }, folded(text, CHARACTERS_IN_BLOCK));
export const plainly = (text) => (MISLEADING.test(text) ? stringify(text) : text);

/** A table's cell. `undefined` stands for a field that the record does not have. */
export function cell(value) {
  if (value === undefined) return h("td.none", MISSING);
  if (typeof value === "string") return h("td", folded(plainly(value), CHARACTERS_IN_CELL));
  return h("td.literal", folded(stringify(value), CHARACTERS_IN_CELL));
}

/** `text`, or its first `most` characters and a button for the rest. */
export function folded(text, most) {
  if (text.length <= most * 1.25) return text;
  const start = `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…`;
  const length = text.length - (text.match(/[\udc00-\udfff]/g)?.length ?? 0);
  const [shown, button] = [h("span"), h("button.more", { type: "button" })];
  const show = (whole) => {
    fill(shown, whole ? text : start);
    fill(button, whole ? "Show less" : `Show all ${counted(length, "character")}`);
    button.setAttribute("aria-expanded", whole);
    button.onclick = () => show(!whole);
  };
  show(false);
  return [shown, button];
}

/** Buttons that choose between `views`, each a function that gives its content. */
export function switcher(views, beside) {
  const body = h("div.stack");
  const choose = (name) => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.textContent === name);
    fill(body, views[name]());
  };
  const buttons = Object.keys(views).map((name) =>
    h("button", { type: "button", onclick: () => choose(name) }, name),
  );
  choose(buttons[0].textContent);
  return h("div.stack", h("div.bar", h("div.switch", buttons), beside), body);
}
