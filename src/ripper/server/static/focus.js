// The keyboard's focus is never dropped. When the element that has it is moved, replaced or hidden, the focus
// goes to its successor, or else to the heading of what was around it, or to that itself.

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";

/** What has the focus: `{element, signature, ancestors}`. */
let held = null;

/** A text by which an element is known again after its view has been drawn anew. */
export function signatureOf(element) {
  const owners = ["data-step", "data-id", "data-name"].map((name) =>
    element.closest(`[${name}]`)?.getAttribute(name),
  );
  const names = ["data-focus", "href", "name", "aria-label"].map((name) => element.getAttribute(name));
  const name =
    names.find(Boolean) ?? (element.localName === "summary" ? "" : element.textContent.slice(0, 80));
  return [element.localName, element.closest("nav") !== null, ...owners, name].join("\n");
}

export function findBy(signature, within = document) {
  const tag = signature.split("\n")[0];
  return [...within.querySelectorAll(tag)].find((each) => signatureOf(each) === signature);
}

/** Give `element` the focus without scrolling, even if it is no control. Returns whether it took it. */
export function focus(element) {
  if (!element) return false;
  if (!element.matches(FOCUSABLE)) element.tabIndex = -1;
  element.focus({ preventScroll: true });
  return document.activeElement === element;
}

export const focusSummary = (details) => details.querySelector("summary").focus();

/** Open `details`, if there is such an element, and take the user to it. */
export function openDetails(details) {
  if (!details) return;
  details.open = true;
  details.scrollIntoView({ block: "nearest" });
  focusSummary(details);
}

function hold({ target }) {
  const ancestors = [];
  for (let each = target.parentElement; each?.closest("#page"); each = each.parentElement)
    ancestors.push(each);
  held = { element: target, signature: signatureOf(target), ancestors };
}

const headingOf = (element) => (element?.closest("header") ?? element)?.querySelector("h1, h2");

function restore() {
  if (!held) return;
  const { element, signature, ancestors } = held;
  const active = document.activeElement;
  const isUsable = active === element && !element.disabled && element.getClientRects().length > 0;
  if (isUsable || (active !== element && active !== document.body)) return;
  if (active !== element && element.isConnected && focus(element)) return;
  const around = ancestors.filter((each) => each.isConnected);
  const successor = !element.isConnected && around[0] && findBy(signature, around[0]);
  if (!focus(successor)) [headingOf(around[0]), ...around].some(focus);
  else if (element.selectionStart != null)
    successor.setSelectionRange(element.selectionStart, element.selectionEnd);
}

export function keepFocus(page) {
  const release = () => (held = null);
  page.addEventListener("focusin", hold);
  // The user may take the focus out of the page, or to nothing.
  addEventListener("keydown", ({ key }) => key === "Tab" && release(), true);
  addEventListener("mousedown", ({ target }) => target.closest(FOCUSABLE) || release(), true);
  const changes = { childList: true, subtree: true, attributeFilter: ["hidden", "disabled"] };
  new MutationObserver(restore).observe(page, changes);
}
