"""How closely a generated picture follows its hint, measured against the hint taken from it again."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import ReinsError
from ..pictures.check import as_rgb
from ..pictures.resize import resize
from .frames import Array, gather, size_of, to_bytes
from .pose.draw import JOINT_COLORS, LIMB_COLORS

SSIM_WINDOW = 11
# How far off a limb may be, as a share of the figure's diagonal, and still get 0.61.
POSE_SPREAD = 0.04
# How far from a palette colour a pixel may be, in any channel, after resizing or compression.
COLOR_SLACK = 20

Measured = tuple[float, Array]


@dataclass(frozen=True)
class Pair:
    """Two H x W x 3 pictures of one size, on the device."""

    hint: Tensor
    result: Tensor
    tolerance: int

    def pictures(self) -> tuple[Array, Array]:
        return to_bytes(self.hint), to_bytes(self.result)


def _misses(agreed: Array, missing: Array, extra: Array) -> Array:
    """Red is in the hint alone, cyan in the result alone, and grey in both."""
    grey = np.multiply(agreed, 0.5, dtype=np.float32)
    red, rest = (np.maximum(grey, part, dtype=np.float32) for part in (missing, extra))
    return cv2.merge([red, rest, rest])


def _heat(pair: Pair, error: Tensor) -> Array:
    """Red where the error is large, over a dim copy of the hint."""
    error, dim = error.clamp(0, 1), pair.hint.mean(2) / 2
    return torch.stack([dim + (1 - dim) * error, dim * (1 - error), dim * (1 - error)], dim=2).cpu().numpy()


def edge_f1(pair: Pair) -> Measured:
    hint, result = (cv2.transform(picture, np.full((1, 3), 1 / 3)) > 127 for picture in pair.pictures())
    reach = np.ones((2 * pair.tolerance + 1,) * 2, np.uint8)
    near_hint, near_result = (cv2.dilate(edges.view(np.uint8), reach) > 0 for edges in (hint, result))
    found, right = hint & near_result, result & near_hint
    recall, precision = found.sum() / max(hint.sum(), 1), right.sum() / max(result.sum(), 1)
    score = 2 * recall * precision / (recall + precision) if found.any() else not (hint.any() or result.any())
    return float(score), _misses(found | right, hint & ~found, result & ~right)


def ssim(pair: Pair) -> Measured:
    from kornia.metrics import ssim as ssim_map

    if min(pair.hint.shape[:2]) < SSIM_WINDOW:
        raise ReinsError(f"SSIM needs pictures of at least {SSIM_WINDOW} px a side. Scale them up.")
    similar = ssim_map(pair.hint.movedim(2, 0)[None], pair.result.movedim(2, 0)[None], SSIM_WINDOW)[0].mean(0)
    border = SSIM_WINDOW // 2  # where the window would reach outside the picture
    return float(similar[border:-border, border:-border].mean()), _heat(pair, 1 - similar)


def depth_rmse(pair: Pair) -> Measured:
    hint, result = pair.hint.mean(2), pair.result.mean(2)
    return float((hint - result).square().mean().sqrt()), _heat(pair, 4 * (hint - result).abs())


def segmentation_iou(pair: Pair) -> Measured:
    """Every colour is a class. The mean is over the classes in the hint."""
    hint, result = (picture.astype(np.int32) @ np.array([65536, 256, 1], np.int32) for picture in pair.pictures())
    colors, areas = np.unique(hint, return_counts=True)
    if len(colors) > 256:
        raise ReinsError(
            f"`hint` has {len(colors):,} colours, so it is not a segmentation map, or it was blurred or saved as "
            "JPEG. Use a map of flat colours, or the `ssim` metric."
        )
    nearest = np.searchsorted(colors, result).clip(max=len(colors) - 1)
    painted = np.bincount(nearest[colors[nearest] == result], minlength=len(colors))
    shared = np.bincount(nearest[hint == result], minlength=len(colors))
    wrong = torch.from_numpy(hint != result).to(pair.hint)
    return float((shared / (areas + painted - shared)).mean()), _heat(pair, wrong)


def _limb_masks(picture: Array) -> list[Array]:
    """Each limb's pixels, by its colour: dimmed as ControlNet draws limbs, or else bright as ComfyUI does."""
    for palette in (LIMB_COLORS, JOINT_COLORS[: len(LIMB_COLORS)]):
        masks = [cv2.inRange(picture, color - COLOR_SLACK, color + COLOR_SLACK) for color in np.array(palette, float)]
        # Opening drops the fingers' thin lines and the blends along edges.
        limbs = [cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0 for mask in masks]
        if np.any(limbs):
            break
    return limbs


