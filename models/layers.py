"""The layer classes that a network is built from."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .cpu import with_cpu_layers


def sdpa(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """Attention over (batch, tokens, channels) tensors."""
    q, k, v = (t.unflatten(-1, (heads, -1)).transpose(1, 2) for t in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


class Torch:
    Conv2d, Linear, GroupNorm, LayerNorm = nn.Conv2d, nn.Linear, nn.GroupNorm, nn.LayerNorm


@dataclass(frozen=True)
class Layers:
    """`torch.nn` for training and tests; inside ComfyUI, its casting layers and its attention."""

    ops: Any = nn
    attention: Callable[[Tensor, Tensor, Tensor, int], Tensor] = sdpa
    dtype: torch.dtype | None = None

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
        return self.ops.Conv2d(inputs, outputs, kernel, stride, kernel // 2, dtype=self.dtype)

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
        return self.ops.Linear(inputs, outputs, bias, dtype=self.dtype)

    def group_norm(self, channels: int, eps: float = 1e-5) -> nn.GroupNorm:
        return self.ops.GroupNorm(32, channels, eps, dtype=self.dtype)

    def layer_norm(self, channels: int) -> nn.LayerNorm:
        return self.ops.LayerNorm(channels, dtype=self.dtype)

    def mlp(self, inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(self.linear(inputs, outputs), nn.SiLU(), self.linear(outputs, outputs))


PLAIN = Layers()
TRAINING = Layers(with_cpu_layers(Torch))
# For when only names and shapes are wanted: initialising takes most of the time of building.
UNSET = Layers(
    SimpleNamespace(
        **{
            layer.__name__: type(layer.__name__, (layer,), {"reset_parameters": lambda _: None})
            for layer in (nn.Conv2d, nn.Linear, nn.GroupNorm, nn.LayerNorm)
        }
    )
)
