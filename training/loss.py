"""The base model's own denoising loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Objective:
    sigmas: Tensor  # the base model's noise level at each timestep
    prediction: Literal["epsilon", "v"]
    # Cubic favours the noisy timesteps, where the layout is settled (arXiv 2302.08453).
    timesteps: Literal["uniform", "cubic"] = "uniform"

    def draw_timesteps(self, count: int, generator: torch.Generator) -> Tensor:
        u = torch.rand(count, generator=generator)
        share = 1 - u**3 if self.timesteps == "cubic" else u
        return (share * len(self.sigmas)).long().clamp(max=len(self.sigmas) - 1)

    def loss(self, predict: Callable[[Tensor, Tensor], Tensor], latents: Tensor, generator: torch.Generator) -> Tensor:
        """`predict` takes the noisy latents, scaled to unit variance, and their timesteps."""
        timesteps = self.draw_timesteps(len(latents), generator)
        noise = torch.randn(latents.shape, generator=generator).to(latents)
        sigma = self.sigmas[timesteps].to(latents).view(-1, 1, 1, 1)
        scale = (sigma**2 + 1).rsqrt()
        target = noise if self.prediction == "epsilon" else (noise - sigma * latents) * scale
        return F.mse_loss(predict((latents + sigma * noise) * scale, timesteps.to(latents)).float(), target)


def drop_prompts(context: Tensor, empty: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """Replace a share of the prompts with the empty one, so that the network learns to read the hint alone."""
    dropped = torch.rand(len(context), generator=generator) < share
    return torch.where(dropped.to(context.device).view(-1, *[1] * (context.ndim - 1)), empty, context)
