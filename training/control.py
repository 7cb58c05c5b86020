"""A new control network, and a frozen UNet steered by it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ..models.adapter import Adapter
from ..models.config import AdapterConfig, ControlNetConfig
from ..models.controlnet import ControlNet
from ..models.ports import ports_of, route


def new_controlnet(config: ControlNetConfig, unet: Mapping[str, Tensor]) -> ControlNet:
    """A copy of the UNet's encoder with zero output layers, so that at first it changes nothing."""
    network = ControlNet(config)
    network.load_state_dict({name: unet.get(name, own) for name, own in network.state_dict().items()})
    *hidden, last = (layer for layer in network.input_hint_block if isinstance(layer, nn.Conv2d))
    for layer in hidden:
        # With torch's default the hint fades over seven layers, and control is slow to appear.
        nn.init.kaiming_normal_(layer.weight)
    for output in (last, network.zero_convs, network.middle_block_out):
        for parameter in output.parameters():
            nn.init.zeros_(parameter)
    return network


def new_adapter(config: AdapterConfig, seed: int) -> Adapter:
    """Every feature starts at zero, so that at first it changes nothing."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Adapter(config)
        for parameter in network.parameters():
            if parameter.ndim > 1:
                nn.init.kaiming_normal_(parameter)
    zeroed = ("out_conv.",) if config.shrink else ("conv_in.", "block2.", "in_conv.bias", "op.bias")
    for name, parameter in network.named_parameters():
        if any(part in name for part in zeroed):
            nn.init.zeros_(parameter)
    return network


def steered(
    unet: nn.Module, network: ControlNet | Adapter, x: Tensor, timestep: Tensor, hint: Tensor, context: Tensor
) -> Tensor:
    residuals = network(hint) if isinstance(network, Adapter) else network(x, timestep, hint, context)
    return unet(x, timestep, context, control=route(residuals, ports_of(network.config)), transformer_options={})
