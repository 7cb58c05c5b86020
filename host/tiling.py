"""Sample in overlapping tiles, so that the UNet's memory is set by the tile and not by the picture."""

from functools import partial
from typing import Any

import comfy.conds
import comfy.controlnet
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..control.hints import View
from ..control.settings import Settings
from ..control.tiles import blend_weights, tiles
from ..errors import ReinsError
from ..pictures.check import as_hints
from .applying import prepare
from .calls import TILE
from .control import Control
from .marks import mark_run


def _crop(tensor: Tensor, tile: View) -> Tensor:
    return tensor[..., tile.top : tile.top + tile.height, tile.left : tile.left + tile.width]


def _within(entry: dict[str, Any], tile: View) -> dict[str, Any] | None:
    """A conditioning as a tile sees it, or None if its area lies outside."""
    entry = dict(entry)
    if "area" in entry:
        height, width, top, left = entry["area"]
        top, left = top - tile.top, left - tile.left
        bottom, right = min(top + height, tile.height), min(left + width, tile.width)
        top, left = max(top, 0), max(left, 0)
        if bottom <= top or right <= left:
            return None
        entry["area"] = bottom - top, right - left, top, left
    if "mask" in entry:
        entry["mask"] = _crop(entry["mask"], tile)
    entry["model_conds"] = {
        name: type(cond)(_crop(cond.cond, tile)) if isinstance(cond, comfy.conds.CONDNoiseShape) else cond
        for name, cond in entry["model_conds"].items()
    }
    return entry


def _in_tiles(
    size: int,
    overlap: int,
    executor: Any,
    model: Any,
    conds: list[Any],
    x: Tensor,
    sigma: Tensor,
    options: dict[str, Any],
) -> list[Tensor]:
    """Blends the tiles' predictions at every step (MultiDiffusion, arXiv 2302.08113), so no seam can form."""
    sums, total = [torch.zeros_like(x) for _ in conds], x.new_zeros(x.shape[-2:])
    for tile in tiles((x.shape[-2], x.shape[-1]), size, overlap):
        local = [cond and [seen for entry in cond if (seen := _within(entry, tile))] for cond in conds]
        told = options | {"transformer_options": options.get("transformer_options", {}) | {TILE: tile}}
        weights = blend_weights(tile, overlap).to(x)
        for whole, part in zip(sums, executor(model, local, _crop(x, tile), sigma, told), strict=True):
            _crop(whole, tile).addcmul_(part, weights)
        _crop(total, tile).add_(weights)
    return [whole / total for whole in sums]


def _ours(control: Any, done: dict[Any, Control]) -> Control | None:
    """The chain with each of the host's controls made Reins's, since those would put the whole hint in every tile."""
    if control is not None and control not in done:
        if isinstance(control, Control):
            own = control.copy()
        elif isinstance(control, comfy.controlnet.ControlNet | comfy.controlnet.T2IAdapter):
            # An inpainting control's extra channel is 1 where the picture is kept.
            holes = [1 - kept.float().cpu() for kept in control.extra_concat_orig if kept.min() < 0.5]
            settings = Settings(control.strength, *control.timestep_percent_range)
            images = as_hints(control.cond_hint_original.movedim(1, 3))
            own = prepare(control, images, settings, None, next(iter(holes), None), vae=control.vae)
        else:
            raise ReinsError(f"A {type(control).__name__} cannot be cut into tiles. Remove it, or sample untiled.")
        done[control] = own.set_previous_controlnet(_ours(control.previous_controlnet, done))
    return done.get(control)


def _tiled_run(executor: Any, *args: Any, **kwargs: Any) -> Any:
    done: dict[Any, Control] = {}
    for entries in executor.class_obj.conds.values():
        for entry in entries:
            if "gligen" in entry:
                raise ReinsError("GLIGEN boxes cannot be cut into tiles. Use an area conditioning, or sample untiled.")
            if "control" in entry:
                entry["control"] = _ours(entry["control"], done)
    return mark_run(executor, *args, **kwargs)


def _room_for_a_tile(size: int, executor: Any, model: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
    return executor(model, [*shape[:-2], *(min(side, size) for side in shape[-2:])], *args, **kwargs)


def tiled(model: Any, tile_size: int, overlap: int) -> Any:
    """A copy of the model that samples in tiles. Sizes are in pixels."""
    if overlap * 2 > tile_size:
        raise ReinsError(f"`overlap` ({overlap}) is more than half of `tile_size` ({tile_size}). Lower it.")
    cell = model.get_model_object("latent_format").spacial_downscale_ratio
    size, shared = max(tile_size // cell, 2), max(overlap // cell, 1)
    model = model.clone()
    for kind, wrapper in (
        (WrappersMP.OUTER_SAMPLE, _tiled_run),
        (WrappersMP.PREPARE_SAMPLING, partial(_room_for_a_tile, size)),
        (WrappersMP.CALC_COND_BATCH, partial(_in_tiles, size, shared)),
    ):
        model.remove_wrappers_with_key(kind, TILE)
        model.add_wrapper_with_key(kind, TILE, wrapper)
    return model
