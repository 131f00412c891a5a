// The drawings of a service's DAGs. The server draws them; here they follow a job and take clicks.

import { card, fill, h } from "./dom.js";

export function graphCard(graphs, choose) {
  const drawings = graphs.map(({ name, svg }) => {
    const element = document.importNode(
      new DOMParser().parseFromString(svg, "image/svg+xml").documentElement,
      true,
    );
    const boxes = new Map(
      [...element.querySelectorAll("[data-placement]")].map((box) => [box.dataset.placement, box]),
    );
    if (choose) makeChoosable(element, boxes, choose);
    return { name, element, boxes };
  });
  /** Colour each placement by how its last entry went. */
  const mark = (steps) => {
    for (const { name, boxes } of drawings) {
      const statuses = new Map();
      for (const { id, dag = name, status } of steps) {
        // The last step of a loop is skipped once, to end it.
        if (dag === name && !(status === "skipped" && statuses.has(id))) statuses.set(id, status);
      }
      for (const [id, box] of boxes) {
        if (statuses.has(id)) box.dataset.status = statuses.get(id);
        else delete box.dataset.status;
      }
    }
  };
  const shown = h("div.graphs", drawings[0].element);
  const onchange = ({ target }) => fill(shown, drawings[target.selectedIndex].element);
  const choice =
    drawings.length > 1 &&
    h(
      "select",
      { "aria-label": "Graph", onchange },
      drawings.map(({ name }) => h("option", name)),
    );
  return { element: card(["Graph", choice], shown), mark };
}

function makeChoosable(drawing, boxes, choose) {
  drawing.setAttribute("role", "group");
  for (const [id, box] of boxes) {
    if (id.split(":")[0] === "TERMINATE") continue;
    box.setAttribute("role", "button");
    box.setAttribute("tabindex", "0");
    box.addEventListener("click", () => choose(id));
    box.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault(); // or the key would go on to press what takes the focus
      choose(id);
    });
  }
}
