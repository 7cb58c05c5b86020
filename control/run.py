"""One control through one sampling run. Every cache lives here, and goes when the run does."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..models.config import Config
from .batch import Batch, Prints, Row, indexer
from .clock import Clock
from .hints import Cutter, Pictures
from .reuse import Reuser
from .runners import Runner
from .settings import Settings
from .sides import Sides
from .store import Residuals
from .weighting import residual_weights, scheduled, weigh


def conditional_only(settings: Settings, kind: str) -> bool:
    return settings.mode == "favor_control" or kind == "shuffle"


class Run:
    """`config` is None for a network that only the host knows. `strength` is the part of it left to apply here."""

    def __init__(
        self, runner: Runner, config: Config | None, settings: Settings, strength: float, cutter: Cutter, clock: Clock
    ) -> None:
        self.runner, self.config, self.settings, self.strength = runner, config, settings, strength
        self.cutter, self.clock = cutter, clock
        self.constant = config is not None and config.constant
        self.reuser = None if settings.speed == "exact" or self.constant else Reuser(runner, settings.speed)
        self.sides = Sides() if self.reuser or conditional_only(settings, cutter.kind) else None
        self.weights: tuple[float, ...] = ()  # some controls' residuals can be counted only once they have run
        self.highest, self.lowest = map(clock.percent_to_sigma, (settings.start_percent, settings.end_percent))

    def with_row_pictures(self, batch: Batch, pictures: Pictures) -> Batch:
        """For a call whose hints another pack cut, one to a row. Its tiles have no identity, so none is reused."""
        self.cutter.reset(pictures)
        self.reuser = None
        return replace(batch, rows=[row._replace(picture=i) for i, row in enumerate(batch.rows)])

    def _factor(self, read: Callable[[], list[Prints]]) -> float:
        settings = self.settings
        if not settings.schedule and (settings.start_percent, settings.end_percent) == (0, 1):
            return self.strength
        sigma = read()[0].sigma
        # In float32, as the host compares them.
        if not torch.tensor(self.lowest) <= sigma <= torch.tensor(self.highest):
            return 0
        return self.strength * (scheduled(settings.schedule, self.clock.percent(sigma)) if settings.schedule else 1)

    def _gain(self, row: Row) -> Tensor | float:
        """How strongly the control acts on a row: 0 if not at all."""
        if conditional_only(self.settings, self.cutter.kind) and not row.positive:
            return 0
        strengths = self.settings.batch_strengths or (1.0,)
        strength, mask = strengths[row.frame % len(strengths)], self.cutter.mask(row.picture, row.view)
        if mask is None or not strength:
            return strength
        return mask * strength if mask.any() else 0

    def residuals(self, batch: Batch, read: Callable[[], list[Prints]]) -> Residuals | None:
        """What to add for this call, or None. `read` waits for the device, so it is called only where needed."""
        factor = self._factor(read)
        if not factor:
            return None
        if self.sides or not self.constant:
            batch = replace(batch, rows=[row._replace(prints=p) for row, p in zip(batch.rows, read(), strict=True)])
        batch = self.sides(batch) if self.sides else batch
        gains = {i: g for i, row in enumerate(batch.rows) if isinstance(g := self._gain(row), Tensor) or g}
        if not gains:
            return None
        acting = batch.select(list(gains))
        residuals = self.reuser(acting, self.clock.percent(read()[0].sigma)) if self.reuser else self.runner(acting)

        gain = None
        if any(isinstance(g, Tensor) or g != 1 for g in gains.values()):
            maps = [g if isinstance(g, Tensor) else torch.full((1, 1, 1), g) for g in gains.values()]
            gain = torch.stack(maps)
        index = indexer(list(gains), batch.x.device)
        # A transformer's control hands one tensor to several blocks; weighing it once keeps it one.
        names = [id(residual) for residual in residuals]
        weighed: dict[tuple[int, float], Tensor] = {}
        self.weights = self.weights or residual_weights(self.settings, self.config or len(residuals))
        for i, weight in enumerate(self.weights):
            residual, residuals[i] = residuals[i], None
            if residual is None or not weight:
                continue
            if (names[i], weight) not in weighed:
                part = whole = weigh(residual, factor * weight, gain, self.cutter.kind == "shuffle")
                if acting is not batch:
                    whole = part.new_zeros(len(batch.rows), *part.shape[1:])
                    whole[index] = part
                weighed[names[i], weight] = whole
            residuals[i] = weighed[names[i], weight]
        return residuals
