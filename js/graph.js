// Reading and writing a node's inputs, through reroutes and the walls of subgraphs.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const MAX_HOPS = 64;

/** @type {(node: GraphNode, name: string) => Widget | undefined} */
export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);

/** @type {(node: GraphNode, name: string) => number | undefined} */
const linkOf = (node, name) => node.inputs.find((input) => input.name === name)?.link ?? undefined;

/** @type {(node: GraphNode, name: string) => boolean} */
export const isLinked = (node, name) => linkOf(node, name) !== undefined;

/** @param {Graph} subgraph */
function instanceOf(subgraph) {
  const graphs = [app.rootGraph, ...app.rootGraph.subgraphs.values()];
  return graphs.flatMap((graph) => graph.nodes).find((node) => node.subgraph === subgraph);
}

/**
 * What feeds an input: a node, or the widget that holds its value.
 * @type {(node: GraphNode, name: string) => { node?: GraphNode, widget?: Widget }}
 */
export function feeder(node, name) {
  let [graph, id] = [node.graph, linkOf(node, name)];
  for (let hop = 0; hop < MAX_HOPS; hop++) {
    if (id === undefined) return { widget: widgetOf(node, name) };
    const link = graph?.getLink(id);
    if (!graph || !link) break;
    const outside = String(link.origin_id) === String(graph.inputNode?.id);
    const origin = outside ? instanceOf(graph) : graph.getNodeById(link.origin_id);
    if (!origin) break;
    if (outside || origin.type === "Reroute") {
      [node, name] = [origin, origin.inputs[link.origin_slot]?.name];
      [graph, id] = [node.graph, linkOf(node, name)];
    } else if (origin.subgraph) {
      [graph, id] = [origin.subgraph, origin.subgraph.outputNode?.slots[link.origin_slot]?.linkIds[0] ?? NaN];
    } else {
      return origin.type.startsWith("Primitive") ? { widget: origin.widgets?.[0] } : { node: origin };
    }
  }
  return {};
}

/** Undefined where only a run can tell. @type {(node: GraphNode, name: string) => unknown} */
export const valueOf = (node, name) => feeder(node, name).widget?.value;

/** @type {(node: GraphNode, name: string) => string} */
export const textOf = (node, name) => String(valueOf(node, name) ?? "");

/** The file behind a control, past any nodes that only adjust it. @param {GraphNode} node */
export function controlFile(node) {
  for (let hop = 0; hop < MAX_HOPS && !widgetOf(node, "control_net_name"); hop++) {
    const input = node.inputs.find(({ type }) => type === "CONTROL_NET");
    const next = input && feeder(node, input.name).node;
    if (!next) return "";
    node = next;
  }
  return textOf(node, "control_net_name");
}

/** Makes one step in the host's undo history, which lasts until the returned function is called. */
export function beginChange() {
  app.canvas.emitBeforeChange();
  return () => app.canvas.emitAfterChange();
}

/** @type {(node: GraphNode, name: string, text: string) => void} */
export function setText(node, name, text) {
  const widget = widgetOf(node, name);
  if (!widget || widget.value === text) return;
  const end = beginChange();
  try {
    widget.value = text;
    widget.callback?.(text);
    node.setDirtyCanvas(true, true);
  } finally {
    end();
  }
}

/** Names a node across undo, which builds every node anew. @param {GraphNode} node */
export const keyOf = (node) => `${node.graph?.id}:${node.id}`;

/** The node behind an id in the server's messages, which is `5:12` inside a subgraph. @param {string} id */
export function runningNode(id) {
  const [first, ...inner] = String(id).split(":");
  return inner.reduce((node, part) => node?.subgraph?.getNodeById(part) ?? null, app.rootGraph.getNodeById(first));
}

/** What the node showed in its last run. @param {GraphNode} node */
export const outputOf = (node) => app.nodeOutputs[node.graph === app.rootGraph ? node.id : keyOf(node)];

/** @param {SavedFile} file */
export const viewUrl = (file) => api.apiURL(`/view?${new URLSearchParams({ ...file })}`);
