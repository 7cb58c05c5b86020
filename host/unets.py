"""A MODEL's UNet weights, as it would sample with them."""

from typing import Any

import comfy.lora
import torch
from torch import Tensor

from ..checkpoints.rebase import UNet


def unet_weights(model: Any) -> UNet:
    """LoRA and merge patches are applied to copies, one weight at a time; the model is neither loaded nor changed.

    A weight with no patch may be the model's own tensor, so it is only for reading.
    """
    entries = model.get_key_patches("diffusion_model.")

    def weight(name: str) -> Tensor | None:
        key = f"diffusion_model.{name}"
        if key not in entries:
            return None
        (stored, convert), *patches = entries[key]
        if not patches and stored.dtype == torch.float32 and type(stored) in (Tensor, torch.nn.Parameter):
            return stored.detach().cpu()
        plain = convert(stored.to("cpu", torch.float32, copy=True), inplace=True)
        return comfy.lora.calculate_weight(patches, plain, key, original_weights=entries)

    return weight
