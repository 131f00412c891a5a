// What has been typed into a step graph's forms, as data. These functions are pure.
//
// `typed` has an entry `{fields}` for each form that was typed in, under SETTINGS, `stepKey(id)` or, for a
// step that is yet to be added, a key of its own. The last kind also has `after`, the id that it follows.
// `fields` has the text of those fields only that differ from the step graph. Nothing else is ever read back
// from a form, so saving one field cannot change another.

import { faultIn } from "./form.js";
import { parse, parseTyped, pretty, stringify } from "./json.js";

export const END = "TERMINATE";
export const EDGES = ["onSuccess", "onFailure"];
export const OBJECTS = ["inputSchema", "outputSchema", "config"];
export const SETTINGS = "settings";
export const stepKey = (id) => `step:${id}`;

const NUMBERS = ["maxIterations", "intervalMs"];
const NEVER_LEFT_OUT = ["id", "script"];

export const without = (object, key) =>
  Object.fromEntries(Object.entries(object).filter(([each]) => each !== key));
export const isEmpty = (object) => Object.keys(object).length === 0;

export function withNewStep(typed, after, rest = {}) {
  let number = 1;
  while (`new:${number}` in typed) number += 1;
  return { ...typed, [`new:${number}`]: { fields: {}, ...rest, after } };
}

/** The object that the form under `key` edits: the step graph, one of its steps, or a new step. */
export function partOf(service, typed, key) {
  if (key === SETTINGS) return service;
  const { after, step } = typed[key] ?? {};
  if (after === undefined) return service.steps.find(({ id }) => stepKey(id) === key);
  const onSuccess = service.steps.find(({ id }) => id === after).onSuccess || END;
  return step ?? { id: "", script: "return __lastResult__;", onSuccess, onFailure: END };
}

/** A value as its field shows it. A browser shows every line break as "\n". */
export function textOf(name, value) {
  if (EDGES.includes(name)) return value || END;
  if (value == null) return "";
  return typeof value === "string" && !OBJECTS.includes(name) ? value.replace(/\r\n?/g, "\n") : pretty(value);
}

/** `typed`, once the field `name` of the form under `key` holds `text`. */
export function withText(typed, service, key, name, text) {
  const entry = { ...typed[key], fields: { ...typed[key]?.fields, [name]: text } };
  return pruned({ ...typed, [key]: entry }, service);
}

function pruned(typed, service) {
  const entries = Object.entries(typed).map(([key, entry]) => {
    const part = partOf(service, typed, key);
    const differing = Object.entries(entry.fields).filter(
      ([name, text]) => text !== textOf(name, part[name]),
    );
    return [key, { ...entry, fields: Object.fromEntries(differing) }];
  });
  return Object.fromEntries(
    entries.filter(([, { after, fields }]) => after !== undefined || !isEmpty(fields)),
  );
}

/** The values that `fields` stand for. Null removes a key. Throws a fault if JSON is not valid. */
export function valuesOf(fields, part) {
  const value = (name, text) => {
    if (OBJECTS.includes(name)) return text.trim() ? parseIn(name, text) : null;
    // What is not a number goes as it was typed, for the server to explain.
    if (NUMBERS.includes(name) && /^\s*-?\d+\s*$/.test(text)) return parse(`${BigInt(text)}`);
    if (!text && !NEVER_LEFT_OUT.includes(name)) return null;
    return typeof part[name] === "string" ? withLineBreaksOf(part[name], text) : text;
  };
  return Object.fromEntries(Object.entries(fields).map(([name, text]) => [name, value(name, text)]));
}

function parseIn(name, text) {
  try {
    return parseTyped(text);
  } catch (error) {
    throw faultIn(name, error.message);
  }
}

/** Lines that were not touched keep their own line break. The others get the first of the original. */
function withLineBreaksOf(original, text) {
  const [old, breaks] = [original.split(/\r\n?|\n/), original.match(/\r\n?|\n/g) ?? []];
  const lines = text.split("\n");
  const firstChanged = lines.findIndex((line, index) => line !== old[index]);
  const breakAfter = (index) => {
    const isBefore = firstChanged < 0 || index < firstChanged;
    return breaks[isBefore ? index : index + old.length - lines.length] ?? breaks[0] ?? "\n";
  };
  return lines.map((line, index) => (index < lines.length - 1 ? line + breakAfter(index) : line)).join("");
}

