// Copies a node into an inert document, with each open shadow tree in its host, as the page shows it.
// `childrenOf` may give other children for an element. Used by html.js and rows.js.
(root, childrenOf = () => null) => {
  const inert = (window[Symbol.for("ripper.inert")] ??= document.implementation.createHTMLDocument(""));

  function shownIn(element) {
    if (element.shadowRoot) {
      // What no slot shows is kept, since it often holds the component's data.
      return [...element.shadowRoot.childNodes, ...[...element.childNodes].filter((each) => !each.assignedSlot)];
    }
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return assigned.length ? assigned : Reflect.get(Node.prototype, "childNodes", element); // a field may have that name
  }

  function copy(node) {
    if (node.nodeType !== Node.ELEMENT_NODE || node.localName === "template" || node.ownerDocument === inert) {
      return inert.importNode(node, true);
    }
    const made = inert.importNode(node, false);
    if (node.localName === "noscript") {
      // Here its markup is text, which a document without scripts would escape.
      try {
        made.innerHTML = node.innerHTML;
        return made;
      } catch {} // the page demands Trusted Types
    }
    for (const child of childrenOf(node) ?? shownIn(node)) made.appendChild(copy(child));
    return made;
  }
  return copy(root);
}
