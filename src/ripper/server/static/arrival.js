// Where the scroll position and the focus go when the view changes. A new view starts at its heading, a tab or
// a filter keeps the focus, and Back returns to the place that was left.

import { findBy, focus, signatureOf } from "./focus.js";

const KEEPS_FOCUS = ".tabs a, .filters *";
const SETTLE_MS = 5000;

/** The `{top, focused}` of each entry of the tab's history that has been left, by the entry's id. */
const places = new Map();
let shownEntry = null;
let settling = new AbortController();

history.scrollRestoration = "manual"; // the browser would scroll before the view is there

function currentEntry() {
  if (!history.state?.visit) history.replaceState({ ...history.state, visit: Math.random() }, "");
  return history.state.visit;
}

function place() {
  const active = document.activeElement;
  return { top: scrollY, focused: active !== document.body && signatureOf(active) };
}

/** Call `draw`, which replaces the view, and then put the user in the right place. */
export function arrive(draw) {
  const [entry, left] = [currentEntry(), place()];
  const [isFirst, isRedrawn] = [shownEntry === null, shownEntry === entry];
  const keepsFocus = document.activeElement.matches(KEEPS_FOCUS);
  if (!isFirst) places.set(shownEntry, left);
  shownEntry = entry;
  settling.abort();
  draw();
  const known = isFirst ? placeBeforeReload() : places.get(entry);
  const keeps = (isRedrawn || keepsFocus) && left.focused && focus(findBy(left.focused));
  // After a load the focus is nowhere, so that Tab finds the skip link.
  if (!keeps && left.focused) focusHeading();
  if (known) returnTo(known);
  else scrollTo(0, 0);
}

export const focusHeading = () => focus(document.querySelector("main h1") ?? document.querySelector("main"));

/** A view's tables arrive after it does, so keep trying while it grows, until the user takes over. */
function returnTo({ top, focused }) {
  settling = new AbortController();
  const { signal } = settling;
  const attempt = () => {
    scrollTo(0, top);
    const isFocused = !focused || focus(findBy(focused));
    if (isFocused && Math.abs(scrollY - top) < 1) settling.abort();
  };
  const growth = new MutationObserver(attempt);
  const end = settling.abort.bind(settling);
  growth.observe(document.querySelector("main"), { childList: true, subtree: true });
  signal.addEventListener("abort", () => growth.disconnect());
  for (const type of ["wheel", "pointerdown", "keydown", "input"]) addEventListener(type, end, { signal });
  setTimeout(end, SETTLE_MS);
  attempt();
}

/** The scroll position outlasts a reload in the entry's own state. */
const placeBeforeReload = () => history.state.top && { top: history.state.top };

addEventListener("beforeunload", () => history.replaceState({ ...history.state, top: scrollY }, ""));
