// Watches for what a hover brings up. What already shows when the watch starts is not this anchor's card.
(anchor, selector) => {
  const shows = (element) =>
    element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    element.getBoundingClientRect().height > 0;
  const showing = () => [...anchor.ownerDocument.querySelectorAll(selector ?? "body *")].filter(shows);
  let before = new Map();

  return {
    // The last card may take a moment to go.
    clear: (last) => !showing().some((element) => element.outerHTML === last),
    start() {
      before = new Map(showing().map((element) => [element, selector && element.innerHTML]));
    },
    card() {
      const fresh = showing().filter((element) => before.get(element) !== (selector && element.innerHTML));
      const largest = fresh.sort((a, b) => b.textContent.length - a.textContent.length)[0];
      return largest?.outerHTML ?? null;
    },
  };
}
