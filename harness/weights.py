"""Seeded random weights, for where trained ones cannot be had. They prove arithmetic and time, not quality."""

from pathlib import Path
from typing import Any, TypeVar

import comfy.ldm.models.autoencoder
import comfy.sd1_clip
import comfy.supported_models
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)

SD15 = {
    "image_size": 32,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 320,
    "use_spatial_transformer": True,
    "legacy": False,
    "channel_mult": [1, 2, 4, 4],
    "num_res_blocks": [2, 2, 2, 2],
    "transformer_depth": [1, 1, 1, 1, 1, 1, 0, 0],
    "transformer_depth_middle": 1,
    "transformer_depth_output": [1] * 9 + [0] * 3,
    "context_dim": 768,
    "use_linear_in_transformer": False,
}


def random_like(module: nn.Module, seed: int, dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
    """No layer is zero, and a hint keeps its strength through a hint encoder."""
    generator, tensors = torch.Generator().manual_seed(seed), {}
    for name, weight in module.state_dict().items():
        noise = torch.empty(weight.shape).uniform_(-1, 1, generator=generator)
        if weight.ndim > 1:
            gain = 8 if "hint_block" in name or "cond_embedding" in name else 1.5
            tensors[name] = noise.mul_((gain / weight[0].numel()) ** 0.5).to(dtype)
        else:
            tensors[name] = (noise * 0.1 + name.endswith("weight")).to(dtype)
    return tensors


def randomised(module: Module, seed: int = 0) -> Module:
    module.load_state_dict(random_like(module, seed), assign=True)
    return module.requires_grad_(False).eval()


def write_checkpoint(path: Path, seed: int = 0, **unet: Any) -> Path:
    """An SD1.5 checkpoint with its text encoder and VAE, at full size unless `unet` changes its config."""
    config = comfy.supported_models.SD15(SD15 | unet)
    config.set_inference_dtype(torch.float16, None)
    coder: dict[str, Any] = {
        "double_z": True,
        "z_channels": 4,
        "resolution": 256,
        "in_channels": 3,
        "out_ch": 3,
        "ch": 128,
    }
    coder |= {"ch_mult": [1, 2, 4, 4], "num_res_blocks": 2, "attn_resolutions": []}
    parts = {
        "model.diffusion_model.": config.get_model({}, device="meta").diffusion_model,
        "cond_stage_model.transformer.": comfy.sd1_clip.SDClipModel(device="meta").transformer,
        "first_stage_model.": comfy.ldm.models.autoencoder.AutoencoderKL(ddconfig=coder, embed_dim=4),
    }
    tensors = {
        prefix + name: tensor
        for prefix, part in parts.items()
        for name, tensor in random_like(part, seed, torch.float16).items()
    }
    save_file(tensors, path)
    return path
