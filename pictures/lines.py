"""Resize line drawings so that one-pixel lines stay one pixel wide and none is lost."""

import cv2
import numpy as np

# A pixel in the bend of a staircase: its two neighbours touch each other without it.
BEND = np.array([[0, 1, 0], [-1, 1, 1], [-1, -1, 0]])


def sampled(source: int, target: int) -> np.ndarray:
    """The source index under the centre of each target pixel."""
    return (2 * np.arange(target) + 1) * source // (2 * target)


def thin_parts(drawn: np.ndarray, height: int, width: int) -> np.ndarray:
    """What is drawn too narrowly for sampling at this size to be sure of meeting it."""
    rows, columns = (max(2, -(-old // new)) for old, new in zip(drawn.shape, (height, width), strict=True))
    kernel = np.ones((rows, columns), np.uint8)
    core = cv2.erode(drawn.view(np.uint8), kernel, anchor=(0, 0), borderValue=0)
    return drawn & (cv2.dilate(core, kernel, anchor=(columns - 1, rows - 1)) == 0)


def landing(index: np.ndarray, source: int, target: int) -> np.ndarray:
    """The target pixel that each source pixel's centre falls in."""
    return sampled(target, source)[index]


def _trace(lines: np.ndarray, height: int, width: int) -> np.ndarray:
    """Move each pixel to its new place, and join those that were neighbours."""
    # Flat indices into a copy with a blank border: NumPy is several times as quick with one index as with two.
    padded, stride = np.pad(lines, 1).ravel(), lines.shape[1] + 2
    at = np.flatnonzero(padded)
    y, x = np.divmod(at - stride - 1, stride)
    new_y, new_x = sampled(height, lines.shape[0]), sampled(width, lines.shape[1])
    out = np.zeros((height, width), np.uint8)
    landed = new_y[y] * width + new_x[x]
    out.ravel()[landed] = 1
    steps = max(-(-height // lines.shape[0]), -(-width // lines.shape[1]))
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)) if steps > 1 else ():
        joined = padded[at + dy * stride + dx]
        if dy and dx:  # a corner's two arms are already joined through the corner
            joined &= ~padded[at + stride] & ~padded[at + dx]
        chosen = np.flatnonzero(joined)
        start, from_y, from_x = landed[chosen], y[chosen], x[chosen]
        down, across = new_y[from_y + dy] - new_y[from_y], new_x[from_x + dx] - new_x[from_x]
        for step in range(1, steps):
            rise, run = ((way * step + steps // 2) // steps for way in (down, across))
            out.ravel()[start + rise * width + run] = 1
    if height < lines.shape[0] or width < lines.shape[1]:
        for turn in range(4):
            out[cv2.morphologyEx(out, cv2.MORPH_HITMISS, np.ascontiguousarray(np.rot90(BEND, turn))) > 0] = 0
    return out.view(bool)


def resize_lines(drawn: np.ndarray, height: int, width: int) -> np.ndarray:
    """A boolean picture at a new size. Thin lines are traced again; wide strokes scale as shapes do."""
    if drawn.shape == (height, width):
        return drawn
    drawn = np.ascontiguousarray(drawn)
    thin = thin_parts(drawn, height, width)
    if height >= drawn.shape[0] and width >= drawn.shape[1] and thin.sum() > drawn.sum() / 2:
        return _trace(drawn, height, width)  # an edge map: its few clumps are junctions, not strokes
    wide = (drawn & ~thin)[sampled(drawn.shape[0], height)][:, sampled(drawn.shape[1], width)]
    return wide | _trace(thin, height, width)
