"""Translate between the original tensor names, which Reins uses, and diffusers'."""

from collections.abc import Iterable

from ..models.shapes import count

Pairs = list[tuple[str, str]]  # original, diffusers

RESIDUAL_BLOCK = {
    "in_layers.0": "norm1",
    "in_layers.2": "conv1",
    "emb_layers.1": "time_emb_proj",
    "out_layers.0": "norm2",
    "out_layers.3": "conv2",
    "skip_connection": "conv_shortcut",
}
FIXED: Pairs = [
    ("time_embed.0.", "time_embedding.linear_1."),
    ("time_embed.2.", "time_embedding.linear_2."),
    ("label_emb.0.0.", "add_embedding.linear_1."),
    ("label_emb.0.2.", "add_embedding.linear_2."),
    ("input_blocks.0.0.", "conv_in."),
    ("input_hint_block.0.", "controlnet_cond_embedding.conv_in."),
    *((f"input_hint_block.{2 * i + 2}.", f"controlnet_cond_embedding.blocks.{i}.") for i in range(6)),
    ("input_hint_block.14.", "controlnet_cond_embedding.conv_out."),
    ("middle_block.1.", "mid_block.attentions.0."),
    ("middle_block_out.0.", "controlnet_mid_block."),
    ("transformer_layes.0.attn.in_proj.", "transformer_layes.0.attn.in_proj_"),
]


def controlnet_pairs(blocks_per_level: Iterable[int]) -> Pairs:
    pairs, stage = list(FIXED), 0
    blocks = [("middle_block.0.", "mid_block.resnets.0."), ("middle_block.2.", "mid_block.resnets.1.")]
    for level, number in enumerate(blocks_per_level):
        for i in range(number):
            stage += 1
            blocks.append((f"input_blocks.{stage}.0.", f"down_blocks.{level}.resnets.{i}."))
            pairs.append((f"input_blocks.{stage}.1.", f"down_blocks.{level}.attentions.{i}."))
        stage += 1
        pairs.append((f"input_blocks.{stage}.0.op.", f"down_blocks.{level}.downsamplers.0.conv."))
    pairs += [(f"zero_convs.{i}.0.", f"controlnet_down_blocks.{i}.") for i in range(stage)]
    return pairs + [(f"{a}{x}.", f"{b}{y}.") for a, b in blocks for x, y in RESIDUAL_BLOCK.items()]


def adapter_pairs(blocks: int, light: bool) -> Pairs:
    if light:
        return [(f"body.{scale}.body.", f"body.{scale}.resnets.") for scale in range(4)]
    pairs = [(f"body.{scale * blocks}.in_conv.", f"body.{scale}.in_conv.") for scale in range(4)]
    return pairs + [(f"body.{s * blocks + i}.", f"body.{s}.resnets.{i}.") for s in range(4) for i in range(blocks)]


def pairs_for(names: list[str]) -> Pairs:
    """The translation for a file in diffusers' names; nothing for one in the original names."""
    if levels := count(names, "down_blocks."):
        return controlnet_pairs(count(names, f"down_blocks.{level}.resnets.") for level in range(levels))
    if blocks := max(count(names, f"body.{scale}.resnets.") for scale in range(4)):
        return adapter_pairs(blocks, light=any(".out_conv." in name for name in names))
    return []


def to_diffusers(name: str, pairs: Pairs) -> str:
    return next((new + name.removeprefix(old) for old, new in pairs if name.startswith(old)), name)


def to_original(names: Iterable[str], pairs: Pairs) -> list[str]:
    backwards = [(new, old) for old, new in pairs]
    return [to_diffusers(name, backwards) for name in names]
