// Counts the short timers that a page is waiting on, since one of them may be about to draw its content.
// Timers that keep setting more timers (clocks, carousels) stop counting after a few rounds.
(() => {
  const LONGEST_MS = 1500;
  const MAX_ROUNDS = 3;
  const pending = new Set();
  let round = 0;

  window.setTimeout = new Proxy(setTimeout, {
    apply(set, _, [callback, delay, ...args]) {
      if (typeof callback !== "function") return set(callback, delay, ...args);
      const mine = round + 1;
      const id = set(() => {
        pending.delete(id);
        round = mine;
        try {
          callback.apply(window, args);
        } finally {
          set(() => round === mine && (round = 0)); // later, so that an awaited sleep counts as a round too
        }
      }, delay);
      if (mine <= MAX_ROUNDS && !(delay > LONGEST_MS)) pending.add(id);
      return id;
    },
  });
  for (const name of ["clearTimeout", "clearInterval"]) {
    window[name] = new Proxy(window[name], { apply: (clear, _, [id]) => (pending.delete(id), clear(id)) });
  }
  Object.defineProperty(window, Symbol.for("ripper.timers"), { value: pending });
})();