def _figure_size(limbs: list[Array]) -> float:
    """The diagonal of the largest connected figure. Dilation bridges the joints."""
    drawn = np.any(limbs, axis=0).astype(np.uint8)
    gap = 2 * max(8, min(drawn.shape) // 64)
    _, _, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(drawn, np.ones((gap, gap), np.uint8)))
    return float(np.hypot(boxes[1:, cv2.CC_STAT_WIDTH], boxes[1:, cv2.CC_STAT_HEIGHT]).max(initial=1))


def pose_similarity(pair: Pair) -> Measured:
    """COCO's keypoint similarity, taken over each limb's pixels, since a drawing's joints are often painted over."""
    pictures = pair.pictures()
    hint, result = map(_limb_masks, pictures)
    if pictures[0].any() and not np.any(hint):
        raise ReinsError("`hint` shows no OpenPose limbs. Connect a drawn pose with its body, or change `metric`.")
    spread = POSE_SPREAD * _figure_size(hint)
    scores, agreed, alone = [], np.zeros(size_of(pictures[0])), np.zeros((2, *size_of(pictures[0])))
    for limb in zip(hint, result, strict=True):
        if np.any(limb):
            for side, (own, other) in enumerate((limb, limb[::-1])):
                distance = cv2.distanceTransform((~other).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
                close = np.exp(-0.5 * (distance[own].astype(float) / spread) ** 2) * other.any()
                scores.append(close.mean() if own.any() else 0)
                agreed[own], alone[side][own] = close, 1 - close
    return float(np.mean(scores or 1)), _misses(agreed, *alone)


METRICS: dict[str, Callable[[Pair], Measured]] = {
    metric.__name__: metric for metric in (edge_f1, ssim, depth_rmse, segmentation_iou, pose_similarity)
}


def score(
    hint: Tensor,
    result: Tensor,
    metric: str,
    tolerance: int = 1,
    device: torch.device | str = "cpu",
    report: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[list[float], Tensor]:
    """A score and an overlay for each result. Hints pair with results as they do with images when sampling."""
    if metric not in METRICS:
        raise ReinsError(f"There is no metric called `{metric}`. Choose one of: {', '.join(METRICS)}.")
    hint, result = as_rgb(hint, "hint"), as_rgb(result, "result")
    count, height, width, _ = result.shape
    if abs(np.log(hint.shape[1] * width / (hint.shape[2] * height))) > 0.03:
        raise ReinsError(
            f"`hint` is {hint.shape[2]}x{hint.shape[1]} and `result` is {width}x{height}, so they do not line up. "
            "Pass the hint through Fit Hint (Reins) first, with the same `fit` as the control."
        )
    scores = []

    def overlay(index: int) -> Array:
        report(index, count)
        wanted = resize(hint[index % len(hint)].cpu().movedim(2, 0), height, width).movedim(0, 2)
        pair = Pair(wanted.to(device).clamp(0, 1), result[index].to(device).clamp(0, 1), tolerance)
        value, picture = METRICS[metric](pair)
        scores.append(value)
        return picture

    overlays = gather(map(overlay, range(count)), count, (height, width))
    return scores, overlays
