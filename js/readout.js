// Text on a node: what the loader found, a score, or the name of a saved file.

import { ask } from "./ask.js";
import { html } from "./dom.js";
import { controlFile, keyOf, outputOf } from "./graph.js";
import { addPanel, after } from "./panels.js";

const LINE = 16;

/** Which file each loader's last run read. @type {Map<string, string>} */
const loaded = new Map();

/** @type {(node: GraphNode, lines: number, read: () => { text?: string, error?: string }) => Widget} */
export function addReadout(node, lines, read) {
  const element = html("div", { class: "reins-readout" });
  const draw = () => {
    const { text = "", error } = read();
    // Left alone when it is the same, so that it can be selected and copied.
    if (element.textContent !== (error ?? text)) element.textContent = element.title = error ?? text;
    element.classList.toggle("reins-error", Boolean(error));
  };
  return addPanel(node, { children: [element], width: 340, height: () => lines * LINE, draw });
}

/** Holds a readout to its one line, so that a taller node gives the room to its picture. @param {Widget} widget */
export function aboveAPicture(widget) {
  Object.assign(widget, { computeLayoutSize: undefined, computeSize: () => [0, 2 * LINE] });
}

/** @param {GraphNode} node */
export function addResult(node) {
  return addReadout(node, 1, () => {
    const { text = [], files = [] } = outputOf(node) ?? {};
    const names = files.map(({ subfolder, filename }) => (subfolder ? `${subfolder}/${filename}` : filename));
    return { text: [...text, ...names].join("\n") };
  });
}

/** Before a run, the file's names and shapes already say what it is. @param {GraphNode} node */
export function addFindings(node) {
  node.onExecuted = after(node.onExecuted, () => loaded.set(keyOf(node), controlFile(node)));
  addReadout(node, 3, () => {
    const [file, found] = [controlFile(node), outputOf(node)?.text];
    if (found && loaded.get(keyOf(node)) === file) return { text: found.join("\n") };
    const answer = file ? ask("layout", file) : null;
    return { text: answer?.value?.name, error: answer?.error };
  });
}
