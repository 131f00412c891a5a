// What a job has made: its result, a table for each kind of record, and its files, all with downloads.

import { get, isOver, path, request } from "./api.js";
import { action, card, download, h, watching } from "./dom.js";
import { counted, size } from "./format.js";
import { pretty } from "./json.js";
import { keepChildren, pager } from "./paging.js";
import { refresher } from "./refresher.js";
import { recordTable } from "./table.js";
import { json } from "./values.js";

const FORMATS = { csv: "CSV", jsonl: "JSON Lines", xlsx: "Excel" };
const FILES = 10;

/** `update(job)` brings the cards up to date, without drawing again what they already show. */
export function outputCards({ id, kind, service }, signal) {
  const route = (what, query = {}) => `${path("jobs", id, what)}?${new URLSearchParams(query)}`;
  const [tables, rest] = [h("div.stack"), h("div")];
  const showRest = watching(rest, resultCard);
  const files = filesCard(id, route, `${service}-${id}.zip`);
  const live = refresher(signal, async (job) => {
    const made = await get(route("outputs"));
    const names = made.tables.map((each) => each.name);
    keepChildren(tables, names, (name) => tableCard(name, route));
    await Promise.all(
      made.tables.map((each, index) => tables.children[index].update(each.count, isOver(job))),
    );
    if (kind !== "scraper") showRest(job.result, names, job.status === "completed");
    if (kind === "scraper" || made.files.count) await files.update(made.files, isOver(job));
  });
  const update = (job) => (isOver(job) || (kind === "scraper" && job.status === "running")) && live.ask(job);
  return { element: h("div.stack", live.fault, tables, rest, files.element), update };
}

const save = async (name, route) => download(name, await (await request("GET", route)).blob());

function tableCard(name, route) {
  const read = async (offset, limit) => (await get(route("rows", { name, offset, limit }))).records;
  const table = recordTable(name, read);
  const button = ([format, label]) =>
    action("", `↓ ${label}`, () => save(`${name}.${format}`, route("export", { name, format })));
  const downloads = h(
    "div.actions",
    { role: "group", "aria-label": `Download all of ${name}` },
    Object.entries(FORMATS).map(button),
  );
  const element = card(
    [["records", "result"].includes(name) ? "Records" : `Records: ${name}`, downloads],
    table.element,
  );
  element.update = async (count, over) => {
    await table.update(count, over);
    // This reads every record, so it waits until they are all there.
    if (over) table.addColumns((await get(route("fields", { name }))).fields);
  };
  return element;
}

/** A step graph's result, less the lists that have tables. The download is the whole of it. */
function resultCard(result, inTables, completed) {
  if (result == null && !completed) return null;
  const button = action("", "↓ result.json", () => download("result.json", new Blob([pretty(result)])));
  if (!inTables.length) return card(["Result", button], json(result));
  const others = Array.isArray(result)
    ? []
    : Object.entries(result).filter(([key]) => !inTables.includes(key));
  const shown = others.map(([key, value]) => h("div.field", h("h3", key), json(value)));
  return card(["Result", button], shown.length ? shown : h("p.note", "The records above are all of it."));
}

function filesCard(id, route, archiveName) {
  const [list, total] = [h("ul.files"), h("span.note.end")];
  const showTotal = watching(total, ({ count, bytes }) => `${counted(count, "file")}, ${size(bytes)}`);
  const read = async (offset, limit) => (await get(route("files", { offset, limit }))).files;
  const item = (file) => {
    const parts = file.path.split("/");
    const button = action(".file", `↓ ${file.path}`, () =>
      save(parts.at(-1), path("jobs", id, "files", ...parts)),
    );
    const length = h("span.figure");
    return Object.assign(h("li", button, length), { showSize: watching(length, size) });
  };
  const draw = (files) => {
    keepChildren(list, files, item, (file) => file.path);
    files.forEach((file, index) => list.children[index].showSize(file.bytes));
  };
  const pages = pager("files", FILES, read, draw);
  const all = action("", "↓ All files (zip)", () => save(archiveName, route("archive")));
  const element = Object.assign(card(["Files", total, all], list, pages.element), { hidden: true });
  const update = async (totals) => {
    await pages.update(totals.count, true);
    showTotal(totals);
    element.hidden = !totals.count;
  };
  return { element, update };
}
