// Shows that there is a draft, and offers to discard it.

import { link } from "./address.js";
import { focusHeading } from "./arrival.js";
import { action, card, h, problem, watching } from "./dom.js";
import { draftedSubjects, NEW, subjectOf } from "./drafts.js";
import { when } from "./format.js";

const AT_RISK =
  "The browser's storage is full or turned off, so this draft is kept only while this tab is open. " +
  "Save it soon.";

/** A line above a form. `redraw` is called when the draft has been discarded, or swapped for another tab's. */
export function unsavedBar(draft, signal, whenClean, redraw) {
  const discard = () => {
    if (!confirm("Discard this draft?")) return;
    focusHeading();
    draft.value = null;
    return redraw();
  };
  const offer = (other) =>
    h(
      "div.bar",
      h("span.note", "Another tab has a different draft, from ", when(other.at), "."),
      h(
        "div.actions",
        action("", "Open that one", () => {
          focusHeading();
          draft.swapFor(other);
          return redraw();
        }),
        action(
          ".quiet",
          "Discard that one",
          () => confirm("Discard the other draft?") && draft.discardOther(other),
        ),
      ),
    );
  const element = h("div.unsaved");
  const show = watching(element, (isUnsaved, isAtRisk) => [
    isUnsaved
      ? h(
          "div.bar",
          h(
            "span",
            h("span.tag.draft", "Unsaved draft"),
            !isAtRisk && h("span.note.wide", " Kept in this browser."),
          ),
          action(".danger", "Discard draft", discard),
        )
      : h("div.bar", h("span.note", whenClean)),
    isAtRisk && problem(AT_RISK),
    draft.others.map(offer),
  ]);
  const keys = () => draft.others.map(({ key }) => key);
  draft.addEventListener("change", () => show(draft.value !== null, draft.isAtRisk, keys()), { signal });
  draft.holdUntil(signal);
  return element;
}

/** Links to all drafts, or null if there is none. */
export function draftsCard() {
  const item = (subject) => {
    if (subject === NEW) return h("a.button", { href: link("new") }, "New step graph draft");
    const name = subject.slice(subjectOf("").length);
    return h("a.button", { href: link("services", name, "steps") }, `Changes to ${name}`);
  };
  const subjects = draftedSubjects();
  return subjects.length ? card("Unsaved drafts", h("div.actions.drafts", subjects.map(item))) : null;
}
