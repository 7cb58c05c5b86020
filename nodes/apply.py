"""Nodes that put controls on conditioning."""

from typing import Any

from comfy_api.latest import io

from ..host.applying import Conditioning, attach
from ..host.control import Control
from ..limits import MAX_CONTROLS
from . import settings

ReinsControlType = io.Custom("REINS_CONTROL")
ALIASES = ["controlnet", "control net", "t2i", "t2i adapter", "guess mode", "soft weights"]


def _sides_in() -> list[io.Input]:
    return [
        io.Conditioning.Input("positive", tooltip="What the image should show."),
        io.Conditioning.Input(
            "negative",
            optional=True,
            tooltip="What it should not. Leave it out for guiders that take one conditioning.",
        ),
    ]


def _sides_out() -> list[io.Output]:
    return [
        io.Conditioning.Output(display_name=side, tooltip=f"The controlled {side}.")
        for side in ("positive", "negative")
    ]


class ReinsApplyControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsApplyControl",
            display_name="Apply Control (Reins)",
            category="Reins",
            description="Steers sampling with a hint picture, through a ControlNet or a T2I-Adapter.",
            search_aliases=[*ALIASES, "apply controlnet"],
            inputs=[*_sides_in(), *settings.inputs()],
            outputs=_sides_out(),
        )

    @classmethod
    def execute(cls, positive: Conditioning, negative: Conditioning | None = None, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(*attach([settings.control_from(**inputs)], positive, negative))


class ReinsControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsControl",
            display_name="Control (Reins)",
            category="Reins",
            description="One control with its hint and settings, for Apply Control Stack.",
            search_aliases=[*ALIASES, "controlnet unit"],
            inputs=settings.inputs(),
            outputs=[ReinsControlType.Output(display_name="control", tooltip="Connect it to Apply Control Stack.")],
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(settings.control_from(**inputs))


class ReinsApplyStack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        socket = ReinsControlType.Input("control", tooltip="From a Control node. Another socket appears for the next.")
        return io.Schema(
            node_id="ReinsApplyStack",
            display_name="Apply Control Stack (Reins)",
            category="Reins",
            description="Steers sampling with several controls at once. Their effects add up.",
            search_aliases=["multi controlnet", "controlnet stack", "union"],
            inputs=[
                *_sides_in(),
                io.Autogrow.Input(
                    "controls",
                    io.Autogrow.TemplatePrefix(socket, "control", min=0, max=MAX_CONTROLS),
                    tooltip="The controls, in any order.",
                ),
                io.Boolean.Input(
                    "fuse_union",
                    default=False,
                    optional=True,
                    tooltip="Hints on one union model share one pass, as it was trained. "
                    "They must differ only in control_type and strength, and have no mask.",
                ),
            ],
            outputs=_sides_out(),
        )

    @classmethod
    def execute(
        cls,
        positive: Conditioning,
        controls: dict[str, Control] | None = None,
        negative: Conditioning | None = None,
        fuse_union: bool = False,
    ) -> io.NodeOutput:
        given = [control for control in (controls or {}).values() if control is not None]
        return io.NodeOutput(*attach(given, positive, negative, fuse_union))


NODES: list[type[io.ComfyNode]] = [ReinsApplyControl, ReinsControl, ReinsApplyStack]
