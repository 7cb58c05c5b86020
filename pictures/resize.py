"""Resize a hint in the way that suits what it shows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .lines import landing, resize_lines, sampled, thin_parts

MAX_LABELS = 256
MAX_GREY_LABELS = 16  # more greys than this are a depth map or soft edges


def smooth(picture: Tensor, height: int, width: int) -> Tensor:
    """CHW in, CHW out: filtered against aliasing, and never beyond the picture's own range."""
    if picture.shape[1:] == (height, width):
        return picture
    shrinking = height < picture.shape[1] or width < picture.shape[2]
    out = F.interpolate(
        picture[None], (height, width), mode="bilinear" if shrinking else "bicubic", antialias=shrinking
    )
    return out[0] if shrinking else out[0].clamp_(picture.amin(), picture.amax())


def _colour_codes(picture: Tensor) -> np.ndarray:
    red, green, blue = (picture * 255).round_().clamp_(0, 255).int()
    return (red << 16 | green << 8 | blue).numpy()


def _labels(picture: Tensor) -> np.ndarray | None:
    """Each pixel's colour as a number, if the picture is a line drawing or a map of flat colours."""
    some_rows = picture[:, :: max(1, picture.shape[1] // 16)]
    if len(np.unique(_colour_codes(some_rows))) > MAX_LABELS:
        return None  # most photographs leave here
    codes = _colour_codes(picture)
    changes = codes[:, 1:] != codes[:, :-1]
    colours = np.union1d(codes[:, 1:][changes], codes[:, 0])
    if len(colours) <= 2:
        return codes
    grey = bool(np.all(colours == (colours & 255) * 0x010101))
    flat = changes.sum() < codes.size / 4
    return codes if flat and len(colours) <= (MAX_GREY_LABELS if grey else MAX_LABELS) else None


def resize(picture: Tensor, height: int, width: int) -> Tensor:
    """An RGB CHW hint on the CPU. Lines stay thin, label maps gain no colour, and all else is filtered."""
    if picture.shape[1:] == (height, width):
        return picture
    codes = _labels(picture)
    if codes is None:
        return smooth(picture, height, width)
    # Lines lie on black, or on white where that fills most of the picture.
    ground = 0xFFFFFF if np.count_nonzero(codes == 0xFFFFFF) > codes.size / 2 else 0
    drawn = codes != ground
    if drawn.any() and not drawn.all():
        ink, paper = (np.unravel_index(at, codes.shape) for at in (drawn.argmax(), drawn.argmin()))
        if np.count_nonzero(codes == codes[ink]) == np.count_nonzero(drawn):
            lines = torch.from_numpy(resize_lines(drawn, height, width))
            return torch.where(lines, *(picture[:, int(y), int(x), None, None] for y, x in (ink, paper)))
    out = picture[:, sampled(codes.shape[0], height)][:, :, sampled(codes.shape[1], width)]
    if height < codes.shape[0] or width < codes.shape[1]:
        y, x = np.nonzero(thin_parts(drawn, height, width))  # such as a pose's fingers
        places, first = np.unique(landing(y, codes.shape[0], height) * width + landing(x, codes.shape[1], width), True)
        out[:, places // width, places % width] = picture[:, y[first], x[first]]
    return out
