"""Controls that the host or another pack loaded: Flux, SD3, Qwen, or any file opened with the host's loader."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import comfy.controlnet
import torch

from ..checkpoints.detect import detect
from ..checkpoints.files import Tensors
from ..control.batch import Batch
from ..control.fitting import holes_in
from ..control.hints import Cutter, Piece
from ..control.runners import Runner, union_holes
from ..control.store import Residuals
from ..control.tasks import FLUX_TASKS, SDXL_TASKS, first_tasks
from ..errors import ReinsError
from ..models.config import Config
from ..models.ports import Ports
from ..models.shapes import shapes_of

# By the module that defines the control's network.
FAMILIES = {
    "comfy.ldm.flux.controlnet": "Flux",
    "comfy.cldm.mmdit": "SD3",
    "comfy.cldm.dit_embedder": "SD3",
    "comfy.ldm.qwen_image.controlnet": "Qwen-Image",
    "comfy.ldm.hydit.controlnet": "Hunyuan DiT",
    "comfy.ldm.cascade.controlnet": "Stable Cascade",
}


def network_of(control: Any) -> Any:
    return getattr(control, "control_model", None) or getattr(control, "t2i_model", None)


def family_of(control: Any) -> str:
    """For a control on any other model than a Stable Diffusion UNet; empty if it is not known."""
    return FAMILIES.get(type(network_of(control)).__module__, "")


def config_of(control: Any) -> Config | None:
    """For a control on a Stable Diffusion UNet."""
    network = network_of(control)
    if type(network).__module__ == "comfy.cldm.cldm":
        tensors = network.state_dict()
    elif isinstance(control, comfy.controlnet.ControlLora):
        tensors = control.control_weights
    else:
        return None
    try:
        layout = detect("The control", shapes_of(tensors))
    except ReinsError:
        return None  # a variant that the host runs and Reins does not have
    return layout.config if layout else None


class OneByOne:
    """A VAE that encodes each hint alone. A video VAE, such as Qwen's, takes a batch for the frames of one video."""

    def __init__(self, vae: Any) -> None:
        self.vae, self.spacial_compression_encode = vae, vae.spacial_compression_encode

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.vae.encode(picture[None]) for picture in pixels])


@dataclass(frozen=True, eq=False)
class ForeignNetwork:
    control: Any  # never run or changed: each run works on a copy
    config: Config | None
    vae: Any

    def check_vae(self) -> None:
        if self.control.latent_format is not None and self.vae is None:
            raise ReinsError(f"This {self.family} control encodes its hint with a VAE. Connect the model's to `vae`.")

    @property
    def kind(self) -> str:
        return (
            "shuffle" if self.control.global_average_pooling else "inpaint" if self.control.concat_mask else "standard"
        )

    @property
    def family(self) -> str:
        return self.config.family if self.config else family_of(self.control)

    @property
    def scale(self) -> int:
        encoded = self.control.latent_format is not None
        return self.control.compression_ratio * (self.vae.spacial_compression_encode() if encoded else 1)

    @property
    def tasks(self) -> dict[str, int]:
        if self.config:
            return first_tasks(SDXL_TASKS, self.config.tasks)
        return first_tasks(FLUX_TASKS, getattr(network_of(self.control), "num_union_modes", 0))

    @property
    def inpaints(self) -> bool:
        return self.config is not None or self.control.concat_mask

    def tensors(self) -> Tensors | None:
        network = network_of(self.control)
        return network.state_dict() if self.config and network is not None else None

    def models(self) -> list[Any]:
        return self.control.get_models()

    def memory_required(self, dtype: torch.dtype) -> int:
        return self.control.inference_memory_requirements(dtype)

    def on_device(self, device: torch.device) -> "ForeignNetwork":
        return replace(self, control=self.control.deepclone_multigpu(device))

    def start(
        self, model: Any, cutter: Cutter, wanted: tuple[bool, ...], strength: float
    ) -> tuple[Runner, Ports, float]:
        # It applies the strength itself: for some, such as Qwen's Fun models, that is not a plain factor.
        control = self.control.copy().set_cond_hint(None, strength, vae=self.vae and OneByOne(self.vae))
        control.global_average_pooling = False
        if (task := cutter.pictures.hints[0].task) is not None:
            control.set_extra_arg("control_type", [task])
        control.pre_run(model, model.model_sampling.percent_to_sigma)
        control.timestep_range = None  # already checked; the host's check would wait for the device again
        runner = ForeignRunner(control, cutter)
        return runner, runner.ports, 1.0


class ForeignRunner:
    """Hands the control the hints of each call's rows, and keeps what it made of them."""

    def __init__(self, control: Any, cutter: Cutter) -> None:
        self.control, self.cutter = control, cutter
        self.ports: Ports = {}  # known once it has run
        self.last: Hashable = None

    def _set_hints(self, pieces: tuple[Piece, ...], device: torch.device) -> None:
        control, store = self.control, self.cutter.encoded
        store.use([pieces], device)
        control.cond_hint = store.entries[pieces][0] if pieces in store else None
        control.control_input = None  # an adapter's features
        # Given even beside an encoded hint, since a control encodes again whenever it doubts the size.
        hints = union_holes(torch.stack([self.cutter.cut(p) for p in pieces]), self.cutter.pictures.hints[0].task)
        if control.concat_mask:
            known = (~holes_in(hints)).float()
            hints, control.extra_concat_orig = hints * known, [known]
        control.cond_hint_original = hints

    def __call__(self, batch: Batch) -> Residuals:
        pieces = tuple(self.cutter.piece(row.picture, row.view) for row in batch.rows)
        count = len(pieces)
        period = next(n for n in range(1, count + 1) if count % n == 0 and pieces == pieces[:n] * (count // n))
        if self.last != pieces or pieces[:period] not in self.cutter.encoded:
            self._set_hints(pieces[:period], batch.x.device)
        options = batch.cond["transformer_options"]
        routed = self.control.get_control(batch.x, batch.sigma, batch.cond, count // period, options) or {}
        self.last = pieces
        self.cutter.encoded.put(pieces[:period], [self.control.cond_hint])

        residuals: Residuals = []
        for name in ("input", "output", "middle"):
            given = list(routed.get(name, ()))
            places: list[int | None] = [None] * len(given)
            deepest_first = isinstance(self.control, comfy.controlnet.T2IAdapter)
            for i in sorted(range(len(given)), reverse=deepest_first):
                if given[i] is not None:
                    places[i] = len(residuals)
                    residuals.append(
                        given[i] if len(given[i]) == count else given[i].expand(count, *given[i].shape[1:])
                    )
            self.ports[name] = places
        return residuals
