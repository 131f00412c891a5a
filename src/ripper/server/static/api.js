// Calls to the server. The key stays in this tab's session storage, and travels only in a header.

export const key = {
  get: () => sessionStorage.getItem("ripper-key"),
  set: (value) => sessionStorage.setItem("ripper-key", value),
  forget: () => sessionStorage.removeItem("ripper-key"),
};

export const path = (...parts) => parts.map(encodeURIComponent).join("/");
export const isOver = (job) => job.status !== "queued" && job.status !== "running";

/** The response, or an Error with the server's `status` and `faults`. */
export async function request(method, route, body) {
  let response;
  try {
    response = await fetch(`api/v1/${route}`, {
      method,
      headers: { "X-API-Key": key.get() ?? "", ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
    });
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("ripper-locked"));
  const reply = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(reply.error), { status: response.status, faults: reply.faults ?? [] });
}

export const call = async (method, route, body) => (await request(method, route, body)).json();
export const get = (route) => call("GET", route);

/** Repeat `step` until it returns true or `signal` aborts. It outlasts a restart of the server. */
export async function poll(signal, ms, step) {
  while (!signal.aborted) {
    try {
      if (await step()) return;
    } catch (error) {
      if (error.status < 500) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
    await new Promise((resolve) => setTimeout(resolve, ms));
  }
}

/** Call `show` with each new state of a job as it runs. Returns the job as last seen. */
export async function follow(id, signal, show) {
  let job;
  await poll(signal, 100, async () => {
    ({ job } = await get(`${path("jobs", id, "wait")}?timeout=${job ? 0.3 : 0}`));
    if (!signal.aborted) show(job);
    return isOver(job);
  });
  return job;
}
