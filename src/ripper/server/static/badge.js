// The word for how a job or a step stands, in its colour.

import { isOver } from "./api.js";
import { inContact } from "./contact.js";
import { h } from "./dom.js";

const HEALTH_LABELS = { partial: "partly failed", empty: "no records", bad: "bad run" };

/** A status. One that only the server can confirm reads "unknown" while there is no contact with it. */
export function badge(status) {
  const element = h("span.badge", { "data-status": status }, status);
  if (!isOver({ status })) showContact(Object.assign(element, { lastKnown: status }));
  return element;
}

function showContact(element) {
  element.textContent = element.dataset.status = inContact() ? element.lastKnown : "unknown";
}

addEventListener("ripper-contact", () => {
  for (const each of document.querySelectorAll(".badge")) if (each.lastKnown) showContact(each);
});

/** A job's status and health in a word or two. Only a completed job in good health is "completed". */
export const jobLabel = ({ status, health }) =>
  (status === "completed" && HEALTH_LABELS[health?.state]) || status;

export function jobBadge(job) {
  const label = jobLabel(job);
  if (label === job.status) return badge(label);
  return h("span.badge", { "data-status": job.status, "data-health": job.health.state }, label);
}
