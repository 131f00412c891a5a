// A job's steps, each with its result and with what the page then looked like.

import { get, request } from "./api.js";
import { badge } from "./badge.js";
import { card, empty, fill, h, nonce, problem, watching } from "./dom.js";
import { openDetails } from "./focus.js";
import { duration } from "./format.js";
import { pager } from "./paging.js";
import { block, json, switcher } from "./values.js";

const PAGES = 10;
const FAILING_PORTS = ["error", "partial", "all-error", "invalid"];

/** A scraper's placement that failed for some items is "partial", so that the graph does not show it green. */
export function withFailures(step) {
  const hasFailed = step.status === "completed" && FAILING_PORTS.some((port) => step.ports?.[port]);
  return hasFailed ? { ...step, status: "partial" } : step;
}

/** Only the steps that changed are drawn again, so that an open one stays open. */
export function showSteps(list, steps, over) {
  while (list.children.length > steps.length) list.lastElementChild.remove();
  steps.forEach((step, index) => {
    const item = list.children[index] ?? list.appendChild(h("li"));
    const isOpen = () => item.querySelector("details")?.open;
    item.update ??= watching(item, (now) =>
      now.ports ? placementView(now) : stepView(now, index, isOpen()),
    );
    item.dataset.id = step.id;
    // Pages are stored when the job ends.
    item.update(over ? step : { ...step, snapshot: null, screenshot: null });
  });
}

export function openStep(list, id) {
  openDetails([...list.children].findLast((item) => item.dataset.id === id)?.querySelector("details"));
}

function placementView({ id, dag, ports }) {
  const tags = Object.entries(ports).map(([port, count]) =>
    h("span.tag", `${port} ${count.toLocaleString()}`),
  );
  return h("div.actions.row", h("strong", id), h("code.note", dag), h("span.end"), tags);
}

function stepView(step, index, open) {
  const facts = [step.iterations > 1 && `${step.iterations} tries`, step.ms != null && duration(step.ms)]
    .filter(Boolean)
    .join(", ");
  const summary = h(
    "summary.row",
    h("span.number", index + 1),
    h("strong", step.name || step.id),
    h("span.note.end", facts),
    badge(step.status),
  );
  const logs = step.logs?.length > 0 && h("div.field", h("h3", "Console"), block(step.logs.join("\n")));
  const views = {
    Result: () => [
      step.error ? problem(step.error) : json(step.result),
      step.warning && h("p.notice", step.warning),
      logs,
    ],
    ...(step.screenshot && { Screenshot: () => later(screenshot(routeOf(step.screenshot))) }),
    ...(step.snapshot && { Snapshot: () => later(snapshot(routeOf(step.snapshot))) }),
  };
  return h(
    "details",
    { open: open || step.status === "failed" },
    summary,
    switcher(views, h("code.note", step.url)),
  );
}

/** The pages of a step graph's job. They include those of `$openTab`, which no step shows. */
export function pagesCard(pages) {
  const list = h("ol.steps");
  const item = ({ url, step, snapshot: stored }) => {
    const body = h("div.stack");
    const ontoggle = () =>
      body.firstChild || fill(body, stored ? later(snapshot(routeOf(stored))) : empty("It has no snapshot."));
    return h(
      "li",
      h("details", { ontoggle }, h("summary.row", h("code", url), h("span.note.end", step)), body),
    );
  };
  const read = (offset, limit) => pages.slice(offset, offset + limit);
  const { element, update } = pager("visited pages", PAGES, read, (some) => fill(list, some.map(item)));
  update(pages.length);
  return card("Pages", list, element);
}

const routeOf = (link) => link.replace("/api/v1/", "");

function later(content) {
  const holder = h("div", h("p.empty", "Loading…"));
  content.then(
    (element) => fill(holder, element),
    (error) => fill(holder, problem(error.message)),
  );
  return holder;
}

async function screenshot(route) {
  const src = URL.createObjectURL(await (await request("GET", route)).blob());
  return h("img.shot", { src, alt: "The page after this step", onload: () => URL.revokeObjectURL(src) });
}

async function snapshot(route) {
  const { html } = await get(route);
  const srcdoc = html.replaceAll("<style>", `<style nonce="${nonce}">`);
  return h("iframe.shot", {
    sandbox: "",
    title: "The page after this step",
    referrerpolicy: "no-referrer",
    srcdoc,
  });
}
