"""Arithmetic between a ControlNet and the UNet whose encoder it copies."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

from ..errors import ReinsError

Stream = Iterable[tuple[str, Tensor]]
UNet = Callable[[str], Tensor | None]  # a float32 weight by name
COPIED = ("time_embed.", "label_emb.", "input_blocks.", "middle_block.")


def _counterpart(unet: UNet, name: str, shape: torch.Size, role: str) -> Tensor:
    weight = unet(name)
    if weight is None or weight.shape != shape:
        raise ReinsError(
            f"`{role}` has no {name} of shape {tuple(shape)}, which this control copies. "
            "Connect a plain (not inpainting) model of the control's family."
        )
    return weight


def add_difference(tensors: Stream, unet: UNet) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in tensors:
        if name.startswith(COPIED):
            # Summed at the file's precision, as ComfyUI does, so that both make the same images.
            dtype = tensor.dtype if tensor.element_size() > 1 else torch.float16
            tensor = tensor.to(dtype) + _counterpart(unet, name, tensor.shape, "model").to(dtype)
        yield name, tensor


def add_low_rank(tensors: Stream, unet: UNet) -> Iterator[tuple[str, Tensor]]:
    """A Control-LoRA as an ordinary ControlNet: weight = the UNet's + up @ down."""
    waiting: dict[str, dict[str, Tensor]] = {}
    for name, tensor in tensors:
        layer, _, part = name.rpartition(".")
        if part not in ("up", "down"):
            yield name, tensor
            continue
        waiting.setdefault(layer, {})[part] = tensor.float()
        if len(waiting[layer]) == 2:
            factors = waiting.pop(layer)
            change = (factors["up"].flatten(1) @ factors["down"].flatten(1)).unflatten(1, factors["down"].shape[1:])
            yield f"{layer}.weight", change + _counterpart(unet, f"{layer}.weight", change.shape, "model")


def transfer(tensors: Stream, source: UNet, target: UNet, amount: float) -> Iterator[tuple[str, Tensor]]:
    """control + amount * (target - source), on the copied layers."""
    for name, tensor in tensors:
        if name.startswith(COPIED):
            old = _counterpart(source, name, tensor.shape, "source_model")
            new = _counterpart(target, name, tensor.shape, "target_model")
            tensor = tensor.to("cpu", torch.float32) + amount * (new - old)
        yield name, tensor
