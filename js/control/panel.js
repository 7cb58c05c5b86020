// The panel of Apply Control and Control: the weight bars or the schedule, or neither.

import { button, html, row } from "../dom.js";
import { beginChange } from "../graph.js";
import { addPanel, refresh, resizing } from "../panels.js";
import { Schedule } from "./schedule.js";
import { Weights } from "./weights.js";

const [FOLDED, OPEN] = [22, 170];

/** @param {GraphNode} node */
export function addControlPanel(node) {
  // A property, so that the open tab survives undo and reloading.
  const open = () => node.properties.reins_tab ?? "Weights";
  /** @param {string} name */
  const choose = (name) => {
    const end = beginChange();
    resizing(node, () => (node.properties.reins_tab = open() === name ? "" : name));
    end();
    refresh();
  };
  const tabs = Object.entries({ Weights: new Weights(node), Schedule: new Schedule(node) }).map(([name, view]) => ({
    name,
    view,
    tab: button(name, `Show or hide the ${name.toLowerCase()}`, () => choose(name)),
    parts: [...view.tools, view.plot.stage.element, view.plot.note],
  }));
  const header = row(
    ...tabs.map(({ tab }) => tab),
    html("span", { class: "reins-spacer" }),
    ...tabs.flatMap(({ view }) => view.tools),
  );
  addPanel(node, {
    children: [header, ...tabs.flatMap(({ view }) => [view.plot.stage.element, view.plot.note])],
    width: 360,
    height: () => (open() ? OPEN : FOLDED),
    draw() {
      for (const { name, tab, parts } of tabs) {
        tab.ariaPressed = String(name === open());
        for (const part of parts) part.hidden = name !== open();
      }
      tabs.find(({ name }) => name === open())?.view.draw();
    },
  });
}
