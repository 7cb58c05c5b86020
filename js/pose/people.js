// What can be done to a person. Each function changes the person that it is given.

import { opposites, SHAPES } from "./shapes.js";

/** @type {Part[]} */
export const PARTS = ["pose", "face", "hand_left", "hand_right"];

const NOSE = 0;
const EYES = [14, 15];
const HEAD = [...EYES, 16, 17];
/** The elbow and the wrist that each hand hangs from. */
const ARMS = { hand_right: [3, 4], hand_left: [6, 7] };

/** @param {Person} person */
export const jointsOf = (person) => PARTS.flatMap((part) => person[part]);

/** @type {(a: XY, b: XY) => number} */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @type {(joint: Joint) => XY} */
export const placeOf = ({ x, y }) => [x, y];

/** The corners around the joints that are shown, or around all if none is. @param {Person} person @returns {[XY, XY]} */
export function boundsOf(person) {
  const shown = jointsOf(person).filter((joint) => joint.shown);
  const joints = shown.length ? shown : jointsOf(person);
  /** @type {(pick: typeof Math.min) => XY} */
  const corner = (pick) => [pick(...joints.map(({ x }) => x)), pick(...joints.map(({ y }) => y))];
  return [corner(Math.min), corner(Math.max)];
}

/** @param {Person} person @returns {XY} */
export function centreOf(person) {
  const [low, high] = boundsOf(person);
  return [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2];
}

/** @type {(shape: XY[], origin: XY, size: number, turn?: number) => Joint[]} */
function placed(shape, origin, size, turn = 0) {
  const [cos, sin] = [size * Math.cos(turn), size * Math.sin(turn)];
  return shape.map(([x, y]) => ({ x: origin[0] + x * cos - y * sin, y: origin[1] + x * sin + y * cos, shown: true }));
}

/** Each stands beside the last, so that none hides another. @param {Pose} pose @returns {Person} */
export function newPerson({ width, height, people }) {
  const size = Math.min(0.75 * height, 1.5 * width);
  const across = (0.5 + 0.3 * people.length) % 1;
  const pose = placed(SHAPES.pose, [width * (0.15 + 0.7 * across), (height - size) / 2], size);
  return { pose, face: [], hand_left: [], hand_right: [] };
}

/**
 * Gives each missing joint a likely place, hidden, so that there is something to take hold of.
 * @type {(part: Part, joints: (Joint | undefined)[], fallbackSize: number) => Joint[]}
 */
export function completed(part, joints, fallbackSize) {
  const shape = SHAPES[part];
  const known = joints.flatMap((joint, index) => (joint ? [{ at: placeOf(joint), usual: shape[index] }] : []));
  if (!known.length) return [];
  /** @param {"at" | "usual"} which */
  const extent = (which) => known.reduce((total, one) => total + distance(one[which], known[0][which]), 0);
  const size = extent("at") / extent("usual") || fallbackSize;
  return shape.map((usual, index) => {
    const beside = known.reduce((a, b) => (distance(b.usual, usual) < distance(a.usual, usual) ? b : a));
    const [x, y] = [0, 1].map((axis) => beside.at[axis] + size * (usual[axis] - beside.usual[axis]));
    return joints[index] ?? { x, y, shown: false };
  });
}

/** A hand along its forearm, or a face on its nose and eyes. @param {Joint[]} body @param {Exclude<Part, "pose">} part */
function grown(body, part) {
  const [from, to] = (part === "face" ? EYES : ARMS[part]).map((index) => placeOf(body[index]));
  const [length, angle] = [Math.max(4, distance(from, to)), Math.atan2(to[1] - from[1], to[0] - from[0])];
  if (part !== "face") return placed(SHAPES[part], to, 0.7 * length, angle - Math.PI / 2);
  return placed(SHAPES.face, placeOf(body[NOSE]), length / distance(SHAPES.pose[14], SHAPES.pose[15]), angle);
}

/** @type {(person: Person, part: Part) => boolean} */
export const isShown = (person, part) => person[part].some((joint) => joint.shown);

/** Shows a hand or the face, making it if need be, or hides it. @param {Person} person @param {Exclude<Part, "pose">} part */
export function togglePart(person, part) {
  const shown = !isShown(person, part);
  if (!person[part].length && person.pose.length) person[part] = grown(person.pose, part);
  for (const joint of person[part]) joint.shown = shown;
}

/** What moves with a joint: a wrist takes its hand, and the nose the head. @type {(person: Person, part: Part, index: number) => Joint[]} */
export function carriedBy(person, part, index) {
  if (part !== "pose") return part !== "face" && index === 0 ? person[part].slice(1) : [];
  if (index === NOSE) return [...HEAD.map((joint) => person.pose[joint]), ...person.face];
  return index === ARMS.hand_left[1] ? person.hand_left : index === ARMS.hand_right[1] ? person.hand_right : [];
}

/** @type {(joints: Joint[], by: XY) => void} */
export function move(joints, [across, down]) {
  for (const joint of joints) [joint.x, joint.y] = [joint.x + across, joint.y + down];
}

/** @type {(person: Person, factors: XY) => void} */
export function scale(person, [across, down]) {
  const [x, y] = centreOf(person);
  for (const joint of jointsOf(person)) [joint.x, joint.y] = [x + (joint.x - x) * across, y + (joint.y - y) * down];
}

/** Left and right change names too: the limbs' colours tell a model which way the person faces. @param {Person} person */
export function mirror(person) {
  scale(person, [-1, 1]);
  [person.hand_left, person.hand_right] = [person.hand_right, person.hand_left];
  for (const part of /** @type {const} */ (["pose", "face"])) {
    if (person[part].length) person[part] = opposites(SHAPES[part]).map((index) => person[part][index]);
  }
}
