"""A MODEL's UNet as a frozen function that gradients can pass through."""

from collections.abc import Callable
from typing import Any

import comfy.ldm.modules.attention
import comfy.model_management as memory
import comfy.model_sampling
import comfy.ops
import torch
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from torch import Tensor

from ..errors import ReinsError
from ..models.cpu import with_cpu_layers
from ..training.control import recompute_blocks
from ..training.loss import Objective
from .unets import unet_weights

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def precision_of(name: str) -> torch.dtype:
    device = memory.get_torch_device()
    if name == "auto":
        name = "bf16" if memory.should_use_bf16(device) else "fp16" if memory.should_use_fp16(device) else "fp32"
    return PRECISIONS[name]


def objective_of(model: Any) -> Objective:
    sampling, kinds = model.get_model_object("model_sampling"), comfy.model_sampling
    denoised = type(sampling).calculate_denoised
    prediction = {kinds.EPS.calculate_denoised: "epsilon", kinds.V_PREDICTION.calculate_denoised: "v"}.get(denoised)
    if (
        type(model.model.diffusion_model) is not UNetModel
        or model.model.concat_keys
        or model.model.model_config.unet_config["in_channels"] != model.model.latent_format.latent_channels
        or type(sampling).timestep is not kinds.ModelSamplingDiscrete.timestep
        or prediction is None
    ):
        raise ReinsError("Controls train on a plain SD1.5, SD2 or SDXL model that predicts epsilon or v. Connect one.")
    return Objective(plain(sampling.sigmas).cpu(), prediction)


def plain(tensor: Tensor) -> Tensor:
    """The same memory as an ordinary tensor. Nodes make theirs in inference mode, and autograd refuses those."""
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
        tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def _differentiable_attention(_: Any, *args: Any, **kwargs: Any) -> Tensor:
    return comfy.ldm.modules.attention.attention_pytorch(*args, **kwargs)


def frozen_unet(model: Any, precision: torch.dtype, checkpointing: bool) -> Callable[..., Tensor]:
    """A UNet of its own, with the model's LoRAs in it, so that training cannot touch the model."""
    config = model.model.model_config.unet_config | {"dtype": precision, "use_checkpoint": False}
    unet = UNetModel(**config, device="meta", operations=with_cpu_layers(comfy.ops.disable_weight_init))
    weight, device = unet_weights(model), memory.get_torch_device()
    weights = ((name, weight(name)) for name in model.model.diffusion_model.state_dict())
    unet.load_state_dict({k: plain(v).to(device, precision) for k, v in weights if v is not None}, assign=True)
    unet.requires_grad_(False).eval()
    if checkpointing:
        recompute_blocks(unet)

    def predict(x: Tensor, timestep: Tensor, context: Tensor, y: Tensor | None, control: Any) -> Tensor:
        options = {"optimized_attention_override": _differentiable_attention}
        return unet(x.to(precision), timestep, context, y, control, options)

    return predict
