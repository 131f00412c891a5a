// The page as its user sees it, for snapshot.py: the elements of html.js, with the state of each form control,
// and with one sheet from looks.js in place of the page's own. It only reads, and builds text and no nodes.
// What was typed is returned apart, and `mark` and a number stand for it, so no secret is sent to the page.
(makeLooks, mark) => {
  const LOOK = "_lk"; // the attribute that names a look: too short to hold a secret, and so to be redacted
  const MOST_SHOWN = 50_000;
  const words = (text) => new Set(text.split(" "));
  const VOID = words("area base br col embed hr img input link meta param source track wbr");
  const RAW = words("script style xmp iframe noembed noframes noscript plaintext template");
  const NEVER_SHOWN = words("head title meta link base script style template");
  const FALLBACK_INSIDE = words("canvas video audio");
  const STATEFUL = words("style option link input");
  const NOT_TYPED = words("file submit reset button image"); // a hidden field may hold a copy of what was typed
  const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\u00a0": "&nbsp;" };
  const inText = (text) => text.replace(/[&<>\u00a0]/g, (c) => ESCAPES[c]);
  const inAttribute = (text) => text.replace(/[&<>"\u00a0]/g, (c) => ESCAPES[c]);

  // A form's field that is named "attributes" hides the form's property of that name.
  const getter = (type, name) => {
    const { get } = Object.getOwnPropertyDescriptor(type.prototype, name);
    return (node) => get.call(node);
  };
  const [tagOf, shadowOf] = ["localName", "shadowRoot"].map((name) => getter(Element, name));
  const [firstOf, nextOf, typeOf] = ["firstChild", "nextSibling", "nodeType"].map((name) => getter(Node, name));
  const { getAttribute, getAttributeNames } = Element.prototype;
  const { TEXT_NODE, CDATA_SECTION_NODE, COMMENT_NODE, PROCESSING_INSTRUCTION_NODE } = Node;

  // This is much faster than a loop over `childNodes`.
  function childrenOf(node) {
    const children = [];
    for (let child = firstOf(node); child; child = nextOf(child)) children.push(child);
    return children;
  }

  const looks = makeLooks(LOOK);
  const restored = window[Symbol.for("ripper.rows")]?.restored() ?? new Map();
  const parts = [document.doctype ? new XMLSerializer().serializeToString(document.doctype) : ""];
  const typed = []; // each as [text, whether its field is one for secrets, whether it can be read on screen]
  let shown = 0;
  let leftOut = 0;
  let sheetAt = null;

  const standIn = (text, ...facts) => (text ? `${mark}${typed.push([text.toWellFormed(), ...facts]) - 1};` : "");

  function valueOf(field, look) {
    const purpose = field.getAttribute("autocomplete") ?? "";
    const isDotted = field.type === "password" || /disc|circle|square/.test(getComputedStyle(field).webkitTextSecurity);
    const isSecret = isDotted || /password|one-time-code|cc-number|cc-csc/i.test(purpose);
    return standIn(field.value, isSecret, Boolean(look) && !isDotted);
  }

  // The attributes that say what state an element is in. Null takes one away.
  function stateOf(element, tag, look) {
    if (tag === "style") return { media: "not all" };
    if (element instanceof HTMLOptionElement) return { selected: element.selected ? "" : null };
    if (element instanceof HTMLLinkElement && element.relList.contains("stylesheet")) return { media: "not all" };
    if (!(element instanceof HTMLInputElement)) return null;
    if (element.type === "checkbox" || element.type === "radio") return { checked: element.checked ? "" : null };
    if (NOT_TYPED.has(element.type)) return null;
    const value = valueOf(element, look);
    const copies = [...element.attributes].filter((each) => each.name.startsWith("data-") && each.value === element.value);
    return {
      ...Object.fromEntries(copies.map(({ name }) => [name, value])),
      value: value || (element.hasAttribute("value") ? "" : null),
    };
  }

  function startTag(element, tag, look) {
    const state = STATEFUL.has(tag) ? stateOf(element, tag, look) : null;
    let text = `<${tag}`;
    for (const name of getAttributeNames.call(element)) {
      if (name === LOOK || (state && Object.hasOwn(state, name))) continue;
      text += ` ${name}="${inAttribute(getAttribute.call(element, name) ?? "")}"`;
    }
    for (const name in state) if (state[name] !== null) text += ` ${name}="${state[name]}"`;
    const name = look ? look.name : NEVER_SHOWN.has(tag) ? null : looks.HIDDEN;
    return name === null ? `${text}>` : `${text} ${LOOK}="${name}">`;
  }

  function writeChildren(element, tag, look, isEditable) {
    const shadow = shadowOf(element);
    if (shadow) looks.noteStatesIn(shadow);
    const assigned = tag === "slot" && element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    const children = restored.get(element) ?? (assigned.length ? assigned : childrenOf(shadow ?? element));
    const isFallback = FALLBACK_INSIDE.has(tag);
    for (const child of children) (isFallback ? writeUnseen : write)(child, look, isEditable);
    if (shadow) for (const child of childrenOf(element)) if (!child.assignedSlot) writeUnseen(child);
  }

  function writeUnseen(node) {
    if (node instanceof Text && node.data.trim()) parts.push(`<span ${LOOK}="${looks.HIDDEN}">${inText(node.data)}</span>`);
    else write(node, null, false);
  }

  // `parent` is the look of the node's parent, or null if that is not shown.
  function write(node, parent, isEditable) {
    const type = typeOf(node);
    if (type === TEXT_NODE || type === CDATA_SECTION_NODE) {
      if (parent && shown >= MOST_SHOWN && leftOut) return writeUnseen(node);
      return parts.push(isEditable ? standIn(node.data, false, Boolean(parent)) : inText(node.data));
    }
    if (type === COMMENT_NODE) return parts.push(`<!--${node.data.replace(/(^-?|--!?)>/g, "$1&gt;")}-->`);
    if (type === PROCESSING_INSTRUCTION_NODE) return;
    const tag = tagOf(node);
    const isOver = shown >= MOST_SHOWN;
    const look = parent && !isOver && tag !== "noscript" ? looks.of(node, tag, parent) : null;
    if (look) shown += 1;
    if (isOver) leftOut += 1;
    parts.push(startTag(node, tag, look));
    if (VOID.has(tag)) return;
    if (tag === "textarea" && node instanceof HTMLTextAreaElement) parts.push("\n", valueOf(node, look));
    else if (RAW.has(tag) && node instanceof HTMLElement) parts.push(node.innerHTML);
    else writeChildren(node, tag, look, node.isContentEditable === true);
    if (tag === "head") sheetAt ??= parts.push("") - 1;
    parts.push(`</${tag}>`);
  }

  write(document.documentElement, {}, false);
  const note = `This page is too long to show whole: ${leftOut.toLocaleString("en")} more elements are in its file.`;
  const ending = leftOut ? `\nhtml::after{content:"${note}";display:block;padding:1em!important}` : "";
  parts[sheetAt ?? parts.length] = `<style>${looks.sheet()}${ending}</style>`;
  return JSON.stringify({ html: parts.join("").toWellFormed(), typed });
}
