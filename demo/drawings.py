"""The demo model's whole world: bright shapes on a dark ground, and the words for their colours."""

import cv2
import numpy as np
import torch
from torch import Tensor

SIZE = 128
INKS = {
    "red": (240, 70, 70),
    "orange": (250, 150, 50),
    "yellow": (245, 220, 70),
    "green": (80, 220, 110),
    "blue": (80, 160, 250),
    "purple": (190, 110, 245),
    "pink": (250, 140, 190),
    "white": (240, 240, 240),
}
GROUNDS = {"black": (16, 16, 20), "navy": (14, 24, 66), "forest": (12, 56, 36), "wine": (62, 14, 36)}
WORDS = ["", *INKS, *GROUNDS]


def _outline(rng: np.random.Generator) -> np.ndarray:
    """A polygon, an ellipse, a star or a blob, around the origin."""
    kind = rng.integers(4)
    points = (rng.integers(3, 7), 48, 2 * rng.integers(4, 7), 48)[kind]
    angle = np.linspace(0, 2 * np.pi, points, endpoint=False)
    radius = np.ones(points)
    if kind == 2:
        radius[::2] = rng.uniform(0.5, 0.7)
    if kind == 3:
        radius = 0.85 + 0.2 * np.sin(angle * rng.integers(2, 6))
    corners = np.exp(1j * angle) * radius
    return (corners.real + 1j * corners.imag * rng.uniform(0.6, 1)) * np.exp(1j * rng.uniform(0, 2 * np.pi))


def draw(seed: int) -> tuple[np.ndarray, str]:
    """An 8-bit RGB drawing of one to three shapes, and its prompt."""
    rng = np.random.default_rng(seed)
    ink, ground = str(rng.choice(list(INKS))), str(rng.choice(list(GROUNDS)))
    picture = np.full((SIZE, SIZE, 3), GROUNDS[ground], np.uint8)
    count = rng.integers(1, 4)
    for _ in range(count):
        radius = rng.uniform(22, 60 - 9 * count)
        centre = complex(*rng.uniform(radius * 0.8, SIZE - radius * 0.8, 2))
        corners = _outline(rng) * radius + centre
        sixteenths = (np.stack([corners.real, corners.imag], axis=1) * 16).astype(np.int32)
        cv2.fillPoly(picture, [sixteenths], INKS[ink], cv2.LINE_AA, shift=4)
    return picture, f"{ink} on {ground}"


def tokens(prompt: str) -> list[int]:
    """The first ink and the first ground that the prompt names; 0 for each that it does not."""
    words = prompt.lower().replace(",", " ").split()
    return [next((WORDS.index(word) for word in words if word in known), 0) for known in (INKS, GROUNDS)]


def shape_iou(first: Tensor, second: Tensor) -> Tensor:
    """Per pair of BHWC pictures: the overlap of their bright parts over their union."""
    a, b = first.amax(-1) > 0.6, second.amax(-1) > 0.6
    return (a & b).sum((1, 2)) / torch.clamp((a | b).sum((1, 2)), min=1)
