"""Runs the annotators inside ComfyUI: its folders, memory manager, progress bar and cancel button."""

import os
from collections.abc import Iterator
from pathlib import Path

import comfy.model_management as memory_manager
import folder_paths
import yaml
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from torch import Tensor, nn

from ..annotators.runner import Network, Runner
from ..annotators.weights import WeightStore

FOLDER = "annotators"

# The host holds its loaded models weakly, so this is what keeps a network between jobs.
_patchers: dict[Network, ModelPatcher] = {}


def aux_folders() -> Iterator[Path]:
    """Where comfyui_controlnet_aux keeps its downloads, whether or not it is still enabled."""
    if named := os.environ.get("AUX_ANNOTATOR_CKPTS_PATH"):
        yield Path(named)
    for packs in map(Path, folder_paths.get_folder_paths("custom_nodes")):
        for pack in (*packs.glob("*"), *packs.glob(".disabled/*")):
            if pack.name.lower().replace("-", "_").startswith("comfyui_controlnet_aux"):
                try:
                    folder = pack / yaml.safe_load((pack / "config.yaml").read_bytes())["annotator_ckpts_path"]
                except (OSError, yaml.YAMLError, KeyError, TypeError):  # absent, or spoilt by an edit
                    folder = pack / "ckpts"
                yield folder


class OtherFolders:
    """Listed only when a file is looked for, since most runs read none."""

    def __iter__(self) -> Iterator[Path]:
        extra, _ = folder_paths.folder_names_and_paths.get(FOLDER, ((), None))  # from extra_model_paths.yaml
        yield from (*map(Path, extra), *aux_folders())


class HostRunner(Runner):
    """Made for one run of one node."""

    def __init__(self) -> None:
        store = WeightStore(Path(folder_paths.models_dir) / FOLDER, OtherFolders())
        super().__init__(store, memory_manager.get_torch_device())
        self.bar = ProgressBar(1)

    def report(self, done: int, total: int) -> None:
        memory_manager.throw_exception_if_processing_interrupted()
        if total > 1:  # one picture has no progress to show
            self.bar.update_absolute(done, total)

    def ready(self, network: Network, memory: int) -> nn.Module:
        if network not in _patchers:
            # The host writes its own attributes, `device` among them, on the module that it is given.
            holder = nn.Sequential(self.load(network))
            _patchers[network] = ModelPatcher(holder, self.device, memory_manager.unet_offload_device())
        # These are plain torch layers, which cannot be streamed from another device.
        memory_manager.load_models_gpu([_patchers[network]], memory_required=memory, force_full_load=True)
        return _patchers[network].model

    def spare_memory(self) -> int:
        return 0 if self.device.type == "cpu" else int(0.8 * memory_manager.get_free_memory(self.device))

    def is_out_of_memory(self, error: RuntimeError) -> bool:
        return memory_manager.is_oom(error)  # it knows the driver's own error too, and clears it

    def forward(self, module: nn.Module, batch: Tensor) -> Tensor:
        memory_manager.throw_exception_if_processing_interrupted()
        return super().forward(module, batch)
