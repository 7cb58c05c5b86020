"""Encoded training examples, and the order in which they are batched."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class Prompt(NamedTuple):
    context: Tensor  # (tokens, channels)
    vector: Tensor | None  # SDXL's pooled text and sizes


class Example(NamedTuple):
    latent: Tensor  # CHW, scaled as the UNet takes it
    hint: Tensor  # RGB CHW, at eight times the latent's size
    prompt: Prompt
    empty: Prompt


@dataclass(frozen=True)
class Examples:
    """Only the sizes are held; each example is fetched when a batch needs it."""

    shapes: Sequence[tuple[int, ...]]  # of the latents
    fetch: Callable[[int], Example]
    digest: str  # changes when the data does


class Order:
    """Each batch is of one size. Every example comes once an epoch; a size's last batch fills up from its first."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], batch: int, seed: int) -> None:
        self.batch, self.seed = batch, seed
        self.sizes: dict[tuple[int, ...], list[int]] = {}
        for i, shape in enumerate(shapes):
            self.sizes.setdefault(shape, []).append(i)
        self.length = sum(math.ceil(len(members) / batch) for members in self.sizes.values())
        self.epoch, self.batches = -1, torch.empty(0)

    def at(self, step: int) -> list[int]:
        epoch, place = divmod(step, self.length)
        if epoch != self.epoch:
            generator, rows = torch.Generator().manual_seed((self.seed * 1_000_003 + epoch) % 2**63), []
            for members in self.sizes.values():
                shuffled = torch.tensor(members)[torch.randperm(len(members), generator=generator)]
                rows.append(shuffled[torch.arange(math.ceil(len(members) / self.batch) * self.batch) % len(members)])
            self.batches = torch.cat(rows).view(-1, self.batch)[torch.randperm(self.length, generator=generator)]
            self.epoch = epoch
        return self.batches[place].tolist()


def stack_prompts(prompts: Sequence[Prompt]) -> Prompt:
    """A shorter prompt is repeated, which leaves attention as it was."""
    tokens = math.lcm(*(len(prompt.context) for prompt in prompts))
    vectors = [prompt.vector for prompt in prompts if prompt.vector is not None]
    contexts = torch.stack([prompt.context.repeat(tokens // len(prompt.context), 1) for prompt in prompts])
    return Prompt(contexts, torch.stack(vectors) if vectors else None)
