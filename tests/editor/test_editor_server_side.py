"""Edit Pose as an API caller meets it, and the routes behind the panels."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from editor_graphs import BODY, points, pose_text
from reins.errors import ReinsError
from reins.nodes.pose_editor import ReinsEditPose
from safetensors.torch import save_file

MOVED = [(x + 30, y) for x, y in BODY]
# As the first release wrote it: a right arm whose wrist is hidden. It must open in every later one.
ARM = [0] * 6 + [160, 100, 1, 130, 80, 1, 90.5, 40, 0] + [0] * 39
FORMAT_1 = json.dumps(
    {
        "reins": 1,
        "canvas_width": 400,
        "canvas_height": 400,
        "people": [{"pose_keypoints_2d": ARM} | {f"{p}_keypoints_2d": [] for p in ("face", "hand_left", "hand_right")}],
        "source": [400, 400, *np.ravel(BODY).tolist()],
    }
)


def edit(incoming=None, **inputs):
    output = ReinsEditPose.execute(keypoints=incoming and json.loads(incoming), **inputs)
    return *output.args, json.loads(output.ui["reins_pose"][0])


def test_with_no_edits_the_pose_passes_and_with_nothing_the_hint_is_black():
    (frame,), hint, _ = edit(pose_text())
    assert points(frame)[:, :2].tolist() == np.array(BODY).tolist()
    assert hint.any()
    (frame,), hint, _ = edit()
    assert (frame["people"], hint.shape, bool(hint.any())) == ([], (1, 512, 512, 3), False)


@pytest.mark.parametrize(
    ("incoming", "stale"),
    [
        (None, False),
        (pose_text(), False),
        (pose_text([(x + 2, y - 1) for x, y in BODY]), False),
        (pose_text(MOVED), True),
        (pose_text([None, *BODY[1:]]), True),
        (pose_text(side=500), True),
        ('{"canvas_width": 400, "canvas_height": 400, "people": []}', True),
    ],
    ids=["none", "same", "jitter", "moved", "joint lost", "other canvas", "nobody"],
)
def test_saved_edits_are_used_and_a_changed_pose_is_reported(incoming, stale):
    with pytest.raises(ReinsError, match="Use incoming or Keep edits") if stale else nullcontext():
        edit(incoming, edits=FORMAT_1)
    (frame,), _, report = edit(incoming, edits=FORMAT_1, if_changed="keep_edits")
    assert points(frame)[2:5].tolist() == [[160, 100, 1], [130, 80, 1], [0, 0, 0]]
    assert ("stale" in report) == stale
    (frame,), _, report = edit(incoming, edits=FORMAT_1, if_changed="use_incoming")
    assert (frame == report["incoming"]) == stale


def test_one_frame_of_a_batch_is_edited_and_fitted_to_it():
    doubled = pose_text([(2 * x, 2 * y) for x, y in MOVED], side=800)
    frames, hints, _ = edit(pose_text(frames=3), edits=doubled, frame=1)
    assert [points(frame)[0, 0] for frame in frames] == [200, 230, 200]
    assert hints.shape == (3, 400, 400, 3)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"edits": "{"}, "`edits` is not JSON"),
        ({"edits": pose_text(frames=2)}, "holds 2 frames"),
        ({"edits": '{"reins": 2, "figures": []}'}, "Update Reins"),
        ({"frame": 1}, "last frame is 0"),
        ({"if_changed": "ask"}, "Choose one of"),
        ({"background": torch.zeros(0, 8, 8, 3)}, "`background` is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_explained(inputs, message):
    with pytest.raises(ReinsError, match=message):
        edit(**inputs)


def ask(server, question, text):
    return server.http.post(f"{server.url}/api/reins/{question}", data=text.encode(), timeout=120).json()


def test_the_layout_route_reads_sdxl_files_and_explains_others(server, files):
    folder = server.base / "models/controlnet"
    for architecture, groups, labels in [
        ("controlnet", [3, 3, 3, 1], ["1/8", "1/16", "1/32", "middle"]),
        ("adapter", [1, 1, 1, 1], ["1/16", "1/16", "1/32", "middle"]),
    ]:
        (folder / f"editor_xl_{architecture}.safetensors").write_bytes(files(architecture, "SDXL").read_bytes())
        layout = ask(server, "layout", f"editor_xl_{architecture}.safetensors")["value"]
        assert (layout["groups"], layout["labels"]) == (groups, labels)
    (folder / "editor_page.safetensors").write_text("<html>")
    assert "incomplete" in ask(server, "layout", "editor_page.safetensors")["error"]


def test_the_layout_route_opens_only_listed_files(server):
    save_file({"weight": torch.zeros(1)}, beside := server.base / "models/beside.safetensors")
    for name in ("../beside.safetensors", str(beside), "absent.safetensors"):
        assert "not under models/controlnet" in ask(server, "layout", name)["error"]
