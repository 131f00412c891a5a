// Counts, sizes, times and input, as the page words them.

import { h } from "./dom.js";
import { stringify } from "./json.js";

export const plural = (n, noun) => `${noun}${n === 1 ? "" : "s"}`;
export const counted = (n, noun) => `${n.toLocaleString()} ${plural(n, noun)}`;

export const inputInLine = (input) =>
  Object.entries(input)
    .map(([name, value]) => `${name}: ${stringify(value)}`)
    .join(", ");

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMG"[power]}B` : counted(bytes, "byte");
}

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 90000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60000)} min`;
}

export function took(job) {
  if (!job.startedAt) return "";
  return duration(
    Math.max(0, (job.endedAt ? Date.parse(job.endedAt) : Date.now()) - Date.parse(job.startedAt)),
  );
}

export function when(timestamp) {
  const date = new Date(timestamp);
  const today = date.toDateString() === new Date().toDateString();
  const text = today
    ? date.toLocaleTimeString()
    : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h(
    "time",
    { datetime: timestamp, title: date.toLocaleString() },
    text.replace(/ (?=[AP]M)/, "\u00a0"),
  );
}
