"""Reading, drawing and saving poses."""

import json

import numpy as np
import pytest
from hint_kit import FACE, FIGURE, HAND, NODES, as_bytes, call, whole_figure
from hint_oracles import aux
from hypothesis import given
from hypothesis import strategies as st
from reins.annotators.pose.parse import parse_poses, read_poses
from reins.annotators.pose.skeleton import to_keypoints
from reins.errors import ReinsError

CANVAS = {"canvas_width": 512, "canvas_height": 512}
COCO_17 = FIGURE[[0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]]
BODY_25 = np.vstack([FIGURE[:8], [[251, 251]], FIGURE[8:], np.full((6, 2), 470)])


def flat(points, confidence=1):
    return [value for x, y in np.asarray(points).tolist() for value in (x, y, confidence)]


def frame(body=FIGURE, canvas=CANVAS, **parts):
    body = flat(body) if isinstance(body, np.ndarray) else body
    return {**canvas, "people": [{"pose_keypoints_2d": body, **{f"{k}_keypoints_2d": v for k, v in parts.items()}}]}


def load(data, **size):
    return call("ReinsLoadPose", pose_json=data if isinstance(data, str) else json.dumps(data), **size)


FORMS = {
    "coco17": frame(COCO_17),
    "body25": frame(BODY_25),
    "list": [frame()],
    "collection": {"standing": frame()},
    "width": frame(canvas={"width": 512.0, "height": "512"}),
    "no canvas": frame(canvas={}),
    "unit coordinates": frame(FIGURE / 512),
    "low confidence": frame(flat(FIGURE, 0.05)),
    "null parts": frame(face=None, hand_left=None, hand_right=[]),
    "pairs": frame(FIGURE.tolist()),
    "flat pairs": frame(FIGURE.ravel().tolist()),
    "bare person": {"pose_keypoints_2d": flat(FIGURE)},
    "editor": {**CANVAS, "keypoints": [FIGURE.tolist()], "face_keypoints_2d": [[[0, 0]] * 70]},
    "editor with one list": {**CANVAS, "keypoints": FIGURE.tolist()},
    "coco annotation": {"keypoints": flat(COCO_17, 2)},
    "notepad": "\ufeff" + json.dumps(frame(), indent=2).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_skeleton(form):
    assert load(FORMS[form]) == [frame(face=[0] * 210, hand_left=[0] * 63, hand_right=[0] * 63)]


def test_units_are_found_part_by_part_and_a_foot_may_leave_the_picture():
    body = FIGURE / 512
    body[13, 1] = 1.11
    data = frame(body, {"width": 512, "height": 1024}, hand_left=flat(HAND + 99), hand_right=flat((HAND + 99) / 512))
    (person,) = read_poses(data)[0].people
    np.testing.assert_allclose(person["pose"], body * (512, 1024))
    np.testing.assert_allclose(person["hand_left"], HAND + 99)
    np.testing.assert_allclose(person["hand_right"], (HAND + 99) * (1, 2))


@pytest.mark.parametrize(
    "missing", [[0, 0, 0], [-1, -1, 0], [None] * 3, [-0.002, -0.002, 1], [9, 9, 0], [np.nan, 3, 1]]
)
def test_missing_points_are_left_out(missing):
    body = flat(FIGURE[:4]) + missing + flat(FIGURE[5:])
    assert load(frame(body))[0]["people"][0]["pose_keypoints_2d"] == [*body[:12], 0, 0, 0, *body[15:]]


def test_a_null_in_place_of_a_point_and_coco_17_without_a_shoulder():
    points = COCO_17.tolist()
    points[5] = None
    assert np.flatnonzero(np.isnan(read_poses(frame(points))[0].people[0]["pose"][:, 0])).tolist() == [1, 5]


@pytest.mark.parametrize("count", [56, 68, 70])
def test_faces_of_any_length(count):
    face = load(frame(face=flat(FACE[:count])))[0]["people"][0]["face_keypoints_2d"]
    assert face == flat(FACE[:count]) + [0] * 3 * (70 - count)


def test_the_canvas_comes_from_the_file_then_the_inputs_then_the_pose():
    def canvas(data, **size):
        return [(entry["canvas_width"], entry["canvas_height"]) for entry in load(data, **size)]

    assert canvas(frame(), width=640, height=480) == [(512, 512)]
    assert canvas({"width": 300, "height": 200, "frames": [frame(canvas={}), frame()]}) == [(300, 200), (512, 512)]
    assert canvas(frame(canvas={}), width=640, height=480) == [(640, 480)]
    assert canvas([frame(FIGURE, {}), frame(FIGURE * 2, {})]) == [(768, 960)] * 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (" ", "empty"),
        (json.dumps(frame())[:-9], "not JSON"),
        ("[" * 100_000, "not JSON"),
        ({"nodes": []}, "no pose here"),
        ([frame(), frame(FIGURE[:15])], "Frame 2.*15 points.*17.*18.*25"),
        (frame(flat(FIGURE)[:-1]), "53 numbers"),
        (frame(["nose", *flat(FIGURE)[1:]]), "nose"),
        (frame(hand_left=flat(HAND[:20])), "hand_left_keypoints_2d` has 20"),
        (frame(FIGURE * 1e9), "far outside"),
        (frame(canvas={"width": 10**6, "height": 5}), "limit"),
        (frame(canvas={"width": "wide", "height": 5}), "as numbers"),
        ({"people": [{}] * 300}, "limit is 256"),
        ({"people": [{"joints": flat(FIGURE)}]}, "joints"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_cause(data, cause):
    with pytest.raises(ReinsError, match=cause):
        load(data)


KEYS = st.sampled_from(["people", "keypoints", "pose_keypoints_2d", "face_keypoints_2d", "width", "x"])
LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=2) | st.just(flat(FIGURE))
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)


