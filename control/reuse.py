"""The `fast` and `fastest` speeds: run the network at some noise levels only, and for one guidance side."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import torch

from .batch import Batch, Row
from .runners import Runner
from .store import Residuals, Store, stacked

# How far a run moves, on the scale of `start_percent`, before the network runs again; and how many results are kept.
# Two are extrapolated. Over a long gap that would amplify an ancestral sampler's fresh noise, so there one is held.
RULES = {"fast": (0.07, 2), "fastest": (0.22, 1)}


@dataclass(eq=False)
class Track:
    """One prompt's residuals for one frame and place."""

    row: Batch  # its latest inputs
    born: float
    ran: list[float] = field(default_factory=list)  # the percents at which the network last ran, latest first
    latent: int | None = None  # the hash of the latent that it last ran on


def _joined(rows: list[Batch]) -> Batch:
    cond = {
        name: torch.cat([row.cond[name] for row in rows]) if rows[0].per_row(value) else value
        for name, value in rows[0].cond.items()
    }
    return Batch(torch.cat([r.x for r in rows]), torch.cat([r.sigma for r in rows]), cond, [r.rows[0] for r in rows])


def _with_latent(prompt: Batch, latent: Batch) -> Batch:
    own, other = prompt.rows[0], latent.rows[0].prints
    row = own._replace(prints=own.prints._replace(sigma=other.sigma, latent=other.latent))
    return Batch(latent.x, latent.sigma, prompt.cond, [row])


class Reuser:
    def __init__(self, runner: Runner, speed: str) -> None:
        self.runner, (self.gap, self.kept) = runner, RULES[speed]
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
        key = spot, row.slot, row.prompt, row.positive
        if key not in self.tracks:
            self.tracks[key] = Track(single, percent)
            if row.positive:
                self.positives.setdefault(spot, []).append(self.tracks[key])
        self.tracks[key].row = single
        return self.tracks[key]

    def _due(self, track: Track, single: Batch, percent: float) -> bool:
        if track.ran[:1] == [percent]:
            return single.rows[0].prints.latent != track.latent  # a two-evaluation sampler has corrected its guess
        return not track.ran or abs(percent - track.ran[0]) >= self.gap

    def _refresh(self, due: dict[Track, Batch], percent: float) -> None:
        alike: dict[Hashable, list[Track]] = {}
        for track in due:
            shapes = tuple((name, getattr(value, "shape", None)) for name, value in track.row.cond.items())
            alike.setdefault(shapes, []).append(track)
            track.latent = due[track].rows[0].prints.latent
            if track.ran[:1] != [percent]:
                track.ran = [percent, *track.ran][: self.kept]
                if len(track.ran) > 1:
                    self.store.put((track, 1), self.store.entries[track, 0])
            self.store.put((track, 0), [])  # frees the old residuals before the new ones are made
        for tracks in alike.values():
            residuals = self.runner(_joined([_with_latent(track.row, due[track]) for track in tracks]))
            for i, track in enumerate(tracks):
                self.store.put((track, 0), [None if r is None else r[i : i + 1] for r in residuals])

    def _estimate(self, track: Track, percent: float) -> Residuals:
        """Along the line through the last two results, at most as far again as they lie apart."""
        latest = self.store.entries[track, 0]
        if len(track.ran) < 2 or percent == track.ran[0]:
            return latest
        ahead = max(-1.0, min(1.0, (percent - track.ran[0]) / (track.ran[0] - track.ran[1])))
        pairs = zip(latest, self.store.entries[track, 1], strict=True)
        return [None if new is None or old is None else torch.lerp(new, old, -ahead) for new, old in pairs]

    def __call__(self, batch: Batch, percent: float) -> Residuals:
        singles = [batch.select([i]) for i in range(len(batch.rows))]
        tracks = [self._track(single, percent) for single in singles]
        self.store.use([(track, age) for track in tracks for age in range(self.kept)], batch.x.device)
        pairs = zip(tracks, singles, strict=True)
        self._refresh({t: single for t, single in pairs if self._due(t, single, percent)}, percent)
        estimates = {track: self._estimate(track, percent) for track in dict.fromkeys(tracks)}
        return stacked([estimates[track] for track in tracks])
