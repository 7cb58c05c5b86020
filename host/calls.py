"""Work out what each row of a model call is: its frame, its part of the canvas and its guidance side."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..control.batch import Batch, Prints, Row, read_prints
from ..control.hints import View
from .marks import Mark, take_marks

TILES = "reins_tiles"
PRINTS = "reins_prints"


def _tiles(options: dict[str, Any]) -> Sequence[View | None]:
    return options.get(TILES, [None])


def frames_of(rows: int, options: dict[str, Any], animatediff: Sequence[int] | None) -> list[int]:
    """`rows` is how many a chunk has."""
    window = options.get("context_window")
    if window is not None and window.dim == 0:
        return window.get_tensor(torch.arange(window.total_frames)).tolist()
    return list(range(rows // len(_tiles(options))) if animatediff is None else animatediff)


def _view(size: tuple[int, int], mark: Mark | None, tile: View | None, areas_on_canvas: bool) -> View:
    whole = View(size, 0, 0, *size)
    if mark and mark.canvas and mark.area and (tile or areas_on_canvas):
        within = tile or whole._replace(canvas=mark.canvas)
        return View(within.canvas, within.top + mark.area[-2], within.left + mark.area[-1], *size)
    return tile or whole


def batch_of(
    x: Tensor,
    sigma: Tensor,
    cond: dict[str, Any],
    options: dict[str, Any],
    frames: Sequence[int],
    areas_on_canvas: bool,
) -> Batch:
    """A call is made of chunks, one for each conditioning, and a chunk has a row for each tile and frame."""
    marks, slots, prompts = take_marks(cond, options), options.get("cond_or_uncond"), options.get("uuids")
    rows = []
    for chunk in range(len(x) // len(frames) // len(_tiles(options))):
        # Tiled Diffusion repeats the chunks for each of its tiles.
        mark = marks[chunk % len(marks)] if marks else None
        slot, prompt = (ids[chunk % len(ids)] if ids else 0 for ids in (slots, prompts))
        views = [_view((x.shape[-2], x.shape[-1]), mark, tile, areas_on_canvas) for tile in _tiles(options)]
        # Conditioning that bypassed Apply has no mark, and got the control as a negative.
        positive, place = (mark.positive, mark.area) if mark else (False, None)
        rows += [Row(frame, frame, view, positive, slot, prompt, place) for view in views for frame in frames]
    return Batch(x, sigma, dict(cond, transformer_options=options), rows)


def prints_of(batch: Batch) -> list[Prints]:
    """Read from the device once a call, for all the controls of a chain."""
    options = batch.cond["transformer_options"]
    if PRINTS not in options or options[PRINTS][0] is not batch.x:
        options[PRINTS] = batch.x, read_prints(batch.x, batch.sigma, batch.cond)
    return options[PRINTS][1]
