"""The pose editor, driven with the mouse in both renderers."""

import json
from io import BytesIO
from urllib.parse import urljoin

import numpy as np
import pytest
from browser_kit import browser, editor, pixels, window  # noqa: F401
from editor_graphs import BODY, EDIT, LEFT_WRIST, RIGHT_WRIST, SOURCE, joint, points, pose_text, posed, saved_pose
from PIL import Image
from playwright.sync_api import expect
from reins.harness.server import node

# ruff: noqa: F811


def edits(editor):
    return json.loads(editor.value(EDIT, "edits"))


def fetched(editor, source=None):
    editor.build(posed(source or pose_text()))
    expect(editor.shown(".reins-note")).to_contain_text("Press Fetch")
    assert set(editor.queue(lambda: editor.press("Fetch"))) == {EDIT}
    # Pixels of the screen to one of the pose.
    return (joint(editor, 5) - joint(editor, 2))[0] / 80


def test_a_wrong_wrist_is_moved_and_the_hint_follows(editor):
    zoom = fetched(editor)
    before = editor.picture("23")
    editor.drag(joint(editor, LEFT_WRIST), joint(editor, LEFT_WRIST) + np.array([70, -100]) * zoom)
    outputs = editor.queue()
    wanted = np.array(BODY)
    wanted[LEFT_WRIST] = 340, 100
    assert points(saved_pose(editor.server, outputs))[:, :2] == pytest.approx(wanted, abs=1.5)
    after = pixels(editor.server.file(outputs["23"]["images"][0]))
    assert [hint[y, x].any() for hint in (before, after) for x, y in [(270, 200), (340, 100)]] == [1, 0, 0, 1]


def test_joints_are_hidden_and_missing_ones_added(editor):
    fetched(editor, pose_text([None if index == LEFT_WRIST else at for index, at in enumerate(BODY)]))
    editor.page.mouse.dblclick(*joint(editor, 10))
    editor.page.mouse.click(*joint(editor, 13))
    editor.page.keyboard.press("Delete")
    editor.drag(joint(editor, LEFT_WRIST), joint(editor, LEFT_WRIST) + 20)
    body = points(saved_pose(editor.server, editor.queue()))
    assert np.flatnonzero(body[:, 2] == 0).tolist() == [10, 13]
    editor.page.mouse.click(*joint(editor, 10))
    editor.press("Show joint")
    assert points(edits(editor))[10].tolist() == [*BODY[10], 1]
    editor.page.mouse.click(*joint(editor, 9))
    editor.page.keyboard.press("ArrowRight")
    assert points(edits(editor))[9, 0] == BODY[9][0] + 1


def test_people_are_moved_scaled_mirrored_added_and_removed_and_each_step_undone(editor):
    zoom = fetched(editor)
    thigh = (joint(editor, 8) + joint(editor, 9)) / 2
    editor.drag(thigh, thigh + np.array([40, 10]) * zoom)
    moved = points(edits(editor))[:, :2]
    assert moved == pytest.approx(np.array(BODY) + (40, 10), abs=1.5)  # noqa: RUF005

    corner, opposite = (editor.centre(editor.shown(".reins-grip").nth(index)) for index in (0, 2))
    editor.drag(corner, corner + (opposite - corner) / 4)
    scaled = points(edits(editor))[:, :2]
    assert np.ptp(scaled, axis=0) == pytest.approx(np.ptp(moved, axis=0) / 2, rel=0.03)

    editor.press("Mirror")
    mirrored = points(edits(editor))[:, :2]
    # The raised arm is now the left one, on the right of the picture.
    assert mirrored[LEFT_WRIST] == pytest.approx([scaled[:, 0].max(), scaled[RIGHT_WRIST, 1]], abs=0.2)

    editor.press("Add person")
    assert len(edits(editor)["people"]) == 2
    editor.page.mouse.click(*joint(editor, 10))
    editor.press("Remove")
    assert len(edits(editor)["people"]) == 1
    assert not np.allclose(points(edits(editor))[:, :2], mirrored, atol=5)

    for _ in range(4):
        editor.press("Undo")
    assert points(edits(editor))[:, :2] == pytest.approx(moved)
    editor.press("Redo")
    assert points(edits(editor))[:, :2] == pytest.approx(scaled)


