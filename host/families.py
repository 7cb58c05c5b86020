"""Refuse a control that was made for another model."""

from typing import Any

import comfy.model_base

from ..errors import ReinsError
from ..models.config import AdapterConfig, Config, ControlNetConfig, family_of

TRANSFORMERS = {
    "Flux": comfy.model_base.Flux,
    "SD3": comfy.model_base.SD3,
    "Qwen-Image": comfy.model_base.QwenImage,
    "Hunyuan DiT": comfy.model_base.HunyuanDiT,
    "Stable Cascade": comfy.model_base.StableCascade_C,
}


def encoder_config(model: Any) -> ControlNetConfig | None:
    """The widths and inputs of a Stable Diffusion UNet, as a ControlNet for it would have them."""
    unet = model.model_config.unet_config
    if "channel_mult" not in unet or "context_dim" not in unet:
        return None
    return ControlNetConfig(
        widths=tuple(unet["model_channels"] * factor for factor in unet["channel_mult"]),
        depths=tuple((0,) * blocks for blocks in unet["num_res_blocks"]),
        context=unet["context_dim"],
        vector=unet.get("adm_in_channels"),
        latent_channels=model.latent_format.latent_channels,
    )


def _fits(config: Config, unet: ControlNetConfig) -> bool:
    if isinstance(config, AdapterConfig):
        stages = (3, 5, 8, 9) if config.xl else (2, 5, 8, 11)
        same_levels = len(unet.widths) == (3 if config.xl else 4) and len(unet.channels) > stages[-1]
        return same_levels and config.widths == tuple(unet.channels[stage] for stage in stages)
    return (
        (config.channels, config.latent_channels) == (unet.channels, unet.latent_channels)
        and config.context in (None, unet.context)
        and config.vector in (None, unet.vector)
    )


def check_family(family: str, config: Config | None, model: Any) -> None:
    """`family` is empty for a control that Reins knows nothing about."""
    unet = encoder_config(model)
    named = (name for name, base in TRANSFORMERS.items() if isinstance(model, base))
    actual = family_of(unet.context, unet.vector) if unet else next(named, type(model.model_config).__name__)
    if (unet is not None and _fits(config, unet)) if config else family in ("", actual):
        return
    if config and unet and family == actual:
        family, actual = (f"{family} with widths {c.widths}" for c in (config, unet))
    raise ReinsError(
        f"This {config.label if config else 'control'} is for {family}, but the model is {actual}. "
        f"Load a control made for {actual}, or use a model of the control's family."
    )
