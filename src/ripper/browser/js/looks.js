// Turns how elements look just now into CSS rules, for snapshot.js. It reads computed styles, so it does not
// matter which sheet, query or state gave them, and it writes nothing to the page.
// Reading a whole style is slow, and most of a page is rows of one kind. So an element takes the look of an
// earlier one that is of its kind and agrees with it in every property that can hide it or give it text.
(attribute) => {
  const MOST_IN_FULL = 1500; // after these, an element keeps only whether it is shown,
  const MOST_CLIPPED = 4000; // unless its size or place may be what hides it
  const HIDDEN = "h";
  const IN_FULL = "+"; // begins the declarations that leave out whatever is as `reset` has it
  const INHERITED = `color color-scheme font-family font-size font-weight font-style line-height text-align
    text-indent text-transform white-space list-style-type border-collapse direction fill stroke`.split(/\s+/);
  // Each with the value that need not be written.
  const PLAIN = {
    "background-color": "rgba(0, 0, 0, 0)", "background-image": "none", "border-style": "none",
    "border-radius": "0px", "box-sizing": "content-box", "text-decoration-line": "none",
    "vertical-align": "baseline", float: "none", clear: "none", position: "static", overflow: "visible",
    transform: "none", translate: "none", scale: "none", "clip-path": "none", "content-visibility": "visible",
  };
  const SIZES = {
    width: "auto", height: "auto", "min-height": "auto", "max-width": "none", "max-height": "none",
    margin: "0px", padding: "0px",
  };
  const OF_A_LAYOUT = ["flex-flow", "justify-content", "align-items", "gap"];
  const OF_A_GRID = ["grid-template-columns", "grid-template-areas"];
  const OF_AN_ITEM = ["flex", "order", "align-self", "grid-area"];
  const TELLING = `visibility opacity color background-color font-size text-indent transform translate scale
    clip-path content-visibility`.split(/\s+/);
  const TELLING_IF_CLIPPED = ["width", "height", "inset", "clip"];
  const UNSTYLED = new Set(["href", "src", "srcset", "alt", "title", "aria-label", "style"]); // for an element's kind
  const MOST_COLUMNS = 12; // a rule may name any of these by its place. Elsewhere, it names the first or the last
  const PSEUDOS = ["::before", "::after"];
  const REPLACED = new Set(["img", "video", "canvas", "svg"]); // what gave them their size is not kept

  const important = (declarations) => declarations.map((each) => `${each}!important`).join(";");
  const reset = important([
    ...INHERITED.map((name) => `${name}:inherit`),
    ...Object.entries({ ...PLAIN, ...SIZES }).map(([name, value]) => `${name}:${value}`),
  ]);
  const made = new Map(); // each distinct look, by its declarations
  const usual = new Map(); // the first look of each tag and class, by their selector
  const known = new Map(); // the looks that have been read, by all that their elements were seen to have
  const kinds = new Map(); // a number for each line of tags and attributes, from the root down
  const apart = new Map(); // a number for each element that a rule for a state may reach
  const { getComputedStyle, SVGElement } = window; // to look a name up in `window` is slow
  const { getAttribute, getAttributeNames } = Element.prototype;
  const [nextOf, parentOf] = [[Element, "nextElementSibling"], [Node, "parentElement"]].map(([type, name]) => {
    const { get } = Object.getOwnPropertyDescriptor(type.prototype, name);
    return (element) => get.call(element);
  });
  const numberIn = (numbers, key) => numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
  let inFull = 0;

  // What is fading or sliding in or out is taken as it will be.
  const endings = new Map();
  for (const { effect, playState } of document.getAnimations()) {
    if (playState !== "running" || !effect?.target || effect.pseudoElement) continue;
    const { endTime, direction } = effect.getComputedTiming();
    if (endTime === Infinity) continue;
    const last = effect.getKeyframes().at(direction === "reverse" ? 0 : -1);
    endings.set(effect.target, { ...endings.get(effect.target), ...last });
  }

  // A tick is often drawn by a rule such as `:checked + label::before`, or `label:has(:checked)`.
  function noteStatesIn(root) {
    for (const element of root.querySelectorAll(":checked, :indeterminate, :hover, :focus, :target")) {
      for (let each = element; each && !apart.has(each); each = parentOf(each)) numberIn(apart, each);
      for (let each = element, left = 3; left-- && (each = nextOf(each)); ) numberIn(apart, each);
    }
  }
  noteStatesIn(document);

  // Elements are of one kind if they and their ancestors differ only in addresses, labels and serial numbers.
  function kindOf(element, tag, parent) {
    let text = tag;
    for (const name of getAttributeNames.call(element)) {
      text += UNSTYLED.has(name) ? ` ${name}` : ` ${name}=${getAttribute.call(element, name)}`;
    }
    return numberIn(kinds, `${parent.kind} ${apart.get(element)} ${text.replace(/\d+/g, "")}`);
  }

  function shown(style, ending) {
    const { display, visibility, opacity } = style;
    return [`display:${display}`, `visibility:${ending?.visibility ?? visibility}`, `opacity:${ending?.opacity ?? opacity}`];
  }

  // `sizeOf` gives a length as it was specified, such as 50%, so that the page fits a frame of another width.
  function described(style, sizeOf, parent, ending) {
    const read = (name) => ending?.[name.replace(/-(.)/g, (_, c) => c.toUpperCase())] ?? style.getPropertyValue(name);
    const declarations = shown(style, ending);
    const add = (wanted, valueOf) => wanted.forEach((name) => declarations.push(`${name}:${valueOf(name)}`));
    const inherited = INHERITED.map(read);
    INHERITED.forEach((name, at) => inherited[at] !== parent?.inherited?.[at] && declarations.push(`${name}:${inherited[at]}`));
    const own = {};
    for (const name in PLAIN) own[name] = read(name);
    for (const name in SIZES) own[name] = ending ? read(name) : sizeOf(name);
    if (own["background-image"].includes("url(")) {
      // The picture is not kept, and light text on it must stay legible.
      own["background-image"] = "linear-gradient(#8886, #8886)";
    }
    for (const name in own) if (own[name] !== (PLAIN[name] ?? SIZES[name])) declarations.push(`${name}:${own[name]}`);
    if (own["border-style"] !== "none") add(["border-width", "border-color"], read);
    if (own.position !== "static") {
      add(["top", "right", "bottom", "left"], sizeOf);
      add(["z-index", "clip"], read);
    }
    const { display } = style;
    const isLayout = display.endsWith("flex") || display.endsWith("grid");
    if (isLayout) add(OF_A_LAYOUT, read);
    if (display.endsWith("grid")) add(OF_A_GRID, sizeOf);
    if (parent?.isLayout) add(OF_AN_ITEM, read);
    return { declarations, inherited, isLayout };
  }

  function generatedIfAny(element, pseudo) {
    const style = getComputedStyle(element, pseudo);
    const { content } = style;
    return content === "none" || content === "normal" || content.includes("url(") ? null : style;
  }

  function generated(element, pseudo, parent) {
    const style = generatedIfAny(element, pseudo);
    if (!style) return "";
    const { declarations } = described(style, (name) => style.getPropertyValue(name), parent);
    return IN_FULL + important([`content:${style.content}`, ...declarations]);
  }

  function ruleFor(own, before = "", after = "") {
    const key = `${own}\n${before}\n${after}`;
    if (!made.has(key)) made.set(key, { name: String(made.size), selectors: [], own, before, after });
    return made.get(key);
  }

  // The value of an element's `attribute`. Most need none, so their tags stay as the page has them.
  function nameOf(tag, classes, rule) {
    const key = classes === null ? tag : `${tag} ${classes}`;
    if (!usual.has(key)) {
      const isPlain = /^[\w -]*$/.test(key);
      usual.set(key, isPlain ? rule : null);
      const which = classes === null ? ":not([class])" : `[class="${classes}"]`;
      if (isPlain) rule.selectors.push(`${tag}${which}:not([${attribute}])`);
    }
    return usual.get(key) === rule ? null : rule.name;
  }

  function readInFull(element, tag, style, parent, ending) {
    const specified = Element.prototype.computedStyleMap.call(element);
    const isReplaced = REPLACED.has(tag);
    const sizeOf = (name) => (isReplaced ? style.getPropertyValue(name) : String(specified.get(name)));
    const look = described(style, sizeOf, parent, ending);
    if (isReplaced && style.display === "inline") look.declarations.push("display:inline-block");
    if (tag === "html" || tag === "body") look.declarations.push("overflow:visible"); // so that it scrolls
    if (style.position !== "static" && Element.prototype.matches.call(element, ":modal, :popover-open")) {
      look.declarations.push("z-index:2147483647");
    }
    const [before, after] = PSEUDOS.map((pseudo) => generated(element, pseudo, look));
    return { ...look, rule: ruleFor(IN_FULL + important(look.declarations), before, after) };
  }

  // The look that `read` gives, unless one is known by `key`.
  function remembered(key, read) {
    if (!known.has(key)) known.set(key, read());
    return known.get(key);
  }

  // The look of an element whose parent has the look `parent`, or null if it is not rendered.
  function of(element, tag, parent) {
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none" || !display) return null;
    const ending = endings.get(element);
    const classes = getAttribute.call(element, "class");
    if (element instanceof SVGElement && element.ownerSVGElement) {
      const own = [...shown(style, ending), `fill:${style.fill}`, `stroke:${style.stroke}`];
      return { name: nameOf(tag, classes, ruleFor(important(own))) };
    }
    const { overflow, position } = style;
    const mayBeClipped = overflow !== "visible" || position === "absolute" || position === "fixed";
    if (inFull >= MOST_IN_FULL && !(inFull < MOST_CLIPPED && mayBeClipped)) {
      const read = () => ruleFor(important(shown(style, ending)));
      const rule = ending ? read() : remembered(`${display} ${style.visibility} ${style.opacity}`, read);
      return { name: nameOf(tag, classes, rule) };
    }
    inFull += 1;
    const kind = kindOf(element, tag, parent);
    parent.children = (parent.children ?? 0) + 1;
    const mostPlaces = display === "table-cell" || parent.isLayout ? MOST_COLUMNS : 2;
    const place = `${Math.min(parent.children, mostPlaces)}${nextOf(element) ? "" : " last"}`;
    let key = `${kind} ${parent.rule?.name} ${place} ${display} ${overflow} ${position}`;
    key += `;${classes};${getAttribute.call(element, "style")}`;
    for (const name of TELLING) key += `;${style.getPropertyValue(name)}`;
    if (mayBeClipped || position !== "static" || REPLACED.has(tag)) {
      for (const name of TELLING_IF_CLIPPED) key += `;${style.getPropertyValue(name)}`;
    }
    for (const pseudo of PSEUDOS) {
      const { content, display, visibility, opacity } = generatedIfAny(element, pseudo) ?? {};
      if (content) key += `;${pseudo} ${content} ${display} ${visibility} ${opacity}`;
    }
    const read = () => readInFull(element, tag, style, parent, ending);
    const { inherited, isLayout, rule } = ending ? read() : remembered(key, read);
    return { inherited, isLayout, rule, kind, children: 0, name: nameOf(tag, classes, rule) };
  }

  function sheet() {
    const rules = [`[${attribute}="${HIDDEN}"]{display:none!important}`];
    const resets = [];
    for (const { name, selectors, own, before, after } of made.values()) {
      for (const [pseudo, body] of [["", own], ["::before", before], ["::after", after]]) {
        if (!body) continue;
        const all = [`[${attribute}="${name}"]`, ...selectors].map((each) => each + pseudo);
        if (body.startsWith(IN_FULL)) resets.push(...all);
        for (const some of inChunks(all)) rules.push(`${some}{${body.replace(IN_FULL, "")}}`);
      }
    }
    const text = [...inChunks(resets).map((some) => `${some}{${reset}}`), ...rules].join("\n");
    // Text in `content` must neither end the <style> nor be taken for an @import. To escape more would hide
    // a secret from redaction.
    return text.replace(/<(?=\/style)|@(?=import)/gi, (c) => `\\${c.charCodeAt(0).toString(16)} `);
  }

  // Chromium ignores the end of a very long list of selectors.
  const inChunks = (all) => Array.from({ length: Math.ceil(all.length / 500) }, (_, at) => all.slice(at * 500, at * 500 + 500));

  return { of, noteStatesIn, sheet, HIDDEN };
}
