// Keeps what was typed and is not yet saved. There is one draft for each subject: New, or a service's steps.
//
// A draft is held three times. Memory outlasts a change of view and Sign out. Session storage is this tab's
// own, and outlasts a reload. Local storage outlasts the tab, and all tabs share it: so each revision gets a
// key of its own there, and a tab removes only the revision that its new one was made from.

import { stringify } from "./json.js";
import { store, stored, storedKeys, unstore } from "./storage.js";

const PREFIX = "ripper-draft:";
const drafts = new Map();

export const NEW = "new";
export const subjectOf = (service) => `services/${service}`;

/** This tab's draft of a subject. If the tab has had none, it starts from the latest that any tab left. */
export function draftOf(subject) {
  if (!drafts.has(subject)) drafts.set(subject, new Draft(subject));
  return drafts.get(subject).caughtUp();
}

/** The subjects that have a draft, in this tab or another. */
export function draftedSubjects() {
  const own = [...revisionsIn("sessionStorage").map(({ subject }) => subject), ...drafts.keys()];
  const shared = revisionsIn("localStorage").map(({ subject }) => subject);
  return [...new Set([...own.filter((subject) => draftOf(subject).value), ...shared])].sort();
}

/** Whether closing the tab would lose a draft, because the browser would not store it. */
export const isAnyAtRisk = () => [...drafts.values()].some((draft) => draft.isAtRisk);

/** Sends the event "change" whenever its value, or another tab's, has changed. */
class Draft extends EventTarget {
  isAtRisk = false;
  #subject;
  #revision;
  #isOwn;

  constructor(subject) {
    super();
    this.#subject = subject;
    this.#revision = stored("sessionStorage", PREFIX + subject);
    this.#isOwn = Boolean(this.#revision);
  }

  /** Until this tab changes the draft, each visit finds the latest that another tab has left. */
  caughtUp() {
    if (this.#isOwn) return this;
    this.#revision = null; // so that `others` leaves none out
    this.#revision = this.others[0];
    return this;
  }

  /** Any JSON value, or null if nothing is unsaved. */
  get value() {
    return this.#revision?.value ?? null;
  }

  set value(value) {
    const old = this.#revision;
    const key = PREFIX + crypto.getRandomValues(new Uint32Array(3)).join("-");
    this.#revision = { subject: this.#subject, key, at: new Date().toISOString(), value };
    this.#isOwn = true;
    this.isAtRisk = value !== null && !store("localStorage", key, this.#revision);
    if (!store("sessionStorage", PREFIX + this.#subject, this.#revision))
      unstore("sessionStorage", PREFIX + this.#subject);
    // If the new revision did not fit, the last one that did stays, until a later one replaces it.
    const replaced = old?.lastStored ?? old?.key;
    if (this.isAtRisk) this.#revision.lastStored = replaced;
    else if (replaced) unstore("localStorage", replaced);
    this.#changed();
  }

  /** The different drafts that other tabs have of this subject, the latest first. Each has `at`. */
  get others() {
    const mine = [this.#revision?.key, this.#revision?.lastStored];
    return revisionsIn("localStorage")
      .filter(({ subject, key }) => subject === this.#subject && !mine.includes(key))
      .filter(({ value }) => stringify(value) !== stringify(this.value))
      .sort((one, other) => other.at.localeCompare(one.at));
  }

  /** Go on with one of `others`. The present draft becomes one of them. */
  swapFor(other) {
    this.#restore();
    if (this.isAtRisk) throw new Error("This draft cannot be stored. Save or discard it first.");
    this.#revision = other;
    this.value = other.value;
  }

  discardOther(other) {
    unstore("localStorage", other.key);
    this.#changed();
  }

  /** Until `signal` aborts, the draft is on the screen: if another tab takes it over, this one keeps a copy. */
  holdUntil(signal) {
    const hold = () => (this.#isOwn && this.#restore()) || this.#changed();
    addEventListener("storage", hold, { signal });
    hold();
  }

  /** Store the draft again if local storage lacks it. Returns whether it did. */
  #restore() {
    const isMissing = this.value !== null && !stored("localStorage", this.#revision.key);
    if (isMissing) this.value = this.#revision.value;
    return isMissing;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

function revisionsIn(storage) {
  const keys = storedKeys(storage).filter((key) => key.startsWith(PREFIX));
  return keys.map((key) => stored(storage, key)).filter((revision) => revision?.value);
}
