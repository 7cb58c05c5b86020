"""Run Reins's networks through one sampling run, doing each piece of work once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..models.adapter import Adapter
from ..models.blocks import take
from ..models.controlnet import ControlNet, Text, depth_of
from .batch import Batch, context_of, distinct, repeats
from .fitting import centre_crop, holes_in
from .hints import Cutter, Piece
from .store import Residuals, Store, stacked
from .tasks import SDXL_TASKS

Runner = Callable[[Batch], Residuals]
MAX_TEXT_ROWS = 64  # prompts whose keys and values are kept


def _encoded(
    store: Store, pieces: list[Piece], device: torch.device, encode: Callable[[Piece, torch.device], Residuals]
) -> Residuals:
    """Each piece is encoded once, and alone, so that memory does not grow with the batch."""
    store.use(pieces, device)
    for piece in pieces:
        if piece not in store:
            store.put(piece, encode(piece, device))
    return stacked([store.entries[piece] for piece in pieces])


def _as_input(image: Tensor, channels: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    image = image[None].to(device)
    return (image.mean(1, keepdim=True) if channels == 1 else image).to(dtype)


def union_holes(image: Tensor, task: int | None) -> Tensor:
    """A union model takes black where an inpainting ControlNet takes -1."""
    return image.masked_fill(holes_in(image), 0) if task == SDXL_TASKS["inpaint"] else image


class AdapterRunner:
    def __init__(self, network: Adapter, dtype: torch.dtype, cutter: Cutter, wanted: tuple[bool, ...]) -> None:
        self.network, self.dtype, self.cutter, self.wanted = network, dtype, cutter, wanted

    def _encode(self, piece: Piece, device: torch.device) -> Residuals:
        config = self.network.config
        image = _as_input(self.cutter.cut(piece), config.hint_channels, device, self.dtype)
        height, width = (-(-side // config.patch) * config.patch for side in image.shape[2:])
        if image.shape[2:] != (height, width):  # SDXL at an odd latent size; ComfyUI enlarges the hint in this way
            image = F.interpolate(centre_crop(image, height, width), (height, width), mode="nearest-exact")
        features = self.network(image, depth_of(self.wanted))
        return [features[i] if on else None for i, on in enumerate(self.wanted)]

    def __call__(self, batch: Batch) -> Residuals:
        pieces = [self.cutter.piece(row.picture, row.view) for row in batch.rows]
        return _encoded(self.cutter.encoded, pieces, batch.x.device, self._encode)


class ControlNetRunner:
    """`sampling` is the base model's: it turns a noise level into a timestep and scales the latent."""

    def __init__(
        self, network: ControlNet, dtype: torch.dtype, cutter: Cutter, wanted: tuple[bool, ...], sampling: Any
    ) -> None:
        self.network, self.dtype, self.cutter, self.wanted, self.sampling = network, dtype, cutter, wanted, sampling
        self.tasks = tuple(hint.task for hint in cutter.pictures.hints if hint.task is not None)
        self.texts: dict[tuple[int, ...], Text] = {}

    def _encode(self, piece: Piece, device: torch.device) -> Residuals:
        features = []
        for layer, hint in enumerate(self.cutter.pictures.hints):
            image = union_holes(self.cutter.cut(piece, layer), hint.task)
            image = _as_input(image, self.network.config.hint_channels, device, self.dtype)
            features.append(self.network.encode_hint(image, hint.task).mul_(hint.share))
        return [sum(features[1:], features[0])]

    def _text(self, prompts: Batch, key: tuple[int, ...]) -> Text:
        if key not in self.texts:
            while self.texts and sum(map(len, self.texts)) + len(key) > MAX_TEXT_ROWS:
                del self.texts[next(iter(self.texts))]
            context = context_of(prompts.cond)
            assert context is not None
            self.texts[key] = self.network.encode_text(context.to(prompts.x.device, self.dtype), depth_of(self.wanted))
        return self.texts[key]

    def __call__(self, batch: Batch) -> Residuals:
        device, config = batch.x.device, self.network.config
        prints = [row.prints for row in batch.rows]
        pieces = [self.cutter.piece(row.picture, row.view) for row in batch.rows]
        # A stem is all that a row brings but its text. Equal stems share the layers before the first
        # cross-attention, and rows that are equal altogether are computed once.
        stems = [
            (p.sigma, p.latent, config.vector and p.vector, piece) for p, piece in zip(prints, pieces, strict=True)
        ]
        unique, spread = distinct(zip(stems, (config.context and p.text for p in prints), strict=True))
        stem_rows, fork = distinct(stems[i] for i in unique)
        text_rows, text_of = distinct(prints[i].text for i in unique)
        stem_rows, text_rows = [unique[i] for i in stem_rows], [unique[i] for i in text_rows]

        (hint,) = _encoded(self.cutter.encoded, [pieces[i] for i in stem_rows], device, self._encode)
        assert hint is not None
        text = self._text(batch.select(text_rows), tuple(prints[i].text for i in text_rows))
        index = repeats(text_of, device)
        stem = batch.select(stem_rows)
        x = self.sampling.calculate_input(stem.sigma, stem.x).to(self.dtype)
        y = stem.cond["y"].to(device, self.dtype) if config.vector else None
        residuals = self.network.step(
            x,
            self.network.embed(self.sampling.timestep(stem.sigma), x, y, self.tasks),
            hint,
            ([(take(keys, index), take(values, index)) for keys, values in layer] for layer in text),
            self.wanted,
            repeats(fork, device),
        )
        spreading = repeats(spread, device)
        return [None if residual is None else take(residual, spreading) for residual in residuals]
