// The page's HTML with its open shadow trees, and with the rows that a list dropped while it was scrolled.
// Null if it has neither, and the browser's own HTML will do.
(copy) => {
  const restored = window[Symbol.for("ripper.rows")]?.restored() ?? new Map();
  if (!restored.size && !Array.prototype.some.call(document.querySelectorAll("*"), (each) => each.shadowRoot)) {
    return null;
  }
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return doctype + copy(document.documentElement, (element) => restored.get(element)).outerHTML;
}
