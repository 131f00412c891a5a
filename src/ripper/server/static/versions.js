// Reading and writing a saved step graph. A version is `{service, etag}`, and a write names the version that it
// replaces, so that it never undoes a change that the page has not seen.

import { call, jsonOf, path, request } from "./api.js";
import { stringify } from "./json.js";

/** The tag of the version that the page saw last, by the service's name. */
const seen = new Map();

const routeOf = (name, ...parts) => path("services", name, ...parts);
const isSame = (one, other) => stringify(one) === stringify(other);

async function exchange(name, ...sent) {
  const response = await request(...sent);
  // A proxy that compresses marks the tag as weak, and a weak tag never satisfies If-Match.
  const etag = response.headers.get("ETag")?.replace(/^W\//, "");
  seen.set(name, etag);
  return { service: (await jsonOf(response)).service, etag };
}

/** The server's version, or null if it has no step graph of this name. */
export async function fetchVersion(name) {
  try {
    const version = await exchange(name, "GET", routeOf(name));
    return version.service.steps ? version : null;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** `{service, inputSchema, graphs}` after an `edit` as the editor gives it. Nothing is saved. */
export async function preview(service, edit) {
  const body = edit?.whole ? { service: edit.whole } : { service, edit };
  const reply = await call("POST", "previews", body);
  return { service: reply.service, inputSchema: reply.inputSchema, graphs: reply.graphs };
}

/** Save a step graph under a name that is free. Returns `{isSaved, version}`, with what the server then has. */
export async function create(service) {
  const { name } = service;
  try {
    const version = await exchange(name, "PUT", routeOf(name), service, { "If-None-Match": "*" });
    return { isSaved: true, version };
  } catch (error) {
    if (error.status !== 412) throw error;
    const version = await fetchVersion(name);
    // An earlier try has saved it, if only its reply was lost.
    return { isSaved: isSame(version?.service, service), version };
  }
}

/** Make an `edit` to `base`, unless the server has another version. Returns what `create` does. */
export async function update(name, base, edit) {
  try {
    const version = await exchange(name, ...requestFor(name, edit), { "If-Match": base.etag });
    return { isSaved: true, version };
  } catch (error) {
    if (error.status !== 412 && error.status !== 404) throw error;
    const version = await fetchVersion(name);
    if (version?.etag === base.etag) throw error;
    const wanted = await preview(base.service, edit).catch(() => null);
    return { isSaved: wanted !== null && isSame(version?.service, wanted.service), version };
  }
}

function requestFor(name, { whole, update, after, remove, step }) {
  if (whole) return ["PUT", routeOf(name), whole];
  if (update) return ["PUT", routeOf(name, "steps", update), step];
  if (after) return ["POST", `${routeOf(name, "steps")}?after=${encodeURIComponent(after)}`, step];
  return ["DELETE", routeOf(name, "steps", remove), null];
}

/** Delete the version that was seen last. Returns false if the server has another, which is then seen. */
export async function deleteSeen(name) {
  try {
    await request("DELETE", routeOf(name), null, { "If-Match": seen.get(name) });
  } catch (error) {
    if (error.status === 412) return fetchVersion(name).then(() => false);
    if (error.status !== 404) throw error;
  }
  return true;
}
