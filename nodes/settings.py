"""The inputs that ReinsApplyControl and ReinsControl share."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..control import typed
from ..control.settings import FITS, MODES, SPEEDS, Settings
from ..control.tasks import CONTROL_TYPES
from ..host.applying import prepare
from ..host.control import Control
from ..pictures.check import as_hints, as_mask


def fit_input(advanced: bool) -> io.Input:
    return io.Combo.Input(
        "fit",
        list(FITS),
        default="crop",
        optional=True,
        advanced=advanced,
        tooltip="When the hint has another shape than the image: crop its middle, stretch it, or pad it with black.",
    )


def _percent(name: str, default: float, tooltip: str) -> io.Input:
    return io.Float.Input(name, default=default, min=0.0, max=1.0, step=0.001, tooltip=tooltip)


def _text(name: str, tooltip: str, advanced: bool = False) -> io.Input:
    return io.String.Input(name, default="", optional=True, advanced=advanced, tooltip=tooltip)


def inputs() -> list[io.Input]:
    """Saved workflows hold widget values by position: add new ones at the end."""
    return [
        io.ControlNet.Input("control_net", tooltip="From Reins's loader or ComfyUI's."),
        io.Image.Input("image", tooltip="The hint: edges, depth, a pose. Hint i steers image i; too few repeat."),
        io.Float.Input(
            "strength", default=1.0, min=0.0, max=10.0, step=0.01, tooltip="How hard it steers. 0 switches it off."
        ),
        _percent("start_percent", 0.0, "Where in the run it begins: 0 is pure noise."),
        _percent("end_percent", 1.0, "Where in the run it ends: 1 is the finished image."),
        io.Combo.Input(
            "mode",
            list(MODES),
            default="balanced",
            optional=True,
            tooltip="favor_prompt softens the fine detail that the hint imposes. "
            "favor_control (guess mode) also steers the positive side alone, so that cfg strengthens the control.",
        ),
        _text(
            "weights",
            "One factor per resolution or per residual, finest first and the middle last. "
            "SD1.5 ControlNet: 5 or 13. SDXL: 4 or 10. Adapter: 4. Empty: all 1.",
        ),
        _text("schedule", "Strength over the run, as percent:factor points such as 0:1, 0.6:1, 1:0. Empty: constant."),
        _text(
            "batch_strengths",
            "A factor for each image or frame, such as 1, 0.5, 0. Too few repeat. Empty: all 1.",
            advanced=True,
        ),
        fit_input(advanced=True),
        io.Mask.Input("mask", optional=True, tooltip="Where the control acts: fully in white, not at all in black."),
        io.Mask.Input("inpaint_mask", optional=True, tooltip="For an inpainting control: what to repaint, in white."),
        io.Combo.Input(
            "control_type",
            list(CONTROL_TYPES),
            default="auto",
            optional=True,
            advanced=True,
            tooltip="Which task a union model performs. auto names none, or inpaint if there is an inpaint_mask.",
        ),
        io.Combo.Input(
            "speed",
            list(SPEEDS),
            default="exact",
            optional=True,
            advanced=True,
            tooltip="fast and fastest run a ControlNet on fewer steps and for one guidance side, "
            "which changes the image a little.",
        ),
        io.Vae.Input("vae", optional=True, tooltip="For controls that encode their hint: Flux, SD3 and Qwen."),
    ]


def control_from(
    control_net: Any,
    image: Tensor,
    weights: str = "",
    schedule: str = "",
    batch_strengths: str = "",
    mask: Tensor | None = None,
    inpaint_mask: Tensor | None = None,
    control_type: str = "auto",
    vae: Any = None,
    **plain: Any,
) -> Control:
    settings = Settings(
        weights=typed.numbers("weights", weights),
        schedule=typed.points("schedule", schedule),
        batch_strengths=typed.numbers("batch_strengths", batch_strengths),
        **plain,
    )
    where = None if mask is None else as_mask(mask, "mask")
    holes = None if inpaint_mask is None else as_mask(inpaint_mask, "inpaint_mask")
    return prepare(control_net, as_hints(image), settings, where, holes, control_type, vae)
