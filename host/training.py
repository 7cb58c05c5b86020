"""Train a control on a MODEL, with checkpoints and sample sheets in a folder. The node and the command share it."""

import json
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import comfy.model_management as memory
import comfy.sample
import torch
from PIL import Image

from ..checkpoints.files import TensorFile, Tensors
from ..checkpoints.notes import metadata_for
from ..checkpoints.save import host_names, save_over
from ..control.settings import Settings
from ..errors import ReinsError
from ..models import Network, skeleton
from ..models.adapter import AdapterConfig
from ..models.config import Config
from ..models.layers import TRAINING
from ..pictures.sheet import as_picture, plot, sheet
from ..training.control import ADAPTER_SIZES, new_adapter, new_controlnet, seeded
from ..training.examples import Examples
from ..training.job import Job, all_agree, processes
from ..training.recipe import Recipe
from .applying import attach, prepare
from .control import Control
from .datasets import digest
from .families import check_family, encoder_config
from .frozen import frozen_unet, objective_of, precision_of
from .loading import source_of
from .networks import build, storage_dtype
from .unets import unet_weights

FORMAT = "1"
SAMPLES = 4


def _starting_network(model: Any, recipe: Recipe, control: Any) -> tuple[Network, str]:
    if control is not None:
        source = source_of(control)
        config, tensors = source.config, source.tensors()
        if config is None or tensors is None or source.tasks:
            raise ReinsError("Training continues only from a plain ControlNet or a T2I-Adapter. Connect one, or none.")
        check_family(source.family, config, model.model)
        network = skeleton(config, TRAINING).to_empty(device="cpu")
        network.load_state_dict(tensors)
        return network.requires_grad_(True), source.kind
    unet = encoder_config(model.model)
    assert unet
    with seeded(recipe.seed):
        if recipe.architecture == "controlnet":
            return new_controlnet(unet, unet_weights(model)), "standard"
        full = AdapterConfig.for_unet(unet)
        if full.xl and recipe.adapter_size != "full":
            raise ReinsError("The small and tiny adapters exist only for SD1.5 and SD2. Set `adapter_size` to full.")
        return new_adapter(replace(full, **ADAPTER_SIZES[recipe.adapter_size])), "standard"  # type: ignore[arg-type]


def _clear_device() -> None:
    """Training keeps its own UNet, gradients and optimiser there, which the host's memory manager does not know."""
    if memory.get_torch_device().type != "cpu":
        memory.unload_all_models()


