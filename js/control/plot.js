// What the weight bars and the schedule share: axes, a line of help, and text that the server reads.

import { ask, remember } from "../ask.js";
import { clamp, html, snap, Stage, svg } from "../dom.js";
import { beginChange, isLinked, setText, textOf, valueOf } from "../graph.js";
import { refresh } from "../panels.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [26, 10, 12, 16];

/** @template {"weights" | "schedule"} Name */
export class Plot {
  note = html("div", { class: "reins-note" });
  range = [0, 1.5];

  /**
   * @param {GraphNode} node
   * @param {Name} name The input that holds the text.
   * @param {(at: XY, event: PointerEvent) => ((at: XY, event: PointerEvent) => void) | undefined} press
   */
  constructor(node, name, press) {
    this.node = node;
    this.name = name;
    this.stage = new Stage((at, event) => {
      if (this.locked) return;
      const done = beginChange();
      const move = press(at, event);
      const end = () => {
        done();
        refresh();
      };
      return { move, end };
    });
    this.stage.element.classList.add(`reins-${name}`);
  }

  get linked() {
    return isLinked(this.node, this.name);
  }

  /** Text with a mistake in it is the user's to mend: a stray click must not replace it. */
  get locked() {
    return this.linked || !this.read()?.value;
  }

  /** @returns {Answer<Name> | null} */
  read() {
    const text = textOf(this.node, this.name);
    return text ? ask(this.name, text) : { value: [] };
  }

  /** @param {Answers[Name]} value */
  write(value) {
    const text = value.map((item) => [item].flat().join(":")).join(", ");
    remember(this.name, text, { value });
    setText(this.node, this.name, text);
  }

  /** @param {string} name @param {number} otherwise */
  setting(name, otherwise) {
    const value = valueOf(this.node, name);
    return typeof value === "number" ? value : otherwise;
  }

  /** @param {number} share Of the plot's width. */
  x(share) {
    return LEFT + share * (this.stage.size[0] - LEFT - RIGHT);
  }

  /** @param {number} factor */
  y(factor) {
    const [low, high] = this.range;
    return TOP + ((high - clamp(factor, low, high)) / (high - low)) * (this.stage.size[1] - TOP - BOTTOM);
  }

  /** The share of the width and the factor under the pointer. @param {XY} at @param {MouseEvent} event @returns {XY} */
  valueAt([x, y], event) {
    const [low, high] = this.range;
    const factor = low + ((y - this.y(low)) / (this.y(high) - this.y(low))) * (high - low);
    const share = (x - this.x(0)) / (this.x(1) - this.x(0));
    return [clamp(share, 0, 1), snap(clamp(factor, low, high), event.shiftKey ? 0.01 : 0.05)];
  }

  /** The axis holds still under a drag. @param {number[]} factors */
  fit(factors) {
    if (this.stage.dragging) return;
    const most = Math.max(0, ...factors);
    this.range = [Math.floor(Math.min(0, ...factors)), most <= 1.5 ? 1.5 : Math.min(10, Math.ceil(most))];
  }

  /** @param {number} share @param {string} text @param {string} anchor */
  label(share, text, anchor = "middle") {
    return svg("text", { x: this.x(share), y: this.stage.size[1] - 4, "text-anchor": anchor }, text);
  }

  /** A rectangle between two shares and two factors. @param {string} style @param {XY} shares @param {XY} factors */
  box(style, [from, to], factors) {
    const [top, bottom] = factors.map((factor) => this.y(factor)).sort((a, b) => a - b);
    const width = Math.max(0, this.x(to) - this.x(from));
    return svg("rect", { class: style, x: this.x(from), y: top, width, height: bottom - top });
  }

  /** @param {SVGElement[]} marks @param {string} help @param {string} [error] */
  show(marks, help, error) {
    const levels = [...new Set([...this.range, 0, 1])].flatMap((factor) => [
      svg("line", { class: "reins-grid", x1: this.x(0), x2: this.x(1), y1: this.y(factor), y2: this.y(factor) }),
      svg("text", { x: LEFT - 7, y: this.y(factor) + 3, "text-anchor": "end" }, String(factor)),
    ]);
    const unknown = valueOf(this.node, this.name) === undefined;
    this.stage.picture.replaceChildren(...levels, ...(unknown ? [] : marks));
    this.stage.element.classList.toggle("reins-locked", this.locked);
    this.note.textContent = this.note.title = error ?? (this.linked ? `A link sets the ${this.name}.` : help);
    this.note.classList.toggle("reins-error", Boolean(error));
  }
}
