// How a job stands: its status and health, its counts, and what is wrong with it.

import { isOver } from "./api.js";
import { jobBadge, jobLabel } from "./badge.js";
import { inContact } from "./contact.js";
import { announce, fill, h, problem, watching } from "./dom.js";
import { counted, inputInLine, plural, took, when } from "./format.js";
import { folded } from "./values.js";

/** `update(job)` draws again only the parts that have changed. */
export function statusCard(first, signal) {
  const [mark, facts, bar] = [h("span"), h("span.note"), h("progress", { "aria-label": "Progress" })];
  const [contact, counts, remarks] = [h("div"), h("div.counts"), h("div.stack")];
  const showMark = watching(mark, jobBadge);
  const showFacts = watching(facts, (text) => text);
  const showCounts = watching(counts, (all) => all.map(countView));
  const showRemarks = watching(remarks, (all) => all.map(remarkView));
  const top = h("div.actions", mark, facts, h("code.note.end", folded(inputInLine(first.input), 200)));
  let last = { job: first, at: new Date() };

  function update(job) {
    showMark({ status: job.status, health: job.health });
    showFacts(factsOf(job));
    showProgress(bar, job.status === "running" && (job.progress ?? {}));
    showCounts(countsOf(job));
    showRemarks(remarksOn(job));
    fill(contact);
    // A short job has ended before its card appears, so the first state is news too.
    if (isOver(job) && (job === first || !isOver(last.job)) && !signal.aborted) announce(endOf(job));
    last = { job, at: new Date() };
  }

  const showContact = () => inContact() || isOver(last.job) || fill(contact, contactLost(last.at));
  addEventListener("ripper-contact", showContact, { signal });
  return { element: h("section.card.status", top, contact, bar, counts, remarks), update };
}

function contactLost(at) {
  const rest = ". What follows is as it was then, and goes on by itself when the server is back.";
  return h("p.notice", "Contact with the server is lost, since ", when(at.toISOString()), rest);
}

const countView = ([name, count]) => h("div", h("strong", count.toLocaleString()), name);

function showProgress(bar, progress) {
  bar.hidden = !progress;
  if (progress.total) Object.assign(bar, { max: progress.total, value: progress.done });
  else bar.removeAttribute("value");
}

function factsOf(job) {
  const facts = [
    job.status === "queued" && `number ${job.queuePosition} in line`,
    took(job),
    job.attempts > 1 && "resumed after a restart",
  ];
  return facts.filter(Boolean).join(", ");
}

function countsOf(job) {
  if (job.kind !== "scraper") return [];
  const { succeeded, failed, records, requests, leftOut } = { ...job.progress, ...job.result };
  const counts = [
    [`${plural(succeeded, "item")} succeeded`, succeeded],
    [plural(failed, "failure"), failed],
    [plural(records, "record"), records],
    [`${plural(leftOut, "row")} left out by "where"`, leftOut || null],
    [plural(requests, "request"), requests],
  ];
  return counts.filter(([, count]) => count != null);
}

/** What a reader must know before trusting the output, each as `{text, grave}`. */
function remarksOn({ kind, status, error, health, progress, result }) {
  const summary = (kind === "scraper" && result) || {};
  const reasons = health?.reasons ?? [];
  const grave = status === "failed" || health?.state === "bad";
  // A held run's error is its reasons in one line.
  const isRepeated = reasons.includes(error) || reasons.join("; ") === error;
  const down = status === "running" && progress?.waitingFor?.join(", ");
  const notes = [
    down && `Waiting for hosts that are down: ${down}.`,
    status === "cancelled" && summary.run && "It was cancelled, so this is only what it had made by then.",
    ...(summary.drift ?? []).map(driftText),
    !reasons.includes(summary.hint) && summary.hint,
  ];
  return [
    ...[grave && !isRepeated && error, ...reasons].filter(Boolean).map((text) => ({ text, grave })),
    ...notes.filter(Boolean).map((text) => ({ text, grave: false })),
  ];
}

const driftText = ({ placement, field, reason }) =>
  `Drift in ${field ? `"${field}" of ` : ""}${placement}: ${reason}`;

const remarkView = ({ text, grave }) => (grave ? problem(text) : h("p.notice", text));

function endOf(job) {
  const { kind, health } = job;
  const ending = `The job has ended: ${jobLabel(job)}.`;
  if (kind !== "scraper" || !health) return ending;
  return `${ending} It has ${counted(health.records, "record")} and ${counted(health.failed, "failure")}.`;
}
