// Tells that a service has changed under a draft, shows how, and asks whose version stands.

import { action, h, pretty } from "./dom.js";
import { LABELS } from "./step-fields.js";
import { differences, isEmpty, textOf } from "./typed.js";

/** `theirs` is the step graph that the server has now, or null if it was deleted. */
export function conflictCard(base, theirs, typed, keepMine, takeTheirs) {
  const rows = theirs ? differences(base, theirs, typed) : [];
  const choice = [action(".primary", "Keep mine", keepMine), action("", "Take theirs", takeTheirs)];
  let [advice, buttons] = [
    "Keep mine puts your text in the marked places. Take theirs drops it there. All other changes, yours and theirs, stay.",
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
  const side = (title, text) => h("div", h("h3", title), text ? h("pre", text) : h("pre.none", "empty"));
  const where = id === undefined ? "Settings" : `Step "${id}"`;
  const [title, sides] = name
    ? [
        `${where}: ${LABELS.get(name) ?? name}`,
        [
          side("Before", textOf(name, before)),
          side("Theirs", textOf(name, theirs)),
          clashes && side("Mine", mine),
        ],
      ]
    : [`${where} was ${theirs ? "added" : "removed"}`, theirs && side("Theirs", pretty(theirs))];
  return h(
    "div.difference",
    h("p", h("strong", title), clashes && [" ", h("span.tag.draft", "you changed this too")]),
    sides && h("div.pair", sides),
  );
}
