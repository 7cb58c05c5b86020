"""Run the demo model in this process on drawings that it never saw, for tests, figures and the docs' pictures."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

import nodes

from ..harness.sampling import Sides, ksample
from ..host.loading import load_control
from . import drawings, loader, model


class Trial:
    """A batch of pictures with their Canny hints and prompts, and the model, CLIP and VAE to draw them again."""

    def __init__(self, parts: tuple[Any, Any, Any], pictures: Iterable[np.ndarray], prompts: Iterable[str]) -> None:
        self.model, self.clip, self.vae = parts
        pictures = list(pictures)
        self.pictures = torch.from_numpy(np.stack(pictures)) / 255
        edges = np.stack([cv2.Canny(picture, 100, 200) for picture in pictures])
        self.hints = torch.from_numpy(edges)[..., None].repeat(1, 1, 1, 3) / 255
        self.conds = self.sides(prompts)

    def sides(self, prompts: Iterable[str]) -> Sides:
        """A prompt for each image, and an empty negative."""
        *each, negative = (nodes.CLIPTextEncode().encode(self.clip, text)[0] for text in (*prompts, ""))
        return [[torch.cat([cond[0][0] for cond in each]), each[0][0][1]]], negative

    @torch.inference_mode()
    def draw(self, conds: Sides, model: Any = None, start: Tensor | None = None, **sampling: Any) -> Tensor:
        """BHWC pictures. `start` holds the pictures to begin from, for img2img."""
        count, height, width, _ = self.pictures.shape
        latent = torch.zeros(count, 4, height // 8, width // 8) if start is None else self.vae.encode(start)
        return self.vae.decode(ksample(model or self.model, conds, latent, **sampling)).cpu()

    def iou(self, results: Tensor) -> float:
        return drawings.shape_iou(results, self.pictures).mean().item()


@cache
def control(name: str) -> Any:
    return load_control(model.WEIGHTS / f"{name}.safetensors")


def unseen(seeds: Iterable[int]) -> Trial:
    return Trial(loader.load(), *zip(*map(drawings.draw, seeds), strict=True))


def psnr(first: Tensor, second: Tensor) -> float:
    """The mean over the pictures, in dB; two that are equal to 8 bits count as 60."""
    return (-10 * (first - second).square().mean((1, 2, 3)).clamp(min=1e-6).log10()).mean().item()
