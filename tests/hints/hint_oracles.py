"""The reference implementations, and seeded weights that they and Reins both load. The benchmark uses them too.

`save(folder, full)` writes a method's files as the hub lays them out. `load(folder)` returns the reference as a
function from (RGB bytes, short side) to RGB bytes. Without `full`, the transformers networks are narrow.
"""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import torch
import transformers
from PIL import Image
from skimage import data
from torch import nn
from torch.nn import functional

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import controlnet_aux as aux
    from controlnet_aux.normalbae.nets.NNET import NNET
    from controlnet_aux.open_pose.face import FaceNet
    from controlnet_aux.open_pose.model import bodypose_model, handpose_model

ANNOTATORS = "lllyasviel/Annotators"
TEED_FOLDER = "bdsqlsz/qinglong_controlnet-lllite/Annotators"
DEPTH_ANYTHING = "depth-anything/Depth-Anything-V2-Small"
MIDAS, ZOE, UPERNET = "Intel/dpt-hybrid-midas", "Intel/zoedepth-nyu-kitti", "openmmlab/upernet-convnext-small"
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def photo(height, width, name="astronaut"):
    return cv2.resize(getattr(data, name)(), (width, height), interpolation=cv2.INTER_AREA)


def as_images(*photos):
    return torch.from_numpy(np.stack(photos)) / 255


@torch.no_grad()
def lively(make, side=64, channels=3, scale=1, offset=0):
    """A seeded network in which each layer is rescaled to a spread of 1 on a photograph, so nothing fades out."""
    torch.manual_seed(0)
    network = make().eval()
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point() and (tensor.ndim == 1 or tensor.std() == 0):
            tensor += (torch.rand_like(tensor) - 0.5) * (40 if name == "norm" else 0.2)
        if name.endswith(".bn3.weight"):
            tensor *= 0.1  # or EfficientNet's 39 random blocks amplify rounding until nothing can be compared

    def rescale(layer, _, output):
        spread = output.std()
        for parameter in layer.parameters():
            parameter /= spread
        return output / spread

    kinds = ("Conv1d", "Conv2d", "ConvTranspose2d", "Linear")
    layers = [layer for layer in network.modules() if type(layer).__name__ in kinds]
    hooks = [layer.register_forward_hook(rescale) for layer in layers]
    network(as_images(photo(side, side)).movedim(3, 1)[:, [0, 1, 2, 0][:channels]].contiguous() * scale + offset)
    for hook in hooks:
        hook.remove()
    return network


