// The frame of the page: signing in, the list of services, and which view an address shows.

import { get, inContact, key } from "./api.js";
import { action, busy, card, fill, h, link, problem } from "./dom.js";
import { isAnyAtRisk } from "./drafts.js";
import { historyView } from "./history.js";
import { homeView } from "./home.js";
import { jobView } from "./job.js";
import { ignoreRepeats } from "./repeats.js";
import { serviceView } from "./service.js";
import { wizardView } from "./wizard.js";

const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "Ripper");
const page = document.getElementById("page");
let leaving = new AbortController();

function viewOf([section, name, tab, step], catalog, signal) {
  if (section === "services" && name) return serviceView(catalog, name, tab, step, signal);
  if (section === "jobs") return name ? jobView(name, signal) : historyView(signal);
  if (section === "new") return wizardView(catalog, signal);
  return homeView(catalog, signal);
}

function navigation({ services }, [section, name]) {
  const item = (href, current, ...body) => h("a", { href, "aria-current": current && "page" }, body);
  const signOut = () => {
    key.forget();
    signIn();
  };
  return h(
    "nav",
    { "aria-label": "Main" },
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

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (location.hash.startsWith("#key=")) {
    key.set(location.hash.slice("#key=".length));
    history.replaceState(null, "", "#/");
  }
  if (!key.get()) return signIn();
  let catalog = { services: [] };
  let parts = [];
  let view;
  try {
    parts = location.hash.slice(2).split("/").map(decodeURIComponent);
    catalog = await get("services");
    view = await viewOf(parts, catalog, signal);
  } catch (error) {
    view = card("", problem(error.message), action("", "Try again", show));
  }
  if (signal.aborted) return;
  fill(page, navigation(catalog, parts), h("main", view));
  document.title = [document.querySelector("h1")?.textContent, "Ripper"].filter(Boolean).join(" · ");
}

function signIn(message) {
  leaving.abort();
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
    busy(button, show);
  };
  const hint = "ripper serve printed it at start, unless RIPPER_API_KEY is set.";
  const field = h("label.field", h("span", "API key"), input, h("small", hint));
  fill(page, h("form.card.gate", { onsubmit }, brand(), field, message && problem(message), button));
  input.focus();
}

addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
addEventListener("beforeunload", (event) => isAnyAtRisk() && event.preventDefault());
addEventListener("ripper-changed", show);
addEventListener("ripper-locked", () => {
  if (!key.get()) return;
  key.forget();
  signIn("That key is wrong.");
});
addEventListener("ripper-contact", () => {
  const lost = "Contact with the server is lost, so this page may be out of date. Trying again…";
  fill(document.getElementById("contact"), !inContact() && h("p", lost));
});
ignoreRepeats();
show();
