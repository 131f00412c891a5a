// Elements are built node by node, so scraped text is only ever text.

import { stringify } from "./json.js";

/** `h("a.button", {href}, "text")`. Attributes named `on…` are listeners. Null and false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Fill `element` again only when `value` has changed, so that polling keeps focus and selection. */
export function watching(element, render) {
  let last;
  return (...values) => {
    const now = stringify(values);
    if (now !== last) fill(element, render(...values));
    last = now;
  };
}

export const brand = () =>
  h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "Ripper");
export const nonce = document.querySelector("script[nonce]").nonce;
export const card = (title, ...body) => h("section.card", title && h("header", heading(title)), body);
export const empty = (text) => h("p.empty", text);
const heading = (title) => (Array.isArray(title) ? [h("h2", title[0]), title.slice(1)] : h("h2", title));

export function problem(text) {
  return h("p.problem", { role: "alert" }, text);
}

/** A button whose action may take a while, and cannot be started twice. */
export function action(selector, label, work) {
  const button = h(`button${selector}`, { type: "button" }, label);
  button.addEventListener("click", () => busy(button, work));
  return button;
}

/**
 * Do `work`, unless `button` is at work already or its view is on its way out.
 * The button is not `disabled` meanwhile, which would drop the focus.
 */
export async function busy(button, work) {
  if (button.ariaDisabled || button.closest("main[aria-busy]")) return;
  button.ariaDisabled = "true";
  fill(document.getElementById("toasts")); // an earlier "Saved." would seem to answer this press
  try {
    await work();
  } catch (error) {
    toast(error.message);
  } finally {
    button.ariaDisabled = null;
  }
}

/** Have a screen reader say `text`. */
export function announce(text) {
  fill(document.getElementById("announcer"), h("p", text));
}

export function toast(text) {
  const element = h("div.toast", text);
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), 4000 + 40 * text.length);
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
