// The entry point. Panels only show and edit the host's own text widgets, which hold all that a workflow saves.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { foldAdvanced } from "./advanced.js";
import { addControlPanel } from "./control/panel.js";
import { html } from "./dom.js";
import { forgetFiles } from "./ask.js";
import { after, refresh } from "./panels.js";
import { PoseEditor } from "./pose/editor.js";
import { addFileButton } from "./pose/files.js";
import { aboveAPicture, addFindings, addResult } from "./readout.js";
import { addTraining, watchTraining } from "./training.js";

/** @type {Record<string, (node: GraphNode) => unknown>} */
const PANELS = {
  ReinsApplyControl: addControlPanel,
  ReinsControl: addControlPanel,
  ReinsEditPose: (node) => new PoseEditor(node),
  ReinsLoadControl: addFindings,
  ReinsLoadPose: addFileButton,
  ReinsSaveControl: addResult,
  ReinsSavePose: addResult,
  ReinsScoreControl: (node) => aboveAPicture(addResult(node)),
  ReinsTrainControl: addTraining,
};

/**
 * The host lists optional sockets last, and a bypassed node joins inputs to outputs by position,
 * so the negative output would carry the positive prompt.
 * @param {GraphNode} node
 */
function pairSides({ inputs }) {
  const negative = inputs.findIndex(({ name }) => name === "negative");
  if (negative > 1 && inputs[0].name === "positive") inputs.splice(1, 0, ...inputs.splice(negative, 1));
}

app.registerExtension({
  name: "Reins",
  init() {
    document.head.append(html("link", { rel: "stylesheet", href: new URL("reins.css", import.meta.url).href }));
    api.addEventListener("graphChanged", refresh);
    api.addEventListener("executed", refresh);
    watchTraining();
  },
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("Reins")) return;
    for (const widget of node.widgets ?? []) widget.callback = after(widget.callback, refresh);
    node.onConfigure = after(node.onConfigure, refresh);
    node.onConnectionsChange = after(node.onConnectionsChange, refresh);
    pairSides(node);
    foldAdvanced(node);
    PANELS[node.comfyClass]?.(node);
  },
  onNodeOutputsUpdated: refresh,
  refreshComboInNodes: forgetFiles,
});
