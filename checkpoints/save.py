"""Write a control in names that ComfyUI's own loader opens too."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors.torch import save_file

from ..models.config import Config
from ..models.controlnet import ControlNetConfig
from .files import Tensors
from .naming import controlnet_pairs, to_diffusers


def host_names(config: Config, tensors: Tensors) -> Tensors:
    """ComfyUI knows union models, and those with no cross-attention, only by diffusers' names."""
    if isinstance(config, ControlNetConfig) and (config.tasks or config.context is None):
        pairs = controlnet_pairs(map(len, config.depths))
        return {to_diffusers(name, pairs): tensor for name, tensor in tensors.items()}
    return tensors


@contextmanager
def _written(tensors: Tensors, metadata: dict[str, str], folder: Path) -> Iterator[Path]:
    """A whole file on the same disk, to be renamed into place."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as scratch:
        partial, plain = Path(scratch) / "partial", Path(scratch) / "plain"
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, partial, metadata)
        plain.touch()
        partial.chmod(plain.stat().st_mode)  # safetensors makes its files private
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        yield partial


def save_over(tensors: Tensors, metadata: dict[str, str], path: Path) -> None:
    """At every moment `path` holds either the old file or the new one, whole."""
    with _written(tensors, metadata, path.parent) as partial:
        partial.replace(path)


def save_new(tensors: Tensors, metadata: dict[str, str], folder: Path, names: Iterable[str]) -> Path:
    """Save under the first of `names` that is free. The file appears whole or not at all."""
    with _written(tensors, metadata, folder) as partial:
        for name in names:
            try:
                # Claims the name against any other writer; unlike a hard link, it works on every file system.
                (folder / name).touch(exist_ok=False)
            except FileExistsError:
                continue
            return partial.replace(folder / name)
    raise FileExistsError(f"Every name is taken in {folder}.")
