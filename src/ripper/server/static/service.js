// One service: run it, edit its steps, see its history, and read its API.

import { link, showAgain, staying } from "./address.js";
import { get, path, request } from "./api.js";
import { action, card, download, h, toast } from "./dom.js";
import { graphCard } from "./graph.js";
import { historyCard, jobTable } from "./history.js";
import { kindOf } from "./home.js";
import { pretty } from "./json.js";
import { runCard } from "./run.js";
import { deletedView, hasDraft, stepsTab } from "./steps-tab.js";
import { deleteSeen, fetchVersion } from "./versions.js";

export async function serviceView({ services }, name, tab, step, signal) {
  const route = path("services", name);
  const service = services.find((each) => each.name === name);
  if (!service && hasDraft(name)) return deletedView(name, signal);
  if (!service) await get(route); // for the server's account of why not
  const editable = service.kind === "steps";
  if (editable && tab !== "steps") await fetchVersion(name); // the version that Delete may delete
  const graphs = async () => (await get(`${route}/graph`)).graphs;
  const views = {
    Run: async () => runTab(service, await graphs(), signal),
    ...(editable && { Steps: () => stepsTab(name, step, signal) }),
    History: () => historyCard({ service: name }, signal),
    API: () => apiTab(route),
  };
  const current = Object.keys(views).find((title) => title.toLowerCase() === tab) ?? "Run";
  const tabs = Object.keys(views).map((title) =>
    h(
      "a",
      { href: link("services", name, title.toLowerCase()), "aria-current": title === current && "page" },
      title,
      title === "Steps" && title !== current && hasDraft(name) && h("span.tag.draft", "unsaved"),
    ),
  );
  return [
    h(
      "header.top",
      h(
        "div",
        h("div.title", h("h1", name), kindOf(service)),
        service.description && h("p.note", service.description),
      ),
      editable &&
        h(
          "div.actions",
          action("", "Export", () => exportFile(name)),
          action(".danger", "Delete", () => remove(name)),
        ),
    ),
    h("div.tabs", tabs),
    await views[current](),
  ];
}

async function runTab(service, graphs, signal) {
  const { name, kind } = service;
  const edit = kind === "steps" && ((id) => (location.hash = link("services", name, "steps", id)));
  return h(
    "div.columns",
    h(
      "div.stack",
      await runCard(service),
      card("Latest jobs", jobTable({ service: name, limit: 5 }, signal)),
    ),
    graphCard(graphs, edit).element,
  );
}

async function apiTab(route) {
  const text = await (await request("GET", `${route}/markdown`)).text();
  const copy = action("", "Copy", async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  });
  return card(["Markdown for other programs", navigator.clipboard && copy], h("pre.whole", text));
}

async function exportFile(name) {
  const { service } = await get(path("services", name));
  download(`${name}.steps.json`, new Blob([pretty(service), "\n"]));
}

async function remove(name) {
  if (!confirm(`Delete the service "${name}"? Its jobs are kept.`)) return;
  const hasStayed = staying();
  const question = `"${name}" was changed elsewhere after you opened it. Delete it with those changes?`;
  while (!(await deleteSeen(name))) if (!confirm(question)) return showAgain();
  toast(`Deleted "${name}".`);
  if (hasStayed()) location.hash = link();
}
