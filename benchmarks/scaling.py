"""How time and memory grow with frames, controls and the size of a tiled picture, on the demo model."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from comfy_extras.nodes_context_windows import ContextWindowsManualNode
from torch import Tensor

from ..demo.trials import control, unseen
from ..harness.sampling import apply, ksample
from ..host.tiling import tiled
from ._rig import race


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench scaling", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    trial, network = unseen(range(160)), control("controlnet")
    conds = trial.sides(["red on navy"])
    # Windows that do not overlap, so that the UNet's own work is in proportion to the frames.
    windowed = ContextWindowsManualNode.execute(
        trial.model, 16, 0, "standard_static", 1, False, "flat", 0, False, causal_window_fix=False
    )[0]

    def frames(count: int) -> Tensor:
        return ksample(windowed, apply(conds, network, trial.hints[:count]), torch.zeros(count, 4, 16, 16), 2)

    def controls(count: int) -> Tensor:
        sides = conds
        for hint in trial.hints[:count]:
            sides = apply(sides, network, hint[None], 1 / count)
        return ksample(trial.model, sides, torch.zeros(4, 4, 16, 16), 4)

    def upscale(factor: int) -> Tensor:
        latent = torch.zeros(1, 4, 16 * factor, 16 * factor)
        return ksample(tiled(trial.model, 128, 32), apply(conds, network, trial.hints[:1]), latent, 2)

    series: list[tuple[str, Callable[[int], Tensor], tuple[int, ...]]] = [
        ("{} frames", frames, (16, 160)),
        ("{} controls", controls, (1, 10)),
        ("{}x in tiles", upscale, (2, 4, 8)),
    ]
    frames(1)
    print("| job | time | over the first | working memory |\n|---|---|---|---|")
    for label, job, sizes in series:
        results = race({label.format(size): partial(job, size) for size in sizes}, args.repeats)
        first = next(iter(results.values())).seconds
        for name, (seconds, memory, _) in results.items():
            print(f"| {name} | {seconds:.2f} s | {seconds / first:.1f}x | {memory / 1e6:.0f} MB |", flush=True)
