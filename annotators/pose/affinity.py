"""Turns OpenPose's joint maps and part affinity fields into people."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..frames import Array
from .skeleton import LIMBS, MAX_PEOPLE, PARTS, Points

# The drawn limbs, then two from shoulder to ear that only ever join what is already there.
LINKS = (*LIMBS, (2, 16), (5, 17))
# Each link's x channel among the fields; y is the next one.
CHANNELS = (12, 20, 14, 16, 22, 24, 0, 2, 4, 6, 8, 10, 28, 30, 34, 32, 36, 18, 26)
SAMPLES = 10


def blur(values: Array, across: bool = True) -> Array:
    return cv2.GaussianBlur(values, (25 if across else 1, 25), 3, borderType=cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class Maps:
    """Coarse maps and the two matrices that would enlarge them, so that only the pixels that matter are computed."""

    coarse: Array
    down: Array
    across: Array

    def at(self, channel: int, points: Array) -> Array:
        x, y = np.moveaxis(points, -1, 0)
        return ((self.down[y] @ self.coarse[channel]) * self.across[x]).sum(axis=-1)

    def peaks(self) -> list[Array]:
        """For each channel, the x and y of its blurred map's local maxima, strongest kept if there are too many."""
        down, across = (blur(matrix, across=False).astype(np.float32) for matrix in (self.down, self.across))
        cross, found = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), []
        for coarse in self.coarse:
            smooth = down @ coarse @ across.T
            y, x = np.divmod(np.flatnonzero((smooth > 0.1) & (smooth == cv2.dilate(smooth, cross))), len(across))
            found.append(np.column_stack([x, y])[np.sort(np.argsort(-smooth[y, x])[:MAX_PEOPLE])])
        return found


def _matches(fields: Maps, channel: int, starts: Array, ends: Array) -> list[tuple[int, int, float]]:
    """Pairs joints one to one, taking first those whose line follows the field best."""
    offsets = ends[None] - starts[:, None]
    lengths = np.maximum(np.linalg.norm(offsets, axis=2), 1e-3)
    samples = np.rint(np.linspace(starts[:, None], ends[None], SAMPLES)).astype(int)
    along = sum(fields.at(channel + axis, samples) * offsets[..., axis] for axis in (0, 1)) / lengths
    scores = along.mean(axis=0) + np.minimum(len(fields.down) / 2 / lengths - 1, 0)
    candidates = np.argwhere(((along > 0.05).sum(axis=0) > 0.8 * SAMPLES) & (scores > 0)).tolist()
    matches: list[tuple[int, int, float]] = []
    for start, end in sorted(candidates, key=lambda pair: -scores[pair[0], pair[1]]):
        if all(start != taken[0] and end != taken[1] for taken in matches):
            matches.append((start, end, scores[start, end]))
    return matches


@dataclass(eq=False)
class _Figure:
    joints: dict[int, int]  # joint -> which of that joint's peaks
    score: float
    count: int = 2


def assemble(joints: Maps, fields: Maps) -> list[Points]:
    peaks = joints.peaks()
    strengths = [joints.at(joint, points) for joint, points in enumerate(peaks)]
    figures: list[_Figure] = []
    for (a, b), channel in zip(LINKS, CHANNELS, strict=True):
        for start, end, score in _matches(fields, channel, peaks[a], peaks[b]):
            owners = [figure for figure in figures if figure.joints.get(a) == start or figure.joints.get(b) == end]
            if not owners:
                if (a, b) in LIMBS:
                    figures.append(_Figure({a: start, b: end}, strengths[a][start] + strengths[b][end] + score))
            elif len(owners) > 1 and owners[0].joints.keys().isdisjoint(owners[1].joints):
                owners[0].joints |= owners[1].joints
                owners[0].score += owners[1].score + score
                owners[0].count += owners[1].count
                figures.remove(owners[1])
            elif len(owners) > 1 or owners[0].joints.get(b) != end:
                owners[0].joints[b] = end
                owners[0].score += strengths[b][end] + score
                owners[0].count += 1
    nowhere = (np.nan, np.nan)
    return [
        np.array([peaks[j][figure.joints[j]] if j in figure.joints else nowhere for j in range(PARTS["pose"])], float)
        for figure in figures
        if figure.count >= 4 and figure.score / figure.count >= 0.4
    ][:MAX_PEOPLE]
