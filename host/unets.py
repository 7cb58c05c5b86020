"""A MODEL's UNet weights, as it would sample with them."""

from typing import Any

import comfy.lora
import torch
from comfy.model_patcher import get_key_weight
from torch import Tensor

from ..checkpoints.rebase import UNet


def unet_weights(model: Any) -> UNet:
    """LoRA and merge patches are applied to copies, one weight at a time; the model is neither loaded nor changed.

    A weight with no patch may be the model's own tensor, so it is only for reading.
    """
    # Not the host's `get_key_patches`, which fails on the scales in a quantised model's state dict.
    names = {name for name, _ in model.model.diffusion_model.named_parameters()}

    def weight(name: str) -> Tensor | None:
        if name not in names:
            return None
        key = f"diffusion_model.{name}"
        stored, _, convert = get_key_weight(model.model, key)
        # While a model is loaded, its layers hold the patched weights.
        stored = model.backup[key].weight if key in model.backup else stored
        stored = model.hook_backup[key][0] if key in model.hook_backup else stored
        patches = model.patches.get(key, [])
        if not patches and stored.dtype == torch.float32 and type(stored) in (Tensor, torch.nn.Parameter):
            return stored.detach().cpu()
        plain = stored.detach().to("cpu", torch.float32, copy=True)
        plain = convert(plain, inplace=True) if convert else plain
        return comfy.lora.calculate_weight(patches, plain, key, original_weights={key: [(stored, convert)]})

    return weight
