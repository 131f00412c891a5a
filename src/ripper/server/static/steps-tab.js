// The Steps tab: the editor of a saved service. A change is written only over the version that it was made in.
//
// Its draft is `{version, typed}`, where a version is `{service, etag}`.

import { get, path, read as replyOf, request } from "./api.js";
import { conflictCard } from "./conflict.js";
import { fill, h, link, toast } from "./dom.js";
import { draftOf, subjectOf } from "./drafts.js";
import { editor } from "./editor.js";
import { carried, isEmpty, renamesIn, stepKey, yielded } from "./typed.js";
import { unsavedBar } from "./unsaved.js";

const showAgain = () => dispatchEvent(new Event("ripper-changed"));

/** Whether a service that the server no longer has still needs its editor. */
export function hasDraft(name) {
  const draft = draftOf(subjectOf(name));
  return draft.value !== null || draft.others.length > 0;
}

export async function deletedView(name, signal) {
  return [h("header.top", h("div", h("h1", name))), await stepsTab(name, undefined, signal)];
}

export async function stepsTab(name, open, signal) {
  const route = (...parts) => path("services", name, ...parts);
  const draft = draftOf(subjectOf(name));
  const conflict = h("div");
  const bar = unsavedBar(draft, signal, "Everything is saved.", () => {
    if (!theirs && !hasDraft(name)) location.hash = link();
    else showAgain();
  });
  let theirs = await fetchVersion(route()); // the server's version as last seen, or null if it has none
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
    const [method, where, body] = requestFor(edit, route);
    try {
      theirs = await versionIn(await request(method, where, body, { "If-Match": version.etag }));
    } catch (error) {
      if (error.status !== 412 && error.status !== 404) throw error;
      theirs = await fetchVersion(route());
      if (theirs?.etag === version.etag) throw error;
      waiting = "remove" in edit ? undefined : key;
      showConflict();
      conflict.firstChild.focus();
      return null;
    }
    waiting = undefined;
    toast("Saved.");
    return theirs;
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
    try {
      theirs = await versionIn(
        await request("PUT", route(), read().version.service, { "If-None-Match": "*" }),
      );
    } catch (error) {
      if (error.status !== 412) throw error;
      theirs = await fetchVersion(route());
      showConflict();
      throw new Error("Another service has taken this name meanwhile.");
    }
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
  const graphs = async () => (theirs ? (await get(route("graph"))).graphs : []);
  const forms = editor({ label: "Save", read, write, apply, graphs }, open);
  return [bar, conflict, forms.element];
}

function requestFor({ whole, update, after, remove, step }, route) {
  if (whole) return ["PUT", route(), whole];
  if (update) return ["PUT", route("steps", update), step];
  if (after) return ["POST", `${route("steps")}?after=${encodeURIComponent(after)}`, step];
  return ["DELETE", route("steps", remove)];
}

async function versionIn(response) {
  // A proxy that compresses marks the tag as weak, and a weak tag never satisfies If-Match.
  return {
    service: (await replyOf(response)).service,
    etag: response.headers.get("ETag").replace(/^W\//, ""),
  };
}

/** The server's version, or null if it has no step graph of this name. */
async function fetchVersion(route) {
  try {
    const version = await versionIn(await request("GET", route));
    return version.service.steps ? version : null;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
