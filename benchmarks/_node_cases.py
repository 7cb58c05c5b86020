"""The graphs of `bench nodes`. No feature was tuned on these sizes."""

import json
from typing import Any, NamedTuple

from ..annotators.frames import PLAIN_SIDE
from ..harness.server import Graph, node


class Size(NamedTuple):
    name: str
    picture: tuple[int, int]  # width, height
    frames: int
    poses: int  # frames of a pose video
    image: tuple[int, int]  # what is sampled
    batch: int
    control: str


SMALL = Size("small", (424, 312), 1, 1, (152, 104), 1, "random_adapter.safetensors")
LARGE = Size("large", (2200, 1464), 2, 120, (280, 216), 4, "random_SDXL.safetensors")


class Case(NamedTuple):
    ours: Graph
    theirs: Graph | None = None

    @property
    def peer(self) -> str:
        return f"`{next(iter(self.theirs.values()))['class_type']}`" if self.theirs else "none"


def pose_text(frames: int) -> str:
    def points(count: int, x: int, y: int, reach: int) -> list[float]:
        return [v for i in range(count) for v in (x + i * 37 % reach, y + i * 53 % reach, 1)]

    parts = {"pose": (18, 40, 300), "face": (70, 30, 40), "hand_left": (21, 200, 50), "hand_right": (21, 300, 50)}
    people = [{f"{k}_keypoints_2d": points(n, x, y, reach) for k, (n, y, reach) in parts.items()} for x in (40, 350)]
    return json.dumps([{"canvas_width": 680, "canvas_height": 384, "people": people}] * frames)


