// Tables of jobs, which keep themselves up to date. The filters and the page are in the address.

import { here, link, withQuery } from "./address.js";
import { get, poll } from "./api.js";
import { jobBadge } from "./badge.js";
import { card, empty, fill, h, problem, watching } from "./dom.js";
import { counted, inputInLine, took, when } from "./format.js";

const STATUSES = ["queued", "running", "completed", "failed", "cancelled"];
const PAGE_SIZE = 50;
const REFRESH_MS = 1500;
const LONGEST_INPUT = 300; // more than fits its cell, which ends in an ellipsis

export function historyView({ services }, signal) {
  const names = services.map((each) => each.name);
  return [h("header.top", h("div", h("h1", "Jobs"))), historyCard({ names }, signal)];
}

/** The jobs of one `service`, or all jobs with a choice among the services' `names`. */
export function historyCard({ service, names }, signal) {
  const { parts, query } = here();
  const filters = { service: service ? "" : query.service, status: query.status };
  const address = (changes) => withQuery(link(...parts), { ...filters, ...changes });
  const filter = (name, label, values) => {
    const onchange = ({ target }) => (location.hash = address({ [name]: target.value }));
    const select = h("select", { "aria-label": label, onchange }, h("option", { value: "" }, `Any ${name}`));
    offer(select, [...values, filters[name]]);
    select.value = filters[name] ?? "";
    return select;
  };
  const byService = !service && filter("service", "Service", names);
  const pager = h("div.actions");
  const showPager = watching(pager, (next) => [
    query.before && h("a.button", { href: address({}) }, "Newest"),
    next && h("a.button", { href: address({ before: next }) }, "Older"),
  ]);
  const listed = ({ jobs, next }) => {
    showPager(next);
    // A job outlasts its service, and a test of a draft never had one.
    if (byService)
      offer(
        byService,
        jobs.map((job) => job.service),
      );
  };
  const wanted = { ...filters, ...(service && { service }), before: query.before, limit: PAGE_SIZE };
  const none = filters.service || filters.status || query.before ? "No jobs match." : undefined;
  return card(
    ["History", h("div.actions.filters", byService, filter("status", "Status", STATUSES))],
    jobTable(wanted, signal, { listed, none, withService: !service }),
    pager,
  );
}

function offer(select, values) {
  for (const value of values) {
    if (value && ![...select.options].some((each) => each.value === value))
      select.append(h("option", { value }, value));
  }
}

/** The jobs that match `query`. `listed` is called with each reply, and `none` is shown in place of no jobs. */
export function jobTable(
  query,
  signal,
  { listed, none = "No jobs yet.", withService = !query.service } = {},
) {
  const holder = h("div.scroll");
  const update = watching(holder, (jobs) => (jobs.length ? table(jobs, withService) : empty(none)));
  poll(signal, REFRESH_MS, async () => {
    if (document.hidden) return;
    const reply = await get(withQuery("jobs", query));
    update(reply.jobs);
    listed?.(reply);
  }).catch((error) => fill(holder, problem(error.message)));
  return holder;
}

function table(jobs, withService) {
  const withHealth = jobs.some((job) => job.health);
  const row = (job) => {
    const href = link("jobs", job.id);
    return h(
      "tr",
      { "data-href": href, onclick: ({ target }) => target.closest("a") || (location.hash = href) },
      h("td", h("a", { href }, jobBadge(job), h("span.unseen", `, job ${job.id}`))),
      withService && h("td.name", job.service),
      h("td.wide.clip", h("code", inputInLine(job.input).slice(0, LONGEST_INPUT))),
      withHealth && h(withService ? "td.figure.wide" : "td.figure", outcome(job)),
      h("td.figure.sent", when(job.createdAt)),
      h("td.figure.wide", job.endedAt && took(job)),
    );
  };
  const head = h(
    "tr",
    h("th", "Status"),
    withService && h("th", "Service"),
    h("th.wide", "Input"),
    withHealth && h(withService ? "th.figure.wide" : "th.figure", "Result"),
    h("th.figure", "Sent"),
    h("th.figure.wide", "Took"),
  );
  return h("table.jobs", h("thead", head), h("tbody", jobs.map(row)));
}

function outcome({ health }) {
  if (!health) return null;
  const failed = health.failed > 0 && h("span.danger", `${health.failed.toLocaleString()} failed`);
  return [counted(health.records, "record"), failed && ", ", failed];
}
