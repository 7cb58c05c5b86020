// The pose that a node holds: its `edits`, or else what came in on its last run.

import { ask } from "../ask.js";
import { feeder, isLinked, outputOf, setText, textOf, viewUrl } from "../graph.js";
import { refresh } from "../panels.js";
import { FORMAT, fromFrame, isOwn, parsed, toEdits } from "./text.js";

const DEFAULT_SIDE = 512;
const UNDO_STEPS = 100;

export class PoseState {
  /** @type {string[]} */
  past = [];
  /** @type {string[]} */
  future = [];
  picture = new Image();

  /** @param {GraphNode} node */
  constructor(node) {
    this.node = node;
    this.picture.addEventListener("load", refresh);
  }

  get text() {
    return textOf(this.node, "edits");
  }

  get linked() {
    return isLinked(this.node, "edits");
  }

  get fed() {
    return Boolean(feeder(this.node, "keypoints").node);
  }

  /** @returns {PoseReport | undefined} */
  get report() {
    return parsed(outputOf(this.node)?.reins_pose?.[0] ?? "");
  }

  /** What new edits start from. */
  get source() {
    return this.fed ? this.report?.source : undefined;
  }

  /** A Load Image's picture needs no run. */
  get pictureUrl() {
    const { node } = feeder(this.node, "background");
    if (node?.type !== "LoadImage") return node && this.report?.background ? viewUrl(this.report.background) : "";
    const name = textOf(node, "image").match(/^(?:(.*)\/)?(.+?)(?: \[(input|output|temp)\])?$/);
    if (!name) return "";
    const url = viewUrl({ subfolder: name[1] ?? "", filename: name[2], type: name[3] ?? "input" });
    // The mask editor saves what was painted as transparent, which would hide the person.
    return name[0].includes("clipspace") ? `${url}&channel=rgb` : url;
  }

  /** The background's address, once it has loaded. */
  get background() {
    const url = this.pictureUrl;
    if (url && this.picture.getAttribute("src") !== url) this.picture.src = url;
    return this.picture.complete && this.picture.naturalWidth ? url : "";
  }

  /** The size of a pose that starts from nothing. A run's copy of the background may have been shrunk. */
  get blankSize() {
    const { node } = feeder(this.node, "background");
    if (node?.type === "LoadImage" && this.background) return [this.picture.naturalWidth, this.picture.naturalHeight];
    const frame = node && this.report?.incoming;
    return frame ? [frame.canvas_width, frame.canvas_height] : [DEFAULT_SIDE, DEFAULT_SIDE];
  }

  /** A fresh copy each time. No pose means that there is nothing to edit yet. @returns {{ pose?: Pose, error?: string }} */
  read() {
    const { text, report } = this;
    if (!text.trim()) {
      if (this.fed || this.linked) {
        return { pose: report && fromFrame(this.linked ? report.result : report.incoming, report.source) };
      }
      const [width, height] = this.blankSize;
      return { pose: { width, height, people: [], source: undefined } };
    }
    const data = parsed(text);
    if (isOwn(data)) return { pose: fromFrame(data, data.source) };
    if ((data?.reins ?? FORMAT) !== FORMAT) return { error: "A later Reins wrote these edits. Update Reins." };
    const { value, error } = ask("pose", text) ?? {};
    if (value && value.frames > 1) return { error: `edits holds ${value.frames} frames. Give it one.` };
    return { pose: value && fromFrame(value.first, data?.source), error: error?.replace("pose_json", "edits") };
  }

  /** Whether the last run found that the incoming pose is not the one that this was made from. @param {Pose} pose */
  isStale(pose) {
    const { report } = this;
    if (!report || !this.fed || !this.text.trim()) return false;
    return report.stale !== undefined && JSON.stringify(report.stale) === JSON.stringify(pose.source ?? []);
  }

  /** Without a pose, drops the edits. @param {Pose} [pose] */
  write(pose) {
    setText(this.node, "edits", pose ? toEdits(pose) : "");
  }

  /** Ends a step of the editor's own undo history. @param {string} before */
  record(before) {
    if (before === this.text) return;
    this.past = [...this.past, before].slice(-UNDO_STEPS);
    this.future = [];
    refresh();
  }

  /** @param {Pose} [pose] */
  replace(pose) {
    const before = this.text;
    this.write(pose);
    this.record(before);
  }

  /** Undo goes from `past` to `future`, and redo back. @param {string[]} from @param {string[]} to */
  travel(from, to) {
    const text = from.pop();
    if (text === undefined) return;
    to.push(this.text);
    setText(this.node, "edits", text);
    refresh();
  }
}
