"""Full-size controls with random weights, on a base model whose UNet costs nothing, so that only control is timed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import comfy.model_management
import comfy.model_patcher
import comfy.supported_models
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from ..checkpoints.save import host_names
from ..harness.boot import PACK
from ..harness.memory import peak_memory
from ..harness.weights import SD15, random_like, write_checkpoint
from ..models import skeleton
from ..models.adapter import AdapterConfig
from ..models.config import Config
from ..models.controlnet import ControlNetConfig

WORK = PACK / ".host" / "benchmarks"
SDXL = ControlNetConfig((320, 640, 1280), ((0, 0), (2, 2), (10, 10)), 10, 2048, 2816, None, linear_projections=True)
CONFIGS: dict[str, Config] = {
    "SD1.5": ControlNetConfig(),
    "SDXL": SDXL,
    "union": replace(SDXL, tasks=8),
    "adapter": AdapterConfig(),
    "SDXL adapter": AdapterConfig(xl=True),
}


def control_file(name: str) -> Path:
    """In half precision, as they are published. Made once."""
    path = WORK / f"random_{name}.safetensors"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        save_file(host_names(CONFIGS[name], random_like(skeleton(CONFIGS[name]), 1, torch.float16)), WORK / "partial")
        (WORK / "partial").rename(path)
    return path


def checkpoint_file() -> Path:
    """A whole SD1.5. Made once."""
    path = WORK / "random_checkpoint.safetensors"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        write_checkpoint(WORK / "partial").rename(path)
    return path


class InstantUNet(nn.Module):
    """Its output depends on every residual, so that final latents can be compared."""

    dtype = torch.float32

    def forward(self, x: Tensor, timestep: Tensor, control: Any = None, **_: Any) -> Tensor:
        out = x * 0.9
        for residuals in (control or {}).values():
            while residuals:
                if (residual := residuals.pop()) is not None:
                    out = out + 0.02 * nn.functional.interpolate(residual[:, :4].float(), x.shape[2:])
        return out


@cache
def instant_model(xl: bool) -> tuple[Any, tuple[Any, Any]]:
    """A base model, and a positive and a negative conditioning for it."""
    unet = SD15 | {"disable_unet_model_creation": True}
    if xl:
        unet |= {"channel_mult": [1, 2, 4], "num_res_blocks": [2, 2, 2], "context_dim": 2048, "adm_in_channels": 2816}
    model = (comfy.supported_models.SDXL if xl else comfy.supported_models.SD15)(unet).get_model({})
    model.diffusion_model = InstantUNet()
    model.memory_required = lambda *_, **__: 0  # so the sampler batches the two sides, as it does given room
    generator = torch.Generator().manual_seed(0)
    positive, negative = (
        [[torch.randn(1, 77, 2048 if xl else 768, generator=generator), {"pooled_output": pooled}]]
        for pooled in torch.randn(2, 1, 1280, generator=generator)
    )
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices), (positive, negative)


class Result(NamedTuple):
    seconds: float
    memory: int  # the peak above what was held at the start
    value: Any


def measure(job: Callable[[], Any]) -> Result:
    with peak_memory() as peak, torch.inference_mode():
        started = time.perf_counter()
        value = job()
        comfy.model_management.synchronize()
        seconds = time.perf_counter() - started
    return Result(seconds, peak.added, value)


def race(jobs: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, Result]:
    """The jobs take turns, so that drift falls on all alike. Medians of the time and the memory."""
    rounds = [{name: measure(job) for name, job in jobs.items()} for _ in range(repeats)]
    return {
        name: Result(
            median(r[name].seconds for r in rounds), int(median(r[name].memory for r in rounds)), rounds[0][name].value
        )
        for name in jobs
    }
