// One job, live: its progress, its result, and each step with what the page then looked like.

import { call, follow, get, isOver, path, request } from "./api.js";
import {
  action,
  badge,
  card,
  counted,
  download,
  duration,
  fill,
  h,
  link,
  nonce,
  problem,
  took,
  watching,
  when,
} from "./dom.js";
import { graphCard } from "./graph.js";
import { inputInBrief } from "./history.js";
import { runAgain } from "./run.js";
import { titleWith } from "./title.js";
import { json, switcher, valueView } from "./values.js";

export async function jobView(id, signal) {
  const { job } = await get(path("jobs", id));
  const isServed = job.kind === "steps" || job.kind === "scraper";
  const buttons = h("div.actions");
  const showButtons = watching(buttons, (over) =>
    over ? isServed && action("", "Run again", () => runAgain(job)) : cancelButton(id),
  );
  showButtons(isOver(job));
  const title = h(
    "h1",
    isServed ? h("a", { href: link("services", job.service) }, job.service) : job.service,
  );
  const about = h(
    "p.note",
    `${isServed ? "Job" : `A ${job.kind}, job`} `,
    h("code", id),
    ", sent ",
    when(job.createdAt),
  );
  const drawn = await get(path("jobs", id, "graph")).catch(() => ({ graphs: [] }));
  const panel = jobPanel(job, drawn.graphs, signal, (now) => {
    showButtons(isOver(now));
    if (!signal.aborted) titleWith(now);
  });
  return [h("header.top", h("div", title, about), buttons), panel];
}

export const cancelButton = (id) =>
  action(".danger", "Cancel", () => call("POST", path("jobs", id, "cancel")));

export function jobPanel(first, graphs, signal, listener) {
  const [status, result, repair, steps] = [h("section.card.status"), h("div.stack"), h("div"), h("ol.steps")];
  const graph = graphs.length && graphCard(graphs, (id) => openStep(steps, id));
  const updates = [watching(status, statusView), watching(result, resultView), watching(repair, repairView)];
  const stepsCard = card("Steps", steps);
  const show = (job) => {
    updates[0]({ ...job, steps: null, pages: null, result: null }, took(job));
    updates[1](job.id, job.kind, job.result);
    updates[2](job.repair);
    const current = job.status === "running" && job.progress?.step;
    const entries = current ? [...job.steps, { ...current, status: "running" }] : job.steps;
    showSteps(steps, entries, isOver(job));
    stepsCard.hidden = !entries.length;
    if (graph) graph.mark(entries);
    listener(job);
  };
  show(first);
  if (!isOver(first)) follow(first.id, signal, show).catch((error) => fill(status, problem(error.message)));
  const main = h("div.stack", status, repair, result, stepsCard);
  return graph ? h("div.columns", main, h("div.beside", graph.element)) : main;
}

function statusView(job, time) {
  const { succeeded, failed, records, requests, done, total } = job.progress ?? {};
  const counts = Object.entries({ succeeded, failed, records, requests }).filter(
    ([, count]) => count != null,
  );
  const facts = [
    job.status === "queued" && `number ${job.queuePosition} in line`,
    time,
    job.attempts > 1 && "resumed after a restart",
  ];
  return [
    h(
      "div.actions",
      badge(job.status),
      h("span.note", facts.filter(Boolean).join(", ")),
      h("code.note.end", inputInBrief(job.input)),
    ),
    job.status === "running" && h("progress", total ? { value: done, max: total } : {}),
    counts.length > 0 &&
      h(
        "div.counts",
        counts.map(([name, count]) => h("div", h("strong", count.toLocaleString()), name)),
      ),
    job.status === "failed" && problem(job.error),
  ];
}

function resultView(id, kind, result) {
  if (result == null) return null;
  if (kind !== "scraper") {
    const save = action("", "Download", () =>
      download("result.json", new Blob([JSON.stringify(result, null, 2)])),
    );
    return card(["Result", save], valueView(result));
  }
  const files = h("div.actions");
  get(`${path("jobs", id, "files")}?limit=8`).then(
    (listed) =>
      fill(
        files,
        listed.files.map((file) => fileButton(id, file.path)),
      ),
    () => {},
  );
  const title =
    result.data.length < result.records ? `The first ${counted(result.data.length, "record")}` : "Records";
  const failure = ({ item, message }) => {
    const named = typeof item === "string" ? item : JSON.stringify(item);
    return problem(item == null || message.includes(named) ? message : `${named}: ${message}`);
  };
  return [
    card(title, result.data.length > 0 && valueView(result.data), files),
    result.failures.length > 0 && card("Failures", result.failures.map(failure)),
  ];
}

function fileButton(id, name) {
  const route = path("jobs", id, "files", ...name.split("/"));
  return action(".file", `↓ ${name}`, async () => download(name, await (await request("GET", route)).blob()));
}

function repairView(repair) {
  if (!repair) return null;
  const { outcome, cause, error, before, after, model, previous } = repair;
  const told = {
    trying: "A model is rewriting the step.",
    repaired: `${model} rewrote the step, and the run then passed. The old version is in services/${previous}.`,
    superseded: "The service had changed since the job was sent, so the job ran again with its new version.",
    failed: `It was not repaired. ${error}`,
  };
  const script = (title, text) => h("div.field", h("h3", title), h("pre", text));
  return card(
    "Repair",
    h("p.note", cause),
    h("p.notice", told[outcome]),
    after != null && h("div.pair", script("Before", before), script("After", after)),
  );
}

/** Only the steps that changed are drawn again, so that an open one stays open. */
function showSteps(list, steps, over) {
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

function openStep(list, id) {
  const details = [...list.children].findLast((item) => item.dataset.id === id)?.querySelector("details");
  details?.setAttribute("open", "");
  details?.scrollIntoView({ block: "nearest" });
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
  const route = (what) => step[what].replace("/api/v1/", "");
  const logs = step.logs?.length > 0 && h("div.field", h("h3", "Console"), h("pre", step.logs.join("\n")));
  const views = {
    Result: () => [
      step.error ? problem(step.error) : json(step.result),
      step.warning && h("p.notice", step.warning),
      logs,
    ],
    ...(step.screenshot && { Screenshot: () => later(screenshot(route("screenshot"))) }),
    ...(step.snapshot && { Snapshot: () => later(snapshot(route("snapshot"))) }),
  };
  return h(
    "details",
    { open: open || step.status === "failed" },
    summary,
    switcher(views, h("code.note", step.url)),
  );
}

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
