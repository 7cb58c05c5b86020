"""Time every node through a real server, on a small and a large input, in turn with the node that it replaces."""

import argparse
import importlib
import os
import shutil
from collections.abc import Iterator
from itertools import count, pairwise
from pathlib import Path
from statistics import median
from typing import Any

import cv2
from PIL import Image
from skimage import data

from ..harness.boot import host_flags
from ..harness.server import Graph, Server, install
from ._node_cases import LARGE, SMALL, Case, Size, cases, inputs
from ._rig import WORK, checkpoint_file, control_file

ENOUGH_SECONDS, MAX_ROUNDS = 10, 40


def lay_out(base: Path, peers: Path, weights: Path) -> None:
    shutil.rmtree(base, ignore_errors=True)
    install(base)
    for pack in peers.iterdir():
        shutil.copytree(pack, base / "custom_nodes" / pack.name)
    shutil.copy(Path(__file__).with_name("_clock.py"), base / "custom_nodes" / "clock.py")
    for name in ("adapter", "SDXL"):
        (base / "models" / "controlnet" / control_file(name).name).symlink_to(control_file(name))
    (base / "models" / "checkpoints" / checkpoint_file().name).symlink_to(checkpoint_file())
    for size in (SMALL, LARGE):
        picture = cv2.resize(data.coffee(), size.picture, interpolation=cv2.INTER_LANCZOS4)
        Image.fromarray(picture).save(base / "input" / f"{size.name}.png")
    importlib.import_module("..tests.hints.hint_oracles", __package__).save_for_aux_pack(weights)
    # Both packs read this folder. transformers takes a model's name as a path first.
    os.environ.update(AUX_ANNOTATOR_CKPTS_PATH=str(weights), HF_HUB_OFFLINE="1")
    (base / "Intel").symlink_to(weights / "Intel")


def seconds(server: Server, size: Size, timed: Graph, turn: int) -> float:
    """From the server's word that a timed node has begun to its word that the next has."""
    starts: list[tuple[Any, float]] = []

    def watch(kind: str, event: dict[str, Any]) -> None:
        if kind == "executing":
            starts.append((event["node"], event["made"]))

    # ComfyUI ignores an unknown input, but does not take the node from its cache.
    graph = inputs(size) | {name: each | {"inputs": each["inputs"] | {"turn": turn}} for name, each in timed.items()}
    if "Save" not in (last := [*timed.items()][-1])[1]["class_type"]:
        graph["sink"] = {"class_type": "PreviewAny", "inputs": {"source": [last[0], 0]}}
    server.run(graph, watch)
    assert timed.keys() <= {name for name, _ in starts}, "a timed node did not run"
    return sum(end - start for (name, start), (_, end) in pairwise(starts) if name in timed)


def race(server: Server, size: Size, case: Case, turns: Iterator[int]) -> list[float]:
    """Medians, after a round that warms both up."""
    sides = [case.ours, *([case.theirs] if case.theirs else [])]
    rounds: list[list[float]] = []
    while len(rounds) < 3 or (sum(map(sum, rounds[1:])) < ENOUGH_SECONDS and len(rounds) <= MAX_ROUNDS):
        rounds.append([seconds(server, size, side, next(turns)) for side in sides])
        shutil.rmtree(server.base / "output", ignore_errors=True)  # or training would resume
    return [median(column) for column in zip(*rounds[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench nodes", description=__doc__)
    parser.add_argument(
        "peers", type=Path, help="a folder that holds comfyui_controlnet_aux and ComfyUI-TiledDiffusion"
    )
    parser.add_argument("only", nargs="*", help="only the rows whose names hold one of these")
    parser.add_argument("--weights", type=Path, default=WORK / "annotators", help="where the seeded weights are kept")
    args = parser.parse_args()
    lay_out(WORK / "nodes", args.peers, args.weights.resolve())
    print("| node | peer | small: peer, Reins, ms | gain | large: peer, Reins, ms | gain |\n" + "|---" * 6 + "|")
    turns = count()
    with Server(WORK / "nodes", [*host_flags(), "--cache-classic"]) as server:
        for name, first in cases(SMALL).items():
            if not args.only or any(part in name for part in args.only):
                cells = []
                for size in (SMALL, LARGE):
                    ours, *theirs = race(server, size, cases(size)[name], turns)
                    cells.append(", ".join(f"{time * 1000:,.{int(time < 0.1)}f}" for time in (*theirs, ours)))
                    cells.append(f"{theirs[0] / ours:.2f}x" if theirs else "")
                print(f"| {name} | {first.peer} | {' | '.join(cells)} |", flush=True)
