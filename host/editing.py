"""Transfer a control to another base model, and save one."""

from itertools import count
from pathlib import Path
from typing import Any

import folder_paths

from ..checkpoints import rebase
from ..checkpoints.files import TensorFile
from ..checkpoints.notes import metadata_for
from ..checkpoints.save import host_names, save_new
from ..errors import ReinsError
from ..models.controlnet import ControlNetConfig
from .control import Control
from .families import check_family
from .loading import FILES, main_dtype, source_of
from .networks import build
from .unets import unet_weights


def transfer(control: Any, source_model: Any, target_model: Any, amount: float) -> Control:
    source = source_of(control)
    config, tensors = source.config, source.tensors()
    if not isinstance(config, ControlNetConfig):
        raise ReinsError("Only a Stable Diffusion ControlNet copies a UNet's layers. Use this control as it is.")
    if tensors is None:
        raise ReinsError("A Control-LoRA follows the model that it runs on, so it needs no transfer. Use it as it is.")
    for model in (source_model, target_model):
        check_family(source.family, config, model.model)
    moved = rebase.transfer(tensors.items(), unet_weights(source_model), unet_weights(target_model), amount)
    result = Control(build(config, source.kind, moved, main_dtype(tensors)))
    result.extra_args = control.extra_args.copy()
    return result


def save(control: Any, prefix: str) -> Path:
    """Into the host's output folder."""
    source = source_of(control)
    tensors, metadata = source.tensors(), {}
    if source.config and tensors is not None:
        tensors, metadata = host_names(source.config, tensors), metadata_for(source.config, source.kind)
    elif control in FILES:  # Reins never changes these, and the host renames their tensors on loading
        tensors = {name: tensor.clone() for name, tensor in TensorFile(FILES[control]).tensors.items()}
    else:
        raise ReinsError("To save this kind of control, connect it straight from ReinsLoadControl.")

    output = Path(folder_paths.get_output_directory()).resolve()
    if "\0" in prefix or output not in (output / prefix).resolve().parents:
        raise ReinsError(
            f"`filename_prefix` is {prefix[:80]!r}. Give a name inside the output folder, as controls/mine."
        )
    folder, name, first, *_ = folder_paths.get_save_image_path(prefix, str(output))
    # The host pools a ControlNet only if its name ends in _shuffle.
    ending = "" if source.kind == "standard" else source.kind
    return save_new(tensors, metadata, Path(folder), (f"{name}_{n:05}_{ending}.safetensors" for n in count(first)))
