"""The rows of one model call: what each is, and which are equal."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .hints import View


class Prints(NamedTuple):
    """Equal numbers stand for equal tensors, and 0 for a tensor of zeros."""

    sigma: float = 0.0
    latent: int = 0
    text: int = 0
    vector: int = 0


class Row(NamedTuple):
    frame: int
    picture: int  # which hint it takes: its frame's, unless another pack has cut one for each row
    view: View
    positive: bool
    slot: int  # its conditioning's place in the guider's list
    prompt: Hashable  # which of that conditioning's entries it belongs to
    place: Hashable | None  # rows of one frame and place have the same latent; None if that is not known
    prints: Prints = Prints()  # until they are read


@dataclass(frozen=True)
class Batch:
    x: Tensor  # unscaled, as the sampler holds it
    sigma: Tensor
    cond: dict[str, Any]  # the host's conditioning for these rows
    rows: list[Row]

    def select(self, chosen: Sequence[int]) -> "Batch":
        if list(chosen) == list(range(len(self.rows))):
            return self
        index = indexer(chosen, self.x.device)
        cond = {name: value[index] if self.per_row(value) else value for name, value in self.cond.items()}
        return Batch(self.x[index], self.sigma[index], cond, [self.rows[i] for i in chosen])

    def per_row(self, value: object) -> bool:
        return isinstance(value, Tensor) and value.shape[:1] == (len(self.rows),)


def context_of(cond: dict[str, Any]) -> Tensor | None:
    return cond.get("crossattn_controlnet", cond.get("c_crossattn"))


def indexer(chosen: Sequence[int], device: torch.device) -> slice | Tensor:
    """A slice where one serves, since that copies nothing."""
    run = range(chosen[0], chosen[0] + len(chosen))
    return slice(run.start, run.stop) if list(chosen) == list(run) else torch.tensor(chosen, device=device)


def distinct(keys: Iterable[Hashable]) -> tuple[list[int], list[int]]:
    """Where each distinct key first stands, and each key's place in that list."""
    places: dict[Hashable, int] = {}
    firsts: list[int] = []
    inverse = []
    for i, key in enumerate(keys):
        if key not in places:
            places[key] = len(firsts)
            firsts.append(i)
        inverse.append(places[key])
    return firsts, inverse


def repeats(inverse: list[int], device: torch.device) -> Tensor | None:
    """`distinct`'s second list, as `models.blocks.take` wants it."""
    return None if inverse == list(range(len(inverse))) else torch.tensor(inverse, device=device)


@lru_cache(maxsize=8)
def _multipliers(size: int, device: torch.device) -> Tensor:
    return (torch.randint(2**62, (size,), generator=torch.Generator().manual_seed(0)) * 2 + 1).to(device)


def _bits(tensor: Tensor) -> Tensor:
    return tensor.float().reshape(len(tensor), -1).contiguous().view(torch.int32)


def read_prints(x: Tensor, sigma: Tensor, cond: dict[str, Any]) -> list[Prints]:
    """Each row's noise level and 64-bit hashes of its inputs, in a single read from the device.

    The host rebuilds its tensors for every call and its ids are not unique, so only content can tell what repeats.
    """
    columns = [_bits(sigma)[:, 0].long().expand(len(x))]
    for tensor in (x, context_of(cond), cond.get("y")):
        bits = _bits(x.new_zeros(len(x)) if tensor is None else tensor.to(x.device))
        columns.append((bits * _multipliers(bits.shape[1], x.device)).sum(1).expand(len(x)))
    table = torch.stack(columns, dim=1).cpu()
    sigmas = table[:, 0].int().view(torch.float32).tolist()
    return [Prints(level, *hashes) for level, hashes in zip(sigmas, table[:, 1:].tolist(), strict=True)]
