// What has been typed for a job's input, on a Run tab or in New.
//
// Any of it may be a password, whatever its name. So it is no part of a draft, which outlasts the tab: it is
// kept as the API key is, in this tab's session storage until Sign out. What looks like a password is kept in
// memory alone.

import { stringify } from "./json.js";
import { store, stored, storedKeys, unstore } from "./storage.js";

const PREFIX = "ripper-input:";
const PASSWORD_NAME = /pass(word|wort|wd|phrase|code)|\b(pass|pwd?)\b|secret/i;
// Wider than the server's rule for credentials: a value that is wrongly left out only has to be typed again.
const CREDENTIAL_NAME =
  /token|credential|auth(?!ors?\b)|cookie|keys?\b|jwt|bearer|otp|sess|signature|\b(pin|sig|pat|cv[cv])\b/i;
const SECRET_SCHEMA = /"writeOnly":true|"format":"password"|"\$ref"/;
const LOGIN_IN_URL = /\/\/[^/\s]*@/;

const inputs = new Map();

/** The input of a subject, which is named as that of a draft is. */
export function keptInput(subject) {
  if (!inputs.has(subject)) inputs.set(subject, new KeptInput(PREFIX + subject));
  return inputs.get(subject);
}

export function forgetInputs() {
  inputs.clear();
  for (const key of storedKeys("sessionStorage")) if (key.startsWith(PREFIX)) unstore("sessionStorage", key);
}

class KeptInput {
  #key;
  #from;
  #texts;
  #unstorable = new Set();

  constructor(key) {
    const { from, texts } = stored("sessionStorage", key) ?? {};
    this.#key = key;
    this.#from = from;
    this.#texts = new Map(texts);
  }

  /** The id of the job whose input lies under what was typed, if there is one. */
  get from() {
    return this.#from;
  }

  set from(jobId) {
    this.#from = jobId;
    this.#store();
  }

  /** Forget what was typed, and start from the input of a job or else from the defaults. */
  reset(jobId) {
    this.#texts.clear();
    this.#unstorable.clear();
    this.from = jobId;
  }

  /** Put back what was typed for the key `name` of `schema`, and keep each change to it. */
  attach(control, name, schema) {
    control.addEventListener("input", () => {
      this.#texts.set(name, control.value);
      if (mayHoldCredential(name, control.value, schema)) this.#unstorable.add(name);
      this.#store();
    });
    if (!this.#texts.has(name)) return;
    control.value = this.#texts.get(name);
    control.dispatchEvent(new Event("input"));
  }

  #store() {
    const texts = [...this.#texts].filter(([name]) => !this.#unstorable.has(name));
    if (!store("sessionStorage", this.#key, { from: this.#from, texts }))
      unstore("sessionStorage", this.#key);
  }
}

const inWords = (name) => name.replace(/(?<=[a-z])(?=[A-Z])|[_\d]/g, " ");
export const isPasswordName = (name) => PASSWORD_NAME.test(inWords(name));

/** It may by its field's name, by its schema, or by the keys within it. */
function mayHoldCredential(name, text, { properties = {}, ...rest }) {
  const names = [name, properties[name]?.title ?? "", ...(text.match(/[\w-]+(?=["']?\s*[:=])/g) ?? [])];
  return (
    names.some((each) => isPasswordName(each) || CREDENTIAL_NAME.test(inWords(each))) ||
    SECRET_SCHEMA.test(stringify([properties[name], rest])) ||
    LOGIN_IN_URL.test(text)
  );
}
