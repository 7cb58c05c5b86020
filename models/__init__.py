"""The networks. Plain torch: the layers and the attention function are passed in."""

import torch

from .adapter import Adapter
from .config import AdapterConfig, Config
from .controlnet import ControlNet
from .layers import UNSET, Layers

Network = ControlNet | Adapter


def skeleton(config: Config, layers: Layers = UNSET) -> Network:
    """A network with names and shapes, and no memory behind them."""
    with torch.device("meta"):
        network = Adapter(config, layers) if isinstance(config, AdapterConfig) else ControlNet(config, layers)
    return network.requires_grad_(False).eval()
