"""Draws poses as the pose control models saw them in training."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor

from ...errors import ReinsError
from ...limits import check_size
from ..frames import TRAINED_SIDE, Array, gather
from .skeleton import HAND_BONES, LIMBS, Frame, Points


def wheel(count: int) -> list[tuple[int, ...]]:
    return [tuple(round(255 * value) for value in colorsys.hsv_to_rgb(step / count, 1, 1)) for step in range(count)]


JOINT_COLORS = wheel(18)
LIMB_COLORS = [tuple(int(0.6 * value) for value in color) for color in JOINT_COLORS[: len(LIMBS)]]
BONE_COLORS = wheel(len(HAND_BONES))
KNUCKLE_COLOR, FACE_COLOR = (0, 0, 255), (255, 255, 255)


def widths(style: str, width: int, height: int) -> tuple[float, float]:
    """How many times their usual size the limbs are, and everything else."""
    if style == "openpose":
        # Training hints were drawn at 512 px. Wider lines on a larger canvas look the same once it is shrunk.
        scale = max(1, min(width, height) / TRAINED_SIDE)
        return scale, scale
    if style == "xinsir":
        return (1 if max(width, height) < 500 else min(2 + max(width, height) // 1000, 7)), 1
    if style == "thin":
        return 1, 1
    raise ReinsError(f"There is no pose style called `{style}`. Choose openpose, thin or xinsir.")


def _found(points: Points) -> dict[int, list[float]]:
    """By number, as plain lists: NumPy is slow on single points."""
    return {i: point for i, point in enumerate(points.tolist()) if math.isfinite(point[0] + point[1])}


def _pixel(x: float, y: float) -> tuple[int, int]:
    return int(x), int(y)


def _dots(canvas: Array, points: Points, radius: float, colors: Sequence[tuple[int, ...]]) -> None:
    for index, point in _found(points).items():
        cv2.circle(canvas, _pixel(*point), round(radius), colors[index % len(colors)], cv2.FILLED)


def _limbs(canvas: Array, body: Points, half_width: int) -> None:
    found = _found(body)
    for (start, end), color in zip(LIMBS, LIMB_COLORS, strict=True):
        if start in found and end in found:
            (x, y), (other_x, other_y) = found[start], found[end]
            dx, dy = x - other_x, y - other_y
            centre, axes = _pixel((x + other_x) / 2, (y + other_y) / 2), (int(math.hypot(dx, dy) / 2), half_width)
            outline = cv2.ellipse2Poly(centre, axes, int(math.degrees(math.atan2(dy, dx))), 0, 360, 1)
            cv2.fillConvexPoly(canvas, np.asarray(outline), color)


def _hand(canvas: Array, hand: Points, scale: float) -> None:
    found = _found(hand)
    for (start, end), color in zip(HAND_BONES, BONE_COLORS, strict=True):
        if start in found and end in found:
            cv2.line(canvas, _pixel(*found[start]), _pixel(*found[end]), color, round(2 * scale))
    _dots(canvas, hand, 4 * scale, [KNUCKLE_COLOR])


def draw_frame(frame: Frame, style: str = "openpose") -> Array:
    limb_scale, scale = widths(style, frame.width, frame.height)
    canvas = np.zeros((frame.height, frame.width, 3), np.uint8)
    for person in frame.people:
        _limbs(canvas, person["pose"], round(4 * limb_scale))
        _dots(canvas, person["pose"], 4 * scale, JOINT_COLORS)
        _hand(canvas, person["hand_left"], scale)
        _hand(canvas, person["hand_right"], scale)
        _dots(canvas, person["face"], 3 * scale, [FACE_COLOR])
    return canvas


def draw_poses(frames: Sequence[Frame], style: str = "openpose", width: int = 0, height: int = 0) -> Tensor:
    """An IMAGE batch. Every frame is fitted onto one canvas: the first frame's, unless a side is given."""
    first = frames[0]
    width, height = (
        width or max(1, round(first.width * (height or first.height) / first.height)),
        height or max(1, round(first.height * (width or first.width) / first.width)),
    )
    check_size("pose canvas", len(frames), height, width)
    return gather((draw_frame(frame.fitted(width, height), style) for frame in frames), len(frames), (height, width))
