// The form that asks for the API key.

import { key } from "./api.js";
import { brand, busy, h, problem } from "./dom.js";

export const WRONG_KEY = "That key is wrong.";
export const OUTDATED_KEY =
  "The server no longer takes the key that you signed in with. " +
  "It makes a new one each time it starts, unless RIPPER_API_KEY is set. Give the new key to carry on.";

export function signInForm(message, proceed) {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  const button = h("button.primary", "Sign in");
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    busy(button, proceed);
  };
  const hint = "ripper serve printed it at start, unless RIPPER_API_KEY is set.";
  const field = h("label.field", h("span", "API key"), input, h("small", hint));
  return h("form.card.gate", { onsubmit }, brand(), field, message && problem(message), button);
}
