"""Check the host's IMAGE and MASK tensors where they come in."""

import math

import torch
from torch import Tensor

from ..errors import ReinsError
from ..limits import check_size

# Cubic and Lanczos resizing overshoot a little, and inpaint hints hold -1.
LOWEST, HIGHEST = -1.5, 1.5


def _check_values(values: Tensor, name: str) -> None:
    low, high = (bound.item() for bound in torch.aminmax(values))
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ReinsError(f"`{name}` holds NaN or infinite values. Check the node that made it.")
    if low < LOWEST or high > HIGHEST:
        cure = "Divide 8-bit values by 255." if low >= 0 and high <= 255 else "Normalise it."
        raise ReinsError(f"`{name}` runs from {low:g} to {high:g}, but ComfyUI's pictures run from 0 to 1. {cure}")


def as_rgb(image: Tensor, name: str = "image") -> Tensor:
    """BHWC with three channels: grey is repeated, and alpha is laid over black."""
    if image.ndim == 3:
        image = image[..., None]
    if image.ndim != 4 or not 1 <= image.shape[3] <= 4:
        raise ReinsError(
            f"`{name}` has the shape {tuple(image.shape)}. Connect an IMAGE: (batch, height, width, 1 to 4 channels)."
        )
    check_size(name, *image.shape[:3])
    image = image.detach().float()
    _check_values(image, name)
    if image.shape[3] in (2, 4):
        image = image[..., :-1] * image[..., -1:]
    return image.expand(-1, -1, -1, 3)


def as_hints(image: Tensor, name: str = "image") -> Tensor:
    """An IMAGE as controls keep it: RGB, BCHW and on the CPU, wherever and in whatever precision the host made it."""
    return as_rgb(image.cpu(), name).movedim(3, 1)


def as_mask(mask: Tensor, name: str) -> Tensor:
    """(batch, 1, height, width) on the CPU, from 0 to 1."""
    if mask.ndim == 4 and 1 in (mask.shape[1], mask.shape[3]):
        mask = mask[:, 0] if mask.shape[1] == 1 else mask[..., 0]
    if mask.ndim == 2:
        mask = mask[None]
    if mask.ndim != 3:
        raise ReinsError(f"`{name}` has the shape {tuple(mask.shape)}. Connect a MASK: (batch, height, width).")
    check_size(name, *mask.shape)
    mask = mask.detach().float().cpu()
    _check_values(mask, name)
    return mask.clamp(0, 1)[:, None]
