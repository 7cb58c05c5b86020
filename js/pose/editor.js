// The pose editor on Edit Pose: its buttons, its stage and what it says.

import { app } from "../../../scripts/app.js";
import { ask } from "../ask.js";
import { button, clamp, html, row, Stage, svg } from "../dom.js";
import { keyOf, textOf } from "../graph.js";
import { addPanel, refresh } from "../panels.js";
import { downloadPose, openPoseFile, tell } from "./files.js";
import { key, press, zoom } from "./gestures.js";
import { isShown, mirror, newPerson, togglePart } from "./people.js";
import { Scene } from "./scene.js";
import { nameOf } from "./shapes.js";
import { PoseState } from "./state.js";
import { fromFrame, toOpenPose } from "./text.js";

const MAX_SIDE = 16384;
const EXTRAS = /** @type {const} */ ({ hand_right: "Right hand", hand_left: "Left hand", face: "Face" });

/** Zoom and selection outlive the host's undo, but are not saved. @type {Map<string, import("./scene.js").View>} */
const views = new Map();

/** @typedef {{ pose?: Pose, person?: Person, joint?: Joint }} Chosen */

export class PoseEditor {
  /** Each brings one control up to date. @type {((chosen: Chosen) => void)[]} */
  updates = [];
  /** @type {Stage} */
  stage = new Stage((at) => press(this, at));
  note = html("div", { class: "reins-note" });
  staleText = html("span");
  layers = { canvas: svg("rect"), picture: svg("image", { opacity: 0.55 }), marks: svg("g") };

  /** @param {GraphNode} node */
  constructor(node) {
    this.node = node;
    this.state = new PoseState(node);
    const { element, picture } = this.stage;
    picture.append(...Object.values(this.layers));
    element.classList.add("reins-pose");
    element.tabIndex = 0;
    element.dataset.captureWheel = "true"; // the Vue renderer leaves the wheel to such an element once it has the focus
    element.addEventListener("wheel", (event) => zoom(this, event), { passive: false });
    element.addEventListener("keydown", (event) => key(this, event));
    element.addEventListener("dblclick", () => this.showJoint());
    this.warning = row(
      this.staleText,
      this.tool("Use incoming", "Drop the edits", () => this.state.replace()),
      this.tool("Keep edits", "Accept the edits for this incoming pose", () =>
        this.change((pose) => (pose.source = this.state.source)),
      ),
    );
    this.warning.classList.add("reins-warning");
    const children = [this.personTools(), this.warning, element, this.note, this.poseTools()];
    addPanel(node, { children, width: 520, height: () => 440, draw: () => this.draw() });
  }

  get view() {
    const view = views.get(keyOf(this.node)) ?? { zoom: 1, pan: [0, 0] };
    views.set(keyOf(this.node), view);
    return view;
  }

  /** A button that edits. @param {string} label @param {string} title @param {() => unknown} action @param {(chosen: Chosen) => unknown} usable */
  tool(label, title, action, usable = () => true) {
    const element = button(label, title, action);
    this.updates.push((chosen) => (element.disabled = this.state.linked || !usable(chosen)));
    return element;
  }

  personTools() {
    /** @param {Chosen} chosen */
    const someone = ({ person }) => person;
    const extras = /** @type {(keyof typeof EXTRAS)[]} */ (Object.keys(EXTRAS)).map((part) => {
      const toggle = () => this.changePerson((person) => togglePart(person, part));
      const element = this.tool(EXTRAS[part], "Add, show or hide it", toggle, someone);
      this.updates.push(({ person }) => (element.ariaPressed = String(Boolean(person && isShown(person, part)))));
      return element;
    });
    const add = () => this.change((pose) => (this.view.choice = { person: pose.people.push(newPerson(pose)) - 1 }));
    const hide = this.tool(
      "",
      "Or double-click the joint",
      () => this.showJoint(),
      ({ joint }) => joint,
    );
    this.updates.push(({ joint }) => (hide.textContent = joint?.shown === false ? "Show joint" : "Hide joint"));
    return row(
      this.tool("Add person", "Add a standing figure", add, ({ pose }) => pose),
      this.tool("Remove", "Remove the chosen person", () => this.removePerson(), someone),
      this.tool("Mirror", "Swap the chosen person's left and right", () => this.changePerson(mirror), someone),
      ...extras,
      hide,
    );
  }

