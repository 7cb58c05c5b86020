// A standing figure, a hand and a face, from which new people and missing joints are placed.

const SIDES = ["right", "left"];
const FINGERS = ["thumb", "index finger", "middle finger", "ring finger", "little finger"];
const BODY_NAMES = [
  "nose",
  "neck",
  ...SIDES.flatMap((side) => ["shoulder", "elbow", "wrist"].map((joint) => `${side} ${joint}`)),
  ...SIDES.flatMap((side) => ["hip", "knee", "ankle"].map((joint) => `${side} ${joint}`)),
  ...["eye", "ear"].flatMap((joint) => SIDES.map((side) => `${side} ${joint}`)),
];

/** @type {(part: Part, index: number) => string} */
export function nameOf(part, index) {
  if (part === "pose") return BODY_NAMES[index];
  if (part === "face") return `face point ${index}`;
  return `${part.slice("hand_".length)} ${index ? FINGERS[(index - 1) >> 2] : "hand"}`;
}

/** Facing the viewer, one unit from the nose to the ankles. @type {XY[]} */
// prettier-ignore
const BODY = [
  [0, 0], [0, 0.12],
  [-0.12, 0.12], [-0.17, 0.3], [-0.21, 0.47], [0.12, 0.12], [0.17, 0.3], [0.21, 0.47],
  [-0.07, 0.47], [-0.08, 0.74], [-0.09, 1], [0.07, 0.47], [0.08, 0.74], [0.09, 1],
  [-0.025, -0.025], [0.025, -0.025], [-0.055, -0.01], [0.055, -0.01],
];

/** @type {<T>(count: number, make: (index: number) => T) => T[]} */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** The left hand, one unit long, hanging from its wrist with the thumb outwards. @type {XY[]} */
const HAND = times(21, (joint) => {
  if (!joint) return [0, 0];
  const [finger, knuckle] = [(joint - 1) >> 2, (joint - 1) % 4];
  const angle = [0.85, 0.25, 0, -0.22, -0.46][finger];
  const [base, tip] = [finger ? 0.5 : 0.2, [0.7, 0.94, 1, 0.94, 0.82][finger]];
  const reach = base + ((tip - base) * knuckle) / 3;
  return [reach * Math.sin(angle), reach * Math.cos(angle)];
});

/** Points on an ellipse, from its left end over the top. @type {(count: number, turns: number, centre: XY, radii: XY) => XY[]} */
const arc = (count, turns, [x, y], [across, up]) =>
  times(count, (step) => {
    const angle = (2 * Math.PI * turns * step) / (turns === 1 ? count : count - 1);
    return [x - across * Math.cos(angle), y - up * Math.sin(angle)];
  });

/** OpenPose's 70 points, in the figure's units around its nose. @type {XY[]} */
const FACE = [
  ...arc(17, 0.5, [0, -0.02], [0.052, -0.085]), // jaw
  ...[-0.025, 0.025].flatMap((x) => arc(5, 0.5, [x, -0.036], [0.016, 0.006])), // brows
  ...times(4, (step) => /** @type {XY} */ ([0, -0.024 + 0.008 * step])), // bridge
  ...arc(5, 0.5, [0, 0.007], [0.011, -0.004]), // nostrils
  ...[-0.025, 0.025].flatMap((x) => arc(6, 1, [x, -0.025], [0.01, 0.005])), // eyes
  ...arc(12, 1, [0, 0.031], [0.02, 0.009]), // lips
  ...arc(8, 1, [0, 0.031], [0.015, 0.003]),
  ...BODY.slice(14, 16), // pupils
];

/** @type {Record<Part, XY[]>} */
export const SHAPES = { pose: BODY, face: FACE, hand_left: HAND, hand_right: HAND.map(([x, y]) => [-x, y]) };

/** For each joint of a symmetric shape, the one that takes its place in a mirror. @param {XY[]} shape */
export const opposites = (shape) =>
  shape.map(([x, y]) => shape.findIndex((other) => Math.hypot(other[0] + x, other[1] - y) < 1e-9));
