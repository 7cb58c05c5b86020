// A pose as OpenPose JSON. nodes/pose_editor.py describes the format of `edits`.

import { snap } from "../dom.js";
import { completed, PARTS } from "./people.js";
import { SHAPES } from "./shapes.js";

export const FORMAT = 1;

/** @param {Part} part */
const field = (part) => `${part}_keypoints_2d`;

/** @type {(frame: OpenPoseFrame, source: unknown) => Pose} */
export function fromFrame({ canvas_width: width, canvas_height: height, people }, source) {
  /** @type {(fields: Record<string, number[]>, part: Part) => Joint[]} */
  const read = (fields, part) => {
    const joints = SHAPES[part].map((_, index) => {
      const [x, y, confidence] = fields[field(part)].slice(3 * index, 3 * index + 3);
      return x || y ? { x, y, shown: confidence > 0 } : undefined;
    });
    return completed(part, joints, part.startsWith("hand") ? height / 12 : height / 2);
  };
  const persons = people.map((fields) => Object.fromEntries(PARTS.map((part) => [part, read(fields, part)])));
  const seen = /** @type {Person[]} */ (persons).filter((person) => PARTS.some((part) => person[part].length));
  return { width, height, people: seen, source };
}

/** @type {(pose: Pose, numbers: (joints: Joint[], part: Part) => number[]) => OpenPoseFrame} */
const toFrame = (pose, numbers) => ({
  canvas_width: pose.width,
  canvas_height: pose.height,
  people: pose.people.map((person) => Object.fromEntries(PARTS.map((p) => [field(p), numbers(person[p], p)]))),
});

/** @param {Joint} joint */
const triple = ({ x, y, shown }) => [snap(x, 0.1), snap(y, 0.1), Number(shown)];

/** @param {Pose} pose */
export const toEdits = (pose) =>
  JSON.stringify({ reins: FORMAT, ...toFrame(pose, (joints) => joints.flatMap(triple)), source: pose.source });

/** For other programs: every part at its full length, with zeros for what is hidden. @param {Pose} pose */
export function toOpenPose(pose) {
  const frame = toFrame(pose, (joints, part) =>
    SHAPES[part].flatMap((_, index) => (joints[index]?.shown ? triple(joints[index]) : [0, 0, 0])),
  );
  return JSON.stringify({ version: 1.3, ...frame });
}

/** @param {string} text @returns {any} */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Whether this is just what the editor writes. The server reads anything else. @param {any} data */
export function isOwn(data) {
  /** @type {(numbers: unknown, part: Part) => boolean} */
  const whole = (numbers, part) =>
    Array.isArray(numbers) && [0, 3 * SHAPES[part].length].includes(numbers.length) && numbers.every(Number.isFinite);
  return (
    data?.reins === FORMAT &&
    [data.canvas_width, data.canvas_height].every((side) => Number.isInteger(side) && side > 0) &&
    Array.isArray(data.people) &&
    data.people.every((/** @type {any} */ fields) => PARTS.every((part) => whole(fields?.[field(part)], part)))
  );
}
