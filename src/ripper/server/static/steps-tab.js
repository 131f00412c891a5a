// The Steps tab: the editor of a saved service. A change is written only over the version that it was made in.
//
// Its draft is `{version, typed}`.

import { link, showAgain } from "./address.js";
import { get, path } from "./api.js";
import { conflictCard } from "./conflict.js";
import { fill, h, toast } from "./dom.js";
import { draftOf, subjectOf } from "./drafts.js";
import { editor } from "./editor.js";
import { carried, isEmpty, renamesIn, stepKey, yielded } from "./typed.js";
import { unsavedBar } from "./unsaved.js";
import { create, fetchVersion, update } from "./versions.js";

/** Whether a service that the server no longer has still needs its editor. */
export function hasDraft(name) {
  const draft = draftOf(subjectOf(name));
  return draft.value !== null || draft.others.length > 0;
}

export async function deletedView(name, signal) {
  return [h("header.top", h("div", h("h1", name))), await stepsTab(name, undefined, signal)];
}

export async function stepsTab(name, open, signal) {
  const draft = draftOf(subjectOf(name));
  const conflict = h("div");
  const bar = unsavedBar(draft, signal, "Everything is saved.", () => {
    if (!theirs && !hasDraft(name)) location.hash = link();
    else showAgain();
  });
  let theirs = await fetchVersion(name); // the server's version as last seen, or null if it has none
  let mine = theirs; // the version on the screen while there is no draft
  let waiting; // the form whose Save met the conflict
  if (!theirs && !draft.value) return bar;

  const read = () => draft.value ?? { version: mine, typed: {} };
  function write(version, typed) {
    mine = version;
    if (draft.value || !isEmpty(typed)) draft.value = isEmpty(typed) ? null : { version, typed };
    showConflict();
  }

  async function apply(version, edit, key) {
    const { isSaved, version: now } = await update(name, version, edit);
    theirs = now;
    waiting = isSaved || "remove" in edit ? undefined : key;
    if (isSaved) {
      toast("Saved.");
      return theirs;
    }
    showConflict();
    conflict.firstChild.focus();
    return null;
  }

  function showConflict() {
    const { version, typed } = read();
    const differs = version.etag !== theirs?.etag;
    fill(conflict, differs && conflictCard(version.service, theirs?.service, typed, keepMine, takeTheirs));
  }

  function adoptTheirs(typed) {
    write(theirs, carried(typed, read().version.service, theirs.service));
  }

  async function keepMine() {
    if (!theirs) await restore();
    const renames = [...renamesIn(read().version.service, theirs.service)];
    const [, renamed] = renames.find(([id]) => stepKey(id) === waiting) ?? [];
    adoptTheirs(read().typed);
    if (wasDeleted) showAgain();
    else forms.refresh(renamed ? stepKey(renamed) : waiting);
  }

  async function restore() {
    const { isSaved, version } = await create(read().version.service);
    theirs = version;
    if (isSaved) return;
    showConflict();
    throw new Error("Another service has taken this name meanwhile.");
  }

  function takeTheirs() {
    if (!theirs) {
      draft.value = null;
      location.hash = link();
      return;
    }
    const { version, typed } = read();
    adoptTheirs(yielded(typed, version.service, theirs.service));
    waiting = undefined;
    forms.refresh();
  }

  const wasDeleted = !theirs;
  // A save whose answer was lost, or another tab, may have put all of the draft in the file already.
  if (theirs && isEmpty(carried(read().typed, read().version.service, theirs.service))) write(theirs, {});
  showConflict();
  const graphs = async () => (theirs ? (await get(path("services", name, "graph"))).graphs : []);
  const forms = editor({ label: "Save", read, write, apply, graphs }, open);
  return [bar, conflict, forms.element];
}
