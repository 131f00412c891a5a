// The form for a job's input, which is made from the service's input schema.
// A key that is left out gets the service's default, so a field that was cleared is never left out.

import { allowsNull, controlFor, exactly, isSecret } from "./controls.js";
import { fill, h } from "./dom.js";
import { field, form } from "./form.js";
import { isRecord, stringify } from "./json.js";

/**
 * A form that calls `submit` with the input. Its fields start as `given`, or else as their defaults. Options:
 * - `kept`: the `keptInput` that has the text of each changed field, and with `keepsSecrets` of a secret's too.
 * - `withheld`: the keys of `given` in which the server has put `${name}` for a credential.
 * - `merges`: whether the service lays an object over its default key by key, as a scraper does.
 */
export function inputForm(schema, label, submit, given = {}, options = {}) {
  const { kept, keepsSecrets = false } = options;
  const required = new Set(Array.isArray(schema.required) ? schema.required : []);
  const properties = Object.entries(schema.properties ?? {});
  const entries = properties.map(([name, each]) =>
    keyEntry(name, isRecord(each) ? each : {}, required.has(name), given, options),
  );
  const others = Object.entries(given).filter(([name]) => !Object.hasOwn(schema.properties ?? {}, name));
  if (schema.additionalProperties !== false && (others.length || !properties.length))
    entries.push(freeEntry(Object.fromEntries(others), properties.length > 0, options));

  const body = entries.length
    ? entries.map((each) => each.element)
    : h("p.note", "This service takes no input.");
  const element = form(".stack", body, label, async () => submit(readAll(entries)), fieldOf);
  for (const { name, control, secret } of entries)
    if (keepsSecrets || !secret) kept?.attach(control, name, schema);
  return element;
}

const fieldOf = ({ place, cause }, names) =>
  names.find((name) => place === name || `${place.replaceAll("[", ".")}.`.startsWith(`input.${name}.`)) ??
  names.find((name) => cause.includes(`"${name}"`));

/** The input, or an Error with a fault for each field that cannot be read. */
function readAll(entries) {
  const faults = [];
  const pairs = entries.flatMap(({ name, read }) => {
    try {
      return read();
    } catch (error) {
      faults.push({ place: name, cause: error.message, cure: "" });
      return [];
    }
  });
  if (faults.length) throw Object.assign(new Error("The input has faults."), { faults });
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}

function keyEntry(name, schema, isRequired, given, { withheld = [], merges = false }) {
  const secret = isSecret(schema);
  const first = secret ? undefined : Object.hasOwn(given, name) ? given[name] : schema.default;
  const { control, read, blank } = controlFor(schema, first);
  const firstText = control.value;
  // The server does not tell a secret's default, or whether it has one.
  const hasDefault = "default" in schema || (secret && !isRequired);
  let isTouched = false;

  function value() {
    const text = control.value;
    if (withheld.includes(name)) refusePlaceholder(text);
    if (secret ? !isTouched && !text : text === firstText) return first;
    if (blank === "" ? text === "" : text.trim() === "") return cleared();
    const result = read(text);
    const [missing] = merges ? keysMissing(schema.default, result) : [];
    if (missing) throw new Error(`without "${missing}", its default would be used. Give it a value.`);
    return result;
  }

  function cleared() {
    if (!hasDefault && (first === undefined || blank === undefined)) return undefined;
    if (blank !== undefined && schema.default !== null) return blank;
    if (allowsNull(schema) || schema.default === null) return null;
    throw new Error(`this cannot be empty.${secret ? "" : ` Its default is ${stringify(schema.default)}.`}`);
  }

  const secretNote = secret && hasDefault && h("span", "Left untouched, the service's own value is used.");
  control.addEventListener("input", () => {
    isTouched = true;
    if (secretNote)
      fill(secretNote, `This is sent${control.value ? "" : " empty,"} in place of the service's own value.`);
  });
  const title = [schema.title ?? name, isRequired && h("em", "required")];
  const hint = [schema.description, secretNote].filter(Boolean).flatMap((each) => [each, " "]);
  const element = field(name, title, control, hint.length > 0 && hint);
  return { name, secret, control, element, read: () => [[name, value()]] };
}

/** One field of JSON for the keys that the schema does not list. */
function freeEntry(given, hasSchema, { withheld = [] }) {
  const name = hasSchema ? "other keys" : "input";
  const control = h("textarea.code", { rows: 3, spellcheck: "false" }, stringify(given));
  const read = () => {
    const value = exactly(control.value.trim() || "{}");
    if (!isRecord(value)) throw new Error('write a JSON object, such as {"query": "tea"}.');
    for (const key of withheld) refusePlaceholder(stringify(value[key] ?? null));
    return Object.entries(value);
  };
  const element = hasSchema
    ? field(name, "Other keys", control)
    : field(name, "Input", control, "This service has no input schema: give any JSON object.");
  return { name, control, element, read };
}

const placeholderIn = (text) => /\$\{[^{}]+\}/.exec(text)?.[0];

/** The keys of a job's input in which the server has put `${name}` for a credential. */
export const withheldKeys = (input) =>
  Object.keys(input).filter((key) => placeholderIn(stringify(input[key])));

function refusePlaceholder(text) {
  const found = placeholderIn(text);
  if (found) throw new Error(`a job does not keep credentials. Type this one again in place of ${found}.`);
}

/** The dotted paths of the keys that `defaults` has and `value` lacks. */
function keysMissing(defaults, value) {
  if (!isRecord(defaults) || !isRecord(value)) return [];
  return Object.keys(defaults).flatMap((key) =>
    Object.hasOwn(value, key)
      ? keysMissing(defaults[key], value[key]).map((each) => `${key}.${each}`)
      : [key],
  );
}
