// Blocks new windows, as a popup blocker would: the interceptor could not pause their first request.
(() => {
  const opensWindow = (target) =>
    !["_self", "_parent", "_top"].includes(target.toLowerCase()) &&
    (target.toLowerCase() === "_blank" || (window === top && target !== name && !frames[target]?.window));
  const targetOf = (element) =>
    element.getAttribute("target") || document.querySelector("base[target]")?.target || "_self";

  window.open = new Proxy(open, {
    apply: (real, _, [url, target, ...rest]) => (opensWindow(target || "_blank") ? null : real(url, target, ...rest)),
  });
  // On the window and not capturing, so that the page's own handlers run first.
  addEventListener("click", (event) => {
    const link = event.composedPath().find((each) => each.matches?.("a[href], area[href]"));
    if (link && opensWindow(targetOf(link))) event.preventDefault();
  });
  addEventListener("submit", (event) => opensWindow(targetOf(event.target)) && event.preventDefault());
})();
