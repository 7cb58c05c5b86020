"""Nodes about the size of the image: fitting a hint to it, and sampling it in tiles."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..annotators.frames import gather
from ..control.fitting import fit_hint
from ..control.settings import FITS, check_choice
from ..host.applying import hint_kind
from ..host.tiling import tiled
from ..limits import MAX_SIDE, check_size
from ..pictures.check import as_rgb
from .settings import fit_input


class ReinsFitHint(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sides = [
            io.Int.Input(side, default=512, min=1, max=MAX_SIDE, step=8, tooltip=f"The {side} of the image to be made.")
            for side in ("width", "height")
        ]
        return io.Schema(
            node_id="ReinsFitHint",
            display_name="Fit Hint (Reins)",
            category="Reins",
            description="Resizes a hint as a control does: lines stay thin, label maps gain no colour, "
            "photographs do not alias.",
            search_aliases=["resize hint", "pixel perfect", "hint resize"],
            inputs=[
                io.Image.Input("image", tooltip="The hint."),
                *sides,
                fit_input(advanced=False),
                io.ControlNet.Input(
                    "control_net",
                    optional=True,
                    tooltip="The control that it is for. A tile or inpaint model takes a flat drawing as a picture.",
                ),
            ],
            outputs=[io.Image.Output(tooltip="The hint as the control will see it.")],
        )

    @classmethod
    def execute(
        cls, image: Tensor, width: int, height: int, fit: str = "crop", control_net: Any = None
    ) -> io.NodeOutput:
        check_choice("fit", fit, FITS)
        check_size("The fitted hint", len(image), height, width)
        image = as_rgb(image).cpu()
        if image.shape[1:3] == (height, width):
            return io.NodeOutput(image.contiguous())
        kind = "standard" if control_net is None else hint_kind(control_net)
        fitted = (fit_hint(hint.movedim(2, 0), height, width, fit, kind).movedim(0, 2).numpy() for hint in image)
        return io.NodeOutput(gather(fitted, len(image), (height, width)))


class ReinsTiledSampling(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsTiledSampling",
            display_name="Tiled Sampling (Reins)",
            category="Reins",
            description="Makes the sampler work in overlapping tiles, each with its own part of every hint. "
            "With a tile ControlNet it upscales to any size.",
            search_aliases=["tile upscale", "tiled diffusion", "multidiffusion", "ultimate upscale"],
            inputs=[
                io.Model.Input("model", tooltip="The model to sample with."),
                io.Int.Input(
                    "tile_size",
                    default=768,
                    min=64,
                    max=MAX_SIDE,
                    step=64,
                    optional=True,
                    tooltip="In pixels, near the model's trained size: 512 to 768 for SD1.5, 1024 for SDXL.",
                ),
                io.Int.Input(
                    "overlap",
                    default=128,
                    min=8,
                    max=MAX_SIDE // 2,
                    step=8,
                    optional=True,
                    tooltip="How many pixels neighbouring tiles share, at least. More is smoother and slower.",
                ),
            ],
            outputs=[io.Model.Output(tooltip="For any sampler.")],
        )

    @classmethod
    def execute(cls, model: Any, tile_size: int = 768, overlap: int = 128) -> io.NodeOutput:
        return io.NodeOutput(tiled(model, tile_size, overlap))


NODES: list[type[io.ComfyNode]] = [ReinsFitHint, ReinsTiledSampling]
