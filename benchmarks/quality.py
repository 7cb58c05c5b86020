"""How far `fast` and `fastest` move the image from `exact`: on the demo model, or on your own checkpoint."""

import argparse
from pathlib import Path
from typing import Any

import comfy.sd
import numpy as np
import skimage.data
import torch

from ..demo.show import read_picture
from ..demo.sources import locate
from ..demo.trials import Trial, control, psnr, unseen
from ..harness.sampling import apply
from ..host.loading import load_control

SAMPLERS = {"euler": "normal", "dpmpp_2m": "karras", "euler_ancestral": "normal", "heun": "normal"}
# The speeds were tuned on other drawings and seeds.
FIRST_DRAWING, SEED = 6000, 12


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench quality", description=__doc__)
    parser.add_argument("--checkpoint", help="a file or a hub name")
    parser.add_argument("--control", help="a canny ControlNet for it")
    parser.add_argument("--picture", type=Path, help="by default, a photograph of an astronaut")
    parser.add_argument("--prompt", default="a photograph")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--images", type=int, help="by default 8, or 2 with --checkpoint")
    parser.add_argument("--steps", type=int, nargs="+", default=[8, 20, 50])
    parser.add_argument("--samplers", nargs="+", default=list(SAMPLERS))
    args = parser.parse_args()
    if bool(args.checkpoint) != bool(args.control):
        parser.error("--checkpoint and --control go together.")
    if args.checkpoint:
        parts = comfy.sd.load_checkpoint_guess_config(str(locate(args.checkpoint)))[:3]
        picture = np.array(read_picture(args.picture, args.size)) if args.picture else skimage.data.astronaut()
        trial, network = Trial(parts, [picture] * (args.images or 2), [args.prompt]), load_control(locate(args.control))
    else:
        trial, network = unseen(range(FIRST_DRAWING, FIRST_DRAWING + (args.images or 8))), control("controlnet")

    runs: dict[str, dict[str, Any]] = {
        f"{name}, {steps}": {"sampler": name, "scheduler": SAMPLERS.get(name, "normal"), "steps": steps}
        for name in args.samplers
        for steps in args.steps
    }
    runs["img2img at 0.7, euler, 20"] = {"start": trial.pictures.flip(2), "denoise": 0.7}
    print("| sampler, steps | IoU | `fast`: dB, IoU change | `fastest`: dB, IoU change |\n|---|---|---|---|")
    for name, sampling in runs.items():
        sampling |= {"seed": SEED, "cfg": 7.0 if args.checkpoint else 2.0}
        exact, *others = (
            trial.draw(apply(trial.conds, network, trial.hints, speed=speed), **sampling)
            for speed in ("exact", "fast", "fastest")
        )
        cells = [f"{trial.iou(exact):.3f}"] + [
            f"{psnr(o, exact):.1f}, {trial.iou(o) - trial.iou(exact):+.3f}" for o in others
        ]
        if args.checkpoint:  # shape IoU means something only for the demo's drawings
            cells = ["", *(cell.partition(",")[0] for cell in cells[1:])]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
