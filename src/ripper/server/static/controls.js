// The control for one key of a service's input, and the value that its text stands for.
// What is sent is what the control shows: nothing is trimmed, rounded or guessed.

import { h } from "./dom.js";
import { isNumber, isRecord, parseTyped, roundedIn, stringify } from "./json.js";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const LONGEST_LINE = 200;

export const isSecret = (schema) => Boolean(schema.writeOnly || schema.format === "password");

/** The schema and its alternatives: "a number or null" is often written with `anyOf`. */
const variantsOf = (schema) => [schema, schema.anyOf ?? [], schema.oneOf ?? []].flat().filter(isRecord);
const typesOf = (schema) => variantsOf(schema).flatMap((each) => each.type ?? []);
const isLine = (value) => typeof value === "string" && value.trim() !== "" && !/[\r\n]/.test(value);

export const allowsNull = (schema) =>
  schema.enum ? schema.enum.includes(null) : typesOf(schema).includes("null");

/**
 * `{control, read, blank}` for a key that starts as `value`. `read(text)` gives the value of a control that is
 * not blank, or throws an Error that says what is wrong. `blank` is the type's empty value, if it has one.
 */
export function controlFor(schema, value) {
  const types = typesOf(schema).filter((type) => type !== "null");
  const isOnly = (...allowed) => types.length > 0 && types.every((type) => allowed.includes(type));
  const choices = choicesOf(schema) ?? (isOnly("boolean") ? [true, false] : null);
  if (choices) return choice(choices, value);
  if (isOnly("integer", "number")) return number(schema, value, isOnly("integer"));
  if (isOnly("array")) return holdsLines(schema, value) ? lines(value) : json(value, []);
  const refers = variantsOf(schema).some((each) => each.$ref);
  if (refers || isOnly("array", "object") || isRecord(value) || Array.isArray(value)) return json(value);
  return text(schema, value, types);
}

function choicesOf(schema) {
  const listed = (each) => each.enum ?? ("const" in each ? [each.const] : null);
  const [own, ...others] = variantsOf(schema);
  const lists = others.filter((each) => each.type !== "null").map(listed);
  return listed(own) ?? (lists.length > 0 && lists.every(Boolean) ? lists.flat() : null);
}

function choice(listed, value) {
  // An earlier job's value may be a choice no more. It is shown all the same, for the server to explain.
  const values = [...listed, value].filter((each) => each != null);
  const choices = [...new Map(values.map((each) => [stringify(each), each])).values()];
  const plain = choices.map((each) => (typeof each === "string" ? each : stringify(each)));
  const isClear =
    new Set(plain).size === plain.length && plain.every((each) => isLine(each) && each === each.trim());
  const labels = isClear ? plain : choices.map((each) => stringify(each));
  const option = (label, index) =>
    h("option", { value: label, selected: stringify(choices[index]) === stringify(value) }, label);
  return {
    control: h("select", h("option", ""), labels.map(option)),
    read: (label) => choices[labels.indexOf(label)],
  };
}

function number(schema, value, isWhole) {
  const read = (typed) => {
    const written = typed.trim();
    if (isWhole && !/^-?(0|[1-9]\d*)$/.test(written))
      throw new Error("write a whole number in digits alone, such as 1500.");
    if (!JSON_NUMBER.test(written))
      throw new Error("write a number such as 1500 or 1.5, with no commas or spaces.");
    return exactly(written);
  };
  // A phone's number pad has no minus sign.
  const inputmode = schema.minimum >= 0 && (isWhole ? "numeric" : "decimal");
  const type = isSecret(schema) ? "password" : "text";
  return { control: h("input", { type, inputmode, value: value != null && String(value) }), read };
}

function holdsLines(schema, value) {
  const isOfText = variantsOf(schema).some((each) => each.items?.type === "string");
  return isOfText && (value == null || (Array.isArray(value) && value.every(isLine)));
}

function lines(value) {
  const control = h("textarea", { rows: 3, placeholder: "One on each line" }, value?.join("\n"));
  return { control, read: (typed) => typed.split("\n").filter(isLine), blank: [] };
}

function json(value, blank) {
  const shown = value != null && stringify(value);
  const control = h("textarea.code", { rows: 3, placeholder: "JSON", spellcheck: "false" }, shown);
  return { control, read: exactly, blank };
}

/** A key that may hold text or something else keeps the type that it started with, while the text allows it. */
function text(schema, value, types) {
  const mayBeText = !types.length || types.includes("string");
  const read = (typed) => {
    if (JSON_NUMBER.test(typed) && (isNumber(value) || !mayBeText)) return exactly(typed);
    if (/^(true|false)$/.test(typed) && (typeof value === "boolean" || !mayBeText)) return typed === "true";
    return typed;
  };
  const shown = String(value ?? "");
  // An <input> would drop the line breaks.
  const control =
    /[\r\n]/.test(shown) || shown.length > LONGEST_LINE
      ? h("textarea", { rows: 3 }, shown)
      : h("input", {
          type: isSecret(schema) ? "password" : "text",
          autocomplete: isSecret(schema) && "new-password", // or the browser may fill in the API key
          value: shown,
          placeholder: schema.examples?.[0] !== undefined && `For example: ${schema.examples[0]}`,
        });
  return { control, read, blank: mayBeText ? "" : undefined };
}

/** The value of JSON text. The server keeps a whole number of any size, but would round any other. */
export function exactly(written) {
  const value = parseTyped(written);
  const rounded = roundedIn(written).find((each) => /[.e]/i.test(each));
  if (rounded)
    throw new Error(`the server cannot hold ${rounded} exactly: it would become ${Number(rounded)}.`);
  return value;
}
