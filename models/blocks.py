"""The blocks of a Stable Diffusion UNet's encoder, under their original (LDM) tensor names."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Layers

KeysValues = tuple[Tensor, Tensor]


def sinusoids(values: Tensor, size: int) -> Tensor:
    """Always float32: half precision cannot hold a timestep exactly."""
    steps = torch.arange(size // 2, dtype=torch.float32, device=values.device)
    angles = values[:, None].float() * torch.exp(-math.log(10_000) * steps / (size // 2))
    return torch.cat([angles.cos(), angles.sin()], dim=1)


def take(rows: Tensor, index: Tensor | None) -> Tensor:
    """Rows of a batch; None means all of them, in order."""
    if index is None:
        return rows
    return rows.expand(len(index), *rows.shape[1:]) if len(rows) == 1 else rows[index]


class ResBlock(nn.Module):
    def __init__(self, layers: Layers, inputs: int, outputs: int, embedding: int) -> None:
        super().__init__()
        self.in_layers = nn.Sequential(layers.group_norm(inputs), nn.SiLU(True), layers.conv(inputs, outputs, 3))
        self.emb_layers = nn.Sequential(nn.SiLU(), layers.linear(embedding, outputs))
        self.out_layers = nn.Sequential(
            layers.group_norm(outputs), nn.SiLU(True), nn.Identity(), layers.conv(outputs, outputs, 3)
        )
        self.skip_connection = nn.Identity() if inputs == outputs else layers.conv(inputs, outputs, 1)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        h = self.in_layers(x).add_(self.emb_layers(embedding)[:, :, None, None])
        return self.out_layers(h).add_(self.skip_connection(x))


class Downsample(nn.Module):
    def __init__(self, layers: Layers, width: int) -> None:
        super().__init__()
        self.op = layers.conv(width, width, 3, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.op(x)


class Attention(nn.Module):
    def __init__(self, layers: Layers, width: int, context: int, heads: int) -> None:
        super().__init__()
        self.attend, self.heads = layers.attention, heads
        self.to_q = layers.linear(width, width, bias=False)
        self.to_k = layers.linear(context, width, bias=False)
        self.to_v = layers.linear(context, width, bias=False)
        self.to_out = nn.Sequential(layers.linear(width, width))

    def project(self, context: Tensor) -> KeysValues:
        return self.to_k(context), self.to_v(context)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return self.to_out(self.attend(self.to_q(x), keys, values, self.heads))


class GatedGelu(nn.Module):
    def __init__(self, layers: Layers, inputs: int, outputs: int) -> None:
        super().__init__()
        self.proj = layers.linear(inputs, outputs * 2)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.proj(x).chunk(2, dim=-1)
        return F.gelu(gate).mul_(value)


class FeedForward(nn.Module):
    def __init__(self, layers: Layers, width: int) -> None:
        super().__init__()
        self.net = nn.Sequential(GatedGelu(layers, width, width * 4), nn.Identity(), layers.linear(width * 4, width))

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return self.net(x)
        # The hidden layer is eight times as wide as `x`; in parts it stays in a CPU's cache.
        return torch.cat([self.net(part) for part in x.flatten(0, 1).split(1024)]).view(x.shape)


class TransformerBlock(nn.Module):
    def __init__(self, layers: Layers, width: int, context: int, heads: int) -> None:
        super().__init__()
        self.norm1, self.norm2, self.norm3 = (layers.layer_norm(width) for _ in range(3))
        self.attn1 = Attention(layers, width, width, heads)
        self.attn2 = Attention(layers, width, context, heads)
        self.ff = FeedForward(layers, width)

    def forward(self, x: Tensor, text: KeysValues, fork: Tensor | None) -> Tensor:
        normed = self.norm1(x)
        x = take(self.attn1(normed, *self.attn1.project(normed)).add_(x), fork)
        x = self.attn2(self.norm2(x), *text).add_(x)
        return self.ff(self.norm3(x)).add_(x)


class Transformer(nn.Module):
    def __init__(self, layers: Layers, width: int, context: int, heads: int, depth: int, linear: bool) -> None:
        super().__init__()
        self.linear = linear
        self.norm = layers.group_norm(width, eps=1e-6)
        self.proj_in, self.proj_out = (
            layers.linear(width, width) if linear else layers.conv(width, width, 1) for _ in range(2)
        )
        self.transformer_blocks = nn.ModuleList(TransformerBlock(layers, width, context, heads) for _ in range(depth))

    def project(self, context: Tensor) -> list[KeysValues]:
        return [cast(TransformerBlock, block).attn2.project(context) for block in self.transformer_blocks]

    def _mix(self, projection: nn.Module, pixels: Tensor) -> Tensor:
        return projection(pixels) if self.linear else projection(pixels.movedim(3, 1)).movedim(1, 3)

    def forward(self, x: Tensor, texts: list[KeysValues], fork: Tensor | None) -> Tensor:
        """`fork` repeats rows just before the first cross-attention, the first layer that tells them apart."""
        tokens = self._mix(self.proj_in, self.norm(x).movedim(1, 3)).flatten(1, 2).contiguous()
        for i, (block, text) in enumerate(zip(self.transformer_blocks, texts, strict=True)):
            tokens = block(tokens, text, None if i else fork)
        return take(x, fork) + self._mix(self.proj_out, tokens.unflatten(1, x.shape[2:])).movedim(3, 1)
