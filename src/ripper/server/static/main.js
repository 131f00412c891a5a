// The frame of the page: signing in, the list of services, and which view an address shows.

import { here, link } from "./address.js";
import { get, key } from "./api.js";
import { arrive, focusHeading } from "./arrival.js";
import { inContact } from "./contact.js";
import { action, brand, card, fill, h, problem } from "./dom.js";
import { isAnyAtRisk } from "./drafts.js";
import { keepFocus } from "./focus.js";
import { historyView } from "./history.js";
import { homeView } from "./home.js";
import { jobView } from "./job.js";
import { forgetInputs } from "./kept-input.js";
import { ignoreRepeats } from "./repeats.js";
import { serviceView } from "./service.js";
import { OUTDATED_KEY, signInForm, WRONG_KEY } from "./signin.js";
import { showTitle, titleWith } from "./title.js";
import { wizardView } from "./wizard.js";

const KEY_LINK = "#key=";

const page = document.getElementById("page");
let leaving = new AbortController();
let catalog = { services: [] };
/** Whether the key has been given since the server last took one. If it is refused, it is then a wrong one. */
let isKeyNew = false;
/** The address at which the key was asked for. */
let lockedAt = null;

function viewOf([section, name, tab, step], signal) {
  if (section === "services" && name) return serviceView(catalog, name, tab, step, signal);
  if (section === "jobs") return name ? jobView(name, signal) : historyView(catalog, signal);
  if (section === "new") return wizardView(catalog, signal);
  return homeView(catalog, signal);
}

function navigation({ services }, [section, name]) {
  const item = (href, current, ...body) => h("a", { href, "aria-current": current && "page" }, body);
  const signOut = () => {
    key.forget();
    forgetInputs();
    signIn();
  };
  return h(
    "nav",
    { "aria-label": "Main" },
    h("a.skip", { href: "#main", onclick: skip }, "Skip to the content"),
    brand(),
    h(
      "div.places",
      item("#/", !section, "Services"),
      item("#/jobs", section === "jobs", "Jobs"),
      item("#/new", section === "new", "New"),
    ),
    h(
      "div.shortcuts",
      services.map((each) =>
        item(link("services", each.name), section === "services" && name === each.name, each.name),
      ),
    ),
    action(".quiet.leave", "Sign out", signOut),
  );
}

function skip(event) {
  event.preventDefault(); // the address names the view, so it has to stay
  focusHeading();
}

/** End the present view's polling. Returns the signal of the next view. */
function leaveView() {
  leaving.abort();
  leaving = new AbortController();
  titleWith(null);
  return leaving.signal;
}

async function show() {
  const signal = leaveView();
  if (location.hash.startsWith(KEY_LINK)) {
    key.set(location.hash.slice(KEY_LINK.length));
    isKeyNew = true;
    history.replaceState(history.state, "", lockedAt || "#/");
  }
  if (!key.get()) return signIn();
  page.querySelector("main")?.setAttribute("aria-busy", "true");
  const { parts } = here();
  const view = await load(parts, signal).catch((error) => failureView(error, signal));
  if (signal.aborted) return;
  lockedAt = null;
  arrive(() => fill(page, navigation(catalog, parts), h("main", view)));
  showTitle();
}

async function load(parts, signal) {
  const latest = await get("services");
  signal.throwIfAborted();
  catalog = latest;
  isKeyNew = false;
  return viewOf(parts, signal);
}

function failureView(error, signal) {
  if (error.unreachable) addEventListener("ripper-contact", () => inContact() && show(), { signal });
  const heading = h("h1", error.status === 404 ? "Not found" : "This cannot be shown");
  return [heading, card("", problem(error.message), h("div.actions", action("", "Try again", show)))];
}

function signIn(message) {
  leaveView();
  lockedAt = location.hash;
  const proceed = () => {
    isKeyNew = true;
    return show();
  };
  fill(page, signInForm(message, proceed));
  page.querySelector("input").focus();
  showTitle();
}

addEventListener("hashchange", show);
addEventListener("beforeunload", (event) => isAnyAtRisk() && event.preventDefault());
addEventListener("ripper-changed", show);
addEventListener("ripper-locked", () => {
  if (!key.get()) return;
  key.forget();
  signIn(isKeyNew ? WRONG_KEY : OUTDATED_KEY);
});
addEventListener("ripper-contact", () => {
  const lost = "Contact with the server is lost, so this page may be out of date. Trying again…";
  fill(document.getElementById("contact"), !inContact() && h("p", lost));
});
ignoreRepeats();
keepFocus(page);
show();
