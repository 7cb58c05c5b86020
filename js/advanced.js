// The host folds advanced inputs away in its Vue renderer only. This does it for Reins's nodes on the classic canvas.

import { app } from "../../scripts/app.js";
import { isLinked } from "./graph.js";
import { resizing } from "./panels.js";

const alwaysShown = () => Boolean(app.extensionManager.setting.get("Comfy.Node.AlwaysShowAdvancedWidgets"));

/** @type {(widget: Widget, name: string, get: () => unknown) => void} */
function derive(widget, name, get) {
  Object.defineProperty(widget, name, { get, set() {}, configurable: true });
}

/** @param {GraphNode} node */
export function foldAdvanced(node) {
  const rare = node.widgets?.filter((widget) => widget.options.advanced) ?? [];
  if (!rare.length) return;
  /** @param {Widget} widget */
  const folds = (widget) => rare.includes(widget) && !isLinked(node, widget.name) && !alwaysShown();
  for (const widget of rare) derive(widget, "advanced", () => folds(widget));
  // The host would leave a gap for each folded widget.
  const laidOut = node.getLayoutWidgets.bind(node);
  node.getLayoutWidgets = () => laidOut().filter((widget) => node.showAdvanced || !folds(widget));

  const flip = () => resizing(node, () => node.toggleAdvanced());
  const toggle = node.addWidget("button", "reins_advanced", null, flip, { serialize: false, canvasOnly: true });
  toggle.serialize = false;
  derive(toggle, "label", () => (node.showAdvanced ? "Hide advanced inputs" : "Show advanced inputs"));
  derive(toggle, "hidden", () => !rare.some(folds));
  node.setSize([node.size[0], node.computeSize()[1]]);
}