  poseTools() {
    const { state } = this;
    const fetch = button("Fetch", "Run the graph up to this node, for its pose and background", () => {
      app.canvas.selectNode(this.node);
      return app.extensionManager.command.execute("Comfy.QueueSelectedOutputNodes");
    });
    const save = button("Export", "Download the pose as OpenPose JSON", () => {
      const { pose } = state.read();
      if (pose) downloadPose(toOpenPose(pose));
    });
    this.updates.push(({ pose }) => (save.disabled = !pose));
    const fit = button("Fit", "Show the whole canvas", () => {
      Object.assign(this.view, { zoom: 1, pan: [0, 0] });
      refresh();
    });
    return row(
      fetch,
      this.tool(
        "Undo",
        "Undo the last edit",
        () => state.travel(state.past, state.future),
        () => state.past.length,
      ),
      this.tool(
        "Redo",
        "Redo it",
        () => state.travel(state.future, state.past),
        () => state.future.length,
      ),
      this.tool(
        "Reset",
        "Drop the edits",
        () => state.replace(),
        () => state.text,
      ),
      this.tool("Import", "Replace the pose with an OpenPose JSON file's", () => this.importFile()),
      save,
      fit,
      html("span", { class: "reins-spacer" }),
      this.sideInput("width"),
      "×",
      this.sideInput("height"),
    );
  }

  /** @param {"width" | "height"} side */
  sideInput(side) {
    const input = html("input", { type: "number", min: 1, max: MAX_SIDE, title: `Canvas ${side}` });
    input.addEventListener("change", () => {
      if (input.value) this.change((pose) => (pose[side] = clamp(Math.round(input.valueAsNumber), 1, MAX_SIDE)));
    });
    input.addEventListener("blur", refresh);
    this.updates.push(({ pose }) => {
      input.disabled = !pose || this.state.linked;
      if (document.activeElement !== input) input.value = String(pose?.[side] ?? "");
    });
    return input;
  }

  importFile() {
    openPoseFile((_, { first, frames }) => {
      this.view.choice = undefined;
      this.state.replace(fromFrame(first, this.state.source));
      if (frames > 1) tell("info", `The file has ${frames} poses`, "This is the first. Load Pose reads them all.");
    });
  }

  /** @param {Pose} [pose] @returns {Chosen} */
  chosen(pose) {
    const { person: number = -1, part, index = 0 } = this.view.choice ?? {};
    const person = pose?.people[number];
    return { pose, person, joint: part && person?.[part][index] };
  }

  /** @param {(pose: Pose) => unknown} edit */
  change(edit) {
    const { pose } = this.state.read();
    if (!pose || this.state.linked) return;
    edit(pose);
    this.state.replace(pose);
  }

  /** @param {(person: Person, joint?: Joint) => unknown} edit */
  changePerson(edit) {
    if (!this.chosen(this.state.read().pose).person) return;
    this.change((pose) => {
      const { person, joint } = this.chosen(pose);
      if (person) edit(person, joint);
    });
  }

  /** Without `shown`, the other way from now. @param {boolean} [shown] */
  showJoint(shown) {
    if (this.view.choice?.part) this.changePerson((_, joint) => joint && (joint.shown = shown ?? !joint.shown));
  }

  removePerson() {
    const { choice } = this.view;
    this.view.choice = undefined;
    if (choice) this.change((pose) => pose.people.splice(choice.person, 1));
  }

  scene(pose = this.state.read().pose) {
    const skeleton = ask("skeleton")?.value;
    return pose && skeleton && new Scene(pose, this.view, this.stage.size, skeleton);
  }

  /** @param {Chosen} chosen */
  help({ pose, person, joint }) {
    const { part = "pose", index = 0 } = this.view.choice ?? {};
    if (this.state.linked) return "A link sets the edits.";
    if (!pose) return "Press Fetch to bring in the pose.";
    if (joint) return `${nameOf(part, index)}: drag to move, double-click to ${joint.shown ? "hide" : "show"}.`;
    if (person) return "Drag a limb to move the person, or a corner to scale. Dotted joints are hidden.";
    return pose.people.length ? "Drag a joint. Click here, then scroll to zoom." : "Nobody here. Press Add person.";
  }

  draw() {
    const { pose, error } = this.state.read();
    const chosen = this.chosen(pose);
    for (const update of this.updates) update(chosen);
    this.note.textContent = error ?? ask("skeleton")?.error ?? this.help(chosen);
    this.note.classList.toggle("reins-error", Boolean(error));
    this.warning.hidden = !pose || !this.state.isStale(pose);
    const choice = textOf(this.node, "if_changed");
    const used = choice === "use_incoming" ? "use the incoming pose" : "use the edits";
    const runs = choice === "stop" && pose?.source ? "stop until you choose" : used;
    this.staleText.textContent = `These edits no longer match the incoming pose. Runs ${runs}.`;

    const [scene, { background }, { canvas, picture, marks }] = [this.scene(pose), this.state, this.layers];
    for (const [name, value] of Object.entries(scene?.frame ?? { width: 0 })) {
      for (const layer of [canvas, picture]) layer.setAttribute(name, String(value));
    }
    if (!background) picture.removeAttribute("href");
    else if (picture.getAttribute("href") !== background) picture.setAttribute("href", background);
    marks.replaceChildren(...(scene?.marks() ?? []));
  }
}
