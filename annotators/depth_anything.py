"""Depth Anything V2 (arXiv 2406.09414): transformers' network, loaded from the authors' files, which people have."""

import re
from functools import partial

from torch import Tensor, nn

from .annotator import Annotator
from .depth import Depth, enlarge, predict
from .frames import Array, imagenet, scaled_size, size_of
from .pretrained import Wrapped, load_model, resized
from .runner import Network
from .weights import HubFile, Tensors

TRAINED_SIDE = 518
PATCH = 14

# The authors' names to those of transformers' checkpoints, applied in order.
RENAMES = (
    (r"^pretrained\.(cls_token|mask_token)", r"backbone.embeddings.\1"),
    (r"^pretrained\.pos_embed", "backbone.embeddings.position_embeddings"),
    (r"^pretrained\.patch_embed\.proj", "backbone.embeddings.patch_embeddings.projection"),
    (r"^pretrained\.norm", "backbone.layernorm"),
    (r"^pretrained\.blocks", "backbone.encoder.layer"),
    (r"\.attn\.proj", ".attention.output.dense"),
    (r"\.ls(\d)\.gamma", r".layer_scale\1.lambda1"),
    (r"^depth_head\.projects\.(\d)", r"neck.reassemble_stage.layers.\1.projection"),
    (r"^depth_head\.resize_layers\.(\d)", r"neck.reassemble_stage.layers.\1.resize"),
    *((rf"^depth_head\.scratch\.layer{n + 1}_rn", f"neck.convs.{n}") for n in range(4)),
    *((rf"^depth_head\.scratch\.refinenet{4 - n}", f"neck.fusion_stage.layers.{n}") for n in range(4)),
    (r"\.out_conv", ".projection"),
    (r"\.resConfUnit(\d)\.conv", r".residual_layer\1.convolution"),
    (r"^depth_head\.scratch\.output_conv1", "head.conv1"),
    (r"^depth_head\.scratch\.output_conv2\.0", "head.conv2"),
    (r"^depth_head\.scratch\.output_conv2\.2", "head.conv3"),
)


def rename(tensors: Tensors) -> Tensors:
    renamed = {}
    for name, tensor in tensors.items():
        for old, new in RENAMES:
            name = re.sub(old, new, name)
        if ".attn.qkv" in name:
            for part, third in zip(("query", "key", "value"), tensor.chunk(3), strict=True):
                renamed[name.replace(".attn.qkv", f".attention.attention.{part}")] = third
        else:
            renamed[name] = tensor
    return renamed


def build(taps: list[int], tensors: Tensors) -> nn.Module:
    """`taps` are the layers that the head reads. The widths come from the shapes."""
    width = tensors["pretrained.cls_token"].shape[-1]
    necks = [tensors[f"depth_head.scratch.layer{n}_rn.weight"].shape for n in (1, 2, 3, 4)]
    config = {
        "backbone_config": {
            "model_type": "dinov2",
            "hidden_size": width,
            "num_attention_heads": width // 64,
            "num_hidden_layers": taps[-1],
            "out_indices": taps,
            "image_size": TRAINED_SIDE,
            "patch_size": PATCH,
            "reshape_hidden_states": False,
        },
        "reassemble_hidden_size": width,
        "neck_hidden_sizes": [shape[1] for shape in necks],
        "fusion_hidden_size": necks[0][0],
    }
    return Wrapped(load_model("DepthAnythingForDepthEstimation", config, rename(tensors)), predict)


def prepare(picture: Array, resolution: int) -> Tensor:
    return imagenet(resized(picture, scaled_size(size_of(picture), resolution or TRAINED_SIDE, PATCH), "bicubic"))


def depth_anything(size: str, taps: list[int]) -> Depth:
    file = HubFile(f"depth-anything/Depth-Anything-V2-{size}", f"depth_anything_v2_vit{size[0].lower()}.pth")
    return Depth(Annotator(prepare, Network((file,), partial(build, taps), max_pixels=2**22), enlarge))


SMALL = depth_anything("Small", [3, 6, 9, 12])
LARGE = depth_anything("Large", [5, 12, 18, 24])
