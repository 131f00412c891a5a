// The fields of a step and of a step graph's settings, and which of them a fault belongs to.

import { h } from "./dom.js";
import { field } from "./form.js";
import { EDGES, END, OBJECTS, textOf } from "./typed.js";

export const LABELS = new Map([
  ["id", "Id"],
  ["name", "Name"],
  ["script", "Script"],
  ["onSuccess", "On success"],
  ["onFailure", "On failure"],
  ["condition", "Condition"],
  ["maxIterations", "Tries"],
  ["intervalMs", "Between tries, ms"],
  ["description", "Description"],
  ["targetUrl", "Address"],
  ["inputSchema", "Input schema"],
  ["outputSchema", "Output schema"],
  ["config", "Config"],
]);

const EXACT = { spellcheck: "false", autocapitalize: "off" };
// The server's words for a step that is cut off from the first step, or from the end.
const CUT_OFF = /^(it is an orphan|no path leads)/;

/** Makers of fields, which show what `fields` has typed, or else the value in `part`. */
function fieldsOf(part, fields) {
  const text = (name) => fields[name] ?? textOf(name, part[name]);
  const labelled = (name, control, hint) => field(name, LABELS.get(name), control, hint);
  const area = (name, selector, rows, hint) =>
    labelled(name, h(`textarea${selector}`, { rows, ...EXACT }, text(name)), hint);
  // An <input> would drop a value's line breaks.
  const line = (name, attributes, hint) =>
    text(name).includes("\n")
      ? area(name, ".short", 2, hint)
      : labelled(name, h("input", { value: text(name), ...EXACT, ...attributes }), hint);
  const choice = (name, options) => {
    const option = (value) => h("option", { value, selected: value === text(name) }, value);
    return labelled(name, h("select", [...new Set([...options, text(name)])].map(option)));
  };
  return { area, line, choice };
}

export function stepFields(step, fields, service) {
  const { area, line, choice } = fieldsOf(step, fields);
  const targets = [...service.steps.map(({ id }) => id).filter((id) => id !== step.id), END];
  const number = (name, placeholder, hint) => line(name, { inputmode: "numeric", placeholder }, hint);
  return [
    h("div.pair", line("id"), line("name")),
    area("script", ".code", 6),
    h(
      "div.pair",
      EDGES.map((edge) => choice(edge, targets)),
    ),
    area("condition", ".code.short", 1, "Evaluated in the page. If false, the step is skipped."),
    h(
      "div.pair",
      number("maxIterations", "1", "Above 1, {done: false} runs it again."),
      number("intervalMs", "250"),
    ),
  ];
}

export function settingsFields(service, fields) {
  const { area, line } = fieldsOf(service, fields);
  return [
    line("description", { spellcheck: "true", autocapitalize: null }),
    line("targetUrl", {}, "{{name}} is filled from the input."),
    OBJECTS.map((name) => area(name, ".code", 3)),
  ];
}

export const settingsFieldOf = ({ place, cause }, names) =>
  names.find((name) => place.startsWith(name) || cause.includes(`"${name}"`));

/** The field of `step`'s form that a fault belongs to, when `fields` were typed in it. */
export function stepFieldOf(step, fields, fault, names) {
  const about = stepIn(fault.place);
  if (fault.isCutOff) {
    // Whichever step is cut off, it is an edge of this one that did it.
    const moved = EDGES.filter((edge) => edge in fields);
    const suspects = moved.length ? moved : EDGES;
    return (
      suspects.find((edge) => step[edge] === about) ??
      suspects.find((edge) => (fields[edge] ?? step[edge] ?? END) !== END) ??
      suspects[0]
    );
  }
  if (about !== undefined && about !== step.id && about !== fields.id) return undefined;
  const beyondStep = fault.place.replace(STEP, "").split(": ");
  const unquoted = fault.cause.replace(/"(.*?)"/g, (quoted, text) =>
    fault.cause.startsWith(quoted) ? text : "",
  );
  return (
    names.find((name) => beyondStep.includes(name)) ??
    names.find((name) => new RegExp(`\\b${name}\\b`).test(unquoted))
  );
}

/** Beside a field a fault is shown without its place, so one about a path has to name its step itself. */
export function withStepNamed(fault) {
  return CUT_OFF.test(fault.cause)
    ? { ...fault, cause: `${STEP.exec(fault.place)[0]}: ${fault.cause}`, isCutOff: true }
    : fault;
}

const STEP = /^step "(.*?)"(?=$|: )/;
const stepIn = (place) => STEP.exec(place)?.[1];
