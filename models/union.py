"""What a union ControlNet (xinsir6/ControlNetPlus) adds to an ordinary one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .blocks import sinusoids
from .layers import Layers

TASK_SINUSOIDS = 256


class TaskBlock(nn.Module):
    """A transformer block in which every token attends only to itself, so that attention returns the values.

    The published model attends along the batch axis: its hints' tokens never met in training.
    """

    def __init__(self, layers: Layers, width: int) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = layers.layer_norm(width), layers.layer_norm(width)
        self.attn = nn.ModuleDict({"in_proj": layers.linear(width, width * 3), "out_proj": layers.linear(width, width)})
        self.mlp = nn.ModuleDict({"c_fc": layers.linear(width, width * 4), "c_proj": layers.linear(width * 4, width)})

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn["out_proj"](self.attn["in_proj"](self.ln_1(x)).chunk(3, dim=-1)[2])
        h = self.mlp["c_fc"](self.ln_2(x))
        return x + self.mlp["c_proj"](h * torch.sigmoid(1.702 * h))


class TaskSetEmbedding(nn.Module):
    """Tells every residual block which tasks are on."""

    def __init__(self, layers: Layers, tasks: int, embedding: int) -> None:
        super().__init__()
        self.tasks = tasks
        self.linear_1 = layers.linear(tasks * TASK_SINUSOIDS, embedding)
        self.linear_2 = layers.linear(embedding, embedding)

    def forward(self, chosen: tuple[int, ...], like: Tensor) -> Tensor:
        flags = torch.tensor([task in chosen for task in range(self.tasks)], device=like.device)
        return self.linear_2(F.silu(self.linear_1(sinusoids(flags, TASK_SINUSOIDS).to(like.dtype).view(1, -1))))
