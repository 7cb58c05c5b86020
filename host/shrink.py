"""Keep control under patches that resize the UNet's features, such as Kohya Deep Shrink.

The UNet drops a residual of the wrong size, so here they are added through patches that can see the size.
"""

from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor
from torch.nn import functional as F

RESIZING = ("input_block_patch", "input_block_patch_after_skip")


def _through_patches(
    executor: Any,
    x: Tensor,
    timesteps: Tensor,
    context: Any,
    y: Any,
    control: Any,
    options: dict[str, Any],
    **more: Any,
) -> Tensor:
    def add(h: Tensor, name: str) -> Tensor:
        residual = control[name].pop() if control and control.get(name) else None
        if residual is None:
            return h
        if residual.shape[2:] != h.shape[2:]:
            residual = F.interpolate(residual, h.shape[2:], mode="bilinear")  # "area" fails on Apple's GPUs
        return h.add_(residual)

    ours = {
        "input_block_patch": lambda h, _: add(h, "input"),
        "middle_block_after_patch": lambda values: {"h": add(values["h"], "middle")},
        "output_block_patch": lambda h, skip, _: (h, add(skip, "output")),
    }
    theirs = options["patches"]
    patches = theirs | {name: [patch, *theirs.get(name, [])] for name, patch in ours.items()}
    return executor(x, timesteps, context, y, None, options | {"patches": patches}, **more)


def follow_unet_sizes(options: dict[str, Any]) -> None:
    """Takes effect for this model call alone."""
    if any(name in options.get("patches", {}) for name in RESIZING):
        wrappers = options.get("wrappers", {})
        ours = wrappers.get(WrappersMP.DIFFUSION_MODEL, {}) | {"reins_shrink": [_through_patches]}
        options["wrappers"] = wrappers | {WrappersMP.DIFFUSION_MODEL: ours}
