"""The `fast` and `fastest` speeds: run the network at some noise levels only, and for one guidance side."""

from collections.abc import Hashable
from dataclasses import dataclass

import torch

from .batch import Batch, Row
from .runners import Runner
from .store import Residuals, Store, stacked

# How far a run moves, on the scale of `start_percent`, before the network runs again.
GAPS = {"fast": 0.07, "fastest": 0.19}


@dataclass(eq=False)
class Track:
    """One prompt's residuals for one frame and place."""

    row: Batch  # its latest inputs
    born: float
    ran: float = -1.0  # the percent at which the network last ran


def _joined(rows: list[Batch]) -> Batch:
    cond = {
        name: torch.cat([row.cond[name] for row in rows]) if rows[0].per_row(value) else value
        for name, value in rows[0].cond.items()
    }
    return Batch(torch.cat([r.x for r in rows]), torch.cat([r.sigma for r in rows]), cond, [r.rows[0] for r in rows])


def _with_latent(prompt: Batch, latent: Batch) -> Batch:
    own, other = prompt.rows[0], latent.rows[0].prints
    assert own.prints and other
    row = own._replace(prints=own.prints._replace(sigma=other.sigma, latent=other.latent))
    return Batch(latent.x, latent.sigma, prompt.cond, [row])


class Reuser:
    def __init__(self, runner: Runner, speed: str) -> None:
        self.runner, self.gap = runner, GAPS[speed]
        self.tracks: dict[Hashable, Track] = {}
        self.positives: dict[Hashable, list[Track]] = {}
        self.store = Store()

    def _track(self, single: Batch, percent: float) -> Track:
        row: Row = single.rows[0]
        spot = row.frame, row.view, row.place
        # Only a positive met at an earlier noise level counts, so that the order of the sampler's calls does not.
        earlier = [track for track in self.positives.get(spot, []) if track.born != percent]
        if not row.positive and row.place is not None and len(earlier) == 1:
            return earlier[0]
        key = spot, row.prompt, row.positive
        if key not in self.tracks:
            self.tracks[key] = Track(single, percent)
            if row.positive:
                self.positives.setdefault(spot, []).append(self.tracks[key])
        self.tracks[key].row = single
        return self.tracks[key]

    def _refresh(self, due: dict[Track, Batch], percent: float) -> None:
        alike: dict[Hashable, list[Track]] = {}
        for track in due:
            shapes = tuple((name, getattr(value, "shape", None)) for name, value in track.row.cond.items())
            alike.setdefault(shapes, []).append(track)
            track.ran = percent
            self.store.put(track, [])  # frees the old residuals before the new ones are made
        for tracks in alike.values():
            residuals = self.runner(_joined([_with_latent(track.row, due[track]) for track in tracks]))
            for i, track in enumerate(tracks):
                self.store.put(track, [None if r is None else r[i : i + 1] for r in residuals])

    def __call__(self, batch: Batch, percent: float) -> Residuals:
        """Residuals are held, not extrapolated: that would amplify the fresh noise of an ancestral sampler."""
        singles = [batch.select([i]) for i in range(len(batch.rows))]
        tracks = [self._track(single, percent) for single in singles]
        self.store.use(tracks, batch.x.device)
        pairs = zip(tracks, singles, strict=True)
        self._refresh({track: single for track, single in pairs if abs(percent - track.ran) >= self.gap}, percent)
        return stacked([self.store.entries[track] for track in tracks])
