"""A new control network, and a frozen UNet steered by it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..models.adapter import Adapter, AdapterConfig
from ..models.config import Config
from ..models.controlnet import ControlNet, ControlNetConfig
from ..models.layers import TRAINING
from ..models.ports import Ports, route

ADAPTER_SIZES = {"full": {}, "small": {"blocks": 4, "shrink": 4}, "tiny": {"blocks": 4, "shrink": 8}}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def new_controlnet(config: ControlNetConfig, unet: Callable[[str], Tensor | None]) -> ControlNet:
    """A copy of the UNet's encoder with zero output layers, so that at first it changes nothing."""
    network = ControlNet(config, TRAINING)
    for name, own in network.state_dict().items():
        if (copied := unet(name)) is not None:
            own.copy_(copied)
    *hidden, last = (layer for layer in network.input_hint_block if isinstance(layer, nn.Conv2d))
    for layer in hidden:
        # With torch's default the hint fades over seven layers, and control is slow to appear.
        nn.init.kaiming_normal_(layer.weight)
    for output in (last, network.zero_convs, network.middle_block_out):
        for parameter in output.parameters():
            nn.init.zeros_(parameter)
    return network


def new_adapter(config: AdapterConfig) -> Adapter:
    """Every feature starts at zero, so that at first it changes nothing."""
    network = Adapter(config, TRAINING)
    zeroed = ("block2.", *(["out_conv."] if config.shrink else ["conv_in.", "in_conv.bias", "op.bias"]))
    for parameter in network.parameters():
        if parameter.ndim > 1:
            nn.init.kaiming_normal_(parameter)
    for name, parameter in network.named_parameters():
        if any(part in name for part in zeroed):
            nn.init.zeros_(parameter)
    return network


def recompute_blocks(network: nn.Module) -> None:
    """Gradient checkpointing: each block keeps only its input, and runs again in the backward pass."""
    for layer in network.modules():
        if type(layer).__name__ in ("ResBlock", "Transformer", "SpatialTransformer", "Block"):
            layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)  # type: ignore[method-assign]


def steered(
    unet: Callable[..., Tensor],
    network: nn.Module,
    config: Config,
    hint: Tensor,
    context: Tensor,
    y: Tensor | None = None,
    ports: Ports | None = None,
) -> Callable[[Tensor, Tensor], Tensor]:
    """The controlled UNet, as a function of the noisy latents and their timesteps."""

    def predict(x: Tensor, timestep: Tensor) -> Tensor:
        residuals = network(hint) if config.constant else network(x, timestep, hint, context, y)
        return unet(x, timestep, context, y, control=route(residuals, ports or config.ports))

    return predict
