"""The control object that the sampler calls."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import comfy.controlnet
import torch
from torch import Tensor

from ..control.clock import Clock
from ..control.hints import Cutter, Hint, Pictures
from ..control.run import Run
from ..control.settings import Settings
from ..control.weighting import residual_weights
from ..errors import ReinsError
from ..models.ports import Ports, Routed, add, route
from ..pictures.check import as_hints
from .calls import batch_of, frames_of, prints_of
from .families import check_family
from .foreign import ForeignNetwork
from .marks import marking_hooks
from .networks import OwnNetwork
from .shrink import follow_unet_sizes

Source = OwnNetwork | ForeignNetwork


class Control(comfy.controlnet.ControlBase):
    """`strength`, `timestep_percent_range` and `extra_args` stay the host's attributes, which other packs set."""

    def __init__(self, source: Source) -> None:
        self.pictures = Pictures(())
        super().__init__()
        self.source = source
        self.settings = Settings()
        self.areas_on_canvas = False  # whether an area gets its part of the hint, or all of it
        self.sub_idxs: Sequence[int] | None = None  # AnimateDiff-Evolved writes its window's frames here
        self.run: Run | None = None
        self.ports: Ports = {}

    @property
    def cond_hint_original(self) -> Tensor | None:
        """Ultimate SD Upscale and Tiled Diffusion crop this, so the mask is in it too."""
        return self.pictures.packed() if self.pictures.hints else None

    @cond_hint_original.setter
    def cond_hint_original(self, packed: Tensor | None) -> None:
        if packed is not None:
            self.pictures = self.pictures.unpacked(packed) if self.pictures.hints else Pictures((Hint(packed),))

    def configure(self, settings: Settings, pictures: Pictures) -> "Control":
        self.settings, self.pictures = settings, pictures
        self.strength = settings.strength
        self.timestep_percent_range = settings.start_percent, settings.end_percent
        return self

    def chosen_task(self) -> int | None:
        """What the host's SetUnionControlNetType chose."""
        return next(iter(self.extra_args.get("control_type", ())), None) if self.source.tasks else None

    def set_cond_hint(
        self,
        cond_hint: Tensor,
        strength: float = 1.0,
        timestep_percent_range: tuple[float, float] = (0.0, 1.0),
        vae: Any = None,
        extra_concat: Any = (),
    ) -> "Control":
        """What the host's Apply nodes call. They mark no guidance side, which a shuffle model needs."""
        if self.source.kind == "shuffle":
            self.extra_hooks = marking_hooks()
        hint = Hint(as_hints(cond_hint.movedim(1, -1)), self.chosen_task())
        return self.configure(Settings(strength, *timestep_percent_range), Pictures((hint,)))

    def disarm(self) -> None:
        """Advanced-ControlNet's Apply takes whatever has `sub_idxs` for a control of its own, and calls this."""
        raise ReinsError(
            "Apply Advanced ControlNet cannot take a control from Load Control (Reins). "
            "Use Apply Control (Reins), or load the file with Load Advanced ControlNet Model."
        )

    def copy(self) -> "Control":
        other = Control(self.source)
        for name in ("settings", "pictures", "strength", "timestep_percent_range", "areas_on_canvas", "extra_hooks"):
            setattr(other, name, getattr(self, name))
        other.extra_args = self.extra_args.copy()
        return other

    def deepclone_multigpu(self, load_device: torch.device, autoregister: bool = False) -> "Control":
        other = self.copy()
        other.source = self.source.on_device(load_device)
        if autoregister:
            self.multigpu_clones[load_device] = other
        return other

    def get_models(self) -> list[Any]:
        return super().get_models() + self.source.models()

    def inference_memory_requirements(self, dtype: torch.dtype) -> int:
        return super().inference_memory_requirements(dtype) + self.source.memory_required(dtype)

    def _forget(self) -> None:
        self.run = self.cond_hint = self.sub_idxs = None

    def pre_run(self, model: Any, percent_to_timestep_function: Callable[[float], float]) -> None:
        super().pre_run(model, percent_to_timestep_function)
        self._forget()  # the host skips `cleanup` after an error or a cancel
        source = self.source
        check_family(source.family, source.config, model)
        start, end = self.timestep_percent_range
        settings = replace(self.settings, strength=self.strength, start_percent=start, end_percent=end)
        wanted = tuple(map(bool, residual_weights(settings, source.config))) if source.config else (True,)
        if not settings.strength or not any(wanted):
            return
        # On the CPU, so that looking up a percent never waits for the device.
        clock = Clock(copy.deepcopy(model.model_sampling).cpu().percent_to_sigma)
        cutter = Cutter(self.pictures, settings.fit, source.kind, source.scale)
        runner, self.ports, strength = source.start(model, cutter, wanted, settings.strength)
        self.run = Run(runner, source.config, settings, strength, cutter, clock)

    def cleanup(self) -> None:
        self._forget()
        super().cleanup()

    def get_control(
        self, x_noisy: Tensor, t: Tensor, cond: dict[str, Any], batched_number: int, transformer_options: dict[str, Any]
    ) -> Routed | None:
        previous = None
        if self.previous_controlnet is not None:
            previous = self.previous_controlnet.get_control(x_noisy, t, cond, batched_number, transformer_options)
        # Only Tiled Diffusion sets `cond_hint`: to a tile of the hint for each row, in calls of several tiles.
        count = len(x_noisy) // batched_number if self.cond_hint is None else len(transformer_options["sigmas"])
        frames = frames_of(count, transformer_options, self.sub_idxs)
        batch = batch_of(x_noisy, t, cond, transformer_options, frames, self.areas_on_canvas)
        if self.run is None:
            return previous
        if self.cond_hint is not None:
            batch = self.run.with_row_pictures(batch, self.pictures.unpacked(self.cond_hint))
        residuals = self.run.residuals(batch, partial(prints_of, batch))
        if residuals is None:
            return previous
        if self.source.config:
            follow_unet_sizes(transformer_options)
        routed = route(residuals, self.ports)
        residuals.clear()  # so that each can be freed as soon as it is summed
        return add(routed, previous)
