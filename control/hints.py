"""A control's pictures, and the part of them that each row of a model call sees."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .fitting import fit_hint, fit_mask
from .store import Store
from .tasks import SDXL_TASKS

# A union model doing one of these takes its hint as the ControlNet of that kind does.
TASK_KINDS: dict[int | None, str] = {SDXL_TASKS[kind]: kind for kind in ("tile", "inpaint")}


class View(NamedTuple):
    """A box on the canvas, in latent cells."""

    canvas: tuple[int, int]
    top: int
    left: int
    height: int
    width: int


@dataclass(frozen=True, eq=False)
class Hint:
    images: Tensor  # BCHW, RGB
    task: int | None = None
    share: float = 1.0  # its strength beside the others of a fused pass


@dataclass(frozen=True, eq=False)
class Pictures:
    hints: tuple[Hint, ...]  # more than one only for a fused union pass
    mask: Tensor | None = None

    def packed(self) -> Tensor:
        """All of them as channels of one batch, for packs that crop a control's hint themselves."""
        first, *rest = [hint.images for hint in self.hints] + ([] if self.mask is None else [self.mask])
        if not rest:
            return first
        frames = torch.arange(max(map(len, (first, *rest))))
        height, width = first.shape[2:]
        rest = [torch.stack([fit_mask(frame, height, width, "crop") for frame in layer]) for layer in rest]
        return torch.cat([layer[frames % len(layer)] for layer in (first, *rest)], dim=1)

    def unpacked(self, packed: Tensor) -> "Pictures":
        layers = packed.float().cpu().split(3, dim=1)
        hints = tuple(replace(hint, images=layer) for hint, layer in zip(self.hints, layers, strict=False))
        return Pictures(hints, layers[-1] if packed.shape[1] > 3 * len(hints) else None)


class Piece(NamedTuple):
    """Rows with equal pieces see the same hint."""

    images: tuple[int, ...]
    view: View


class Cutter:
    """Fits the pictures to the canvas and cuts out pieces, for one run. `scale` is pixels to a latent cell."""

    def __init__(self, pictures: Pictures, fit: str, kind: str, scale: int) -> None:
        self.fit, self.kind, self.scale = fit, kind, scale
        self.reset(pictures)

    def reset(self, pictures: Pictures) -> None:
        self.pictures = pictures
        self.encoded = Store()  # what the network made of each piece
        self.canvases: dict[tuple[int, int, tuple[int, int]], Tensor] = {}
        self.masks: dict[tuple[int, tuple[int, int]], Tensor] = {}

    def piece(self, frame: int, view: View) -> Piece:
        return Piece(tuple(frame % len(hint.images) for hint in self.pictures.hints), view)

    def cut(self, piece: Piece, layer: int = 0) -> Tensor:
        """One hint's part of a piece, CHW."""
        (rows, columns), *box = piece.view
        top, left, height, width = (cells * self.scale for cells in box)
        key = layer, piece.images[layer], piece.view.canvas
        canvas = self.canvases.get(key)
        if canvas is None:
            hint = self.pictures.hints[layer]
            image, kind = hint.images[piece.images[layer]], TASK_KINDS.get(hint.task, self.kind)
            canvas = fit_hint(image, rows * self.scale, columns * self.scale, self.fit, kind)
            if canvas.shape[1:] != (height, width):
                self.canvases[key] = canvas  # other tiles or areas will want it
        return canvas[:, top : top + height, left : left + width]

    def mask(self, frame: int, view: View) -> Tensor | None:
        """(1, height, width) in latent cells."""
        masks = self.pictures.mask
        if masks is None:
            return None
        key = frame % len(masks), view.canvas
        if key not in self.masks:
            pixels = fit_mask(masks[key[0]], view.canvas[0] * self.scale, view.canvas[1] * self.scale, self.fit)
            self.masks[key] = F.avg_pool2d(pixels, self.scale)
        return self.masks[key][:, view.top : view.top + view.height, view.left : view.left + view.width]
