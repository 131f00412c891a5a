// Whether the document changes within the next `ms`, or is waiting on a short timer (see timers.js).
(ms) =>
  new Promise((done) => {
    let changed = false;
    const observer = new MutationObserver(() => (changed = true));
    observer.observe(document, { childList: true, characterData: true, subtree: true });
    AbortSignal.timeout(ms).onabort = () => {
      observer.disconnect();
      done(changed || window[Symbol.for("ripper.timers")]?.size > 0);
    };
  })
