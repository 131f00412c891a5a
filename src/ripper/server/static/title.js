// The tab's title. It names the view, after the state of the job that the view follows.

import { isOver } from "./api.js";
import { jobLabel } from "./badge.js";
import { inContact } from "./contact.js";

let followed = null;

export function showTitle() {
  const state = followed && (isOver(followed) || inContact()) && jobLabel(followed);
  const parts = [!inContact() && "No contact", state, document.querySelector("h1")?.textContent, "Ripper"];
  document.title = parts.filter(Boolean).join(" · ");
}

/** Show the state of `job` in the title, or of none if it is null. */
export function titleWith(job) {
  followed = job;
  showTitle();
}

addEventListener("ripper-contact", showTitle);