def write(content, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(content, path)


def saver(name, make, under=None, prefix="", repo=ANNOTATORS, **sample):
    def save(folder, full=False):
        if not (folder / repo / name).exists():
            state = {prefix + key: tensor for key, tensor in lively(make, **sample).state_dict().items()}
            write({under: state} if under else state, folder / repo / name)

    return save


save_hed = saver("ControlNetHED.pth", aux.hed.ControlNetHED_Apache2, scale=255)
save_pidinet = saver("table5_pidinet.pth", aux.pidi.pidinet, "state_dict", "module.")
save_teed = saver("7_model.pth", aux.teed.TED, repo=TEED_FOLDER, scale=255)
save_mlsd = saver("mlsd_large_512_fp32.pth", aux.mlsd.MobileV2_MLSD_Large, channels=4)
bae_settings = SimpleNamespace(architecture="BN", sampling_ratio=0.4, importance_ratio=0.7)
save_bae = saver("scannet.pt", partial(NNET, bae_settings), "model", "module.", side=128, scale=4.4, offset=-2)
anime_network = partial(aux.lineart_anime.UnetGenerator, 3, 1, 8, norm_layer=nn.InstanceNorm2d)
save_anime = saver("netG.pth", anime_network, prefix="module.", side=256)


def save_lineart(folder, full=False):
    for name, side in (("sk_model.pth", 64), ("sk_model2.pth", 16)):
        saver(name, partial(aux.lineart.Generator, 3, 1, 3), side=side)(folder)


def save_openpose(folder, full=False):
    for name, make in (("body_pose_model", bodypose_model), ("hand_pose_model", handpose_model), ("facenet", FaceNet)):
        state = {".".join(key.split(".")[-2:]): tensor for key, tensor in lively(make).state_dict().items()}
        if full and name == "body_pose_model":
            # Noise has thousands of peaks, which no photograph has and the reference would take minutes to pair.
            state["Mconv7_stage6_L2.weight"] *= 0.001
            state["Mconv7_stage6_L2.bias"] *= 0
        write(state, folder / ANNOTATORS / f"{name}.pth")


class Yolox(nn.Module):
    """Sees the same overlapping people and one dog in any picture that is not black."""

    def __init__(self):
        super().__init__()
        anchors = torch.full((1, 8400, 85), 0.01)
        for anchor, size, likely, kind in (
            (1620, 3.2, 0.9, 0),
            (1621, 3.2, 0.8, 0),
            (7030, 2.6, 0.7, 0),
            (8165, 1.5, 0.5, 0),
            (8210, 2, 0.9, 16),
            (50, 2, 0.2, 0),
        ):
            anchors[0, anchor, :5] = torch.tensor([0.3, 0.6, size - 0.5 * (anchor % 3 == 0), size, likely])
            anchors[0, anchor, 5 + kind] = 0.95
        self.anchors = nn.Parameter(anchors)

    def forward(self, x):
        colour = (x.view(3, -1).mean(1) * torch.tensor([1.0, 0, -1])).sum() / 500
        return self.anchors * x[0, :, :99, :99].max().clamp(max=1) * (1 + colour)


class RtmPose(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.across, self.down = nn.Linear(144, 133), nn.Linear(144, 133)

    def forward(self, x):
        seen = functional.adaptive_avg_pool2d(x, (8, 6)).reshape(5, 144)
        places = [(self.across(seen).sigmoid() * 576, 576), (self.down(seen).sigmoid() * 768, 768)]
        sure = torch.where(torch.arange(133) % 7 == 2, 0.2, 0.8)[:, None]
        return tuple(sure * torch.exp(-(((torch.arange(bins) - at[..., None]) / 9) ** 2)) for at, bins in places)


def save_dwpose(folder, full=False):
    """Small stand-ins at any size: no package holds these networks."""
    for module, shape, name in (
        (Yolox(), (1, 3, 640, 640), "yolox-onnx/yolox_l"),
        (RtmPose(), (5, 3, 384, 288), "DWPose-TorchScript-BatchSize5/dw-ll_ucoco_384_bs5"),
    ):
        (path := folder / "hr16" / f"{name}.torchscript.pt").parent.mkdir(parents=True, exist_ok=True)
        torch.jit.trace(module, torch.ones(shape)).save(path)


def from_aux(detector, repo=ANNOTATORS, files=(), **options):
    def load(folder):
        run = detector.from_pretrained(folder / repo, *files) if repo else detector()
        sized = detector not in (aux.TEEDdetector, aux.LineartStandardDetector)
        return lambda picture, side: run(
            picture,
            detect_resolution=side,
            output_type="np",
            **options,
            **({"image_resolution": side} if sized else {}),
        )

    return load


def vit(width, layers, **more):
    return {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": width // 64, **more}


def save_model(model, folder, file):
    """As the hub holds it: with the tensor names of transformers' checkpoints, not those of its modules."""
    from safetensors.torch import load_file

    model.save_pretrained(folder)
    state = load_file(folder / "model.safetensors")
    if file:
        write(state, folder / file)
    return state


def save_depth_anything(folder, full=False):
    width, necks, fusion = (384, [48, 96, 192, 384], 64) if full else (64, [8, 16, 24, 32], 64)
    backbone = vit(width, 12, model_type="dinov2", image_size=518, patch_size=14, out_indices=[3, 6, 9, 12])
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone | {"reshape_hidden_states": False},
        reassemble_hidden_size=width,
        neck_hidden_sizes=necks,
        fusion_hidden_size=fusion,
    )
    model = lively(partial(transformers.DepthAnythingForDepthEstimation, config), side=70)
    model.head.conv3.weight.data.abs_()  # or, with some releases' initialisation, the last ReLU leaves nothing
    state, authors = save_model(model, folder / DEPTH_ANYTHING, None), {}
    names = [
        "backbone.encoder.layer>pretrained.blocks",
        "backbone.layernorm>pretrained.norm",
        "backbone.embeddings>pretrained",
        "position_embeddings>pos_embed",
        "patch_embeddings.projection>patch_embed.proj",
        "attention.output.dense>attn.proj",
        "attention.attention.query>attn.qkv",
        "layer_scale>ls",
        "lambda1>gamma",
        "neck.reassemble_stage.layers.(\\d).projection>depth_head.projects.\\1",
        "neck.reassemble_stage.layers.(\\d).resize>depth_head.resize_layers.\\1",
        "residual_layer(\\d).convolution>resConfUnit\\1.conv",
        "projection>out_conv",
        "^head.conv1>depth_head.scratch.output_conv1",
        "^head.conv2>depth_head.scratch.output_conv2.0",
        "^head.conv3>depth_head.scratch.output_conv2.2",
    ]
    names += [f"neck.convs.{n}>depth_head.scratch.layer{n + 1}_rn" for n in range(4)]
    names += [f"neck.fusion_stage.layers.{n}>depth_head.scratch.refinenet{4 - n}" for n in range(4)]
    for name, tensor in state.items():
        if ".query." in name:
            tensor = torch.cat([state[name.replace("query", part)] for part in ("query", "key", "value")])
        if ".key." not in name and ".value." not in name:
            for rule in names:
                name = re.sub(*rule.split(">"), name)
            authors[name] = tensor
    write(authors, folder / DEPTH_ANYTHING / "depth_anything_v2_vits.pth")


def save_midas(folder, full=False):
    width, depths, layers = (768, [3, 4, 9], 12) if full else (64, [1, 1, 1], 4)
    backbone = {"model_type": "bit", "global_padding": "same", "layer_type": "bottleneck", "depths": depths}
    backbone |= {"out_features": ["stage1", "stage2", "stage3"], "embedding_dynamic_padding": True}
    config = transformers.DPTConfig(
        **vit(width, layers, intermediate_size=4 * width),
        is_hybrid=True,
        backbone_config=backbone,
        backbone_out_indices=[layers * n // 4 - 1 for n in (1, 2, 3, 4)],
        neck_hidden_sizes=[256, 512, width, width],
        reassemble_factors=[1, 1, 1, 0.5],
        fusion_hidden_size=256 if full else 32,
    )
    save_model(lively(partial(transformers.DPTForDepthEstimation, config), 384), folder / MIDAS, "pytorch_model.bin")


def save_zoe(folder, full=False):
    width, layers, fusion = (1024, 24, 256) if full else (64, 4, 32)
    backbone = vit(width, layers, model_type="beit", image_size=384, intermediate_size=4 * width)
    backbone |= {"use_relative_position_bias": True, "reshape_hidden_states": False}
    config = transformers.ZoeDepthConfig(
        backbone_config=backbone | {"out_indices": [layers * n // 4 for n in (1, 2, 3, 4)]},
        neck_hidden_sizes=[width // 4, width // 2, width, width],
        fusion_hidden_size=fusion,
        bottleneck_features=fusion,
        bin_configurations=[
            {"name": name, "n_bins": 64, "min_depth": 1e-3, "max_depth": far}
            for name, far in (("nyu", 10), ("kitti", 80))
        ],
        num_patch_transformer_layers=4,
        patch_transformer_hidden_size=128,
        patch_transformer_intermediate_size=1024,
        patch_transformer_num_attention_heads=4,
    )
    save_model(lively(partial(transformers.ZoeDepthForDepthEstimation, config)), folder / ZOE, None)


def save_upernet(folder, full=False):
    depths, widths = ([3, 3, 27, 3], [96, 192, 384, 768]) if full else ([1, 1, 1, 1], [16, 32, 48, 64])
    backbone = {"model_type": "convnext", "depths": depths, "hidden_sizes": widths, "out_indices": [1, 2, 3, 4]}
    config = transformers.UperNetConfig(
        backbone_config=backbone, hidden_size=512 if full else 64, auxiliary_in_channels=widths[2], num_labels=150
    )
    model = lively(partial(transformers.UperNetForSemanticSegmentation, config))
    save_model(model, folder / UPERNET, "pytorch_model.bin")


def from_pipeline(task, repo, processor, size, finish):
    """`size(height, width, side)` tells the pipeline to detect at the size that Reins does."""

    def load(folder):
        pipeline = transformers.pipeline(task, str(folder / repo), image_processor=processor(), device="cpu")

        def run(picture, side):
            height, width = size(*picture.shape[:2], side)
            pipeline.image_processor = processor(size={"height": height, "width": width})
            hint = finish(pipeline(Image.fromarray(picture)))
            return np.dstack([hint] * 3) if hint.ndim == 2 else hint

        return run

    return load


def short_side(multiple, margin=lambda side: 0):
    def size(height, width, side):
        height, width = height + 2 * margin(height), width + 2 * margin(width)
        return [round(length * side / min(height, width) / multiple) * multiple for length in (height, width)]

    return size


def grey(result):
    return np.array(result["depth"])


def zoe_grey(result):
    depth = result["predicted_depth"].numpy()
    near, far = np.percentile(depth, 2), np.percentile(depth, 85)
    return (255 * (far - depth) / (far - near)).clip(0, 255).astype(np.uint8)


def painted(segments):
    hint = np.zeros((*segments[0]["mask"].size[::-1], 3), np.uint8)
    for segment in segments:
        hint[np.array(segment["mask"]) > 0] = aux.util.ade_palette()[int(segment["label"].removeprefix("LABEL_"))]
    return hint


def load_depth_normals(folder):
    """controlnet-aux's normals, on the pipeline's depth."""
    pipeline = transformers.pipeline(
        "depth-estimation", str(folder / MIDAS), image_processor=transformers.DPTImageProcessor(), device="cpu"
    )

    def run(picture, side):
        network = nn.Linear(1, 1)
        network.forward = lambda _: pipeline(Image.fromarray(picture))["predicted_depth"][None]
        return aux.MidasDetector(network)(picture, depth_and_normal=True, output_type="np")[1]

    return run


@dataclass(frozen=True)
class Oracle:
    load: Callable
    save: Callable = lambda folder, full=False: None
    side: int = 512  # the method's default


depth = partial(from_pipeline, "depth-estimation")
zoe_processor = partial(transformers.ZoeDepthImageProcessor, keep_aspect_ratio=False, ensure_multiple_of=32)
upernet_processor = transformers.SegformerImageProcessor
ORACLES = {
    "canny": Oracle(from_aux(aux.CannyDetector, None)),
    "lineart_standard": Oracle(from_aux(aux.LineartStandardDetector, None)),
    "shuffle": Oracle(from_aux(aux.ContentShuffleDetector, None)),
    "soft_edge": Oracle(from_aux(aux.HEDdetector), save_hed),
    "soft_edge_pidinet": Oracle(from_aux(aux.PidiNetDetector), save_pidinet),
    "soft_edge_teed": Oracle(from_aux(aux.TEEDdetector, TEED_FOLDER, ["7_model.pth"]), save_teed),
    "scribble": Oracle(from_aux(aux.HEDdetector, scribble=True), save_hed),
    "scribble_pidinet": Oracle(from_aux(aux.PidiNetDetector, scribble=True), save_pidinet),
    "lineart": Oracle(from_aux(aux.LineartDetector), save_lineart),
    "lineart_coarse": Oracle(from_aux(aux.LineartDetector, coarse=True), save_lineart),
    "lineart_anime": Oracle(from_aux(aux.LineartAnimeDetector), save_anime),
    "straight_lines": Oracle(from_aux(aux.MLSDdetector), save_mlsd),
    "normals": Oracle(from_aux(aux.NormalBaeDetector), save_bae),
    "normals_from_depth": Oracle(load_depth_normals, save_midas, 0),
    "depth": Oracle(
        depth(DEPTH_ANYTHING, partial(transformers.DPTImageProcessor, **IMAGENET), short_side(14), grey),
        save_depth_anything,
        518,
    ),
    "depth_midas": Oracle(depth(MIDAS, transformers.DPTImageProcessor, lambda *_: (384, 384), grey), save_midas, 384),
    "depth_zoe": Oracle(
        depth(ZOE, zoe_processor, short_side(32, lambda side: int(3 * np.sqrt(side / 2))), zoe_grey), save_zoe, 384
    ),
    "segmentation": Oracle(
        from_pipeline("image-segmentation", UPERNET, upernet_processor, short_side(32), painted), save_upernet
    ),
    "pose_openpose": Oracle(from_aux(aux.OpenposeDetector), save_openpose),
}


def save_full(folder, kinds=ORACLES):
    """Full-size networks for the benchmarks, each written once."""
    folder.mkdir(parents=True, exist_ok=True)
    for kind in kinds:
        if not (done := folder / f"{kind}.saved").exists():
            ORACLES[kind].save(folder, full=True)
            done.touch()


def save_for_aux_pack(folder):
    """comfyui_controlnet_aux also reads the transformers networks' processors."""
    save_full(folder)
    save_dwpose(folder)
    transformers.DPTImageProcessor().save_pretrained(folder / MIDAS)
    transformers.ZoeDepthImageProcessor().save_pretrained(folder / ZOE)
