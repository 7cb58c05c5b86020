"""Write a control in names that ComfyUI's own loader opens too."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from safetensors.torch import save_file

from ..models.config import Config, ControlNetConfig
from .files import Tensors
from .naming import controlnet_pairs, to_diffusers


def host_names(config: Config, tensors: Tensors) -> Tensors:
    """ComfyUI knows union models, and those with no cross-attention, only by diffusers' names."""
    if isinstance(config, ControlNetConfig) and (config.tasks or config.context is None):
        pairs = controlnet_pairs(map(len, config.depths))
        return {to_diffusers(name, pairs): tensor for name, tensor in tensors.items()}
    return tensors


def save_new(tensors: Tensors, metadata: dict[str, str], folder: Path, names: Iterable[str]) -> Path:
    """Save under the first of `names` that is free. The file appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as scratch:
        partial = Path(scratch) / "partial"
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, partial, metadata)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        for name in names:
            try:
                # Claims the name against any other writer; unlike a hard link, it works on every file system.
                (folder / name).touch(exist_ok=False)
            except FileExistsError:
                continue
            partial.chmod((folder / name).stat().st_mode)
            return partial.replace(folder / name)
    raise FileExistsError(f"Every name is taken in {folder}.")
