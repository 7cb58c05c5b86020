"""Infer a network's config from its tensors' names and shapes. A tensor that is needed and absent is a KeyError."""

from collections.abc import Mapping

from torch import Tensor

from ..models.config import AdapterConfig, Config, ControlNetConfig
from .naming import count

Shapes = Mapping[str, tuple[int, ...]]


def controlnet_config(shapes: Shapes) -> ControlNetConfig:
    width, latent_channels = shapes["input_blocks.0.0.weight"][:2]
    widths = [width]
    depths: list[list[int]] = [[]]
    for stage in range(1, max(count(shapes, "input_blocks."), count(shapes, "zero_convs."))):
        block = f"input_blocks.{stage}."
        if f"{block}0.op.weight" in shapes or f"{block}0.op.bias" in shapes:
            widths.append(widths[-1])
            depths.append([])
        else:
            widths[-1] = shapes[f"{block}0.out_layers.3.weight"][0]
            depths[-1].append(count(shapes, f"{block}1.transformer_blocks.") or int(f"{block}1.norm.weight" in shapes))
    context = next((shape[1] for name, shape in shapes.items() if name.endswith("attn2.to_k.weight")), None)
    vector = shapes["label_emb.0.0.weight"][1] if count(shapes, "label_emb.") else None
    # Only SDXL's distilled relatives end after one middle block. In any other file the rest has been lost.
    short_middle = vector is not None and count(shapes, "middle_block.") < 2
    union = any(name.startswith(("task_embedding", "control_add_embedding")) for name in shapes)
    return ControlNetConfig(
        widths=tuple(widths),
        depths=tuple(map(tuple, depths)),
        middle_depth=None if short_middle else count(shapes, "middle_block.1.transformer_blocks."),
        context=context,
        vector=vector,
        # The count of heads leaves no trace in the weights. This is ComfyUI's rule.
        heads=8 if (width, context) == (320, 768) else None,
        linear_projections=any(name.endswith("1.proj_in.weight") and len(s) == 2 for name, s in shapes.items()),
        latent_channels=latent_channels,
        hint_channels=shapes["input_hint_block.0.weight"][1],
        tasks=shapes["task_embedding"][0] if union else 0,
    )


def adapter_config(shapes: Shapes) -> AdapterConfig:
    if any(".out_conv." in name for name in shapes):
        inner, inputs = shapes["body.0.in_conv.weight"][:2]
        widths = tuple(shapes[f"body.{scale}.out_conv.weight"][0] for scale in range(4))
        blocks = max(count(shapes, f"body.{scale}.body.") for scale in range(4))
        return AdapterConfig(widths, hint_channels=inputs // 64, blocks=blocks, shrink=widths[0] // inner)
    inputs = shapes["conv_in.weight"][1]
    xl = inputs in (256, 768)
    blocks = max(2, -(-count(shapes, "body.") // 4))
    return AdapterConfig(
        widths=tuple(shapes[f"body.{scale * blocks}.block1.weight"][0] for scale in range(4)),
        xl=xl,
        hint_channels=inputs // (256 if xl else 64),
        blocks=blocks,
        kernel=shapes["body.0.block2.weight"][2],
        strided=any(".down_opt.op." in name for name in shapes),
    )


def config_of(shapes: Shapes) -> Config:
    return adapter_config(shapes) if count(shapes, "body.") else controlnet_config(shapes)


def shapes_of(tensors: Mapping[str, Tensor]) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
