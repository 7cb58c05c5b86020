"""The pose editor's node.

`edits` is one frame of OpenPose JSON. The editor adds `reins`, the format's number, and `source`, the outline of the
pose that it started from. A hidden joint keeps its place and has confidence 0. Saved workflows hold this text.
"""

import json
from typing import Any

import numpy as np
from comfy_api.latest import io
from torch import Tensor

from ..annotators.pose.parse import DEFAULT_SIDE, read_poses
from ..annotators.pose.skeleton import Frame, to_keypoints
from ..control.settings import check_choice
from ..errors import ReinsError
from ..limits import MAX_FRAMES, check_text
from ..pictures.check import as_rgb
from .hints import number
from .poses import CATEGORY, Pose, drawing_inputs, hint_output, keypoints_output
from .previews import preview, show_now

FORMAT = 1
IF_CHANGED = ("stop", "keep_edits", "use_incoming")
# Of the canvas's longer side. A detector's joints differ a little from one device to another.
TOLERANCE = 0.01


def outline(frame: Frame) -> list[int]:
    """The canvas's size, then every body joint, with 0 for the missing."""
    joints = np.nan_to_num([one["pose"] for one in frame.people])
    return [frame.width, frame.height, *joints.round().astype(int).ravel().tolist()]


def matches(source: Any, incoming: Frame) -> bool:
    now, reach = outline(incoming), TOLERANCE * max(incoming.width, incoming.height)
    if not isinstance(source, list) or len(source) != len(now):
        return False
    return all(isinstance(a, int) and b - reach <= a <= b + reach for a, b in zip(source, now, strict=True))


def read_edits(text: str) -> tuple[Frame, Any]:
    """The edited pose and its `source`."""
    check_text("edits", text)
    try:
        data = json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ReinsError(f"`edits` is not JSON: {error}. Correct it, or press Reset in the editor.") from None
    fields = data if isinstance(data, dict) else {}
    if fields.get("reins", FORMAT) != FORMAT:
        raise ReinsError("`edits` was written by a later Reins. Update Reins.")
    frames = read_poses(data)
    if len(frames) > 1:
        raise ReinsError(f"`edits` holds {len(frames)} frames. Give it one, or use Load Pose for them all.")
    return frames[0], fields.get("source")


class ReinsEditPose(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsEditPose",
            display_name="Edit Pose (Reins)",
            category=CATEGORY,
            description="Corrects a detected pose, or builds one from nothing, by dragging its joints.",
            search_aliases=["openpose", "openpose editor", "pose editor", "skeleton", "fix hands"],
            inputs=[
                Pose.Input(
                    "keypoints", optional=True, tooltip="The pose to start from. Without it, start from nothing."
                ),
                io.Image.Input("background", optional=True, tooltip="Shown behind the pose; never part of the hint."),
                io.String.Input(
                    "edits",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="The edited pose as OpenPose JSON, which the editor writes. Empty: the incoming pose.",
                ),
                number("frame", 0, 0, MAX_FRAMES - 1, 1, "Which frame to edit, from 0. Others pass.", advanced=True),
                io.Combo.Input(
                    "if_changed",
                    list(IF_CHANGED),
                    default=IF_CHANGED[0],
                    optional=True,
                    advanced=True,
                    tooltip="When the incoming pose is not the one that was edited: stop and ask, or send on the edits "
                    "or the incoming pose. The edits are kept in any case.",
                ),
                *drawing_inputs(),
            ],
            outputs=[keypoints_output(), hint_output()],
            # So that the editor can fetch the incoming pose without running the sampler.
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        keypoints: Any = None,
        background: Tensor | None = None,
        edits: str = "",
        frame: int = 0,
        if_changed: str = IF_CHANGED[0],
        body: bool = True,
        hands: bool = True,
        face: bool = True,
        style: str = "openpose",
    ) -> io.NodeOutput:
        from ..annotators.pose.draw import draw_poses

        check_choice("if_changed", if_changed, IF_CHANGED)
        background = None if background is None else as_rgb(background, "background")
        height, width = (DEFAULT_SIDE, DEFAULT_SIDE) if background is None else background.shape[1:3]
        frames = [Frame(width, height, [])] if keypoints is None else read_poses(keypoints)
        if not 0 <= frame < len(frames):
            raise ReinsError(f"`frame` is {frame}, but the pose's last frame is {len(frames) - 1}. Lower it.")
        incoming = frames[frame]
        report: dict[str, Any] = {"incoming": to_keypoints([incoming])[0], "source": outline(incoming)}
        if background is not None:
            report["background"] = preview(background[frame % len(background)][None]).results[0]
        edited, source = read_edits(edits) if edits.strip() else (None, None)
        if edited and keypoints is not None and not matches(source, incoming):
            report["stale"] = source or []
        if edited and not ("stale" in report and if_changed == "use_incoming"):
            # A batch has one size.
            frames[frame] = edited.fitted(incoming.width, incoming.height) if len(frames) > 1 else edited
        report["result"] = to_keypoints([frames[frame]])[0]
        shown = {"reins_pose": [json.dumps(report)]}
        # Edits with no source were not made from any pose, so none can have changed under them.
        if report.get("stale") and if_changed == "stop":
            show_now(shown)
            raise ReinsError(
                "The incoming pose is not the one that was edited. Press Use incoming or Keep edits on Edit Pose, "
                "or set its `if_changed`."
            )
        frames = [one.keeping(body, hands, face) for one in frames]
        return io.NodeOutput(to_keypoints(frames), draw_poses(frames, style), ui=shown)


NODES: list[type[io.ComfyNode]] = [ReinsEditPose]
