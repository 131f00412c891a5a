// A double click, or Enter twice, acts once. The second half is stopped before any listener sees it, because
// by then another control may be under the pointer or have the focus: "Run again" where "Cancel" was.
// A control that is meant to be pressed in quick succession, such as a pager's, is marked `data-repeats`.

const CONTROLS = "button, a[href], summary, [role=button], tr[data-href]";
const INTERVAL_MS = 500;
const SLACK_PIXELS = 4;

/** The last press that acted: `{timeStamp, control}`, with the pointer's `x` and `y` if it was a click. */
let last = null;

const isSoon = (event) => last !== null && event.timeStamp - last.timeStamp < INTERVAL_MS;
const isRepeatable = (control) => control === last?.control && control.closest("[data-repeats]") !== null;

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** A mouse counts its clicks in `detail`. Not every touch screen does, so time and place count too. */
function isSecondClick(event, control) {
  if (control && isRepeatable(control)) return false;
  if (event.detail > 1) return control !== null || last !== null;
  if (!control?.matches("button") || !isSoon(event)) return false;
  return Math.hypot(event.x - last.x, event.y - last.y) <= SLACK_PIXELS;
}

function onPointer(event) {
  if (event.detail === 0) return; // made by a key or a script
  const control = event.target.closest(CONTROLS);
  if (isSecondClick(event, control)) stop(event);
  else if (event.type === "click")
    last = control && { timeStamp: event.timeStamp, x: event.x, y: event.y, control };
}

function onKey(event) {
  const { key, target } = event;
  const presses =
    key === "Enter" ? target.matches(`${CONTROLS}, input`) : key === " " && target.matches("button");
  if (!presses) last = null;
  else if ((event.repeat || isSoon(event)) && !isRepeatable(target)) stop(event);
  else last = { timeStamp: event.timeStamp, control: target };
}

export function ignoreRepeats() {
  const first = { capture: true };
  addEventListener("mousedown", onPointer, first);
  addEventListener("click", onPointer, first);
  addEventListener("keydown", onKey, first);
  addEventListener("input", () => (last = null), first);
}