def inputs(size: Size) -> Graph:
    """These are not timed, and run only where a timed node needs them."""
    return {
        "file": node("LoadImage", image=f"{size.name}.png"),
        "picture": node("RepeatImageBatch", image=["file", 0], amount=size.frames),
        "edges": node("ReinsCanny", image=["picture", 0]),
        "other edges": node("ReinsCanny", image=["picture", 0], low=50),
        "pose": node("ReinsLoadPose", pose_json=pose_text(size.poses)),
        "model": node("ReinsDemoModel"),
        "positive": node("CLIPTextEncode", clip=["model", 1], text="red on navy"),
        "negative": node("CLIPTextEncode", clip=["model", 1], text=""),
        "latent": node("EmptyLatentImage", width=size.image[0], height=size.image[1], batch_size=size.batch),
        "canvas": node("EmptyLatentImage", width=size.image[0] * 2, height=size.image[1] * 2, batch_size=1),
        "ours": node("ReinsLoadControl", control_net_name="demo_controlnet.safetensors"),
        "theirs": node("ControlNetLoader", control_net_name="demo_controlnet.safetensors"),
        "our adapter": node("ReinsLoadControl", control_net_name="random_adapter.safetensors"),
        "their adapter": node("ControlNetLoader", control_net_name="random_adapter.safetensors"),
        "sd": node("CheckpointLoaderSimple", ckpt_name="random_checkpoint.safetensors"),
        "sd text": node("CLIPTextEncode", clip=["sd", 1], text=""),
        "full": node("ReinsLoadControl", control_net_name=size.control),
        "hints": node("ReinsFitHint", image=["edges", 0], width=size.image[0], height=size.image[1]),
        "batch of hints": node("RepeatImageBatch", image=["hints", 0], amount=size.batch // size.frames),
    }


def _control(control: str, hint: str = "edges") -> dict[str, Any]:
    return {"control_net": [control, 0], "image": [hint, 0], "strength": 0.8, "start_percent": 0.0, "end_percent": 1.0}


def _sides(source: str | None = None) -> dict[str, Any]:
    return {side: [source, i] if source else [side, 0] for i, side in enumerate(("positive", "negative"))}


def _sampled(graph: Graph, model: str = "model", latent: str = "latent", steps: int = 6) -> Graph:
    """A control does its work in the sampler, so that is timed with it."""
    settings = {"seed": 0, "steps": steps, "cfg": 2.0, "sampler_name": "euler", "scheduler": "normal", "denoise": 1.0}
    return graph | {
        "sampler": node("KSampler", model=[model, 0], latent_image=[latent, 0], **_sides("apply"), **settings)
    }


def _one(class_type: str, **given: Any) -> Graph:
    return {"node": node(class_type, **given)}


def _controls(size: Size) -> dict[str, Case]:
    def apply(class_type: str, control: str, after: str | None = None, hint: str = "edges") -> dict[str, Any]:
        return node(class_type, **_sides(after), **_control(control, hint))

    def adapted(class_type: str, control: str) -> Graph:
        """One step of a full-size model: the host cannot open the demo's adapter."""
        text = ["sd text", 0]
        return _sampled({"apply": node(class_type, positive=text, negative=text, **_control(control))}, "sd", steps=1)

    ours, theirs = "ReinsApplyControl", "ControlNetApplyAdvanced"
    units = {hint: node("ReinsControl", **_control("ours", hint)) for hint in ("edges", "other edges")}
    stack = {f"unit {i}": unit for i, unit in enumerate(units.values())}
    stack["apply"] = node("ReinsApplyStack", **_sides(), **{f"controls.control{i}": [f"unit {i}", 0] for i in (0, 1)})
    chain = {"first": apply(theirs, "theirs"), "apply": apply(theirs, "theirs", "first", "other edges")}
    tiling = {"tile_width": 128, "tile_height": 128, "tile_overlap": 32, "tile_batch_size": 4}
    our_tiles = {"tiled": node("ReinsTiledSampling", model=["model", 0], tile_size=128, overlap=32)}
    their_tiles = {"tiled": node("TiledDiffusion", model=["model", 0], method="Mixture of Diffusers", **tiling)}
    data = {
        "latents": ["latent", 0],
        "hints": ["batch of hints", 0],
        "positive": ["positive", 0],
        "empty": ["negative", 0],
    }
    return {
        "Load Control": Case(
            *(_one(kind, control_net_name=size.control) for kind in ("ReinsLoadControl", "ControlNetLoader"))
        ),
        "Apply Control, ControlNet": Case(
            _sampled({"apply": apply(ours, "ours")}), _sampled({"apply": apply(theirs, "theirs")})
        ),
        "Apply Control, adapter": Case(adapted(ours, "our adapter"), adapted(theirs, "their adapter")),
        "Control, Apply Control Stack": Case(_sampled(stack), _sampled(chain)),
        "Tiled Sampling": Case(
            _sampled(our_tiles | {"apply": apply(ours, "ours")}, "tiled", "canvas"),
            _sampled(their_tiles | {"apply": apply(theirs, "theirs")}, "tiled", "canvas"),
        ),
        "Transfer Control": Case(
            _one("ReinsTransferControl", control_net=["ours", 0], source_model=["model", 0], target_model=["model", 0])
        ),
        "Save Control": Case(_one("ReinsSaveControl", control_net=["full", 0], filename_prefix="control")),
        "Train Control": Case(_one("ReinsTrainControl", model=["model", 0], steps=4, batch_size=size.batch, **data)),
    }


def _hints(size: Size) -> dict[str, Case]:
    def pair(ours: str, method: str, theirs: str, resolution: int = 512, **settings: Any) -> Case:
        """The peer detects at the size that Reins does. Its hint stays at that size; Reins's has the picture's."""
        chosen = {"kind" if ours == "Hint" else "method": method} if method else {}
        return Case(
            _one(f"Reins{ours}", image=["picture", 0], **chosen),
            _one(theirs, image=["picture", 0], resolution=resolution, **settings),
        )

    plain = min(*size.picture, PLAIN_SIDE)
    scripts = {"bbox_detector": "yolox_l.torchscript.pt", "pose_estimator": "dw-ll_ucoco_384_bs5.torchscript.pt"}
    return {
        "Hint": pair("Hint", "canny", "AIO_Preprocessor", plain, preprocessor="CannyEdgePreprocessor"),
        "Canny": pair("Canny", "", "CannyEdgePreprocessor", plain),
        "Canny, beside the host's": Case(
            _one("ReinsCanny", image=["picture", 0]),
            _one("Canny", image=["picture", 0], low_threshold=0.4, high_threshold=0.8),
        ),
        "Soft Edge, `hed`": pair("SoftEdge", "hed", "HEDPreprocessor", safe="disable"),
        "Soft Edge, `pidinet`": pair("SoftEdge", "pidinet", "PiDiNetPreprocessor", safe="disable"),
        "Soft Edge, `teed`": pair("SoftEdge", "teed", "TEEDPreprocessor"),
        "Scribble, `hed`": pair("Scribble", "hed", "FakeScribblePreprocessor", safe="disable"),
        "Scribble, `xdog`": pair("Scribble", "xdog", "Scribble_XDoG_Preprocessor", plain),
        "Scribble, `drawing`": pair("Scribble", "drawing", "ScribblePreprocessor", plain),
        "Lineart, `realistic`": pair("Lineart", "realistic", "LineArtPreprocessor", coarse="disable"),
        "Lineart, `anime`": pair("Lineart", "anime", "AnimeLineArtPreprocessor"),
        "Lineart, `standard`": pair("Lineart", "standard", "LineartStandardPreprocessor", plain),
        "Straight Lines": pair("StraightLines", "", "M-LSDPreprocessor", score_threshold=0.1, dist_threshold=0.1),
        "Depth, `depth_anything_v2`": pair(
            "Depth", "depth_anything_v2", "DepthAnythingV2Preprocessor", 518, ckpt_name="depth_anything_v2_vits.pth"
        ),
        "Depth, `midas`": pair("Depth", "midas", "MiDaS-DepthMapPreprocessor", 384),
        "Depth, `zoe`": pair("Depth", "zoe", "Zoe-DepthMapPreprocessor", 384),
        "Normals": pair("Normals", "bae", "BAE-NormalMapPreprocessor"),
        "Segmentation": Case(_one("ReinsSegmentation", image=["picture", 0])),
        "Pose, `dwpose`": pair("Pose", "dwpose", "DWPreprocessor", 512, **scripts),
        "Pose, `openpose`": pair("Pose", "openpose", "OpenposePreprocessor"),
        "Shuffle": pair("Shuffle", "", "ShufflePreprocessor", plain, seed=1),
        "Tile": Case(
            _one("ReinsTile", image=["picture", 0], downscale=8),
            _one("TilePreprocessor", image=["picture", 0], pyrUp_iters=3, resolution=min(size.picture)),
        ),
        "Color Grid": pair("ColorGrid", "", "ColorPreprocessor", plain),
    }


def _pictures_and_poses(size: Size) -> dict[str, Case]:
    def fitted(hint: str) -> Case:
        theirs = {"image_gen_width": 1016, "image_gen_height": 760, "resize_mode": "Crop and Resize"}
        return Case(
            _one("ReinsFitHint", image=[hint, 0], width=1016, height=760),
            _one("HintImageEnchance", hint_image=[hint, 0], **theirs),
        )

    drawn: dict[str, Any] = {f"draw_{part}": True for part in ("body", "hands", "face", "head")} | {"draw_feet": False}
    drawn |= {"stick_width": 4, "face_point_size": 3, "score_threshold": 0.3}
    return {
        "Fit Hint, photograph": fitted("picture"),
        "Fit Hint, edges": fitted("edges"),
        "Score Control": Case(
            _one("ReinsScoreControl", hint=["edges", 0], result=["other edges", 0], metric="edge_f1")
        ),
        "Load Pose": Case(_one("ReinsLoadPose", pose_json=pose_text(size.poses))),
        "Edit Pose": Case(_one("ReinsEditPose", keypoints=["pose", 0], background=["picture", 0])),
        "Draw Pose": Case(
            _one("ReinsDrawPose", keypoints=["pose", 0]), _one("SDPoseDrawKeypoints", keypoints=["pose", 0], **drawn)
        ),
        "Save Pose": Case(
            _one("ReinsSavePose", keypoints=["pose", 0]),
            _one("SavePoseKpsAsJsonFile", pose_kps=["pose", 0], filename_prefix="pose"),
        ),
    }


def cases(size: Size) -> dict[str, Case]:
    return _controls(size) | _hints(size) | _pictures_and_poses(size)
