"""Rebuild the demo's weights from a seed."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.adapter import Adapter
from ..models.controlnet import ControlNet
from ..training.control import new_adapter, new_controlnet, seeded, steered
from ..training.loop import Loop, Plan
from ..training.loss import Objective, chances, replaced
from . import drawings, model

BATCH = 16
# Tests and benchmarks draw with seeds below this one, so the model has never seen their pictures.
FIRST_SEED = 1_000_000


def batch(generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Fresh pictures, their Canny edges and their tokens."""
    seeds = torch.randint(FIRST_SEED, 2**40, (BATCH,), generator=generator).tolist()
    pictures, prompts = zip(*map(drawings.draw, seeds), strict=True)
    edges = torch.from_numpy(np.stack([cv2.Canny(picture, 100, 200) for picture in pictures]))
    return (
        torch.from_numpy(np.stack(pictures)).movedim(3, 1) / 255,
        (edges[..., None] / 255).repeat(1, 1, 1, 3).movedim(3, 1),
        torch.tensor([drawings.tokens(prompt) for prompt in prompts]),
    )


def fit(name: str, network: nn.Module, loss: Callable[[torch.Generator], Tensor], plan: Plan, folder: Path) -> None:
    started, losses = time.monotonic(), []
    for step, value in enumerate(Loop(network, plan).steps(lambda generator: [partial(loss, generator)]), start=1):
        losses.append(value)
        if step % 50 == 0:
            print(
                f"{name} {step}/{plan.steps}: {mean(losses[-50:]):.4f}, {time.monotonic() - started:.0f} s", flush=True
            )
    network.requires_grad_(False).half().float()  # later stages train against the weights as they are stored
    save_file({k: v.half().contiguous() for k, v in network.state_dict().items()}, folder / f"{name}.safetensors")


def initialise(unet: nn.Module) -> None:
    """The host's layers leave their weights unset. Each branch starts at zero, as in Stable Diffusion."""
    for name, layer in unet.named_modules():
        for plain in (nn.Conv2d, nn.Linear, nn.GroupNorm, nn.LayerNorm):
            if isinstance(layer, plain):
                plain.reset_parameters(layer)  # type: ignore[arg-type]
        if name.endswith(("out_layers.3", "proj_out")) or name == "out.2":
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
    unet.requires_grad_(True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py train-demo", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=model.WEIGHTS)
    parser.add_argument("--length", type=float, default=1.0, help="multiplies the number of steps")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(args.seed)

    def plan(steps: int, rate: float, stage: int) -> Plan:
        return Plan(max(1, round(steps * args.length)), rate, args.seed * 4 + stage, warmup=50, final_rate=0.02)

    base, words, decoder = model.base_model(), model.word_table().requires_grad_(False), model.Decoder()
    unet, objective = base.diffusion_model, Objective(base.model_sampling.sigmas, "v")
    initialise(unet)

    def decoder_loss(generator: torch.Generator) -> Tensor:
        pictures = batch(generator)[0]
        latents = model.encode(pictures)
        # Sampled latents are never as clean as encoded ones.
        return F.l1_loss(decoder(latents + 0.06 * torch.randn(latents.shape, generator=generator)), pictures)

    def denoising(
        network: ControlNet | Adapter | None, dropped: float, objective: Objective = objective
    ) -> Callable[..., Tensor]:
        def loss(generator: torch.Generator) -> Tensor:
            pictures, hints, tokens = batch(generator)
            context, latents = (
                replaced(words(tokens), chances(BATCH, dropped, generator), words.weight[0]),
                model.encode(pictures),
            )
            predict = (
                steered(unet, network, network.config, hints, context) if network else partial(unet, context=context)
            )
            return objective.loss(predict, latents, objective.draw(latents.shape, generator))

        return loss

    text_and_unet = nn.ModuleDict({"words": words, "unet": unet})
    fit("base", text_and_unet, denoising(None, 0.15), plan(1800, 2e-3, 0), args.output)
    controlnet = new_controlnet(model.CONTROLNET, unet.state_dict().get)
    fit("controlnet", controlnet, denoising(controlnet, 0.5), plan(900, 1.5e-3, 1), args.output)
    with seeded(args.seed):
        adapter = new_adapter(model.ADAPTER)
    fit("adapter", adapter, denoising(adapter, 0.15), plan(1500, 2e-3, 2), args.output)
    # Uniform timesteps taught it to leave the last steps alone; cubic ones now sharpen its hold on the first.
    cubic = replace(objective, timesteps="cubic")
    fit("adapter", adapter.requires_grad_(), denoising(adapter, 0.15, cubic), plan(900, 2e-3, 4), args.output)
    fit("decoder", decoder, decoder_loss, plan(2500, 3e-3, 3), args.output)
