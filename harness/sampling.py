"""Call the host's nodes and Reins's directly, as a graph would."""

from typing import Any

import comfy.sample
import torch
from torch import Tensor

import nodes

from ..nodes.apply import ReinsApplyControl

Sides = tuple[Any, Any]


def apply(
    conds: Sides, control: Any, image: Tensor, strength: float = 1.0, start: float = 0.0, end: float = 1.0, **more: Any
) -> Sides:
    inputs = {"control_net": control, "image": image, "strength": strength, "start_percent": start, "end_percent": end}
    return ReinsApplyControl.execute(conds[0], conds[1], **inputs, **more).args


def host_apply(
    conds: Sides, control: Any, image: Tensor, strength: float = 1.0, start: float = 0.0, end: float = 1.0, **more: Any
) -> Sides:
    return nodes.ControlNetApplyAdvanced().apply_controlnet(*conds, control, image, strength, start, end, **more)


@torch.inference_mode()
def ksample(
    model: Any,
    conds: Sides,
    latent: Tensor,
    steps: int = 20,
    cfg: float = 2.0,
    sampler: str = "euler",
    scheduler: str = "normal",
    seed: int = 0,
    denoise: float = 1.0,
) -> Tensor:
    """What KSampler does, without its progress bar."""
    noise = comfy.sample.prepare_noise(latent, seed)
    return comfy.sample.sample(
        model, noise, steps, cfg, sampler, scheduler, *conds, latent, denoise, disable_pbar=True, seed=seed
    )
