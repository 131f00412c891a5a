// Remembers the rows that pass through view, since a virtual list removes or reuses them as it scrolls.
// scroll.js calls `note` at each screen, and html.js calls `restored` at the end. The page is not changed.
(copy) => {
  const lists = []; // each has `box`, `element`, `path`, and its rows: `near` the view, and `passed`
  const childrenOf = (element) => [...(element.shadowRoot ?? element).children];
  const isPage = (box) => box === (document.scrollingElement ?? document.documentElement);
  const covers = (row, other) => Math.abs(row.middle - other.middle) < Math.max(row.height, other.height) / 2;

  // Empty for a spacer or a placeholder.
  function contentOf(element) {
    const parts = [element, ...element.querySelectorAll("[src], [href]")];
    const addresses = parts.map((each) => each.getAttribute("src") ?? each.getAttribute("href") ?? "");
    return (element.textContent + (element.shadowRoot?.textContent ?? "") + addresses.join("")).trim();
  }

  // An element's children, each with its place in what `box` scrolls.
  function placed(element, box) {
    const origin = (isPage(box) ? 0 : box.getBoundingClientRect().top) - box.scrollTop;
    return childrenOf(element).map((child) => {
      const { top, height } = child.getBoundingClientRect();
      return { element: child, top: Math.round(top - origin), middle: top - origin + height / 2, height };
    });
  }

  function update(list, now, viewTop, screen) {
    const earlier = [...list.near];
    const findsItself = (row, isClose) => {
      const index = earlier.findIndex((each) => each.content === row.content && isClose(each, row));
      return index >= 0 && (row.node = earlier.splice(index, 1)[0].node);
    };
    // Rows may be equal, so each is first looked for in its own place. The layout may also have shifted.
    const hasShifted = (was, is) => Math.abs(was.middle - is.middle) < screen / 2;
    const added = now.filter((row) => !findsItself(row, covers)).filter((row) => !findsItself(row, hasShifted));
    for (const row of added) row.node = copy(row.element);
    // A row that went while in view, or that another took the place of, was replaced and not scrolled away.
    list.passed.push(...earlier.filter((row) => row.middle < viewTop && !added.some((each) => covers(each, row))));
    list.near = now;
  }

  function note(box, screen, element = isPage(box) ? document.documentElement : box, path = "") {
    const isNear = (row) => Math.abs(row.middle - box.scrollTop - screen / 2) < 1.5 * screen + row.height / 2;
    const scrolls = (row) => !/fixed|sticky/.test(getComputedStyle(row.element).position);
    const near = placed(element, box).filter(isNear).filter(scrolls);
    const rows = near.filter((row) => row.height && row.height < 3 * screen && (row.content = contentOf(row.element)));
    // A list that is drawn anew has a new element in the old place.
    const isSame = (each) => each.element === element || (each.path === path && !each.element.isConnected);
    let list = lists.find((each) => each.box === box && isSame(each));
    if (!list && rows.length) lists.push((list = { box, path, near: [], passed: [] }));
    if (list) update(Object.assign(list, { element }), rows, box.scrollTop, screen);
    near.forEach((row, index) => {
      // An element with no height of its own may hold rows that are placed absolutely.
      if (row.height > screen / 2 || (!row.height && row.element.childElementCount)) {
        note(box, screen, row.element, `${path}/${row.element.localName}${index}`);
      }
    });
  }

  function lostFrom(list, children) {
    const shown = children.filter((row) => row.height && (row.content = contentOf(row.element)));
    // A list that is drawn anew may have moved, but it has lost nothing unless it is shorter.
    const isWhole = shown.length >= list.passed.length + list.near.length;
    const isGone = (row) => !isWhole && !(row.element.isConnected && contentOf(row.element) === row.content);
    return list.passed.filter((row) => isGone(row) && !shown.some((each) => covers(each, row)));
  }

  // For each element that has lost rows: all the children that it has had, from top to bottom.
  function restored() {
    const found = new Map();
    const outer = [];
    for (const list of lists.filter((each) => each.element.isConnected && each.passed.length)) {
      const children = placed(list.element, list.box);
      // The parts of a tall row are restored with the row.
      const rowsAround = outer.filter((each) => each.element.contains(list.element)).flatMap((each) => each.lost);
      const lost = lostFrom(list, children).filter((row) => !rowsAround.some((each) => covers(each, row)));
      if (!lost.length) continue;
      outer.push({ element: list.element, lost });
      const emptied = new Set(lost.map((row) => row.element));
      const kept = children.filter((row) => row.content || !emptied.has(row.element));
      const all = [...lost, ...kept].sort((one, other) => one.top - other.top);
      found.set(list.element, all.map((row) => row.node ?? row.element));
    }
    return found;
  }

  return (window[Symbol.for("ripper.rows")] ??= { note, restored });
}