def test_a_pose_is_built_from_nothing_with_hands_and_a_face_over_a_picture(editor):
    picture = {"2": node("LoadImage", image="editor_shapes.png")}
    editor.build(picture | posed(background=["2", 0]))
    expect(editor.shown("input").first).to_have_value("128")
    assert "editor_shapes.png" in editor.shown("image").get_attribute("href")
    for label in ("Add person", "Left hand", "Face"):
        editor.press(label)
    start = edits(editor)
    editor.drag(joint(editor, LEFT_WRIST), joint(editor, LEFT_WRIST) + 30)
    shift = points(edits(editor))[LEFT_WRIST] - points(start)[LEFT_WRIST]
    hand = points(edits(editor), "hand_left")
    assert shift[0] > 5
    assert hand == pytest.approx(points(start, "hand_left") + shift, abs=0.2)

    span = np.linalg.norm(joint(editor, 12, "hand_left") - joint(editor, 0, "hand_left"))
    for _ in range(6):
        editor.page.mouse.wheel(0, -100)
        editor.settle()
    tip = joint(editor, 12, "hand_left")
    assert np.linalg.norm(tip - joint(editor, 0, "hand_left")) > 2 * span
    editor.drag(tip, tip + 15)
    assert np.flatnonzero((points(edits(editor), "hand_left") != hand).any(axis=1)).tolist() == [12]

    # A symmetric face is its own mirror image only if every point changes places with the right one.
    editor.press("Mirror")
    face, was = points(edits(editor), "face"), points(start, "face")
    assert face - face.mean(axis=0) == pytest.approx(was - was.mean(axis=0), abs=0.2)
    outputs = editor.queue()
    frame = saved_pose(editor.server, outputs)
    assert [points(frame, part)[:, 2].sum() for part in ("pose", "face", "hand_left", "hand_right")] == [18, 70, 0, 21]
    hint = pixels(editor.server.file(outputs["23"]["images"][0]))
    assert hint.shape == (128, 128, 3)
    assert not hint[0, 0].any()


def test_a_painted_mask_does_not_hide_the_background(editor):
    name = "clipspace-painted-masked-1.png"
    Image.new("RGBA", (64, 64), (255, 0, 0, 0)).save(editor.server.base / "input" / name)
    editor.build({"2": node("LoadImage", image=name)} | posed(background=["2", 0]))
    expect(editor.shown("input").first).to_have_value("64")
    shown = editor.server.http.get(urljoin(editor.server.url, editor.shown("image").get_attribute("href"))).content
    assert Image.open(BytesIO(shown)).convert("RGBA").getpixel((0, 0)) == (255, 0, 0, 255)


def test_a_background_that_has_to_be_computed_comes_with_a_run(editor):
    editor.build({"2": node("EmptyImage", width=1200, height=600, color=255)} | posed(background=["2", 0]))
    editor.queue()
    expect(editor.shown("input").first).to_have_value("1200")
    assert "type=temp" in editor.shown("image").get_attribute("href")


def test_the_editor_says_when_the_incoming_pose_has_changed(editor):
    fetched(editor)
    editor.drag(joint(editor, 10), joint(editor, 10) + 20)
    mine, warning = editor.value(EDIT, "edits"), editor.shown(".reins-warning")
    other = [(x + 50, y) for x, y in BODY]
    editor.set(SOURCE, "pose_json", pose_text(other))
    editor.queue_to_fail("not the one that was edited")
    expect(warning).to_contain_text("no longer match the incoming pose. Runs stop")
    assert editor.value(EDIT, "edits") == mine

    editor.press("Use incoming")
    expect(warning).to_have_count(0)
    assert points(saved_pose(editor.server, editor.queue()))[:, :2] == pytest.approx(np.array(other))
    editor.press("Undo")
    editor.set(EDIT, "face", False)
    editor.queue_to_fail("not the one that was edited")
    editor.press("Keep edits")
    outputs = editor.queue()
    assert "stale" not in json.loads(outputs[EDIT]["reins_pose"][0])
    assert points(saved_pose(editor.server, outputs)) == pytest.approx(points(json.loads(mine)))
    expect(warning).to_have_count(0)


def test_files_are_imported_and_exported_and_a_bad_one_loses_nothing(editor, tmp_path):
    editor.build(posed() | {"24": node("ReinsLoadPose") | {"at": [850, 250]}})
    good, bad = tmp_path / "good.json", tmp_path / "<i>bad.json"
    good.write_text(pose_text([(x / 400, y / 400) for x, y in BODY]))
    bad.write_text("{")
    editor.choose_file(lambda: editor.press("Import"), good)
    editor.page.mouse.dblclick(*joint(editor, 10))
    with editor.page.expect_download() as download:
        editor.press("Export")
    exported = json.loads(download.value.path().read_text())
    assert points(exported).tolist() == [[0, 0, 0] if i == 10 else [*at, 1] for i, at in enumerate(BODY)]
    assert exported == saved_pose(editor.server, editor.queue())

    if editor.vue:
        editor.choose_file(editor.page.get_by_role("button", name="Open a pose file").click, good)
    else:
        editor.choose_file(lambda: editor.click_widget("24", "Open a pose file"), good)
    editor.wait_for_value("24", "pose_json", good.read_text())

    kept = editor.value(EDIT, "edits")
    editor.choose_file(lambda: editor.press("Import"), bad)
    expect(editor.page.get_by_text("Cannot open <i>bad.json")).to_be_visible()
    assert editor.value(EDIT, "edits") == kept


def test_edits_from_elsewhere_are_drawn_or_explained(editor):
    editor.build(posed(edits=pose_text()))
    expect(editor.shown("[data-joint]")).to_have_count(18)
    editor.set(EDIT, "edits", '{"reins": 1, "canvas_width": 9, "canvas_height": 9, "people": [null]}')
    expect(editor.shown(".reins-error")).to_contain_text("`people` should be a list of objects")
    editor.set(EDIT, "edits", '{"reins": 2}')
    expect(editor.shown(".reins-error")).to_contain_text("Update Reins")
    expect(editor.shown("button").get_by_text("Add person")).to_be_disabled()
