"""Networks that `transformers` defines."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .frames import Array, Size
from .weights import HubFile, Tensors

# The first fusion layer has no skip connection, so some published files leave out the layers for one.
UNUSED = "fusion_stage.layers.0.residual_layer1."


def read_config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def hub_model(repo: str, weights: str) -> tuple[HubFile, HubFile]:
    return HubFile(repo, "config.json", read_config), HubFile(repo, weights)


def load_model(class_name: str, config: dict[str, Any], tensors: Tensors) -> Any:
    """The class is named here and not by the file. Left alone, transformers fills missing tensors with noise."""
    import transformers

    model_class = getattr(transformers, class_name)
    model, report = model_class.from_pretrained(
        None, config=model_class.config_class.from_dict(config), state_dict=tensors, output_loading_info=True
    )
    if missing := sorted(name for name in report["missing_keys"] if UNUSED not in name):
        raise KeyError(f"missing tensors {', '.join(missing[:3])}")
    return model


class Wrapped(nn.Module):
    """A transformers model as a function from pictures to one tensor."""

    def __init__(self, model: nn.Module, call: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, pictures: Tensor) -> Tensor:
        return self.call(self.model, pictures)


def resized(picture: Array, size: Size, mode: str) -> Tensor:
    """C x H x W in 0..255, filtered in 8 bits as transformers' image processors do."""
    pixels = torch.from_numpy(picture).permute(2, 0, 1)[None]
    return functional.interpolate(pixels, size, mode=mode, antialias=True)[0].float()
