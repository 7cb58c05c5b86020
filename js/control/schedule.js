// A curve for `schedule`, over the range from `start_percent` to `end_percent`.

import { clamp, menu, snap, svg } from "../dom.js";
import { Plot } from "./plot.js";

const REACH = 9;

/** @type {Record<string, XY[]>} */
// prettier-ignore
const PRESETS = {
  Constant: [],
  "Fade out": [[0, 1], [1, 0]],
  "Hold, then fade": [[0, 1], [0.6, 1], [1, 0]],
  "Fade in": [[0, 0], [0.3, 1]],
};

/** An empty schedule, with two points to take hold of. @type {XY[]} */
// prettier-ignore
const LEVEL = [[0, 1], [1, 1]];

export class Schedule {
  /** @param {GraphNode} node */
  constructor(node) {
    this.plot = new Plot(node, "schedule", (at, event) => this.press(at, event));
    this.presets = menu("Presets", Object.keys(PRESETS), (name) => this.plot.write(PRESETS[name]));
    this.tools = [this.presets];
    const { stage } = this.plot;
    stage.element.addEventListener("dblclick", (event) => this.remove(stage.locate(event)));
    stage.element.addEventListener("contextmenu", (event) => this.remove(stage.locate(event)));
  }

  get points() {
    const typed = this.plot.read()?.value;
    return typed?.length ? typed : LEVEL;
  }

  /** The index of the point under the pointer, or -1. @param {XY} at */
  near([x, y]) {
    const gaps = this.points.map(([percent, factor]) => Math.hypot(this.plot.x(percent) - x, this.plot.y(factor) - y));
    return gaps.indexOf(Math.min(REACH, ...gaps));
  }

  /** @param {XY} at @param {PointerEvent} event */
  press(at, event) {
    let [points, index] = [this.points, this.near(at)];
    /** A point cannot pass its neighbours; level with one, it makes a step. @param {XY} at @param {PointerEvent} event */
    const move = (at, event) => {
      const [share, factor] = this.plot.valueAt(at, event);
      const percent = clamp(snap(share, 0.01), points[index - 1]?.[0] ?? 0, points[index + 1]?.[0] ?? 1);
      this.plot.write(points.with(index, [percent, factor]));
    };
    if (index < 0) {
      const [share] = this.plot.valueAt(at, event);
      index = points.filter(([percent]) => percent < share).length;
      points = points.toSpliced(index, 0, [share, 1]);
      move(at, event);
    }
    return move;
  }

  /** @param {XY} at */
  remove(at) {
    const index = this.near(at);
    if (index >= 0 && !this.plot.locked && this.points !== LEVEL) this.plot.write(this.points.toSpliced(index, 1));
  }

  draw() {
    const { plot, points } = this;
    const typed = plot.read();
    if (!typed) return;
    this.presets.disabled = plot.linked;
    if (typed.error) return plot.show([], "", typed.error);
    plot.fit(points.map(([, factor]) => factor));
    const [start, end] = [plot.setting("start_percent", 0), plot.setting("end_percent", 1)];
    const [low, high] = plot.range;
    const path = [[0, points[0][1]], ...points, [1, points[points.length - 1][1]]];
    const corners = path.map(([percent, factor]) => `${plot.x(percent)},${plot.y(factor)}`).join(" ");
    const floor = [1, 0].map((percent) => `${plot.x(percent)},${plot.y(0)}`).join(" ");
    /** @param {number} percent */
    const edge = (percent) =>
      svg("line", { class: "reins-edge", x1: plot.x(percent), x2: plot.x(percent), y1: plot.y(low), y2: plot.y(high) });
    const marks = [
      svg("polygon", { class: "reins-bar", points: `${corners} ${floor}` }),
      svg("polyline", { class: "reins-handle", points: corners }),
      plot.box("reins-off", [0, start], [low, high]),
      plot.box("reins-off", [end, 1], [low, high]),
      edge(start),
      edge(end),
      // Kept apart, so that a short range's labels stay readable.
      plot.label(Math.min(start, 0.6), `start ${snap(start, 0.001)}`, "start"),
      plot.label(Math.max(end, Math.min(start, 0.6) + 0.4), `end ${snap(end, 0.001)}`, "end"),
      ...points.map(([percent, factor]) =>
        svg("circle", { class: "reins-point", cx: plot.x(percent), cy: plot.y(factor), r: 4.5 }),
      ),
    ];
    const never = start > end ? "start_percent is above end_percent, so the control would never act." : undefined;
    plot.show(marks, "Click to add a point, drag to move, double-click to remove.", never);
  }
}
