"""The nodes that find, load, draw and save poses."""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io, ui
from pydantic_core import to_json  # the host installs it; six times as quick as json on floats
from torch import Tensor

from ..annotators.catalog import find, kind_of
from ..annotators.pose.parse import parse_poses, read_poses
from ..annotators.pose.skeleton import to_keypoints
from ..host.annotating import HostRunner
from ..limits import MAX_SIDE
from .hints import hint_inputs, method_input, number, switch
from .previews import preview

Pose = io.Custom("POSE_KEYPOINT")
CATEGORY = "Reins/pose"


def keypoints_input() -> io.Input:
    return Pose.Input("keypoints", tooltip="Poses from Reins, ComfyUI's SDPose or comfyui_controlnet_aux.")


def keypoints_output() -> io.Output:
    return Pose.Output("keypoints", tooltip="Every frame's people, in pixels, as OpenPose lists them.")


def hint_output() -> io.Output:
    return io.Image.Output("hint", tooltip="The skeletons on black. A frame with nobody in it is all black.")


def drawing_inputs() -> list[io.Input]:
    style = io.Combo.Input(
        "style",
        ["openpose", "thin", "xinsir"],
        default="openpose",
        optional=True,
        advanced=True,
        tooltip="openpose: the lines of a 512 px hint, widened in step with a larger canvas.\n"
        "thin: those lines at any size.\nxinsir: the thick limbs that xinsir's SDXL models were trained on.",
    )
    return [
        switch("body", True, "Include the body's 18 joints."),
        switch("hands", True, "Include the fingers. Turn off for T2I's pose adapter, which never saw them."),
        switch("face", True, "Include the face's outline and features. Turn off to leave the face free."),
        style,
    ]


def size_inputs(tooltip: str) -> list[io.Input]:
    return [number(side, 0, 0, MAX_SIDE, 1, tooltip.format(side=side)) for side in ("width", "height")]


class ReinsPose(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsPose",
            display_name="Pose (Reins)",
            category=CATEGORY,
            description="Finds the people in a picture and draws their skeletons, for pose control models.",
            search_aliases=["preprocessor", "annotator", "openpose", "dwpose", "pose estimation", "skeleton"],
            inputs=hint_inputs(method_input("pose"), *drawing_inputs()),
            outputs=[hint_output(), keypoints_output()],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls, image: Tensor, method: str = "dwpose", style: str = "openpose", resolution: int = 0, **parts: bool
    ) -> io.NodeOutput:
        from ..annotators.annotator import Job
        from ..annotators.pose.draw import draw_poses

        frames = find(kind_of("pose", method)).frames(Job(image, HostRunner(), resolution), **parts)
        hints = draw_poses(frames, style)
        return io.NodeOutput(hints, to_keypoints(frames), ui=preview(hints))


class ReinsLoadPose(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsLoadPose",
            display_name="Load Pose (Reins)",
            category=CATEGORY,
            description="Reads poses from JSON: COCO-17, COCO-18 or BODY_25; one frame, a list, or a collection.",
            search_aliases=["openpose json", "import pose", "keypoints", "coco", "body_25"],
            inputs=[
                io.String.Input("pose_json", multiline=True, tooltip="The content of a pose file."),
                *size_inputs("The canvas's {side}, for a file that names none. 0 is 512, or enough to hold the pose."),
            ],
            outputs=[keypoints_output()],
        )

    @classmethod
    def execute(cls, pose_json: str, width: int = 0, height: int = 0) -> io.NodeOutput:
        return io.NodeOutput(to_keypoints(parse_poses(pose_json, width, height)))


class ReinsDrawPose(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsDrawPose",
            display_name="Draw Pose (Reins)",
            category=CATEGORY,
            description="Draws keypoints as the coloured skeletons that pose control models read.",
            search_aliases=["render pose", "openpose", "keypoints to image", "skeleton"],
            inputs=[
                keypoints_input(),
                *drawing_inputs(),
                *size_inputs("The picture's {side}. 0 follows the pose's canvas. The pose keeps its proportions."),
            ],
            outputs=[hint_output()],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls, keypoints: Any, body: bool = True, hands: bool = True, face: bool = True, **drawing: Any
    ) -> io.NodeOutput:
        from ..annotators.pose.draw import draw_poses

        hints = draw_poses([frame.keeping(body, hands, face) for frame in read_poses(keypoints)], **drawing)
        return io.NodeOutput(hints, ui=preview(hints))


class ReinsSavePose(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        prefix = "The file's name in the output folder, before its number. It may start with a subfolder."
        return io.Schema(
            node_id="ReinsSavePose",
            display_name="Save Pose (Reins)",
            category=CATEGORY,
            description="Saves keypoints as OpenPose JSON: one frame as an object, several as a list of them.",
            search_aliases=["export pose", "openpose json", "save keypoints"],
            inputs=[
                keypoints_input(),
                io.String.Input("filename_prefix", default="poses/pose", optional=True, tooltip=prefix),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, keypoints: Any, filename_prefix: str = "poses/pose") -> io.NodeOutput:
        frames = [{"version": 1.3, **frame} for frame in to_keypoints(read_poses(keypoints))]
        # The host refuses a prefix that leads out of the output folder.
        folder, stem, counter, subfolder, _ = folder_paths.get_save_image_path(
            filename_prefix, folder_paths.get_output_directory(), frames[0]["canvas_width"], frames[0]["canvas_height"]
        )
        name = f"{stem}_{counter:05}_.json"
        Path(folder, name).write_bytes(to_json(frames if len(frames) > 1 else frames[0]))
        return io.NodeOutput(ui={"files": [ui.SavedResult(name, subfolder, io.FolderType.output)]})


NODES: list[type[io.ComfyNode]] = [ReinsPose, ReinsLoadPose, ReinsDrawPose, ReinsSavePose]
