"""The networks. Plain torch: the layers and the attention function are passed in."""

import torch

from .adapter import AdapterConfig
from .config import Config, Network
from .controlnet import ControlNetConfig
from .layers import UNSET, Layers

# A file is of the first whose anchor it has, so a variant stands before the architecture whose names it shares.
ARCHITECTURES: tuple[type[Config], ...] = (AdapterConfig, ControlNetConfig)


def skeleton(config: Config, layers: Layers = UNSET) -> Network:
    """A network with names and shapes, and no memory behind them."""
    with torch.device("meta"):
        return config.network(layers).requires_grad_(False).eval()
