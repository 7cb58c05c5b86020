"""The nodes that turn a picture into a hint."""

from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..annotators.catalog import FAMILIES, KINDS, MAX_RESOLUTION, Method, kind_of, make_hints
from ..host.annotating import HostRunner
from .previews import Previews, shown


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
    methods = [method_input(family)] if family and family not in FAMILIES[family] else []

    class Node(io.ComfyNode):
        @classmethod
        def define_schema(cls) -> io.Schema:
            return io.Schema(
                node_id=node_id,
                display_name=f"{title} (Reins)",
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
            previews = Previews(len(image))
            hints = make_hints(kind, image, HostRunner(), through=previews, **options)
            return io.NodeOutput(hints, ui=shown(*previews.kept))

    return type(node_id, (Node,), {})


def number(name: str, default: float, low: float, high: float, step: float, tooltip: str, **more: Any) -> io.Input:
    socket = io.Int if isinstance(step, int) else io.Float
    return socket.Input(name, default=default, min=low, max=high, step=step, optional=True, tooltip=tooltip, **more)


def switch(name: str, default: bool, tooltip: str, **more: Any) -> io.Input:
    return io.Boolean.Input(name, default=default, optional=True, tooltip=tooltip, **more)


NODES: list[type[io.ComfyNode]] = [
    hint_node(
        "ReinsHint",
        "Hint",
        None,
        "Any hint, with its default settings. Weights download on first use.",
        "aio, all in one, controlnet preprocessor, hint",
        [io.Combo.Input("kind", list(KINDS), default="canny", optional=True, tooltip=describe(KINDS))],
    ),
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
    hint_node(
        "ReinsSoftEdge",
        "Soft Edge",
        "soft_edge",
        "Soft white edges on black, which hold shapes more loosely than Canny.",
        "soft edge, softedge, hed, pidinet, teed",
        [
            io.Combo.Input(
                "levels",
                ["auto", "smooth", "safe"],
                default="auto",
                optional=True,
                advanced=True,
                tooltip="safe keeps three levels of grey, so that no faint copy of the picture leaks into the result. "
                "auto is safe for teed and smooth for the others.",
            )
        ],
    ),
    hint_node(
        "ReinsScribble",
        "Scribble",
        "scribble",
        "Rough white strokes on black, from a photograph or from your own sketch, for scribble and sketch models.",
        "scribble, sketch, doodle, xdog, invert",
    ),
    hint_node(
        "ReinsLineart",
        "Lineart",
        "lineart",
        "A line drawing, white on black, for the lineart and anime lineart models.",
        "lineart, line art, anime, manga",
    ),
    hint_node(
        "ReinsStraightLines",
        "Straight Lines",
        "straight_lines",
        "Only the straight lines, found by M-LSD. Suits rooms and buildings.",
        "mlsd, m-lsd, hough, architecture, interior",
        [
            number("score_threshold", 0.1, 0, 1, 0.01, "How sure the network must be. Raise it for fewer lines."),
            number("length_threshold", 0.1, 0, 256, 0.1, "The shortest line, in steps of two detection pixels."),
        ],
    ),
    hint_node(
        "ReinsDepth",
        "Depth",
        "depth",
        "A grey depth map in which near is white.",
        "depth, depth map, depth anything, midas, zoe",
        [switch("shared_range", False, "One black and white point for the whole batch, so a video does not flicker.")],
    ),
    hint_node(
        "ReinsNormals",
        "Normals",
        "normals",
        "A normal map: the direction that each surface faces, as a colour.",
        "normal map, normals, bae, surface",
    ),
    hint_node(
        "ReinsSegmentation",
        "Segmentation",
        "segmentation",
        "Each thing in the picture, painted in its ADE20K class's flat colour.",
        "segmentation, seg, semantic, ade20k, upernet",
    ),
    hint_node(
        "ReinsShuffle",
        "Shuffle",
        "shuffle",
        "The picture warped at random, so that the shuffle model takes its colours and style but not its layout.",
        "shuffle, content shuffle, style",
        [number("seed", 0, 0, 2**64 - 1, 1, "The same seed gives the same warp.", control_after_generate=True)],
    ),
    hint_node(
        "ReinsTile",
        "Tile",
        "tile",
        "The picture itself, less any detail that the tile model should invent afresh.",
        "tile, upscale, blur, detail",
        [number("downscale", 1, 1, 64, 0.25, "How much detail to remove: 1 keeps all, 4 is a quarter of the size.")],
    ),
    hint_node(
        "ReinsColorGrid",
        "Color Grid",
        "color_grid",
        "The picture as large blocks of colour, for the T2I colour adapter.",
        "color, colour, palette, pixelate, t2i",
        [number("cell", 64, 1, 1024, 1, "A block's side in pixels. The adapter was trained on 64.")],
    ),
]
