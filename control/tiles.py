"""Overlapping tiles, and the weights that blend them."""

import torch
from torch import Tensor

from .hints import View

# The UNet halves a latent three times, so tiles that start on the first of these grids see the picture most alike.
GRIDS = (8, 4, 2, 1)


def _starts(size: int, tile: int, overlap: int) -> list[int]:
    if size <= tile:
        return [0]
    strides = [(tile - overlap) // grid * grid for grid in GRIDS if grid <= tile - overlap]
    # The coarsest grid that costs no extra tile.
    return [*min((range(0, size - tile, stride) for stride in strides), key=len), size - tile]


def tiles(canvas: tuple[int, int], tile: int, overlap: int) -> list[View]:
    """In latent cells. Neighbours overlap by at least `overlap`."""
    height, width = (min(tile, side) for side in canvas)
    tops, lefts = (_starts(side, tile, overlap) for side in canvas)
    return [View(canvas, top, left, height, width) for top in tops for left in lefts]


def blend_weights(view: View, overlap: int) -> Tensor:
    """A smooth ramp from almost 0 at each edge that has a neighbour, where the tile's prediction is worst."""
    ramps = []
    for start, size, whole in ((view.top, view.height, view.canvas[0]), (view.left, view.width, view.canvas[1])):
        rise = torch.sin(((torch.arange(size) + 0.5) / overlap).clamp(max=1) * torch.pi / 2) ** 2
        ramps.append((rise if start else torch.ones(size)) * (rise.flip(0) if start + size < whole else 1))
    return torch.outer(*ramps)
