// The pose as it lies on the stage: drawing it, and finding what is under the pointer.

import { clamp, svg } from "../dom.js";
import { boundsOf, distance, isShown, PARTS, placeOf } from "./people.js";

const REACH = 9;
const PADDING = 12;
const RADII = { pose: 4.5, hand: 2.2, face: 1.3 };

/** @typedef {{ person: number, part?: Part, index?: number }} Choice */
/** @typedef {{ zoom: number, pan: XY, choice?: Choice }} View */

/** @param {Part} part */
const kindOf = (part) => (part === "pose" || part === "face" ? part : "hand");

/** @type {(colors: number[][], index: number) => string} */
const colorAt = (colors, index) => `rgb(${colors[index % colors.length]})`;

/** @type {(at: XY, from: XY, to: XY) => number} */
function distanceToSegment(at, from, to) {
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
  const along = clamp(((at[0] - from[0]) * dx + (at[1] - from[1]) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return distance(at, [from[0] + along * dx, from[1] + along * dy]);
}

export class Scene {
  /** @param {Pose} pose @param {View} view @param {XY} size @param {Answers["skeleton"]} skeleton */
  constructor(pose, view, [width, height], skeleton) {
    this.pose = pose;
    this.choice = view.choice;
    this.skeleton = skeleton;
    this.scale = view.zoom * Math.max(1e-3, 0.96 * Math.min(width / pose.width, height / pose.height));
    this.origin = [
      view.pan[0] + (width - pose.width * this.scale) / 2,
      view.pan[1] + (height - pose.height * this.scale) / 2,
    ];
  }

  /** @param {XY} at @returns {XY} */
  toStage([x, y]) {
    return [this.origin[0] + x * this.scale, this.origin[1] + y * this.scale];
  }

  /** @param {XY} at @returns {XY} */
  toPose([x, y]) {
    return [(x - this.origin[0]) / this.scale, (y - this.origin[1]) / this.scale];
  }

  /** The joints in sight. The chosen person's hidden ones are there to be brought back. */
  get joints() {
    return this.pose.people.flatMap((one, person) =>
      PARTS.flatMap((part) => {
        const ghosts = part === "pose" ? person === this.choice?.person || !isShown(one, part) : isShown(one, part);
        return one[part]
          .map((joint, index) => ({ person, part, index, shown: joint.shown, at: this.toStage(placeOf(joint)) }))
          .filter(({ shown }) => shown || ghosts);
      }),
    );
  }

  get limbs() {
    return this.pose.people.flatMap((one, person) =>
      PARTS.flatMap((part) => {
        const { links, linkColors } = this.skeleton[kindOf(part)];
        return links.flatMap((link, index) => {
          if (!link.every((end) => one[part][end]?.shown)) return [];
          const [from, to] = link.map((end) => this.toStage(placeOf(one[part][end])));
          return [{ person, part, from, to, color: colorAt(linkColors, index) }];
        });
      }),
    );
  }

  /** The chosen person's frame: its corners, clockwise from the top left. @returns {XY[]} */
  get corners() {
    const person = this.choice && this.pose.people[this.choice.person];
    if (!person) return [];
    const [[left, top], [right, bottom]] = boundsOf(person).map((corner) => this.toStage(corner));
    return [0, 1, 2, 3].map((i) => [
      i % 3 ? right + PADDING : left - PADDING,
      i < 2 ? top - PADDING : bottom + PADDING,
    ]);
  }

  /** @param {XY} at */
  isGrip(at) {
    return this.corners.some((corner) => distance(at, corner) < REACH);
  }

  /** A joint, or else a person by a limb or the frame. @param {XY} at @returns {Choice | undefined} */
  pick(at) {
    // The body's joints are drawn larger, and win where a hand or the face lies on them.
    const gaps = this.joints.map((joint) => ({ joint, gap: distance(at, joint.at) - RADII[kindOf(joint.part)] }));
    const [nearest] = gaps.filter(({ gap }) => gap < REACH / 2).sort((a, b) => a.gap - b.gap);
    if (nearest) return { person: nearest.joint.person, part: nearest.joint.part, index: nearest.joint.index };
    const limb = this.limbs.findLast(({ from, to }) => distanceToSegment(at, from, to) < REACH);
    if (limb) return { person: limb.person };
    const [low, , high] = this.corners;
    const inside = low && [0, 1].every((axis) => low[axis] < at[axis] && at[axis] < high[axis]);
    return inside && this.choice ? { person: this.choice.person } : undefined;
  }

  /** Where the canvas lies. */
  get frame() {
    const [x, y] = this.origin;
    return { x, y, width: this.pose.width * this.scale, height: this.pose.height * this.scale };
  }

  marks() {
    const limbs = this.limbs.map(({ part, from: [x1, y1], to: [x2, y2], color }) =>
      svg("line", { x1, y1, x2, y2, stroke: color, "stroke-width": part === "pose" ? 5 : 1.5, opacity: 0.75 }),
    );
    const joints = this.joints.toReversed().flatMap(({ person, part, index, shown, at: [cx, cy] }) => {
      const [r, fill] = [RADII[kindOf(part)], colorAt(this.skeleton[kindOf(part)].colors, index)];
      const dot = svg("circle", { cx, cy, r, "data-joint": `${person} ${part} ${index}` });
      dot.setAttribute(shown ? "fill" : "class", shown ? fill : "reins-ghost");
      const chosen = this.choice?.person === person && this.choice.part === part && this.choice.index === index;
      return chosen ? [dot, svg("circle", { class: "reins-chosen", cx, cy, r: r + 3 })] : [dot];
    });
    const grips = this.corners.map(([x, y]) =>
      svg("rect", { class: "reins-grip", x: x - 4, y: y - 4, width: 8, height: 8 }),
    );
    return [svg("polygon", { class: "reins-box", points: this.corners.join(" ") }), ...limbs, ...joints, ...grips];
  }
}
