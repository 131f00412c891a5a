// The first view: every service, the files that do not load, and the latest jobs.

import { link } from "./address.js";
import { action, busy, card, h, problem } from "./dom.js";
import { jobTable } from "./history.js";
import { importFile } from "./import.js";
import { draftsCard } from "./unsaved.js";

export const kindOf = (service) => h("span.tag", service.kind === "steps" ? "Step graph" : "Scraper");

export function homeView({ services, broken }, signal) {
  const report = h("div");
  const picker = h("input", { type: "file", accept: ".json", hidden: true, "aria-label": "Step graph file" });
  const pick = action("", "Import", () => picker.click());
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    picker.value = ""; // so that the same file can be picked again, once it is mended
    if (file) busy(pick, () => importFile(file, report));
  });
  const create = h("a.button.primary", { href: "#/new" }, "New step graph");
  return [
    h("header.top", h("div", h("h1", "Services")), h("div.actions", picker, pick, create)),
    report,
    draftsCard(),
    services.length ? h("div.tiles", services.map(tile)) : card("", welcome()),
    broken.map(({ file, error }) => card(`${file} does not load`, problem(error))),
    card(["Latest jobs", h("a", { href: "#/jobs" }, "All jobs")], jobTable({ limit: 8 }, signal)),
  ];
}

function tile(service) {
  return h(
    "a.card.tile",
    { href: link("services", service.name) },
    h("div", h("strong", service.name), kindOf(service)),
    service.description && h("p", service.description),
    h("code", service.targetUrl ?? service.file),
  );
}

function welcome() {
  const [steps, state, folder] = ["*.steps.json", "*.state.json", "services/"].map((text) => h("code", text));
  return h(
    "p.empty",
    "No services yet. Make a step graph here, or put ",
    steps,
    " and ",
    state,
    " files in ",
    folder,
    ".",
  );
}
