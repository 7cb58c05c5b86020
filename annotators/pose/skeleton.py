"""A pose in memory, and its POSE_KEYPOINT form."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# n x 2 pixel coordinates, NaN where a point is missing.
Points = NDArray[np.float64]
# Every one of `PARTS`, at its full length.
Person = dict[str, Points]

PARTS = {"pose": 18, "face": 70, "hand_left": 21, "hand_right": 21}
MISSING = {part: np.full((count, 2), np.nan) for part, count in PARTS.items()}
MAX_PEOPLE = 256

# The body's joints in OpenPose's COCO-18 order.
NOSE, NECK = 0, 1
RIGHT_ARM, LEFT_ARM = [2, 3, 4], [5, 6, 7]  # shoulder, elbow, wrist
EYES, EARS = [14, 15], [16, 17]
LIMBS = (
    *((1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7)),
    *((1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13)),
    *((1, 0), (0, 14), (14, 16), (0, 15), (15, 17)),
)
HAND_BONES = tuple((joint - 1 if joint % 4 != 1 else 0, joint) for joint in range(1, 21))

# Where each of those joints is in the other layouts. COCO-17 has no neck.
FROM_COCO_17 = [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
FROM_BODY_25 = [*range(8), *range(9, 19)]


@dataclass(frozen=True)
class Frame:
    width: int
    height: int
    people: list[Person]

    def moved(self, width: int, height: int, scale: tuple[float, float], shift: tuple[float, float]) -> "Frame":
        people = [{part: points * scale + shift for part, points in one.items()} for one in self.people]
        return Frame(width, height, people)

    def stretched(self, width: int, height: int) -> "Frame":
        return self.moved(width, height, (width / self.width, height / self.height), (0, 0))

    def fitted(self, width: int, height: int) -> "Frame":
        """On another canvas, centred and with its proportions kept."""
        scale = min(width / self.width, height / self.height)
        shift = ((width - self.width * scale) / 2, (height - self.height * scale) / 2)
        return self.moved(width, height, (scale, scale), shift)

    def keeping(self, body: bool, hands: bool, face: bool) -> "Frame":
        kept = {"pose": body, "face": face, "hand_left": hands, "hand_right": hands}
        people = [person(**{part: one[part] for part in PARTS if kept[part]}) for one in self.people]
        return Frame(self.width, self.height, people)


def person(**parts: Points) -> Person:
    """Parts that are left out or short are filled with missing points."""
    whole = {part: missing.copy() for part, missing in MISSING.items()}
    for part, points in parts.items():
        whole[part][: len(points)] = points[: PARTS[part]]
    return whole


def present(points: Points) -> NDArray[np.bool_]:
    return np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])


def from_coco_17(points: Points) -> Points:
    body = points[FROM_COCO_17]
    body[NECK] = (body[RIGHT_ARM[0]] + body[LEFT_ARM[0]]) / 2
    return body


def to_keypoints(frames: Iterable[Frame]) -> list[dict[str, Any]]:
    """The form that both ComfyUI and comfyui_controlnet_aux draw: pixels, confidence 1, and no part left out."""

    def triples(points: Points) -> list[float]:
        rows = np.ones((len(points), 3))
        rows[:, :2] = points.round(3)
        rows[~present(points)] = 0
        return rows.ravel().tolist()

    return [
        {
            "canvas_width": frame.width,
            "canvas_height": frame.height,
            "people": [{f"{part}_keypoints_2d": triples(one[part]) for part in PARTS} for one in frame.people],
        }
        for frame in frames
    ]
