// Watches for the popover that a hover brings up, for gestures.py. An element that is already visible when
// the watch starts counts only if it matches `selector` and its content is then rewritten.
(anchor, selector) => {
  const shows = (element) =>
    element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    element.getBoundingClientRect().height > 0;
  const showing = () => [...anchor.ownerDocument.querySelectorAll(selector ?? "body *")].filter(shows);
  let before = new Map();
  // A popover that never closes may be filled with the same words again, as for two posts by one author.
  const refilled = [];
  const observer = new MutationObserver((changes) => refilled.push(...changes.map((each) => each.target)));
  const isFresh = (element) =>
    before.get(element) !== (selector && element.innerHTML) || refilled.some((each) => element.contains(each));

  return {
    // Whether the previous popover, given as HTML, has closed. That may take a moment.
    isGone: (last) => !showing().some((element) => element.outerHTML === last),
    start() {
      before = new Map(showing().map((element) => [element, selector && element.innerHTML]));
      if (!selector) return;
      for (const popover of before.keys()) observer.observe(popover, { childList: true, characterData: true, subtree: true });
    },
    stop: () => observer.disconnect(),
    html() {
      const fresh = showing().filter(isFresh);
      const largest = fresh.sort((a, b) => b.textContent.length - a.textContent.length)[0];
      return largest?.outerHTML ?? null;
    },
  };
}
