// What is typed into New's test input. It is part of the draft, except for what may be a password.

import { stringify } from "./api.js";

// Wider than the server's rule for credentials: a value that is wrongly left out only has to be typed again.
const SECRET_NAME =
  /pass|pw|secret|token|credential|auth|cookie|key|jwt|bearer|otp|sess|signature|\b(pin|sig|pat|cv[cv])\b/i;
const SECRET_SCHEMA = /"writeOnly":true|"format":"password"|"\$ref"/;
const LOGIN_IN_URL = /:\/\/[^/\s]*@/;

const inMemory = new Map();
const inWords = (text) => text.replace(/(?<=[a-z])(?=[A-Z])|[_\d]/g, " ");
export const isPasswordName = (name) =>
  /pass(word|wort|wd|phrase|code)|\b(pass|pwd?)\b|secret/i.test(inWords(name));

/** Whether `text` may be or hold a password: by its field's name, its schema, or the keys within it. */
function isSecret(name, text, schema) {
  const { properties = {}, ...rest } = schema;
  const described = stringify([properties[name], rest]);
  const keys = text.match(/[\w-]+(?=["']?\s*[:=])/g) ?? [];
  return (
    [name, properties[name]?.title ?? "", ...keys].some((each) => SECRET_NAME.test(inWords(each))) ||
    SECRET_SCHEMA.test(described) ||
    LOGIN_IN_URL.test(text)
  );
}

/** Those of `texts`, which are by field name, that may be stored. */
export const storable = (texts, schema = {}) =>
  Object.fromEntries(Object.entries(texts).filter(([name, text]) => !isSecret(name, text, schema)));

export const forgetInput = () => inMemory.clear();

/** Put back what was typed into the controls in `element`, and call `store` at each keystroke. */
export function keepInput(element, stored, store) {
  const texts = () => ({ ...stored(), ...Object.fromEntries(inMemory) });
  for (const control of element.querySelectorAll("input, textarea, select")) {
    const name = control.dataset.key ?? control.name;
    if (Object.hasOwn(texts(), name)) control.value = texts()[name];
    control.addEventListener("input", () => {
      inMemory.set(name, control.value);
      store({ ...stored(), [name]: control.value });
    });
  }
  return element;
}
