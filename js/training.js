// Train Control's line of text: how far it is, how long is left, and where its files went.

import { api } from "../../scripts/api.js";
import { keyOf, outputOf, runningNode } from "./graph.js";
import { refresh } from "./panels.js";
import { aboveAPicture, addReadout } from "./readout.js";

/**
 * Unfinished runs. `from` and `since` are the first step seen and its time, since a run may have been resumed.
 * @type {Map<string, { job: string, from: number, since: number, step: number, text: string }>}
 */
const runs = new Map();

/** @param {number} number */
const counted = (number) => number.toLocaleString("en");

/** @param {number} milliseconds */
function duration(milliseconds) {
  const minutes = Math.round(milliseconds / 60_000);
  if (minutes < 1) return "under a minute";
  return minutes < 60 ? `about ${minutes} min` : `about ${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @type {(event: string, update: (key: string, detail: JobEvent) => void) => void} */
function listen(event, update) {
  api.addEventListener(event, ({ detail }) => {
    const node = runningNode(detail.node ?? detail.node_id ?? "");
    if (node?.comfyClass !== "ReinsTrainControl") return;
    update(keyOf(node), detail);
    refresh();
  });
}

export function watchTraining() {
  listen("progress", (key, { prompt_id: job, value: step, max }) => {
    const [now, last] = [performance.now(), runs.get(key)];
    const { from, since } = last?.job === job ? last : { from: step, since: now };
    const left = step > from ? `, ${duration(((now - since) / (step - from)) * (max - step))} left` : "";
    runs.set(key, { job, from, since, step, text: `Step ${counted(step)} of ${counted(max)}${left}` });
  });
  listen("execution_interrupted", (key, { prompt_id: job }) => {
    const run = runs.get(key);
    if (run?.job === job) run.text = `Stopped near step ${counted(run.step)}. Run again to go on from there.`;
  });
  listen("execution_error", (key) => runs.delete(key));
  listen("executed", (key) => runs.delete(key));
}

/** @param {GraphNode} node */
export function addTraining(node) {
  const widget = addReadout(node, 1, () => {
    const [run, folder] = [runs.get(keyOf(node)), outputOf(node)?.text?.[0]];
    return { text: run?.text ?? (folder && `Saved in output/${folder}`) };
  });
  widget.element?.classList.add("reins-training");
  aboveAPicture(widget);
}
