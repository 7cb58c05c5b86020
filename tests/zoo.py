"""One narrow control of every architecture, built by diffusers."""

import diffusers
import torch
from kit import randn, randomised

SD = {"block_out_channels": (64, 128, 256, 256), "attention_head_dim": (1, 2, 4, 4)}
XL = {
    "block_out_channels": (64, 128, 256),
    "attention_head_dim": (1, 2, 4),
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    "transformer_layers_per_block": (1, 1, 2),
    "cross_attention_dim": 2048,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}
MID = XL | {
    "down_block_types": ("DownBlock2D",) * 2 + ("CrossAttnDownBlock2D",),
    "transformer_layers_per_block": (0, 0, 1),
}
SMALL = XL | {"down_block_types": ("DownBlock2D",) * 3, "transformer_layers_per_block": (0, 0, 0)}
UNION = {"conditioning_embedding_out_channels": (16, 32, 96, 256), "num_trans_channel": 64, "num_proj_channel": 64}
CONTROLNETS = {
    "SD1.5": SD | {"cross_attention_dim": 768},
    "SD2": SD | {"cross_attention_dim": 1024, "use_linear_projection": True},
    "SDXL": XL,
    "mid": MID,
    "small": SMALL,
    "short middle": SMALL | {"mid_block_type": "UNetMidBlock2D"},
    "union": XL | UNION | {"num_control_type": 6},
    "ProMax": XL | UNION | {"num_control_type": 8},
}
WIDTHS = [64, 128, 256, 256]
ADAPTERS = {
    "full": {"channels": WIDTHS},
    "one channel": {"channels": WIDTHS, "in_channels": 1},
    "light": {"channels": WIDTHS[:3], "adapter_type": "light_adapter", "num_res_blocks": 4},
    "XL": {"channels": WIDTHS, "adapter_type": "full_adapter_xl", "downscale_factor": 16},
    "XL, one channel": {
        "channels": WIDTHS,
        "adapter_type": "full_adapter_xl",
        "downscale_factor": 16,
        "in_channels": 1,
    },
}


def build(name, **changes):
    if name in ADAPTERS:
        return randomised(diffusers.T2IAdapter(**ADAPTERS[name] | changes))
    config = CONTROLNETS[name] | changes
    with torch.device("meta"):
        model = (diffusers.ControlNetUnionModel if "num_control_type" in config else diffusers.ControlNetModel)(
            **config
        )
    return randomised(model.to_empty(device="cpu"))


def inputs(model):
    """A call's inputs for diffusers, and the same as Reins takes them: (x, timestep, context, y)."""
    x, timestep, context = (
        randn(1, 4, 8, 8),
        torch.tensor([481.0]),
        randn(1, 5, model.config.cross_attention_dim, seed=1),
    )
    theirs, y = {"sample": x, "timestep": timestep, "encoder_hidden_states": context, "return_dict": False}, None
    if model.config.addition_embed_type:
        pooled, sizes = randn(1, 1280, seed=2), torch.tensor([[64.0, 64, 0, 0, 64, 64]])
        theirs["added_cond_kwargs"] = {"text_embeds": pooled, "time_ids": sizes}
        y = torch.cat([pooled, model.add_time_proj(sizes.flatten()).view(1, -1)], dim=1)
    return theirs, (x, timestep, context, y)
