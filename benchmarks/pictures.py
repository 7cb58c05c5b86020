"""Draw the docs' pictures again, with the demo model."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..control.fitting import fit_hint
from ..demo.trials import Trial, control, unseen
from ..harness.boot import PACK
from ..harness.sampling import apply
from ..host.tiling import tiled
from ..pictures.resize import smooth
from ..pictures.sheet import as_picture, sheet

SAMPLER = "euler_ancestral"


def picture(images: Tensor) -> Image.Image:
    return as_picture(images[0])


def halves(first: Trial, second: Trial) -> Tensor:
    """Two controls, each masked to its own half."""
    left = (torch.arange(128) < 64).float().expand(1, 128, 128)
    conds = apply(first.conds, control("controlnet"), first.hints, mask=left)
    return first.draw(apply(conds, control("controlnet"), second.hints, mask=1 - left), sampler=SAMPLER)


def upscaled(trial: Trial, factor: int) -> Tensor:
    """The demo has no tile model, so its edge model stands in: each tile follows its own part of the edges."""
    side = 128 * factor
    start = torch.stack([smooth(each.movedim(2, 0), side, side).movedim(0, 2) for each in trial.pictures])
    conds = apply(trial.conds, control("controlnet"), trial.hints)
    return trial.draw(conds, tiled(trial.model, 128, 48), start, steps=3, denoise=0.4)


@torch.inference_mode()
def main() -> None:
    trial, other, folder = unseen([35]), unseen([19]), PACK / "docs" / "images"

    def drawn(conds: Any = trial.conds, **settings: Any) -> Image.Image:
        return picture(trial.draw(apply(conds, control("controlnet"), trial.hints, **settings), sampler=SAMPLER))

    top = (torch.arange(128) < 64).float()[None, :, None].expand(1, 128, 128)
    rows = [
        {
            "hint": picture(trial.hints),
            "no control": drawn(strength=0.0),
            "control": drawn(),
            "mask: top half": drawn(mask=top),
        },
        {"the modes at strength 2:": picture(trial.hints)}
        | {mode: drawn(strength=2.0, mode=mode) for mode in ("balanced", "favor_prompt", "favor_control")},
        {f"schedule {text}": drawn(schedule=text) for text in ("0:1, 0.3:0", "0.4:0, 0.8:1")}
        | {f"weights {text}": drawn(weights=text) for text in ("1, 0, 0, 0, 0", "0, 1, 1, 1, 1")},
        {"left half's hint": picture(trial.hints), "right half's hint": picture(other.hints)}
        | {"two masked controls": picture(halves(trial, other))},
    ]
    folder.mkdir(exist_ok=True)
    sheet(rows, 192).save(folder / "settings.png", optimize=True)
    tiles = {"hint at 4x": picture(fit_hint(trial.hints[0].movedim(2, 0), 512, 512, "crop").movedim(0, 2)[None])}
    tiles |= {f"{factor}x, in 128 px tiles": picture(upscaled(trial, factor)) for factor in (2, 4, 8)}
    sheet([tiles], 256).save(folder / "tiles.png", optimize=True)
