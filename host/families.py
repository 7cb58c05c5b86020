"""Refuse a control that was made for another model."""

from itertools import islice
from typing import Any

import comfy.model_base

from ..errors import ReinsError
from ..models.config import Config
from ..models.controlnet import ControlNetConfig

TRANSFORMERS = {
    "Flux": comfy.model_base.Flux,
    "SD3": comfy.model_base.SD3,
    "Qwen-Image": comfy.model_base.QwenImage,
    "Hunyuan DiT": comfy.model_base.HunyuanDiT,
    "Stable Cascade": comfy.model_base.StableCascade_C,
}


def encoder_config(model: Any) -> ControlNetConfig | None:
    """The ControlNet for a Stable Diffusion UNet."""
    unet = model.model_config.unet_config
    if "transformer_depth_middle" not in unet:
        return None
    depths, middle = iter(unet["transformer_depth"]), unet["transformer_depth_middle"]
    return ControlNetConfig(
        widths=tuple(unet["model_channels"] * factor for factor in unet["channel_mult"]),
        depths=tuple(tuple(islice(depths, blocks)) for blocks in unet["num_res_blocks"]),
        middle_depth=middle if middle >= 0 else None,
        context=unet["context_dim"],
        vector=unet.get("adm_in_channels"),
        heads=unet["num_heads"] if unet["num_head_channels"] < 0 else None,
        linear_projections=unet.get("use_linear_in_transformer", False),
        latent_channels=model.latent_format.latent_channels,
    )


def check_family(family: str, config: Config | None, model: Any) -> None:
    """`family` is empty for a control that Reins knows nothing about."""
    unet = encoder_config(model)
    named = (name for name, base in TRANSFORMERS.items() if isinstance(model, base))
    actual = unet.family if unet else next(named, type(model.model_config).__name__)
    if (unet is not None and config.fits(unet)) if config else family in ("", actual):
        return
    if unet and family == actual:
        family, actual = f"{family} of other widths", f"{actual} with widths {unet.widths}"
    raise ReinsError(
        f"This {config.label if config else 'control'} is for {family}, but the model is {actual}. "
        f"Load a control made for {actual}, or use a model of the control's family."
    )
