"""What the weights cannot tell: a ControlNet's kind and its count of heads.

They come from Reins's own metadata, else from a diffusers `config.json`, else from the file's name.
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import ReinsError
from ..models.config import Config
from ..models.controlnet import ControlNetConfig

KINDS = ("standard", "shuffle", "inpaint", "tile", "ip2p")
FORMAT = 1


@dataclass(frozen=True)
class Notes:
    config: Config
    kind: str
    bgr: bool = False


def metadata_for(config: Config, kind: str) -> dict[str, str]:
    return {"reins": json.dumps({"format": FORMAT, "kind": kind, "config": vars(config)})}


def _generic(path: Path) -> bool:
    """Diffusers gives every model the same file name, and the folder tells them apart."""
    return path.name.lower().startswith("diffusion_pytorch_model")


def kind_from_name(path: Path) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", f"{path.parent.name}_{path.name}" if _generic(path) else path.name)
    words = re.findall(r"ip2p|[a-z]+", name.lower().replace("inpainting", "inpaint"))
    return next((word for word in words if word in KINDS), "standard")


def _from_diffusers(config: ControlNetConfig, kind: str, stated: dict[str, Any]) -> Notes:
    if tuple(stated.get("block_out_channels", config.widths)) != config.widths:
        return Notes(config, kind)  # left there by another model's download
    # Despite its name, diffusers' attention_head_dim counts heads.
    heads = stated.get("num_attention_heads") or stated.get("attention_head_dim") or config.heads
    if isinstance(heads, list):
        if heads != [width // 64 for width in config.widths] and len(set(heads)) > 1:
            raise ValueError(f"{heads} heads")
        heads = heads[0] if len(set(heads)) == 1 else None
    pooled, order = stated.get("global_pool_conditions"), stated.get("controlnet_conditioning_channel_order")
    return Notes(replace(config, heads=heads), "shuffle" if pooled else kind, order == "bgr")


def read_notes(path: Path, metadata: dict[str, str], config: Config) -> Notes:
    if not isinstance(config, ControlNetConfig):
        return Notes(config, "standard")
    notes, beside, source = Notes(config, kind_from_name(path)), path.with_name("config.json"), "metadata"
    try:
        if "reins" in metadata:
            stated = json.loads(metadata["reins"])
            if stated["format"] > FORMAT or stated["kind"] not in KINDS:
                raise ValueError("a later Reins wrote it")
            notes = Notes(replace(config, heads=stated["config"]["heads"]), stated["kind"])
        elif _generic(path) and beside.is_file():
            source = "config.json"
            notes = _from_diffusers(config, notes.kind, json.loads(beside.read_bytes()))
        heads = getattr(notes.config, "heads", None)
        if any(width % (heads or 64) for width in config.widths) or (heads or 1) < 1:
            raise ValueError(f"widths {config.widths} do not divide into {heads or '64-channel'} heads")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ReinsError(
            f"Cannot use the {source} of {path.name}: {error}. Download it again, or update Reins."
        ) from None
    return notes
