"""Reads poses as OpenPose, pose editors and other node packs write them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...errors import ReinsError
from ...limits import MAX_FRAMES, MAX_POSE_TEXT, MAX_SIDE, check_size, check_text
from .skeleton import FROM_BODY_25, MAX_PEOPLE, PARTS, Frame, Person, Points, from_coco_17, person, present

# How many points a part may have. A face loses the points that OpenPose did not find, and may gain a 71st.
COUNTS = {"pose": (17, 18, 25), "face": tuple(range(1, 72)), "hand_left": (21,), "hand_right": (21,)}
# A part whose coordinates are all below this is in 0..1 units, even with a foot outside the picture.
UNIT_LIMIT = 3
DEFAULT_SIDE = 512
# ComfyUI's SDPose places every point, seen or not, and its own renderer hides those below this confidence.
SDPOSE_CONFIDENCE = 0.3
MAX_NESTING = 4
CANVAS_KEYS = {"canvas_width", "canvas_height", "width", "height"}


def parse_poses(text: str, width: int = 0, height: int = 0) -> list[Frame]:
    check_text("pose_json", text, MAX_POSE_TEXT)
    if not text.strip():
        raise ReinsError("`pose_json` is empty. Paste the content of an OpenPose JSON file into it.")
    try:
        data = json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ReinsError(f"`pose_json` is not JSON: {error}. Paste the whole content of the file.") from error
    return read_poses(data, width, height)


def read_poses(data: Any, width: int = 0, height: int = 0) -> list[Frame]:
    """A frame, a list of frames (POSE_KEYPOINT) or a collection by name. The size is for frames that name none."""
    entries = list(_frames_in(data))
    if not entries:
        raise ReinsError("There is no pose here. Expected OpenPose's form: `people`, each with `pose_keypoints_2d`.")
    if len(entries) > MAX_FRAMES:
        raise ReinsError(f"The pose has {len(entries):,} frames; the limit is {MAX_FRAMES:,}. Split the job.")
    crowds = []
    for number, entry in enumerate(entries, start=1):
        try:
            crowds.append((_canvas(entry), [_person(fields) for fields in _people_in(entry)]))
        except ReinsError as error:
            raise ReinsError(f"Frame {number} of the pose: {error}") from None
    # One size for all the frames that name none, so that a video's figure does not jump.
    bare = [points for named, people in crowds if 0 in named for one in people for points in one.values()]
    reach = np.nanmax(np.vstack([*bare, np.full((1, 2), DEFAULT_SIDE)]), axis=0)
    around = np.minimum(np.ceil(reach / 64) * 64, MAX_SIDE).astype(int).tolist()
    frames = []
    for (own_width, own_height), people in crowds:
        size = (own_width or width or around[0], own_height or height or around[1])
        check_size("pose canvas", 1, size[1], size[0])
        frames.append(Frame(*size, [{part: _in_pixels(one[part], size) for part in PARTS} for one in people]))
    return frames


def _frames_in(data: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """Frames in the order they are written. One that names no canvas takes that of the object around it."""
    fields = data if isinstance(data, dict) else {}
    canvas = {key: fields[key] for key in CANVAS_KEYS & fields.keys()}
    if fields.keys() & {"people", "keypoints", "pose_keypoints_2d"}:
        yield fields
    elif canvas and fields.keys() <= CANVAS_KEYS | {"version"}:
        yield canvas | {"people": []}
    elif isinstance(data, dict | list | tuple) and depth < MAX_NESTING:
        for item in fields.values() or data:
            for frame in _frames_in(item, depth + 1):
                yield frame if frame.keys() & CANVAS_KEYS else canvas | frame


def _canvas(frame: dict[str, Any]) -> tuple[int, int]:
    sides = [frame.get(f"canvas_{side}") or frame.get(side) or 0 for side in ("width", "height")]
    try:
        return round(float(sides[0])), round(float(sides[1]))
    except (TypeError, ValueError, OverflowError):
        raise ReinsError(f"its canvas is {str(sides)[:60]}. Give the width and height as numbers.") from None


def _people_in(frame: dict[str, Any]) -> list[dict[str, Any]]:
    if "people" in frame:
        people = frame["people"] or []
    elif "keypoints" in frame:
        people = _people_by_part(frame)
    else:
        people = [frame]
    if not isinstance(people, list) or not all(isinstance(fields, dict) for fields in people):
        raise ReinsError("`people` should be a list of objects, each with `pose_keypoints_2d`.")
    if len(people) > MAX_PEOPLE:
        raise ReinsError(f"it has {len(people):,} people; the limit is {MAX_PEOPLE}. Remove some.")
    return people


def _people_by_part(frame: dict[str, Any]) -> list[dict[str, Any]]:
    """The editors' form, where each part lists its people, and the body is called `keypoints`."""
    people: list[dict[str, Any]] = []
    for part in PARTS:
        key = f"{part}_keypoints_2d"
        values = frame.get("keypoints" if part == "pose" else key) or []
        if isinstance(values, list) and all(item is None or _holds_a_part(item) for item in values):
            each = values
        elif isinstance(values, list) and part == "pose" and _is_nested(values) and len(values) % PARTS[part] == 0:
            each = [values[start : start + PARTS[part]] for start in range(0, len(values), PARTS[part])]
        else:
            each = [values]
        people += [{} for _ in each[len(people) :]]
        for fields, points in zip(people, each, strict=False):
            fields[key] = points
    return people


