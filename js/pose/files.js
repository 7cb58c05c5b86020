// Pose files, in and out of the browser.

import { app } from "../../../scripts/app.js";
import { request } from "../ask.js";
import { html } from "../dom.js";
import { setText } from "../graph.js";

/** @type {(severity: string, summary: string, detail: string) => void} */
export function tell(severity, summary, detail) {
  app.extensionManager.toast.add({ severity, summary, detail, life: 10000 });
}

/** Calls `use` only for a file that a run would accept. @param {(text: string, found: Answers["pose"]) => void} use */
export function openPoseFile(use) {
  const input = html("input", { type: "file", accept: ".json,application/json" });
  input.addEventListener("change", async () => {
    const file = input.files?.[0];
    if (!file) return;
    try {
      const text = await file.text();
      const { value, error } = await request("pose", text);
      if (!value) throw new Error(error?.replace("`pose_json`", "The file"));
      use(text, value);
    } catch (error) {
      tell("error", `Cannot open ${file.name}`, /** @type {Error} */ (error).message);
    }
  });
  input.click();
}

/** @param {string} text */
export function downloadPose(text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html("a", { href, download: "pose.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {GraphNode} node */
export function addFileButton(node) {
  const open = () => openPoseFile((text) => setText(node, "pose_json", text));
  node.addWidget("button", "Open a pose file", null, open, { serialize: false }).serialize = false;
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
}
