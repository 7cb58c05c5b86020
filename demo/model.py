"""The demo's base model: the host's own UNet at a small width, a table of words and an autoencoder."""

from pathlib import Path

import comfy.model_base
import comfy.supported_models
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.adapter import AdapterConfig
from ..models.controlnet import ControlNetConfig
from .drawings import WORDS

WEIGHTS = Path(__file__).parent / "weights"
WIDTHS = (64, 64, 64, 64)
CONTEXT = 32
CONTROLNET = ControlNetConfig(widths=WIDTHS, context=CONTEXT, heads=None)
ADAPTER = AdapterConfig(widths=WIDTHS, kernel=3)


def base_model() -> comfy.model_base.BaseModel:
    config = comfy.supported_models.SD15(
        {
            "image_size": 16,
            "in_channels": 4,
            "out_channels": 4,
            "model_channels": WIDTHS[0],
            "channel_mult": [1, 1, 1, 1],
            "num_res_blocks": [2, 2, 2, 2],
            "transformer_depth": [1, 1, 1, 1, 1, 1, 0, 0],
            "transformer_depth_middle": 1,
            "transformer_depth_output": [1] * 9 + [0] * 3,
            "context_dim": CONTEXT,
            "use_spatial_transformer": True,
            "legacy": False,
        }
    )
    config.unet_config.update(num_heads=-1, num_head_channels=64)
    config.latent_format.scale_factor = 1.0
    config.set_inference_dtype(torch.float32, None)
    return comfy.model_base.BaseModel(config, comfy.model_base.ModelType.V_PREDICTION)


def word_table() -> nn.Embedding:
    return nn.Embedding(len(WORDS), CONTEXT)


def encode(pictures: Tensor) -> Tensor:
    """BCHW pictures to latents: each 8x8 cell's mean colour and mean brightness."""
    return F.avg_pool2d(torch.cat([pictures, pictures.amax(1, keepdim=True)], dim=1), 8) * 3 - 1


class Decoder(nn.Module):
    """Learns where in a cell the edge lies, which makes the pictures crisp."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()

        def conv(inputs: int, outputs: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")

        self.first = conv(4, width)
        self.blocks = nn.ModuleList(nn.Sequential(conv(width, width), nn.SiLU(), conv(width, width)) for _ in range(2))
        self.blend = nn.Conv2d(width, 64, 1)
        self.colours = nn.Conv2d(width, 6, 1)

    def forward(self, latents: Tensor) -> Tensor:
        h = self.first(latents)
        for block in self.blocks:
            h = h + block(h)
        # Each pixel blends two smooth colour fields, so a cell can hold a sharp edge and nothing blocky.
        ink, ground = F.interpolate(self.colours(h), scale_factor=8, mode="bilinear").chunk(2, dim=1)
        return torch.lerp(ground, ink, F.pixel_shuffle(self.blend(h) * 4, 8).sigmoid())
