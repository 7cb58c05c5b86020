"""The demo's graph on a photograph with a full-size SD1.5 and ControlNet, beside the host's own nodes."""

import argparse
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import skimage.data
import torch
from PIL import Image
from safetensors.torch import load_file

from ..demo.graphs import main_job
from ..demo.show import share
from ..demo.sources import locate
from ..errors import ReinsError
from ..harness.boot import host_flags
from ..harness.memory import peak_memory
from ..harness.server import Graph, Server, install, node
from ._rig import WORK, checkpoint_file, control_file

HOST_NODES = {"ReinsLoadControl": "ControlNetLoader", "ReinsApplyControl": "ControlNetApplyAdvanced"}


def models(checkpoint: str, control: str) -> tuple[Path, Path]:
    try:
        return locate(checkpoint), locate(control)
    except ReinsError as error:
        print(f"{error}\nUsing seeded random weights at full size.")
    return checkpoint_file(), control_file("SD1.5")


def timed(server: Server, graph: Graph) -> tuple[float, int, torch.Tensor]:
    """The sampler's time, the server's peak memory over the whole job, and the final latent."""
    starts: dict[str | None, float] = {}

    def watch(kind: str, data: dict[str, Any]) -> None:
        if kind == "executing":
            starts.setdefault(data["node"], time.perf_counter())

    with peak_memory(server.process.pid) as peak:
        outputs = server.run(graph, watch)
    seconds = min(start for start in starts.values() if start > starts["sampler"]) - starts["sampler"]
    return seconds, peak.bytes, load_file(server.file(outputs["latent file"]["latents"][0]))["latent_tensor"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench main_job", description=__doc__)
    parser.add_argument("--checkpoint", default="stable-diffusion-v1-5/stable-diffusion-v1-5")
    parser.add_argument("--control", default="lllyasviel/control_v11p_sd15_canny")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    checkpoint, control = models(args.checkpoint, args.control)

    # A server for each, so that neither holds the other's control; they take turns, so that drift falls on both.
    servers = {}
    for name in ("host", "Reins"):
        shutil.rmtree(WORK / name, ignore_errors=True)
        install(WORK / name, demo=False)
        Image.fromarray(skimage.data.astronaut()).save(WORK / name / "input" / "photo.png")
        flags, controls = share(WORK / name, checkpoint, [control])
        servers[name] = Server(WORK / name, host_flags() + flags)

    def job(name: str, seed: int) -> Graph:
        graph = main_job("photo.png", (512, 512), [] if name == "none" else controls, "an astronaut", checkpoint.name)
        graph["sampler"]["inputs"] |= {"seed": seed, "steps": args.steps}
        graph["latent file"] = node("SaveLatent", samples=["sampler", 0], filename_prefix="latent")
        if seed or name == "none":  # decoding is slow and the same for all, so only the first job does it
            del graph["decode"], graph["save"]
        for entry in graph.values() if name == "host" else ():
            entry["class_type"] = HOST_NODES.get(entry["class_type"], entry["class_type"])
        return graph

    results: dict[str, list[tuple[float, int, torch.Tensor]]] = {"none": [], "host": [], "Reins": []}
    with servers["host"], servers["Reins"]:
        for seed in range(args.repeats + 1):
            for name in (*servers, "none") if seed else servers:
                results[name].append(timed(servers.get(name, servers["host"]), job(name, seed)))
                print(f"seed {seed}, {name}: {results[name][-1][0]:.2f} s", file=sys.stderr)

    plain = median(seconds for seconds, _, _ in results["none"])
    print(f"SD1.5, 512x512, {args.steps} steps, median of {args.repeats}. Sampling without control: {plain:.2f} s\n")
    print("| nodes | sampling | added by control | peak memory, first whole job | peak memory, sampling |")
    print("|---|---|---|---|---|")
    for name in servers:
        (_, first, _), *warm = results[name]
        seconds, peak = median(each[0] for each in warm), max(each[1] for each in warm)
        print(f"| {name} | {seconds:.2f} s | {seconds - plain:.2f} s | {first / 1e9:.2f} GB | {peak / 1e9:.2f} GB |")
    gap, effect = (
        max(
            float((a[2] - b[2]).norm() / b[2].norm())
            for a, b in zip(results[name][::-1], results["host"][::-1], strict=False)
        )
        for name in ("Reins", "none")
    )
    print(f"\nReins's latents differ from the host's by {gap:.1e}; those without control by {effect:.1e}.")
    if not gap < 1e-4 < effect and "--cpu" in host_flags():
        sys.exit("They should agree to 1e-4, and the control should have an effect.")
