// One job, live: its buttons, and the cards that show its status, failures, output and steps.

import { link, showAgain } from "./address.js";
import { call, follow, get, isOver, path } from "./api.js";
import { action, card, fill, h, problem, toast, watching } from "./dom.js";
import { failuresCard } from "./failures.js";
import { when } from "./format.js";
import { graphCard } from "./graph.js";
import { outputCards } from "./outputs.js";
import { runAgain } from "./run.js";
import { statusCard } from "./status.js";
import { openStep, pagesCard, showSteps, withFailures } from "./steps.js";
import { titleWith } from "./title.js";

export async function jobView(id, signal) {
  const { job } = await get(path("jobs", id));
  const isServed = job.kind === "steps" || job.kind === "scraper";
  const [buttons, about] = [h("div.actions"), h("p.note")];
  const showButtons = watching(buttons, (over, held) => {
    if (!over) return cancelButton(id);
    return [
      held && !job.retriedBy && acceptButton(id),
      isServed && action("", "Run again", () => runAgain(job)),
    ];
  });
  const showAbout = watching(about, (comparedWith) => [
    isServed ? "Job " : `${job.kind === "draft" ? "A model's draft" : "A test"} for New, job `,
    [h("code", id), ", sent ", when(job.createdAt)],
    job.retryOf && [", a retry of ", jobLink(job.retryOf, "an earlier job")],
    job.retriedBy && [", retried by ", jobLink(job.retriedBy, "a later job")],
    comparedWith && [", compared with ", jobLink(comparedWith, "the last good job")],
    job.acceptedAt && [", accepted ", when(job.acceptedAt)],
  ]);
  const title = h(
    "h1",
    isServed ? h("a", { href: link("services", job.service) }, job.service) : job.service,
  );
  const drawn = await get(path("jobs", id, "graph")).catch(() => ({ graphs: [] }));
  const panel = jobPanel(job, drawn.graphs, signal, (now) => {
    showButtons(isOver(now), isHeldForChange(now));
    showAbout(now.comparedWith);
    if (!signal.aborted) titleWith(now);
  });
  return [h("header.top", h("div", title, about), buttons), panel];
}

const jobLink = (id, text) => h("a", { href: link("jobs", id) }, text);

/** Whether a scraper ran to its end without an error, and failed only for drift or a drop. */
const isHeldForChange = ({ kind, status, result }) =>
  kind === "scraper" && status === "failed" && result?.outcome === "completed" && !result.error;

export const cancelButton = (id) =>
  action(".danger", "Cancel", () => call("POST", path("jobs", id, "cancel")));

function acceptButton(id) {
  return action("", "Accept", async () => {
    if (!confirm("Take these records as right? They go to the sinks, and later jobs are compared with them."))
      return;
    await call("POST", path("jobs", id, "accept"));
    toast("Accepted.");
    showAgain();
  });
}

/** The cards of a job, which follow it until it ends. `listener` is given each new state of it. */
export function jobPanel(first, graphs, signal, listener) {
  const isScraper = first.kind === "scraper";
  const [status, outputs] = [statusCard(first, signal), outputCards(first, signal)];
  const failures = isScraper ? failuresCard(first, signal) : null;
  const [repair, pages, steps] = [h("div"), h("div"), h("ol.steps")];
  const showRepair = watching(repair, repairView);
  const showPages = watching(pages, (all) => all.length > 0 && pagesCard(all));
  const graph = graphs.length && graphCard(graphs, (id) => openStep(steps, id));
  const stepsCard = card("Steps", steps);
  const show = (job) => {
    for (const part of [status, failures, outputs]) part?.update(job);
    showRepair(job.repair);
    const current = job.status === "running" && job.progress?.step;
    const entries = current ? [...job.steps, { ...current, status: "running" }] : job.steps;
    showSteps(steps, entries, isOver(job));
    stepsCard.hidden = !entries.length;
    if (graph) graph.mark(entries.map(withFailures));
    if (!isScraper) showPages(job.pages);
    listener(job);
  };
  show(first);
  if (!isOver(first))
    follow(first.id, signal, show).catch((error) => fill(status.element, problem(error.message)));
  const trail = h("div.stack", stepsCard, pages);
  const below = graph ? h("div.columns", trail, h("div.beside", graph.element)) : trail;
  return h("div.stack", status.element, repair, failures?.element, outputs.element, below);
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
