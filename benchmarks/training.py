"""One training step of a full-size SD1.5 ControlNet, beside the same step written with diffusers."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from statistics import median
from time import perf_counter

import comfy.model_management
import comfy.model_patcher
import comfy.supported_models
import diffusers
import torch
from torch.nn import functional as F

from ..harness.boot import PACK
from ..harness.memory import peak_memory
from ..harness.weights import SD15, randomised
from ..host.datasets import from_tensors
from ..host.training import Session
from ..training.recipe import Recipe


def by_reins(latent: torch.Tensor, hint: torch.Tensor, text: torch.Tensor) -> Iterator[float]:
    config = comfy.supported_models.SD15(SD15)
    config.set_inference_dtype(torch.float32, None)
    base = config.get_model({})
    randomised(base.diffusion_model)
    model = comfy.model_patcher.ModelPatcher(base, comfy.model_management.get_torch_device(), torch.device("cpu"))
    examples = from_tensors(model, list(latent), list(hint), [(text, None)], (text, None))
    return Session(model, examples, Recipe(precision="fp32")).job.steps()


def by_diffusers(latent: torch.Tensor, hint: torch.Tensor, text: torch.Tensor) -> Iterator[float]:
    """The plain way to write it, with the same fused optimiser and gradient clipping."""
    device = comfy.model_management.get_torch_device()
    with torch.device("meta"):
        unet = diffusers.UNet2DConditionModel(cross_attention_dim=768)
    unet = randomised(unet).to(device)
    network = diffusers.ControlNetModel.from_unet(unet).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-5, fused=True)
    scheduler = diffusers.DDPMScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear")
    latent, hint, text = (each.to(device) for each in (latent, hint, text))

    def step() -> float:
        noise, timestep = torch.randn_like(latent), torch.randint(1000, (1,), device=device)
        x = scheduler.add_noise(latent, noise, timestep)
        down, middle = network(x, timestep, text, hint, return_dict=False)
        out = unet(x, timestep, text, down_block_additional_residuals=down, mid_block_additional_residual=middle).sample
        loss = F.mse_loss(out, noise)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return iter(step, None)


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench training", description=__doc__)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--steps", type=int, default=9, help="timed, after one that is not")
    parser.add_argument("--only", choices=["diffusers", "Reins"])
    args = parser.parse_args()
    if not args.only:
        print("| step written with | median time | peak memory |\n|---|---|---|", flush=True)
        for name in ("diffusers", "Reins"):  # a process each, so that the peaks are their own
            command = [
                sys.executable,
                PACK / "run.py",
                "--no-setup",
                "bench",
                "training",
                *sys.argv[1:],
                "--only",
                name,
            ]
            subprocess.run(command, check=True)
        return
    data = (
        torch.randn(1, 4, args.size // 8, args.size // 8),
        torch.rand(1, 3, args.size, args.size),
        torch.randn(1, 77, 768),
    )
    steps, times = (by_reins if args.only == "Reins" else by_diffusers)(*data), []
    with peak_memory() as peak:
        for _ in range(args.steps + 1):
            started = perf_counter()
            next(steps)
            times.append(perf_counter() - started)
    print(f"| {args.only} | {median(times[1:]):.2f} s | {peak.bytes / 1e9:.2f} GB |")
