// The browser's storage, which may be full or turned off. Nothing here throws.
// A storage is given by name, because a browser that forbids it throws as soon as it is touched.

import { parse, stringify } from "./json.js";

function attempt(storage, work) {
  try {
    return work(window[storage]);
  } catch {
    return null;
  }
}

/** The JSON value under `key`, or null. */
export const stored = (storage, key) => attempt(storage, (each) => parse(each.getItem(key) ?? "null"));
export const storedKeys = (storage) => attempt(storage, Object.keys) ?? [];
export const unstore = (storage, key) => attempt(storage, (each) => each.removeItem(key));

/** Whether the browser took the value. */
export const store = (storage, key, value) =>
  attempt(storage, (each) => each.setItem(key, stringify(value))) !== null;
