"""One control being trained on one set of examples."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ..models import Network
from ..models.ports import Ports
from .control import recompute_blocks, steered
from .examples import Examples, Order, stack_prompts
from .loop import Loop, Plan
from .loss import Draw, Objective, chances, replaced
from .recipe import Recipe


def processes() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def all_agree(value: int) -> bool:
    values = [value] * processes()[1]
    if len(values) > 1:
        torch.distributed.all_gather_object(values, value)
    return len(set(values)) == 1


class Job:
    def __init__(
        self,
        unet: Callable[..., Tensor],
        network: Network,
        objective: Objective,
        examples: Examples,
        recipe: Recipe,
        precision: torch.dtype,
    ) -> None:
        adapter = network.config.constant
        self.unet, self.network, self.examples, self.recipe = unet, network, examples, recipe
        automatic = "cubic" if adapter else "uniform"
        self.objective = replace(objective, timesteps=automatic if recipe.timesteps == "auto" else recipe.timesteps)
        self.prompt_dropout = recipe.prompt_dropout if recipe.prompt_dropout >= 0 else 0.0 if adapter else 0.5
        self.ports: Ports | None = None  # the network's own, unless an experiment moves them
        if recipe.checkpointing:
            recompute_blocks(network)
        self.order = Order(examples.shapes, recipe.batch_size * recipe.accumulation * processes()[1], recipe.seed)
        self.loop = Loop(network, Plan(recipe.steps, recipe.learning_rate, recipe.seed, precision=precision))

    def _loss(self, chosen: list[int], draw: Draw, unprompted: Tensor, unhinted: Tensor) -> Tensor:
        examples, config, device = [self.examples.fetch(i) for i in chosen], self.network.config, self.loop.device
        context, y = stack_prompts(
            [e.empty if drop else e.prompt for e, drop in zip(examples, unprompted, strict=True)]
        )
        hints = replaced(torch.stack([example.hint for example in examples]).to(device), unhinted, 0.0)
        hints = hints.mean(1, keepdim=True) if config.hint_channels == 1 else hints
        y = None if y is None else y.to(device)
        predict = steered(self.unet, self.loop.shared, config, hints, context.to(device), y, self.ports)
        return self.objective.loss(predict, torch.stack([example.latent for example in examples]).to(device), draw)

    def _parts(self, generator: torch.Generator) -> list[Callable[[], Tensor]]:
        """Every process draws for the whole step, and takes its own rows."""
        chosen, size = self.order.at(len(self.loop.losses)), self.recipe.batch_size
        timesteps, noise = self.objective.draw((len(chosen), *self.examples.shapes[chosen[0]]), generator)
        unprompted = chances(len(chosen), self.prompt_dropout, generator)
        unhinted = chances(len(chosen), self.recipe.hint_dropout, generator)
        rank, count = processes()
        own = [slice(start, start + size) for start in range(rank * size, len(chosen), count * size)]
        return [partial(self._loss, chosen[r], Draw(timesteps[r], noise[r]), unprompted[r], unhinted[r]) for r in own]

    def steps(self) -> Iterator[float]:
        return self.loop.steps(self._parts)
