"""What Train Control and Score Control tell their user, in both renderers."""

import re

from browser_kit import browser, editor, window  # noqa: F401
from editor_graphs import controlled
from playwright.sync_api import expect
from reins.harness.server import node

# ruff: noqa: F811

TRAIN, SCORE = "30", "33"


def hinted():
    return {number: one | {"at": None} for number, one in controlled().items() if number in ("1", "2", "3", "5", "6")}


def test_training_tells_its_step_then_its_cancel_then_its_folder(editor):
    data = {"model": ["1", 0], "latents": ["31", 0], "positive": ["5", 0], "empty": ["6", 0], "hints": ["3", 0]}
    training = {
        TRAIN: node("ReinsTrainControl", **data, steps=50_000, seed=int(editor.vue)) | {"at": [300, 130]},
        "31": node("VAEEncode", pixels=["2", 0], vae=["1", 2]),
        "32": node("ReinsSaveControl", control_net=[TRAIN, 0]),
    }
    editor.build(hinted() | training)
    line = editor.shown(".reins-readout").filter(has_not_text=".safetensors")  # Save Control has a line too
    editor.page.get_by_test_id("queue-button").click()
    try:
        expect(line).to_have_text(re.compile(r"^Step \d+ of 50,000, about (\d+ h )?\d+ min left$"))
    finally:
        editor.command("Comfy.Interrupt")
    expect(line).to_have_text(re.compile(r"^Stopped near step \d+"))

    editor.set(TRAIN, "steps", 1)
    (folder,) = editor.queue()[TRAIN]["text"]
    expect(line).to_have_text(f"Saved in output/{folder}")
    assert (editor.server.base / "output" / folder / "control.safetensors").exists()
    if editor.vue:
        expect(editor.page.get_by_test_id("main-image").last).to_be_visible()
        expect(editor.page.locator(f'[data-node-id="{TRAIN}"] img').filter(visible=True)).to_have_count(1)


def test_a_score_is_one_line_however_tall_its_node(editor):
    scored = node("ReinsScoreControl", hint=["3", 0], result=["3", 0]) | {"at": [300, 130]}
    editor.build(hinted() | {SCORE: scored})
    editor.on(SCORE, "node.setSize([340, 700])")
    editor.queue()
    expect(editor.shown(".reins-readout")).to_have_text("edge_f1: 1.0000")
    editor.look()
    assert editor.shown(".reins-content").bounding_box()["height"] < 30