@given(st.lists(st.dictionaries(KEYS, JSON), min_size=5, max_size=5))
def test_any_json_is_read_or_refused_in_words(samples):
    for data in samples:
        try:
            keypoints = to_keypoints(parse_poses(json.dumps(data)))
        except ReinsError:
            continue
        assert json.loads(json.dumps(keypoints, allow_nan=False))


def test_drawing_equals_the_references_pixel_for_pixel():
    parts = {
        name: [aux.open_pose.Keypoint(*point) for point in points / 512]
        for name, points in whole_figure().people[0].items()
    }
    body = aux.open_pose.BodyResult(parts["pose"], 0, 18)
    pose = aux.open_pose.PoseResult(body, parts["hand_left"], parts["hand_right"], parts["face"])
    for on in ((True, True, True), (True, False, False), (False, True, False), (False, False, True)):
        hint = call("ReinsDrawPose", keypoints=to_keypoints([whole_figure()]), body=on[0], hands=on[1], face=on[2])
        assert np.array_equal(as_bytes(hint)[0], aux.open_pose.draw_poses([pose], 512, 512, *on))


@pytest.mark.parametrize(
    ("style", "side", "thickness"),
    [("openpose", 512, 9), ("openpose", 1024, 17), ("thin", 1024, 9), ("xinsir", 1024, 25)],
)
def test_styles_set_the_limbs_width(style, side, thickness):
    upright = frame([256, 100, 1, 256, 400, 1] + [0] * 48)
    hint = call("ReinsDrawPose", keypoints=[upright], style=style, width=side)
    assert hint.shape == (1, side, side, 3)
    assert hint[0, side * 250 // 512].any(1).sum() == thickness


def test_an_empty_frame_is_black_and_another_canvas_is_fitted():
    wide = frame(FIGURE * 2, {"width": 2048, "height": 1024})
    hints = call("ReinsDrawPose", keypoints=[frame(), {**CANVAS, "people": []}, wide, CANVAS])
    assert hints.shape == (4, 512, 512, 3) and not hints[1::2].any()
    assert hints[2, 128 + 230, 105].tolist() == pytest.approx([0, 170 / 255, 1])  # the right ankle


def test_the_hosts_nodes_and_ours_take_each_others_keypoints():
    from comfy_extras.nodes_sdpose import SDPoseDrawKeypoints, _to_openpose_frames

    theirs = SDPoseDrawKeypoints.execute(load(frame()), True, True, True, False, 4, 3, 0.3, True).result[0].any(3)
    ours = call("ReinsDrawPose", keypoints=load(frame())).any(3)
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.85
    points, scores = np.vstack([COCO_17, np.full((116, 2), 400)]), np.r_[np.full(17, 0.6), np.full(116, 0.1)]
    assert call("ReinsDrawPose", keypoints=_to_openpose_frames([[points]], [[scores]], 512, 512)).any(3).equal(ours)


@pytest.mark.parametrize("count", [1, 3, 800])
def test_a_saved_pose_loads_again(count, tmp_path, monkeypatch):
    monkeypatch.setattr("folder_paths.output_directory", str(tmp_path / "output"))
    keypoints = to_keypoints([whole_figure()] * count)
    for number in (1, 2):
        NODES["ReinsSavePose"].execute(keypoints=keypoints)
        assert load((tmp_path / f"output/poses/pose_0000{number}_.json").read_text()) == keypoints
    with pytest.raises(Exception, match="outside the output folder"):
        NODES["ReinsSavePose"].execute(keypoints=keypoints, filename_prefix="../pose")
    assert [path.name for path in tmp_path.iterdir()] == ["output"]
