// Watches for what a hover brings up. What already shows when the watch starts is not this anchor's card.
(anchor, selector) => {
  const shows = (element) =>
    element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    element.getBoundingClientRect().height > 0;
  const showing = () => [...anchor.ownerDocument.querySelectorAll(selector ?? "body *")].filter(shows);
  let before = new Map();
  // A card that never closes may be filled with the same words again, as for two posts by one author.
  const refilled = [];
  const observer = new MutationObserver((changes) => refilled.push(...changes.map((each) => each.target)));
  const isFresh = (element) =>
    before.get(element) !== (selector && element.innerHTML) || refilled.some((each) => element.contains(each));

  return {
    // The last card may take a moment to go.
    clear: (last) => !showing().some((element) => element.outerHTML === last),
    start() {
      before = new Map(showing().map((element) => [element, selector && element.innerHTML]));
      if (!selector) return;
      for (const card of before.keys()) observer.observe(card, { childList: true, characterData: true, subtree: true });
    },
    stop: () => observer.disconnect(),
    card() {
      const fresh = showing().filter(isFresh);
      const largest = fresh.sort((a, b) => b.textContent.length - a.textContent.length)[0];
      return largest?.outerHTML ?? null;
    },
  };
}
