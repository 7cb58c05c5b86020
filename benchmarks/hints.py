"""Times each hint beside its reference: controlnet-aux, or the transformers pipeline.

Both sides get the same full-size networks with seeded weights, detect at the same size, and go from an IMAGE batch
to an IMAGE batch. Cold is loading the network plus the first picture; the libraries are imported beforehand.
"""

import argparse
import contextlib
import gc
import importlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import folder_paths
import numpy as np
import torch

from ..annotators.catalog import find, make_hints
from ..harness.boot import PACK
from ..host import annotating

# These run a network that another row already counts, or none.
NOT_IN_MEAN = {"canny", "lineart_standard", "shuffle", "scribble", "scribble_pidinet", "lineart_coarse"}
NOT_IN_MEAN |= {"normals_from_depth"}
MIN_SECONDS = 0.5


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best(work: Callable[[], Any], runs: int) -> float:
    """The best of `runs`, and of more where they are short."""
    times: list[float] = []
    while len(times) < runs or sum(times) < MIN_SECONDS:
        times.append(timed(work)[0])
    return min(times)


def compare(kind: str, oracle: Any, folder: Path, images: torch.Tensor) -> tuple[list[list[float]], torch.Tensor]:
    """The reference's and Reins's seconds cold, on one picture and on all; and their first hints' difference."""
    loaded: list[Any] = []

    def reference(batch: torch.Tensor) -> torch.Tensor:
        if not loaded:
            loaded.append(oracle.load(folder))
        np.random.seed(0)
        hints = [loaded[0]((image.numpy() * 255).round().astype(np.uint8), oracle.side) for image in batch]
        return torch.from_numpy(np.stack(hints)) / 255

    def reins(batch: torch.Tensor) -> torch.Tensor:
        parts: dict[str, Any] = {"hands": False, "face": False} if kind.startswith("pose") else {}
        return make_hints(kind, batch, annotating.HostRunner(), oracle.side, **parts)

    find(kind)
    seconds, hints = [], []
    for side in (reference, reins):
        cold, hint = timed(partial(side, images[:1]))
        seconds.append([cold, best(partial(side, images[:1]), 2), best(partial(side, images), 1)])
        hints.append(hint)
    annotating._patchers.clear()
    return seconds, (hints[0] - hints[1]).abs() * 255


def import_seconds() -> float:
    """What the whole pack adds to a fresh process that has imported the host."""
    script = (
        "import runpy, sys, time; run = runpy.run_path(sys.argv[1]); run['import_pack']()\n"
        "from reins.harness.boot import boot, host_flags; boot(host_flags())\n"
        "import execution, server, comfy_api.latest\n"
        "start = time.perf_counter(); import reins.nodes; print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script, PACK / "run.py"]).split()[-1])


def main() -> None:
    oracles = importlib.import_module("..tests.hints.hint_oracles", __package__)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(oracles.ORACLES), help=", ".join(oracles.ORACLES))
    parser.add_argument("--weights", type=Path, help="keep the seeded weights (4 GB) in this folder between runs")
    parser.add_argument("--prepare", action="store_true", help="only write the weights")
    arguments = parser.parse_args(sys.argv[1:])
    warnings.simplefilter("ignore")
    oracles.transformers.logging.disable_progress_bar()
    photos = [oracles.photo(512, 512, name) for name in ("astronaut", "coffee", "chelsea", "rocket")]
    images = oracles.as_images(*photos, *(photo[:, ::-1] for photo in photos))
    print(f"512x512 pictures; {annotating.HostRunner().device}, {torch.get_num_threads()} threads; reference / Reins")
    print("| kind | cold, s | 1 image, s | gain | 8 images, s | gain | largest difference | pixels over 2/255 |")
    print("|---" * 8 + "|")
    gains = []
    with tempfile.TemporaryDirectory() as scratch:
        folder_paths.models_dir = str(arguments.weights or scratch)
        folder = Path(folder_paths.models_dir, annotating.FOLDER)
        for kind in arguments.kinds:
            oracle = oracles.ORACLES[kind]
            with contextlib.redirect_stdout(io.StringIO()):  # the references talk
                oracles.save_full(folder, [kind])
                if arguments.prepare:
                    continue
                with torch.inference_mode():
                    seconds, difference = compare(kind, oracle, folder, images)
            gc.collect()
            cold, one, eight = (f"{theirs:.3g} / {ours:.3g}" for theirs, ours in zip(*seconds, strict=True))
            gain = np.divide(seconds[0], seconds[1])
            gains += [] if kind in NOT_IN_MEAN else [gain]
            off = f"{difference.max():.0f}/255 | {int((difference.amax(3) > 2.01).sum())}"
            print(f"| `{kind}` | {cold} | {one} | {gain[1]:.2f}x | {eight} | {gain[2]:.2f}x | {off} |", flush=True)
    if gains:
        means = (geometric_mean(column) for column in zip(*gains, strict=True))
        print("Geometric mean of {} networks: cold {:.2f}x, 1 image {:.2f}x, 8 {:.2f}x".format(len(gains), *means))
    print(f"Importing the pack: {import_seconds():.3f} s")
