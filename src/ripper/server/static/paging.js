// Long lists, shown a page at a time. A list may grow while it is being read.

import { announce, fill, h, problem, watching } from "./dom.js";
import { stringify } from "./json.js";

/**
 * The controls of a list of `name`, such as "files", with `size` items on a page.
 *
 * `read(offset, limit)` gives some or all of those items, and `draw(items, offset)` shows a page.
 * `update(total, again)` tells it the list's length; with `again`, the items that it has are read again.
 */
export function pager(name, size, read, draw) {
  let [total, wanted, turn] = [0, 0, 0];
  let shown = { offset: 0, items: [] };
  const lastPage = () => Math.max(0, Math.ceil(total / size) - 1);

  async function load(again) {
    const mine = (turn += 1);
    const offset = Math.min(wanted, lastPage()) * size;
    const length = Math.min(size, total - offset);
    const items = !again && offset === shown.offset ? shown.items.slice(0, length) : [];
    while (items.length < length) {
      const more = await read(offset + items.length, length - items.length);
      if (!more.length) break;
      items.push(...more);
    }
    if (mine !== turn) return;
    shown = { offset, items };
    draw(items, offset);
    showPlace();
  }

  function showPlace() {
    const { offset, items } = shown;
    const [from, to, all] = [offset + 1, offset + items.length, total].map((n) => n.toLocaleString());
    showRange(`${from}-${to} of ${all}`);
    fill(fault);
    element.hidden = !total;
    moves.hidden = total <= size;
    number.max = lastPage() + 1;
    if (document.activeElement !== number) number.value = offset / size + 1;
    // Not `disabled`, which would drop the focus of whoever has just reached an end.
    for (const each of back) each.ariaDisabled = offset === 0 || null;
    for (const each of forth) each.ariaDisabled = offset + size >= total || null;
  }

  function go(page) {
    wanted = Math.max(0, Math.min(page, lastPage()));
    number.value = wanted + 1;
    load(false).then(
      () => announce(`${name}: ${range.textContent}`),
      (error) => {
        wanted = shown.offset / size;
        number.value = wanted + 1;
        fill(fault, problem(error.message));
      },
    );
  }

  const move = (label, page) => h("button", { type: "button", onclick: () => go(page()) }, label);
  const back = [move("First", () => 0), move("Previous", () => wanted - 1)];
  const forth = [move("Next", () => wanted + 1), move("Last", lastPage)];
  const onchange = () => go(Math.trunc(number.valueAsNumber - 1) || 0);
  const number = h("input", { type: "number", min: 1, "aria-label": "Page number", onchange });
  const group = { role: "group", "aria-label": `Pages of ${name}`, "data-repeats": true };
  const moves = h("div.actions", group, back, number, forth);
  const [range, fault] = [h("span.note.range"), h("div")];
  const showRange = watching(range, (text) => text);
  const element = h("div.stack.pager", { hidden: true }, h("div.bar", range, moves), fault);
  const update = (length, again = false) => {
    total = length;
    return load(again);
  };
  return { element, update };
}

/** Give `parent` a child for each item. One whose key is unchanged is kept, with its focus and selection. */
export function keepChildren(parent, items, make, keyOf = (item) => stringify(item)) {
  const keys = items.map(keyOf);
  const wanted = new Set(keys);
  for (const child of [...parent.children]) if (!wanted.has(child.key)) child.remove();
  const kept = new Map([...parent.children].map((child) => [child.key, child]));
  items.forEach((item, index) => {
    const child = kept.get(keys[index]) ?? Object.assign(make(item, index), { key: keys[index] });
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
