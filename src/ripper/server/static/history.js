// Tables of jobs, which keep themselves up to date.

import { get, poll } from "./api.js";
import { action, card, empty, fill, h, jobBadge, link, problem, took, watching, when } from "./dom.js";

const STATUSES = ["queued", "running", "completed", "failed", "cancelled"];

export function historyView(signal) {
  return [h("header.top", h("div", h("h1", "Jobs"))), historyCard({}, signal)];
}

export function historyCard(filter, signal) {
  const holder = h("div");
  let replaced = new AbortController();
  const choice = h("select", { "aria-label": "Status" }, h("option", { value: "" }, "Any status"));
  choice.append(...STATUSES.map((status) => h("option", status)));
  const show = (before) => {
    replaced.abort();
    replaced = new AbortController();
    const query = {
      ...filter,
      limit: 50,
      ...(choice.value && { status: choice.value }),
      ...(before && { before }),
    };
    const newest = before && action(".quiet", "Newest", () => show());
    fill(holder, jobTable(query, AbortSignal.any([signal, replaced.signal]), show), newest);
  };
  choice.addEventListener("change", () => show());
  show();
  return card(["History", choice], holder);
}

export function jobTable(query, signal, showOlder) {
  const holder = h("div.scroll");
  const update = watching(holder, (jobs, next) => [
    jobs.length ? table(jobs, !query.service) : empty("No jobs yet."),
    next && showOlder && action(".quiet", "Older", () => showOlder(next)),
  ]);
  poll(signal, 1500, async () => {
    if (document.hidden) return;
    const { jobs, next } = await get(`jobs?${new URLSearchParams(query)}`);
    update(jobs, next);
  }).catch((error) => fill(holder, problem(error.message)));
  return holder;
}

function table(jobs, withService) {
  const titles = [h("th", "Status"), withService && h("th", "Service"), h("th.wide", "Input")];
  const row = (job) =>
    h(
      "tr",
      { onclick: (event) => event.target.closest("a") || (location.hash = link("jobs", job.id)) },
      h(
        "td",
        h(
          "a",
          { href: link("jobs", job.id), "aria-label": `Job ${job.id}, ${job.status}` },
          jobBadge(job),
        ),
      ),
      withService && h("td.name", job.service),
      h("td.wide.clip", h("code", inputInBrief(job.input))),
      h("td.figure", when(job.createdAt)),
      h("td.figure.wide", job.endedAt && took(job)),
    );
  const head = h("tr", titles, h("th.figure", "Sent"), h("th.figure.wide", "Took"));
  return h("table.jobs", h("thead", head), h("tbody", jobs.map(row)));
}

export function inputInBrief(input) {
  return Object.entries(input)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
    .join(", ")
    .slice(0, 200);
}
