// Whether the server answers. Each change sends the window a "ripper-contact" event, and lost contact is
// tried again until it is back.

const PATIENCE_MS = 5000;
export const RETRY_MS = 1000;
const GATEWAY_STATUSES = [502, 503, 504];

let answering = true;
let probing = false;

export const inContact = () => answering;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** `fetch`, which takes note of whether the server answered. Its Error has `unreachable` set. */
export async function reach(url, options) {
  // A server that hangs, or a network that drops packets, gives no error for minutes.
  const doubt = setTimeout(probe, PATIENCE_MS);
  const response = await fetch(url, options)
    .then(whole)
    .catch(() => null);
  clearTimeout(doubt);
  note(isFromServer(response));
  if (answering) return response;
  probe();
  const message = "The server cannot be reached. Check that ripper serve is running, then try again.";
  throw Object.assign(new Error(message), { unreachable: true });
}

const isJson = (response) => /json/.test(response.headers.get("Content-Type"));

/** A reply that breaks off is no answer either. A file may be large, and is left to its reader. */
async function whole(response) {
  if (isJson(response) && !response.headers.has("Content-Disposition")) await response.clone().arrayBuffer();
  return response;
}

/** A proxy answers in place of a server that has stopped, but not in JSON. */
function isFromServer(response) {
  if (!response) return false;
  return !GATEWAY_STATUSES.includes(response.status) || isJson(response);
}

function note(answered) {
  if (answered === answering) return;
  answering = answered;
  dispatchEvent(new Event("ripper-contact"));
}

async function probe() {
  if (probing) return;
  probing = true;
  do {
    if (!answering) await pause(RETRY_MS);
    const options = { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) };
    note(isFromServer(await fetch("health", options).catch(() => null)));
  } while (!answering);
  probing = false;
}
