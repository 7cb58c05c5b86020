"""The optimisation loop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Plan:
    steps: int
    learning_rate: float
    seed: int = 0
    warmup: int = 0
    # The share of the learning rate that is left at the end of a cosine decay; 1 keeps it constant.
    final_rate: float = 1.0

    def rate(self, step: int) -> float:
        decay = self.final_rate + (1 - self.final_rate) * (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * decay * min(1, (step + 1) / (self.warmup + 1))


def train(network: nn.Module, batch_loss: Callable[[torch.Generator], Tensor], plan: Plan) -> Iterator[float]:
    """Take the plan's steps and yield each loss. `batch_loss` draws all its randomness from the generator."""
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    generator = torch.Generator().manual_seed(plan.seed)
    for step in range(plan.steps):
        optimizer.param_groups[0]["lr"] = plan.rate(step)
        loss = batch_loss(generator)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()
