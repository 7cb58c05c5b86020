"""The base model's own denoising loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

TIMESTEPS = ("uniform", "cubic")


class Draw(NamedTuple):
    """A batch's randomness. It is drawn whole and then split, so that the split cannot change the result."""

    timesteps: Tensor
    noise: Tensor


@dataclass(frozen=True)
class Objective:
    sigmas: Tensor  # the base model's noise level at each timestep
    prediction: str  # "epsilon" or "v"
    # Cubic favours the noisy timesteps, where the layout is settled (arXiv 2302.08453).
    timesteps: str = "uniform"

    def draw(self, shape: tuple[int, ...], generator: torch.Generator) -> Draw:
        u = torch.rand(shape[0], generator=generator)
        share = 1 - u**3 if self.timesteps == "cubic" else u
        timesteps = (share * len(self.sigmas)).long().clamp(max=len(self.sigmas) - 1)
        return Draw(timesteps, torch.randn(shape, generator=generator))

    def loss(self, predict: Callable[[Tensor, Tensor], Tensor], latents: Tensor, draw: Draw) -> Tensor:
        """`predict` takes the noisy latents, scaled to unit variance, and their timesteps."""
        noise, sigma = draw.noise.to(latents), self.sigmas[draw.timesteps].to(latents).view(-1, 1, 1, 1)
        scale = (sigma**2 + 1).rsqrt()
        target = noise if self.prediction == "epsilon" else (noise - sigma * latents) * scale
        return F.mse_loss(predict((latents + sigma * noise) * scale, draw.timesteps.to(latents)).float(), target)


def chances(count: int, share: float, generator: torch.Generator) -> Tensor:
    return torch.rand(count, generator=generator) < share


def replaced(rows: Tensor, chosen: Tensor, other: Tensor | float) -> Tensor:
    """Dropping prompts teaches the network to read the hint alone; dropping hints, to do without it."""
    return torch.where(chosen.to(rows.device).view(-1, *[1] * (rows.ndim - 1)), other, rows)
