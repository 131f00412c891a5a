// Tells that a service has changed under a draft, shows how, and asks whose version stands.

import { action, h } from "./dom.js";
import { pretty } from "./json.js";
import { LABELS } from "./step-fields.js";
import { differences, isEmpty, textOf } from "./typed.js";

const CONTEXT_LINES = 2;

/** `theirs` is the step graph that the server has now, or null if it was deleted. */
export function conflictCard(base, theirs, typed, keepMine, takeTheirs) {
  const rows = theirs ? differences(base, theirs, typed) : [];
  const choice = [action(".primary", "Keep mine", keepMine), action("", "Take theirs", takeTheirs)];
  let [advice, buttons] = [
    "Keep mine puts your text in the marked places. Take theirs drops it there. " +
      "All other changes, yours and theirs, stay.",
    choice,
  ];
  if (!theirs) advice = "Keep mine makes the service again, as you had it. Take theirs discards your draft.";
  else if (isEmpty(typed))
    [advice, buttons] = ["Try again with their version.", action(".primary", "Take theirs", takeTheirs)];
  else if (!rows.some(({ clashes }) => clashes))
    [advice, buttons] = [
      "None of this touches what you have typed.",
      action(".primary", "Keep both", keepMine),
    ];
  const what = `"${base.name}" was ${theirs ? "changed" : "deleted"} elsewhere`;
  return h(
    "section.card.conflict",
    { tabindex: -1, "aria-label": "Conflict" },
    h(
      "p.notice",
      { role: "alert" },
      h("strong", what),
      " after you opened it. Your change is not saved yet.",
    ),
    rows.map(rowView),
    h("p.note", advice),
    h("div.actions", buttons),
  );
}

function rowView({ id, name, before, theirs, mine, clashes }) {
  const where = id === undefined ? "Settings" : `Step "${id}"`;
  const title = name
    ? `${where}: ${LABELS.get(name) ?? name}`
    : `${where} was ${theirs ? "added" : "removed"}`;
  const texts = {
    Before: textOf(name, before),
    Theirs: textOf(name, theirs),
    ...(clashes && { Mine: mine }),
  };
  return h(
    "div.difference",
    h("p", h("strong", title), clashes && [" ", h("span.tag.draft", "you changed this too")]),
    name ? h("div.pair", sideBySide(texts)) : theirs && h("pre", pretty(theirs)),
  );
}

/** Texts under their titles, from where they start to differ. Lines that not all of them have are marked. */
function sideBySide(texts) {
  const sides = Object.entries(texts).map(([title, text]) => [title, text.split("\n")]);
  const isShared = (line) => sides.every(([, lines]) => lines.includes(line));
  const [[, first]] = sides;
  const parting = first.findIndex((line, index) => sides.some(([, lines]) => lines[index] !== line));
  const start = Math.max(0, (parting < 0 ? first.length : parting) - CONTEXT_LINES);
  const isLong = sides.some(([, lines]) => lines.length > 1);
  const lineView = (line, index) => [index > 0 && "\n", isLong && !isShared(line) ? h("mark", line) : line];
  return sides.map(([title, lines]) =>
    h(
      "div",
      h("h3", title, start > 0 && `, from line ${start + 1}`),
      texts[title] ? h("pre", lines.slice(start).map(lineView)) : h("pre.none", "empty"),
    ),
  );
}
