"""Reins's own networks, under the host's memory manager."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import comfy.ldm.modules.attention
import comfy.model_management as memory
import comfy.model_patcher
import comfy.ops
import torch

from ..checkpoints.files import Tensors
from ..checkpoints.rebase import Stream
from ..control.hints import Cutter
from ..control.runners import AdapterRunner, ControlNetRunner, Runner
from ..control.tasks import SDXL_TASKS, first_tasks
from ..models import Network, skeleton
from ..models.config import Config
from ..models.cpu import with_cpu_layers
from ..models.layers import Layers
from ..models.ports import Ports


@dataclass(frozen=True, eq=False)
class OwnNetwork:
    patcher: Any
    config: Config
    kind: str
    dtype: torch.dtype  # what it computes in
    scale = 8  # pixels to a latent cell

    @property
    def family(self) -> str:
        return self.config.family

    @property
    def tasks(self) -> dict[str, int]:
        return first_tasks(SDXL_TASKS, self.config.tasks)

    @property
    def inpaints(self) -> bool:
        return not self.config.constant and self.config.hint_channels == 3

    def tensors(self) -> Tensors:
        return self.patcher.model.state_dict()

    def models(self) -> list[Any]:
        return [self.patcher]

    def memory_required(self, dtype: torch.dtype) -> int:
        return 0  # it runs before the UNet, within the room kept for that

    def on_device(self, device: torch.device) -> "OwnNetwork":
        # Built afresh: dynamic VRAM keeps raw pointers on a module, and a deep copy would free them a second time.
        stored = next(self.patcher.model.parameters()).dtype
        network = _filled(self.config, self.tensors().items(), stored, self.dtype)
        return replace(self, patcher=comfy.model_patcher.ModelPatcher(network, device, memory.unet_offload_device()))

    def start(
        self, model: Any, cutter: Cutter, wanted: tuple[bool, ...], strength: float
    ) -> tuple[Runner, Ports, float]:
        """What runs it, where its residuals go, and the part of `strength` that is left to apply."""
        parts = self.patcher.model, self.dtype, cutter, wanted
        if self.config.constant:
            return AdapterRunner(*parts), self.config.ports, strength
        return ControlNetRunner(*parts, model.model_sampling), self.config.ports, strength


def storage_dtype(config: Config, stored: torch.dtype) -> torch.dtype:
    """The precision that the host would choose for a ControlNet; an adapter stays as its file has it."""
    return stored if config.constant else memory.unet_dtype(model_params=-1, weight_dtype=stored)


def _filled(config: Config, tensors: Stream, dtype: torch.dtype, compute: torch.dtype) -> Network:
    # SD2's attention overflows in half precision.
    precision = torch.float32 if config.family == "SD2" else None
    attention = partial(comfy.ldm.modules.attention.optimized_attention, attn_precision=precision)
    ops = with_cpu_layers(comfy.ops.pick_operations(dtype, compute))
    network, offload = skeleton(config, Layers(ops, attention, dtype)), memory.unet_offload_device()
    network.load_state_dict({name: tensor.to(offload, dtype, copy=True) for name, tensor in tensors}, assign=True)
    return network


def build(config: Config, kind: str, tensors: Stream, dtype: torch.dtype) -> OwnNetwork:
    """Copy the tensors, one at a time, into a network whose weights are of `dtype`."""
    device, offload = memory.get_torch_device(), memory.unet_offload_device()
    # An adapter runs once, so half precision would only lose accuracy.
    compute = torch.float32 if config.constant else memory.unet_manual_cast(dtype, device) or dtype
    network = _filled(config, tensors, dtype, compute)
    return OwnNetwork(comfy.model_patcher.CoreModelPatcher(network, device, offload), config, kind, compute)
