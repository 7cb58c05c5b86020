"""Sample in overlapping tiles, so that the UNet's memory is set by the tile and not by the picture."""

from functools import partial
from typing import Any

import comfy.conds
import comfy.controlnet
import comfy.model_management
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..control.hints import View
from ..control.settings import Settings
from ..control.tiles import blend_weights, tiles
from ..errors import ReinsError
from ..pictures.check import as_hints
from .applying import prepare
from .calls import TILES
from .control import Control
from .marks import mark_run

TILES_AT_ONCE, CELLS_AT_ONCE = 8, 128 * 128  # a call never holds more than a 1024 px image does


def _crop(tensor: Tensor, tile: View) -> Tensor:
    return tensor[..., tile.top : tile.top + tile.height, tile.left : tile.left + tile.width]


def _crops(tensor: Tensor, group: list[View]) -> Tensor:
    """Several tiles share a call only where the batch is one image."""
    return torch.cat([_crop(tensor[:1], tile) for tile in group]) if group[1:] else _crop(tensor, group[0])


def _within(entry: dict[str, Any], group: list[View]) -> dict[str, Any] | None:
    """A conditioning as these tiles see it, or None if its area lies outside."""
    entry = dict(entry)
    if "area" in entry:
        (tile,) = group
        height, width, top, left = entry["area"]
        top, left = top - tile.top, left - tile.left
        bottom, right = min(top + height, tile.height), min(left + width, tile.width)
        top, left = max(top, 0), max(left, 0)
        if bottom <= top or right <= left:
            return None
        entry["area"] = bottom - top, right - left, top, left
    if "mask" in entry:
        entry["mask"] = _crops(entry["mask"], group)
    entry["model_conds"] = {
        name: type(cond)(_crops(cond.cond, group)) if isinstance(cond, comfy.conds.CONDNoiseShape) else cond
        for name, cond in entry["model_conds"].items()
    }
    return entry


def _at_once(model: Any, conds: list[Any], x: Tensor, tile: View) -> int:
    """How many tiles share a model call. One small tile does not keep a device busy."""
    if len(x) > 1 or any("area" in entry for cond in conds for entry in cond or ()):
        return 1
    count = min(CELLS_AT_ONCE // (tile.height * tile.width), TILES_AT_ONCE)
    # With the margin that the host keeps when it batches conditionings.
    needed = 1.5 * model.memory_required([len(conds), *_crop(x, tile).shape[1:]])
    return max(1, min(count, int(comfy.model_management.get_free_memory(x.device) / max(needed, 1))))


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
    views = tiles((x.shape[-2], x.shape[-1]), size, overlap)
    count = _at_once(model, conds, x, views[0])
    for group in (views[start : start + count] for start in range(0, len(views), count)):
        local = [cond and [seen for entry in cond if (seen := _within(entry, group))] for cond in conds]
        told = options | {"transformer_options": options.get("transformer_options", {}) | {TILES: group}}
        predictions = executor(model, local, _crops(x, group), sigma.repeat(len(group)), told)
        for tile, *parts in zip(group, *(each.chunk(len(group)) for each in predictions), strict=True):
            weights = blend_weights(tile, overlap).to(x)
            for whole, part in zip(sums, parts, strict=True):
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
        model.remove_wrappers_with_key(kind, TILES)
        model.add_wrapper_with_key(kind, TILES, wrapper)
    return model