def loss_plot(losses: list[float]) -> Image.Image:
    """Each point is a mean of steps: one step's loss mostly shows which timesteps it drew."""
    span = max(1, len(losses) // 40)
    points = [(min(i + span, len(losses)), mean(losses[i : i + span])) for i in range(0, len(losses), span)]
    return plot(f"Loss over {len(losses):,} steps", {"loss": points or [(0, 0.0)]})


class Session:
    """Call its methods outside inference mode."""

    def __init__(self, model: Any, examples: Examples, recipe: Recipe, control: Any = None, vae: Any = None) -> None:
        objective, precision, device = objective_of(model), precision_of(recipe.precision), memory.get_torch_device()
        network, self.kind = _starting_network(model, recipe, control)
        self.model, self.vae, self.recipe = model, vae, recipe
        self.config: Config = network.config
        if any(side * 8 % self.config.patch for shape in examples.shapes for side in shape[1:]):
            raise ReinsError("An SDXL adapter trains on pictures whose sides are multiples of 16. Crop or scale them.")
        _clear_device()
        weight = unet_weights(model)
        # The first values of every weight: enough to tell models and starting points apart.
        base = (
            w.flatten()[:16] for name in model.model.diffusion_model.state_dict() if (w := weight(name)) is not None
        )
        start = digest(parameter.flatten()[:16] for parameter in network.parameters())
        self.identity = recipe.outcome(processes()[1]) | {
            "data": examples.digest,
            "model": digest(base),
            "start": start,
        }
        unet = frozen_unet(model, precision, recipe.checkpointing)
        self.job = Job(unet, network.to(device), objective, examples, recipe, precision)
        self.sheet: Image.Image | None = None  # the latest samples

    @property
    def losses(self) -> list[float]:
        return self.job.loop.losses

    def control(self) -> Control:
        """A copy of the network as it is now."""
        tensors = self.job.network.state_dict().items()
        return Control(build(self.config, self.kind, tensors, storage_dtype(self.config, torch.float32)))

    def _opened(self, path: Path) -> Tensors:
        """A checkpoint's state, if this run can go on from it."""
        file = TensorFile(path)
        if file.metadata.get("format") != FORMAT:
            raise ReinsError(
                f"{path} is not a checkpoint that this Reins can resume. Update Reins, or choose a new folder."
            )
        stated = json.loads(file.metadata["run"])
        if changed := [name for name, value in stated.items() if self.identity.get(name) != value]:
            raise ReinsError(
                f"{path} is from a run with another {', '.join(changed)}. Restore that, or choose a new folder; "
                "a new run can start from the old one's control."
            )
        if len(file.tensors["losses"]) > self.recipe.steps:
            raise ReinsError(f"{path} is already at step {len(file.tensors['losses'])}. Raise `steps`.")
        return file.tensors

    def furthest(self, checkpoints: Iterable[Path]) -> Path | None:
        """Of those that this run can go on from. The learning rate is constant, so a shorter run's will do."""
        steps = {}
        for path in checkpoints:
            with suppress(ReinsError):
                steps[path] = len(self._opened(path)["losses"])
        return max(steps, key=steps.__getitem__, default=None)

    def _save(self, folder: Path) -> None:
        save_over(self.job.loop.state(), {"format": FORMAT, "run": json.dumps(self.identity)}, folder / "checkpoint")
        tensors = host_names(self.config, self.job.network.state_dict())
        save_over(tensors, metadata_for(self.config, self.kind), folder / "control.safetensors")
        loss_plot(self.losses).save(folder / "loss.png")

    @torch.inference_mode()
    def _sample(self, folder: Path) -> None:
        control, examples, rows = self.control(), self.job.examples, []
        for i in range(0, len(examples.shapes), -(-len(examples.shapes) // SAMPLES)):
            latent, hint, *prompts = examples.fetch(i)
            # SDXL's vector starts with the pooled text.
            positive, negative = (
                [[c[None], {} if y is None else {"pooled_output": y[None, :1280]}]] for c, y in prompts
            )
            conds = attach([prepare(control, hint[None], Settings())], positive, negative)
            noise = torch.randn(1, *latent.shape, generator=torch.Generator().manual_seed(i))
            drawn = comfy.sample.sample(
                self.model, noise, 20, 5.0, "euler", "normal", *conds, noise * 0, disable_pbar=True
            )
            target, result = (
                self.vae.decode(each)[0] for each in (self.model.model.process_latent_out(latent[None]), drawn)
            )
            rows.append({"hint": as_picture(hint.movedim(0, 2)), "target": as_picture(target)})
            rows[-1][f"step {len(self.losses):,}"] = as_picture(result)
        self.sheet = sheet(rows)
        self.sheet.save(folder / f"samples-{len(self.losses):07}.png")
        _clear_device()

    def run(self, folder: Path, report: Callable[[], None], earlier: Path | None = None) -> None:
        """Go on from the folder's checkpoint, or else from `earlier`. A cancel saves one before it takes effect."""
        first, recipe = processes()[0] == 0, self.recipe
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / "checkpoint").exists():
            earlier = folder / "checkpoint"
        elif (folder / "control.safetensors").exists():
            raise ReinsError(f"{folder} already holds a control, and no checkpoint to resume. Move the folder away.")
        if earlier:
            self.job.loop.restore(self._opened(earlier))
        if not all_agree(len(self.losses)):
            raise ReinsError(f"The processes see different checkpoints in {folder}. Put it on a disk that all share.")
        for leftover in folder.glob(".saving-*") if first else ():
            shutil.rmtree(leftover)  # from a run that was killed while saving
        sheets = first and self.vae and recipe.sample_every
        try:
            for _ in self.job.steps():
                step = len(self.losses)
                if first and step % recipe.save_every == 0 and step < recipe.steps:
                    self._save(folder)
                if sheets and (step % recipe.sample_every == 0 or step == recipe.steps):
                    self._sample(folder)
                report()
        except memory.InterruptProcessingException:
            if first:
                self._save(folder)
            raise
        if first:
            self._save(folder)
