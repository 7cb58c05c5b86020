"""Tensors kept for the length of a run."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

Residuals = list[Tensor | None]


class Store:
    """Only the entries last asked for stay on the compute device; the rest wait in main memory."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, Residuals] = {}
        self.in_use: set[Hashable] = set()

    def __contains__(self, key: Hashable) -> bool:
        return key in self.entries

    def put(self, key: Hashable, tensors: Sequence[Tensor | None]) -> None:
        self.entries[key] = list(tensors)
        self.in_use.add(key)

    def use(self, keys: Sequence[Hashable], device: torch.device) -> None:
        """Move these entries, where they exist, to the device, and all others off it."""
        wanted = {key for key in keys if key in self.entries}
        for moving, target in ((self.in_use - wanted, torch.device("cpu")), (wanted - self.in_use, device)):
            for key in moving:
                self.entries[key] = [None if t is None else t.to(target) for t in self.entries[key]]
        self.in_use = wanted


def stacked(rows: Sequence[Residuals]) -> Residuals:
    """One batch from entries of one row each. A row that serves for all is not copied."""
    if all(row is rows[0] for row in rows):
        return [None if t is None else t.expand(len(rows), *t.shape[1:]) for t in rows[0]]
    columns = ([t for t in column if t is not None] for column in zip(*rows, strict=True))
    return [torch.cat(column) if column else None for column in columns]
