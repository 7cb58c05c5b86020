"""The nodes that turn a picture into a hint."""

from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io, ui
from torch import Tensor
from torch.nn import functional

from ..annotators.catalog import FAMILIES, KINDS, MAX_RESOLUTION, Method, kind_of, make_hints
from ..host.annotating import HostRunner

PREVIEW_FRAMES = 4
PREVIEW_SIDE = 512


def preview(images: Tensor) -> ui.PreviewImage:
    """A few small frames from across the batch: writing every frame as a PNG can take longer than making it."""
    frames = images[:: -(-len(images) // PREVIEW_FRAMES)]
    if (shrink := max(frames.shape[1:3]) // PREVIEW_SIDE) > 1:
        frames = functional.avg_pool2d(frames.movedim(3, 1), shrink, ceil_mode=True).movedim(1, 3)
    return ui.PreviewImage(frames)


def describe(methods: dict[str, Method]) -> str:
    licence = {True: "", False: " (non-commercial use only)"}
    return "\n".join(f"{name}: {method.about}{licence[method.commercial]}." for name, method in methods.items())


def method_input(family: str) -> io.Input:
    names = list(FAMILIES[family])
    return io.Combo.Input("method", names, default=names[0], optional=True, tooltip=describe(FAMILIES[family]))


def hint_inputs(*own: io.Input) -> list[io.Input]:
    resolution = io.Int.Input(
        "resolution",
        default=0,
        min=0,
        max=MAX_RESOLUTION,
        step=64,
        optional=True,
        advanced=True,
        tooltip="The short side at which to detect; the hint always has the picture's size. 0 is a network's trained "
        "size, or else the picture's own size up to 1024.",
    )
    return [io.Image.Input("image", tooltip="The picture, or the frames of a video."), *own, resolution]


def hint_node(
    node_id: str, title: str, family: str | None, description: str, aliases: str, own: Sequence[io.Input] = ()
) -> type[io.ComfyNode]:
    """A node for one family of the catalog. Its own inputs are passed to the method by name."""
    methods = [method_input(family)] if family and len(FAMILIES[family]) > 1 else []

    class Node(io.ComfyNode):
        @classmethod
        def define_schema(cls) -> io.Schema:
            return io.Schema(
                node_id=node_id,
                display_name=f"Reins {title}",
                category="Reins/hints",
                description=description,
                search_aliases=["preprocessor", "annotator", *aliases.split(", ")],
                inputs=hint_inputs(*methods, *own),
                outputs=[io.Image.Output("hint", tooltip="The hint, at the picture's size, for a control's `image`.")],
                has_intermediate_output=True,
            )

        @classmethod
        def execute(cls, image: Tensor, kind: str = "canny", method: str = "", **options: Any) -> io.NodeOutput:
            if family:
                kind = kind_of(family, method) if method else family
            hints = make_hints(kind, image, HostRunner(), **options)
            return io.NodeOutput(hints, ui=preview(hints))

    return type(node_id, (Node,), {})


def number(name: str, default: float, low: float, high: float, step: float, tooltip: str, **more: Any) -> io.Input:
    socket = io.Int if isinstance(step, int) else io.Float
    return socket.Input(name, default=default, min=low, max=high, step=step, optional=True, tooltip=tooltip, **more)


def switch(name: str, default: bool, tooltip: str, **more: Any) -> io.Input:
    return io.Boolean.Input(name, default=default, optional=True, tooltip=tooltip, **more)


NODES: list[type[io.ComfyNode]] = [
    hint_node(
        "ReinsCanny",
        "Canny",
        "canny",
        "Thin white edges on black, exactly as OpenCV finds them, for canny control models.",
        "canny, edges, edge detection, outline",
        [
            number("low", 100, 0, 1000, 1, "Weaker edges are dropped. On OpenCV's scale; lower it for longer lines."),
            number("high", 200, 0, 1000, 1, "Stronger edges are kept. On OpenCV's scale; lower it for more lines."),
        ],
    ),
]