def _holds_a_part(item: Any) -> bool:
    return isinstance(item, list) and len(item) not in (2, 3)


def _is_nested(values: Sequence[Any]) -> bool:
    return not {list, tuple}.isdisjoint(map(type, values))


def _person(fields: dict[str, Any]) -> Person:
    if fields and not any(f"{part}_keypoints_2d" in fields for part in PARTS):
        raise ReinsError(f"a person has no `pose_keypoints_2d`, only {str(list(fields))[:80]}. Use OpenPose's names.")
    floor = SDPOSE_CONFIDENCE if "foot_keypoints_2d" in fields else 0
    parts = {part: _points(part, fields.get(f"{part}_keypoints_2d"), floor) for part in PARTS}
    if len(parts["pose"]) == 17:
        parts["pose"] = from_coco_17(parts["pose"])
    elif len(parts["pose"]) == 25:
        parts["pose"] = parts["pose"][FROM_BODY_25]
    return person(**parts)


def _rows(part: str, values: Any) -> Points:
    """x, y and confidence, from a flat list or a list of points, with or without confidences."""
    values = values.tolist() if isinstance(values, np.ndarray) else [] if values is None else values
    if not isinstance(values, list | tuple):
        raise TypeError(f"found {str(values)[:40]!r}")
    if not _is_nested(values):
        if all(value is None for value in values):
            return np.empty((0, 3))
        paired = len(values) / 2 in (*COUNTS["pose"], 21, 68, 70) and len(values) / 3 not in COUNTS[part]
        step = 2 if paired else 3
        if len(values) % step:
            raise ValueError(f"found {len(values)} numbers, which is not three for each point")
        flat = np.array(values, dtype=np.float64).reshape(-1, step)
        return np.column_stack([flat, np.ones(len(flat))]) if paired else flat
    rows = [[*point, 1] if point and len(point) == 2 else point or [None] * 3 for point in values]
    return np.array(rows, dtype=np.float64).reshape(len(rows), 3)


def _points(part: str, values: Any, floor: float) -> Points:
    name = f"`{part}_keypoints_2d`"
    try:
        rows = _rows(part, values)
    except (TypeError, ValueError, OverflowError) as error:
        raise ReinsError(f"{name} should hold x, y and confidence for each point: {str(error)[:120]}.") from None
    if len(rows) and len(rows) not in COUNTS[part]:
        takes = {"pose": "17 (COCO), 18 (OpenPose) or 25 (BODY_25)", "face": "up to 70"}.get(part, "21")
        raise ReinsError(f"{name} has {len(rows)} points. Reins takes {takes}.")
    points, confidence = rows[:, :2], rows[:, 2]
    # Some writers give a missing point confidence 1, at 0, 0 or at -1, -1.
    placed = present(points) & (np.abs(points + 0.5) > 0.5).any(axis=1)
    points[~(placed & (confidence > 0) & (confidence >= floor))] = np.nan
    if (np.abs(points) > 4 * MAX_SIDE).any():
        raise ReinsError(f"{name} has a point at {np.nanmax(np.abs(points)):g}, far outside any canvas. Correct it.")
    return points


def _in_pixels(points: Points, size: tuple[int, int]) -> Points:
    return points if (np.abs(points) > UNIT_LIMIT).any() else points * size
