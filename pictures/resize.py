"""Resize a hint in the way that suits what it shows. Pictures are CHW float32 tensors on the CPU."""

import cv2
import numpy as np
import torch
from torch import Tensor

from .lines import landing, resize_lines, sampled, thin_parts

MAX_LABELS = 256
MAX_GREY_LABELS = 16  # more greys than this are a depth map or soft edges
WHITE = 0xFFFFFF


def _pixels(picture: Tensor) -> np.ndarray:
    """HWC, which is how the host's pictures lie in memory already."""
    return picture.movedim(0, 2).numpy()


def _picture(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(np.atleast_3d(pixels)).movedim(2, 0)


def smooth(picture: Tensor, height: int, width: int) -> Tensor:
    """Averaged by area where it shrinks, bicubic where it grows, and never beyond the picture's own range."""
    pixels = _pixels(picture)
    if height < len(pixels) or width < pixels.shape[1]:
        pixels = cv2.resize(
            pixels, (min(width, pixels.shape[1]), min(height, len(pixels))), interpolation=cv2.INTER_AREA
        )
    if pixels.shape[:2] == (height, width):
        return _picture(pixels)
    larger = _picture(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC))
    return larger.clamp_(float(pixels.min()), float(pixels.max()))


def _colour_codes(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.convertScaleAbs(pixels, alpha=255), cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & WHITE


def _labels(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each pixel's colour as a number, and those that occur, for a line drawing or a map of flat colours."""
    if (
        len(np.unique(_colour_codes(pixels[:: max(1, len(pixels) // 8), :: max(1, pixels.shape[1] // 256)])))
        > MAX_LABELS
    ):
        return None  # most photographs leave here
    codes = _colour_codes(pixels)
    changes = codes[:, 1:] != codes[:, :-1]
    colours = np.union1d(codes[:, 1:][changes], codes[:, 0])
    grey = bool(np.all(colours == (colours & 255) * 0x010101))
    flat = np.count_nonzero(changes) < codes.size / 4 and len(colours) <= (MAX_GREY_LABELS if grey else MAX_LABELS)
    return (codes, colours) if flat or len(colours) <= 2 else None


def resize(picture: Tensor, height: int, width: int) -> Tensor:
    """An RGB hint. Lines stay thin, label maps gain no colour, and all else is filtered."""
    if picture.shape[1:] == (height, width):
        return picture
    pixels = _pixels(picture)
    if (labels := _labels(pixels)) is None:
        return smooth(picture, height, width)
    codes, colours = labels
    # Lines lie on black, or on white where that fills most of the picture.
    ground = WHITE if np.count_nonzero(codes == WHITE) > codes.size / 2 else 0
    drawn = codes != ground
    if len(colours) == 2 and ground in colours:
        palette = np.stack([pixels[np.unravel_index(at, codes.shape)] for at in (drawn.argmin(), drawn.argmax())])
        return _picture(palette.take(resize_lines(drawn, height, width).view(np.uint8), axis=0))
    out = pixels.take(sampled(codes.shape[0], height), axis=0).take(sampled(codes.shape[1], width), axis=1)
    if height < codes.shape[0] or width < codes.shape[1]:
        y, x = np.nonzero(thin_parts(drawn, height, width))  # such as a pose's fingers
        places, first = np.unique(landing(y, codes.shape[0], height) * width + landing(x, codes.shape[1], width), True)
        out[places // width, places % width] = pixels[y[first], x[first]]
    return _picture(out)
