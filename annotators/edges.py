"""What the soft-edge networks share: their output is an edge probability."""

from torch import Tensor

from .frames import Array, Size, resize, truncate


def soft_edges(probability: Tensor, size: Size, levels: str = "auto") -> Array:
    """`safe` keeps three levels, which hides the faint copy of the picture that a control model could read."""
    if levels == "safe":
        probability = (probability * 3).floor_().div_(2)
    return resize(truncate(probability[0]), size)
