// Results: a table where they are a list of records, and JSON otherwise.

import { isRecord } from "./api.js";
import { counted, fill, h, pretty } from "./dom.js";

const MAX_ROWS = 100;
const MAX_COLUMNS = 12;
const MAX_CHARACTERS = 20000;

const isRows = (value) => Array.isArray(value) && value.length > 0 && value.every(isRecord);
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

export const json = (value) => h("pre", { tabindex: 0 }, clipped(pretty(value ?? null), MAX_CHARACTERS));

export function valueView(value) {
  const lists = isRecord(value) ? Object.keys(value).filter((name) => isRows(value[name])) : [];
  if (!isRows(value) && lists.length !== 1) return json(value);
  const { [lists[0]]: rows, ...others } = lists.length ? value : { undefined: value };
  const views = {
    Table: () => [table(rows), Object.keys(others).length > 0 && json(others)],
    JSON: () => json(value),
  };
  return switcher(views, h("span.note", counted(rows.length, "row")));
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

function table(all) {
  const rows = all.slice(0, MAX_ROWS);
  const columns = [...new Set(rows.flatMap(Object.keys))].slice(0, MAX_COLUMNS);
  const cell = (value) => {
    if (value == null) return h("td.none", "null");
    return h("td", clipped(typeof value === "string" ? value : JSON.stringify(value), 300));
  };
  const line = (row) =>
    h(
      "tr",
      columns.map((name) => cell(Object.hasOwn(row, name) ? row[name] : null)),
    );
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((name) => h("th", name)),
    ),
  );
  return h("div.scroll.data", { tabindex: 0 }, h("table", head, h("tbody", rows.map(line))));
}
