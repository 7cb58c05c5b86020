// What the pointer and the keys do on the pose editor's stage.

import { clamp } from "../dom.js";
import { beginChange } from "../graph.js";
import { refresh } from "../panels.js";
import { carriedBy, centreOf, distance, jointsOf, move, scale } from "./people.js";

/** @typedef {import("./editor.js").PoseEditor} Editor */
/** @typedef {import("./scene.js").Choice} Choice */

// Pixels that the pointer may slip in a click.
const SLIP = 2;
/** @type {Record<string, XY>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Moves the chosen joint, which shows it, or the whole person. @type {(person: Person, choice: Choice, by: XY, alone: boolean) => void} */
function shift(person, { part, index = 0 }, by, alone) {
  const joint = part && person[part][index];
  if (!joint) return move(jointsOf(person), by);
  joint.shown = true;
  move([joint, ...(alone ? [] : carriedBy(person, part, index))], by);
}

/** @type {(editor: Editor, from: XY) => import("../dom.js").Drag} */
function pan({ view }, from) {
  const [x, y] = view.pan;
  return {
    move(at) {
      view.pan = [x + at[0] - from[0], y + at[1] - from[1]];
      refresh();
    },
  };
}

/** @type {(editor: Editor, from: XY) => import("../dom.js").Drag | undefined} */
export function press(editor, from) {
  const { state, view } = editor;
  const scene = editor.scene();
  if (!scene) return;
  const scaling = scene.isGrip(from);
  const choice = (view.choice = scaling && view.choice ? { person: view.choice.person } : scene.pick(from));
  refresh();
  if (!choice || state.linked) return pan(editor, from);

  const [before, done] = [state.text, beginChange()];
  let moved = false;
  return {
    move(at, event) {
      moved ||= distance(at, from) > SLIP;
      if (!moved) return;
      const pose = structuredClone(scene.pose);
      const person = pose.people[choice.person];
      const [start, now] = [scene.toPose(from), scene.toPose(at)];
      if (scaling) {
        const factor = clamp(distance(now, centreOf(person)) / distance(start, centreOf(person)), 0.1, 10);
        scale(person, [factor, factor]);
      } else shift(person, choice, [now[0] - start[0], now[1] - start[1]], event.shiftKey);
      state.write(pose);
    },
    end() {
      state.record(before);
      done();
    },
  };
}

/** About the pointer, and only once the stage has been clicked: otherwise the wheel is the graph's. @type {(editor: Editor, event: WheelEvent) => void} */
export function zoom({ stage, view }, event) {
  if (document.activeElement !== stage.element) return;
  event.preventDefault();
  event.stopPropagation();
  const factor = clamp(view.zoom * 1.25 ** -Math.sign(event.deltaY), 0.25, 40) / view.zoom;
  const [x, y] = stage.locate(event).map((at, axis) => at - stage.size[axis] / 2);
  view.zoom *= factor;
  view.pan = [x + (view.pan[0] - x) * factor, y + (view.pan[1] - y) * factor];
  refresh();
}

/** @type {(editor: Editor, event: KeyboardEvent) => void} */
export function key(editor, event) {
  const { choice } = editor.view;
  const [arrow, erase] = [ARROWS[event.key], event.key === "Delete" || event.key === "Backspace"];
  if (!arrow && !erase) return;
  // The host would delete the node.
  event.preventDefault();
  event.stopPropagation();
  if (!choice) return;
  if (arrow) editor.changePerson((person) => shift(person, choice, arrow, event.shiftKey));
  else if (choice.part) editor.showJoint(false);
  else editor.removePerson();
}
