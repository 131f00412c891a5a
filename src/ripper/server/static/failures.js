// A scraper's failures, grouped by cause. A group opens to list every one of them.

import { get, isOver, path } from "./api.js";
import { action, card, h, watching } from "./dom.js";
import { counted } from "./format.js";
import { stringify } from "./json.js";
import { keepChildren, pager } from "./paging.js";
import { refresher } from "./refresher.js";
import { retryControls } from "./retry.js";
import { folded } from "./values.js";

const GROUPS = 10;
const FAILURES = 100;

/** `update(job)` brings the card up to date, and leaves an open group open. */
export function failuresCard(first, signal) {
  const route = path("jobs", first.id, "failures");
  const retry = retryControls(first);
  const [list, total] = [h("ol.steps.causes"), h("span.note.end")];
  const showTotal = watching(
    total,
    (failures, causes) => `${counted(failures, "failure")}, ${counted(causes, "cause")}`,
  );
  let groups = [];
  const draw = (page) => {
    keepChildren(
      list,
      page,
      (group) => groupView(route, group),
      (group) => group.cause,
    );
    page.forEach((group, index) => list.children[index].update(group.count));
  };
  const pages = pager("causes", GROUPS, (offset, limit) => groups.slice(offset, offset + limit), draw);
  const body = card(["Failures", total, retry.button], retry.prompt, list, pages.element);
  body.hidden = true;
  const live = refresher(signal, async (job) => {
    ({ groups } = await get(route));
    await pages.update(groups.length, true);
    showTotal(
      groups.reduce((sum, group) => sum + group.count, 0),
      groups.length,
    );
    pages.element.hidden = groups.length <= GROUPS;
    retry.button.hidden = !isOver(job) || Boolean(job.retriedBy);
    body.hidden = !groups.length;
  });
  const update = (job) => (isOver(job) || job.progress?.failed > 0) && live.ask(job);
  return { element: h("div.stack.failures", live.fault, body), update };
}

function groupView(route, { cause, kind }) {
  const [number, list, place] = [h("span.number"), h("ol.cases"), h("span.note.range")];
  const showNumber = watching(number, (count) => count.toLocaleString());
  const showPlace = watching(
    place,
    (shown, count) => `${shown.toLocaleString()} of ${count.toLocaleString()} shown`,
  );
  let count = 0;
  let cursor = { after: null, skip: 0 }; // the page to read next, and how much of it is already shown
  const show = () => {
    showNumber(count);
    showPlace(list.children.length, Math.max(count, list.children.length));
    if (list.children.length >= count && document.activeElement === more) list.focus();
    more.hidden = list.children.length >= count;
  };
  const more = action("", "Show more", async () => {
    const query = { cause, limit: FAILURES, ...(cursor.after !== null && { after: cursor.after }) };
    const { failures, next } = await get(`${route}?${new URLSearchParams(query)}`);
    list.append(...failures.slice(cursor.skip).map((each) => failureView(each, cause)));
    cursor = next === null ? { ...cursor, skip: failures.length } : { after: next, skip: 0 };
    show();
  });
  list.tabIndex = 0;
  const summary = h("summary.row", number, h("strong", cause), h("span.tag.end", kind));
  const ontoggle = () => list.children.length || more.click();
  const details = h("details", { ontoggle }, summary, h("div.stack", list, h("div.bar", place, more)));
  const update = (now) => {
    count = now;
    show();
  };
  return Object.assign(h("li", details), { update });
}

function failureView({ item, placement, message, attempts, referrer }, cause) {
  const named = typeof item === "string" ? item : stringify(item);
  const said = message.startsWith(`${named}: `) ? message.slice(named.length + 2) : message;
  const facts = [
    placement && `at ${placement}`,
    attempts > 1 && `${attempts} tries`,
    referrer && `linked from ${referrer}`,
  ];
  return h(
    "li",
    item != null && h("code", folded(named, 200)),
    h("small", facts.filter(Boolean).join(", ")),
    (said !== cause || item == null) && h("p", folded(said, 400)),
  );
}
