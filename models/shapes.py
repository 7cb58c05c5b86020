"""A network as the names and shapes of its tensors."""

import re
from collections.abc import Iterable, Mapping

from torch import Tensor

Shapes = Mapping[str, tuple[int, ...]]
MAX_BLOCKS = 128  # far above any published network; a file's names must not be able to ask for millions


def count(names: Iterable[str], prefix: str) -> int:
    """How many numbered children `prefix` has, by the highest number."""
    pattern = re.compile(re.escape(prefix) + r"(\d{1,3})\.")
    found = (int(match[1]) + 1 for name in names if (match := pattern.match(name)))
    return min(max(found, default=0), MAX_BLOCKS)


def shapes_of(tensors: Mapping[str, Tensor]) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
