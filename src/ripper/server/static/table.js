// One kind of record as a table, with every column and, page by page, every row.

import { h, watching } from "./dom.js";
import { counted } from "./format.js";
import { isRecord, stringify } from "./json.js";
import { keepChildren, pager } from "./paging.js";
import { cell, json, plainly, switcher } from "./values.js";

const ROWS = 100;

/** A record that is not an object has the one field `value`, as it does in a CSV file. */
const fieldsOf = (record) => new Map(isRecord(record) ? Object.entries(record) : [["value", record]]);

/** `read` and `update` are those of a `pager`. `addColumns` takes fields that no page has shown yet. */
export function recordTable(name, read) {
  const columns = new Set();
  const [head, body] = [h("tr", h("th.position", { scope: "col", "aria-label": "Row" })), h("tbody")];
  const region = { tabindex: 0, role: "region", "aria-label": `Table of ${name}` };
  const scroller = h("div.scroll.data", region, h("table", h("thead", head), body));
  const [width, source] = [h("span.note"), h("div")];
  const showWidth = watching(width, (count) => counted(count, "field"));
  const showSource = watching(source, json);
  let page = { records: [], offset: 0 };

  function addColumns(names) {
    for (const each of names) {
      if (columns.has(each)) continue;
      columns.add(each);
      head.append(h("th", { scope: "col" }, plainly(each)));
      for (const row of body.children) row.append(cell(undefined));
    }
    showWidth(columns.size);
  }

  function row(record, index) {
    const fields = fieldsOf(record);
    const position = h("th.position", { scope: "row" }, (page.offset + index + 1).toLocaleString());
    return h(
      "tr",
      position,
      Array.from(columns, (each) => cell(fields.get(each))),
    );
  }

  function draw(records, offset) {
    if (offset !== page.offset) scroller.scrollTop = 0;
    page = { records, offset };
    for (const record of records) addColumns(fieldsOf(record).keys());
    keepChildren(body, records, row, (record, index) => `${offset + index} ${stringify(record)}`);
    if (source.isConnected) showSource(records);
  }

  const pages = pager(name, ROWS, read, draw);
  const views = {
    Table: () => scroller,
    JSON: () => {
      showSource(page.records);
      return source;
    },
  };
  return { element: h("div.stack", switcher(views, width), pages.element), update: pages.update, addColumns };
}
