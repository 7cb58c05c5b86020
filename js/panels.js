// Puts a panel at the foot of a node, in either renderer, and draws it when the graph changes.

import { app } from "../../scripts/app.js";
import { html } from "./dom.js";

const MARGIN = 8;

/** @type {WeakMap<GraphNode, () => void>} */
const drawers = new WeakMap();
let due = false;
let made = 0;

/** Draws the panels in view, once, after the present event. */
export function refresh() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    for (const node of app.canvas?.graph?.nodes ?? []) drawers.get(node)?.();
  });
}

/** @type {(first: Function | undefined, then: () => void) => (this: unknown, ...args: unknown[]) => unknown} */
export const after = (first, then) =>
  function (...args) {
    const result = first?.apply(this, args);
    then();
    return result;
  };

/** Gives a node the height that a change of its content calls for. @type {(node: GraphNode, change: () => void) => void} */
export function resizing(node, change) {
  const spare = Math.max(0, node.size[1] - node.computeSize()[1]);
  change();
  node.setSize([node.size[0], node.computeSize()[1] + spare]);
  node.setDirtyCanvas(true, true);
}

/**
 * Widgets that save nothing must follow all that do: the host saves values by position and leaves no gap on loading.
 * @param {GraphNode} node
 * @param {{ children: HTMLElement[], width: number, height: () => number, draw: () => void }} panel
 */
export function addPanel(node, { children, width, height, draw }) {
  const element = html("div", { class: "reins-panel" }, html("div", { class: "reins-content" }, ...children));
  // A new name each time: after an undo, the Vue renderer would keep the old node's element for a name that it knows.
  const widget = node.addDOMWidget(`reins_panel_${made++}`, "reins_panel", element, {
    serialize: false,
    hideInPanel: true,
    hideOnZoom: false,
    margin: MARGIN,
    getMinHeight: () => height() + 2 * MARGIN,
  });
  widget.serialize = false;
  drawers.set(node, () => {
    element.style.minHeight = `${height()}px`;
    draw();
  });
  const observer = new ResizeObserver(refresh);
  for (const part of [element, ...children]) observer.observe(part);
  node.onRemoved = after(node.onRemoved, () => observer.disconnect());
  // Another pack's script may have changed a value without telling anyone.
  element.addEventListener("pointerenter", refresh);
  element.addEventListener("wheel", (event) => app.canvas.processMouseWheel(event), { passive: false });
  node.setSize([Math.max(node.size[0], width), node.computeSize()[1]]);
  return widget;
}
