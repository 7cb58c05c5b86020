// Bars for `weights`: one for each resolution or each residual of the connected control.

import { ask } from "../ask.js";
import { button, menu, snap, svg } from "../dom.js";
import { controlFile, textOf } from "../graph.js";
import { Plot } from "./plot.js";

/** Each takes a bar's depth: 0 is the finest and 1 the middle. @type {Record<string, (depth: number) => number>} */
const PRESETS = {
  Even: () => 1,
  "Loose detail": (depth) => Math.min(1, 0.2 + 1.6 * depth),
  "Layout only": (depth) => (depth < 0.5 ? 0 : 1),
  "Detail first": (depth) => 1 - 0.8 * depth,
};

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** @type {(layout: Layout, count: number) => boolean} */
const takes = ({ groups }, count) => [0, groups.length, sum(groups)].includes(count);

/** @type {(values: number[], sizes: number[]) => number[]} */
const spread = (values, sizes) => values.flatMap((value, bar) => Array(sizes[bar]).fill(value));

/** The shares of the width that each bar covers. @param {number[]} sizes @returns {XY[]} */
function spans(sizes) {
  const total = sum(sizes);
  let end = 0;
  return sizes.map((size) => [end / total, (end += size) / total]);
}

export class Weights {
  /** @param {GraphNode} node */
  constructor(node) {
    this.node = node;
    this.plot = new Plot(node, "weights", (at, event) => this.press(at, event));
    this.split = button("", "One bar for each resolution, or one for each residual", () => this.regroup());
    this.presets = menu("Presets", Object.keys(PRESETS), (name) => this.preset(PRESETS[name]));
    this.tools = [this.split, this.presets];
  }

  /** The connected control's layout, or else one that fits what is typed. @param {number} count @returns {Layout | undefined} */
  layout(count) {
    const file = controlFile(this.node);
    const own = file ? ask("layout", file) : {};
    if (!own || own.value) return own?.value ?? undefined;
    const usual = own.value === null ? [] : ask("usual_layouts")?.value;
    const fitting = usual?.find((layout) => takes(layout, count));
    if (fitting) return { ...fitting, name: `No file to read; bars for ${fitting.name}` };
    const groups = Array(count).fill(1);
    const labels = groups.map((_, bar) => (bar % Math.ceil(count / 12) ? "" : String(bar + 1)));
    return usual && { name: "One weight for each block", groups, labels, modes: {} };
  }

  /** The bars as they are drawn. `sizes` counts the residuals under each. */
  bars() {
    const typed = this.plot.read()?.value ?? [];
    const layout = this.layout(typed.length);
    if (!layout) return;
    const fits = takes(layout, typed.length);
    const values = fits && typed.length ? [...typed] : layout.groups.map(() => 1);
    const sizes = values.length === layout.groups.length ? layout.groups : values.map(() => 1);
    return { layout, values, sizes, fits };
  }

  /** One stroke sets every bar that it crosses. @param {XY} at @param {PointerEvent} event */
  press(at, event) {
    const bars = this.bars();
    if (!bars?.fits || !bars.values.length) return;
    /** @param {number} share */
    const barAt = (share) => spans(bars.sizes).findIndex(([, to]) => share <= to);
    let last = barAt(this.plot.valueAt(at, event)[0]);
    /** @param {XY} at @param {PointerEvent} event */
    const paint = (at, event) => {
      const [share, factor] = this.plot.valueAt(at, event);
      const bar = barAt(share);
      bars.values.fill(factor, Math.min(last + 1, bar), Math.max(last - 1, bar) + 1);
      last = bar;
      this.plot.write([...bars.values]);
    };
    paint(at, event);
    return paint;
  }

  /** @param {(depth: number) => number} shape */
  preset(shape) {
    const values = this.bars()?.values.map((_, bar, all) => snap(shape(bar / Math.max(1, all.length - 1)), 0.05));
    if (values) this.plot.write(values.every((value) => value === 1) ? [] : values);
  }

  regroup() {
    const bars = this.bars();
    if (!bars) return;
    const { groups } = bars.layout;
    const means = () => groups.map((size) => snap(sum(bars.values.splice(0, size)) / size, 0.01));
    this.plot.write(bars.sizes === groups ? spread(bars.values, groups) : means());
  }

  draw() {
    const { plot } = this;
    const [typed, bars] = [plot.read(), this.bars()];
    if (!typed || !bars) return;
    const { layout, values, sizes, fits } = bars;
    const total = sum(sizes);
    this.split.textContent = sizes === layout.groups ? "Split" : "Group";
    this.split.disabled = plot.locked || !fits || total === layout.groups.length;
    this.presets.disabled = plot.linked || !total;
    if (typed.error) return plot.show([], "", typed.error);
    if (!total) return plot.show([], "ComfyUI builds this control. Type one weight for each block that it feeds.");
    if (!fits) {
      const counts = [...new Set([layout.groups.length, total])].join(" or ");
      return plot.show([], "", `${layout.name} takes ${counts} weights, not ${typed.value?.length}. Try a preset.`);
    }

    const [soft, strength] = [layout.modes[textOf(this.node, "mode")], plot.setting("strength", 1)];
    const effective = soft ? spread(values, sizes).map((value, i) => value * soft[i] * strength) : [];
    plot.fit([...values, ...effective]);
    const gap = 0.08 / total;
    const cells = spans(Array(total).fill(1));
    const solid = effective.map((value, i) => {
      const mark = plot.box("reins-effective", [cells[i][0] + 2 * gap, cells[i][1] - 2 * gap], [0, value]);
      mark.append(svg("title", {}, String(snap(value, 0.001))));
      return mark;
    });
    const handles = spans(sizes).flatMap(([from, to], bar) => {
      const y = plot.y(values[bar]);
      const number = svg("text", { x: plot.x((from + to) / 2), y: y - 4, "text-anchor": "middle" }, `${values[bar]}`);
      const line = svg("line", { class: "reins-handle", x1: plot.x(from + gap), x2: plot.x(to - gap), y1: y, y2: y });
      return values.length > 13 ? [line] : [line, number];
    });
    const own = spans(sizes).map(([from, to], bar) => plot.box("reins-bar", [from + gap, to - gap], [0, values[bar]]));
    const labels = spans(layout.groups).map(([from, to], group) => plot.label((from + to) / 2, layout.labels[group]));
    const legend = soft ? " Solid: with mode and strength." : "";
    plot.show([...own, ...solid, ...handles, ...labels], `${layout.name}.${legend}`);
  }
}
