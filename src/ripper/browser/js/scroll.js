// Moves the window (`index` 0), or the largest box that scrolls (1), the next largest (2) and so on, down by
// one screen. Returns null if there is no such box. Called by scrolling.py.
async (rows, index) => {
  const OVERLAP = 0.1; // of a screen, so that nothing falls between two
  const LEAST_AREA = 0.1; // of the window: in a page that scrolls itself, a smaller box is a menu
  const page = document.scrollingElement ?? document.documentElement;
  const area = (box) => box.clientWidth * Math.min(box.clientHeight, innerHeight);

  function* boxesIn(root) {
    for (const each of root.querySelectorAll("*")) {
      if (each.shadowRoot) yield* boxesIn(each.shadowRoot);
      const overflows = each.scrollHeight > each.clientHeight + 1 && each !== page && !each.matches("pre, textarea, select");
      if (overflows && /auto|scroll/.test(getComputedStyle(each).overflowY)) yield each;
    }
  }

  const chosen = (window[Symbol.for("ripper.boxes")] ??= [page]);
  if (index && !chosen[index]?.isConnected) {
    const [largest] = [...boxesIn(document)].filter((each) => !chosen.includes(each)).sort((a, b) => area(b) - area(a));
    const isOnlyOne = index === 1 && !page.scrollTop;
    if (!largest || (!isOnlyOne && area(largest) < LEAST_AREA * innerWidth * innerHeight)) return null;
    chosen[index] = largest;
    largest.scrollIntoView({ block: "nearest", behavior: "instant" });
  }
  const box = index ? chosen[index] : page;
  const screen = Math.min(box.clientHeight, innerHeight);
  rows.note(box, screen);

  const [before, bottom] = [box.scrollTop, box.scrollHeight - box.clientHeight];
  box.scrollTo({ top: before + screen * (1 - OVERLAP), behavior: "instant" });
  const after = box.scrollTop;
  // Scroll listeners and intersection observers run with the next frames, of which a hidden tab draws none.
  const isDrawn = await new Promise((done) => {
    requestAnimationFrame(() => requestAnimationFrame(() => done(true)));
    AbortSignal.timeout(document.hidden ? 250 : 2000).onabort = () => done(false);
  });
  if (!isDrawn && after !== before) (index ? box : document).dispatchEvent(new Event("scroll", { bubbles: !index }));
  return { before, after, bottom };
}
