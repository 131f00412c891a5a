// A digest of what can change a page's snapshot while its HTML stays the same, for snapshot.py: what its fields
// hold, which elements are shown and how tall, what is pointed at, and which style sheets apply.
() => {
  const SHOWN = { opacityProperty: true, visibilityProperty: true };
  const { HTMLElement, HTMLInputElement, HTMLTextAreaElement, ShadowRoot } = window; // slow to look up
  const { checkVisibility, matches } = Element.prototype;
  const heightOf = Object.getOwnPropertyDescriptor(HTMLElement.prototype, "offsetHeight").get;
  const facts = [innerWidth, innerHeight, document.getAnimations().length];

  function rulesIn(sheet) {
    try {
      return sheet.disabled ? 0 : sheet.cssRules.length;
    } catch {
      return "another origin's";
    }
  }

  function note(root) {
    facts.push([...root.styleSheets, ...root.adoptedStyleSheets].map(rulesIn).join());
    const marked = new Set(root.querySelectorAll(":checked, :indeterminate, :hover, :focus, :target"));
    for (const element of root.querySelectorAll("*")) {
      const isShown = checkVisibility.call(element, SHOWN);
      facts.push(isShown ? (element instanceof HTMLElement ? heightOf.call(element) : 0) : -1);
      if (marked.has(element)) facts.push(matches.call(element, ":checked"), matches.call(element, ":hover"));
      if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) facts.push(`"${element.value}"`);
      if (element.shadowRoot instanceof ShadowRoot) note(element.shadowRoot);
    }
  }

  note(document);
  return facts.join().toWellFormed();
}
