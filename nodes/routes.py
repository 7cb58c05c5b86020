"""What the editor's widgets ask the server, so that they read files and text exactly as a run does. All read-only."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

import folder_paths
from aiohttp import web

from ..annotators.pose.parse import parse_poses
from ..annotators.pose.skeleton import HAND_BONES, LIMBS, to_keypoints
from ..checkpoints.detect import detect
from ..checkpoints.files import TensorFile
from ..control import typed
from ..control.settings import MODES, Settings
from ..control.weighting import residual_weights
from ..errors import ReinsError
from ..models.config import Config
from ..models.controlnet import ControlNetConfig
from ..models.shapes import shapes_of
from .assets import add_assets

# For bars whose control is not known: the first that takes as many weights as were typed.
USUAL = (ControlNetConfig(), ControlNetConfig(widths=(320, 640, 1280), depths=((0, 0), (2, 2), (10, 10)), vector=2816))


def _bars(config: Config) -> dict[str, Any]:
    return {
        "name": f"{config.family} {config.label}",
        "groups": config.groups,
        "labels": [name for name, _ in config.resolutions],
        "modes": {mode: residual_weights(Settings(mode=mode), config) for mode in MODES},
    }


def _layout(name: str) -> dict[str, Any] | None:
    """None for a control that the host builds, such as Flux's."""
    path = name in folder_paths.get_filename_list("controlnet") and folder_paths.get_full_path("controlnet", name)
    if not path:
        raise ReinsError("This file is not under models/controlnet. Put it there, or choose another.")
    layout = detect(name, shapes_of(TensorFile(Path(path)).tensors))
    return _bars(layout.config) if layout else None


def _skeleton(_: str) -> dict[str, Any]:
    from ..annotators.pose import draw

    return {
        "pose": {"links": LIMBS, "linkColors": draw.JOINT_COLORS, "colors": draw.JOINT_COLORS},
        "hand": {"links": HAND_BONES, "linkColors": draw.BONE_COLORS, "colors": [draw.KNUCKLE_COLOR]},
        "face": {"links": [], "linkColors": [], "colors": [draw.FACE_COLOR]},
    }


def _pose(text: str) -> dict[str, Any]:
    frames = parse_poses(text)
    return {"first": to_keypoints(frames[:1])[0], "frames": len(frames)}


QUESTIONS: dict[str, Callable[[str], object]] = {
    "layout": _layout,
    "usual_layouts": lambda _: [_bars(config) for config in USUAL],
    "weights": lambda text: typed.numbers("weights", text),
    "schedule": lambda text: typed.points("schedule", text),
    "skeleton": _skeleton,
    "pose": _pose,
}


async def answer(request: web.Request) -> web.Response:
    question = QUESTIONS.get(request.match_info["question"])
    if question is None:
        raise web.HTTPNotFound
    text = (await request.read()).decode(errors="replace")
    try:
        return web.json_response({"value": await asyncio.to_thread(question, text)})
    except (ReinsError, OSError) as error:
        # A half-typed number is an answer, not a failed request for the browser to log.
        return web.json_response({"error": str(error)})


def add_routes() -> None:
    from server import PromptServer

    # Scripts that load the nodes have no server.
    if server := getattr(PromptServer, "instance", None):
        server.routes.post("/reins/{question}")(answer)
        add_assets(server.routes)