/** `part` with `values` laid over it. */
export function changed(part, values) {
  return Object.keys(values).reduce(
    (result, name) => (values[name] === null ? without(result, name) : result),
    { ...part, ...values },
  );
}

/** The new id of each step that has another id in `next`, and the same place and script. */
export function renamesIn(base, next) {
  const lacks = (service, step) => !service.steps.some(({ id }) => id === step.id);
  const pairs = base.steps.map((step, index) => [step, next.steps[index]]);
  const renamed = pairs.filter(
    ([old, now]) => now?.script === old.script && lacks(next, old) && lacks(base, now),
  );
  return new Map(renamed.map(([old, now]) => [old.id, now.id]));
}

/** Move what was typed against `base` to `next`. What was typed in a step that is gone becomes a new step. */
export function carried(typed, base, next, renames = renamesIn(base, next)) {
  const idNow = (id) => renames.get(id) ?? id;
  const remains = (id) => next.steps.some((step) => step.id === idNow(id));
  const nearest = (id) => {
    const ids = base.steps.map((step) => step.id);
    return idNow(ids.slice(0, ids.indexOf(id) + 1).findLast(remains) ?? next.steps[0].id);
  };
  let moved = {};
  const homeless = [];
  for (const [key, entry] of Object.entries(typed)) {
    const fields = { ...entry.fields };
    for (const edge of EDGES) if (edge in fields) fields[edge] = idNow(fields[edge]);
    const part = partOf(base, typed, key);
    if (key === SETTINGS) moved[key] = { fields };
    else if (entry.after !== undefined) moved[key] = { ...entry, fields, after: nearest(entry.after) };
    else if (remains(part.id)) moved[stepKey(idNow(part.id))] = { fields };
    else homeless.push({ step: part, fields });
  }
  for (const entry of homeless) moved = withNewStep(moved, nearest(entry.step.id), entry);
  return pruned(moved, next);
}

/**
 * What differs between two versions, each as `{key, id, name, before, theirs, mine, clashes}`.
 * A step that was added or removed has no `name`, and is `undefined` on one side.
 */
export function differences(base, next, typed) {
  const renames = renamesIn(base, next);
  const rowsOf = (key, id, old, now) => {
    const fields = typed[key]?.fields;
    if (!old || !now) return [{ key, id, before: old, theirs: now, clashes: Boolean(fields) }];
    return Object.keys({ ...old, ...now })
      .filter((name) => stringify(old[name]) !== stringify(now[name]))
      .map((name) => {
        const mine = fields && Object.hasOwn(fields, name) ? fields[name] : undefined;
        const clashes = mine !== undefined && mine !== textOf(name, now[name]);
        return { key, id, name, before: old[name], theirs: now[name], mine, clashes };
      });
  };
  const pairs = base.steps.map((old) => [
    old,
    next.steps.find(({ id }) => id === (renames.get(old.id) ?? old.id)),
  ]);
  const added = next.steps.filter((step) => !pairs.some(([, now]) => now === step));
  // The order of the steps matters in one way only: the first is where a job starts.
  const header = (service) => ({ ...without(service, "steps"), "first step": service.steps[0].id });
  return [
    ...rowsOf(SETTINGS, undefined, header(base), header(next)),
    ...pairs.flatMap(([old, now]) => rowsOf(stepKey(old.id), old.id, old, now)),
    ...added.flatMap((step) => rowsOf(stepKey(step.id), step.id, undefined, step)),
  ];
}

/** `typed` without what clashes with the changes from `base` to `next`. */
export function yielded(typed, base, next) {
  const giveUp = (rest, { key, name }) =>
    name ? { ...rest, [key]: { fields: without(rest[key].fields, name) } } : without(rest, key);
  return differences(base, next, typed)
    .filter(({ clashes }) => clashes)
    .reduce(giveUp, typed);
}
