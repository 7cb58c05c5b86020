"""Loading a control and fitting a hint, beside the host."""

import argparse
from functools import partial

import comfy.controlnet
import comfy.utils
import cv2
import skimage.data
import torch
from safetensors.torch import load_file

from ..control.fitting import fit_hint
from ..host.loading import load_control
from ._rig import WORK, control_file, race


def loading(repeats: int) -> None:
    pickle = WORK / "random_SD1.5.pth"
    if not pickle.exists():
        torch.save({f"control_model.{k}": v.float() for k, v in load_file(control_file("SD1.5")).items()}, pickle)
    print("| file | host | Reins | peak memory over the weights kept: host, Reins |\n|---|---|---|---|")
    for path in (control_file("SD1.5"), pickle, control_file("SDXL"), control_file("adapter")):
        # Each job returns only the size, so that its control is freed before the next is timed.
        def by_host(path: str = str(path)) -> int:
            control = comfy.controlnet.load_controlnet(path)
            return sum(p.nbytes for p in (getattr(control, "control_model", None) or control.t2i_model).parameters())

        jobs = {"host": by_host, "Reins": lambda path=path: load_control(path).source.patcher.model_size()}
        host, ours = race(jobs, repeats).values()
        ratios = f"{host.memory / host.value:.2f}x, {ours.memory / ours.value:.2f}x"
        print(
            f"| {path.name.removeprefix('random_')} | {host.seconds:.2f} s | {ours.seconds:.2f} s | {ratios} |",
            flush=True,
        )


def fitting(repeats: int) -> None:
    print("\n| hint | host's Apply: nearest neighbour | host's Upscale Image: Lanczos | Reins |\n|---|---|---|---|")
    for source, target in (((512, 512), (512, 512)), ((512, 512), (1024, 1024)), ((3000, 4000), (768, 1024))):
        photo = cv2.resize(skimage.data.astronaut(), source[::-1], interpolation=cv2.INTER_CUBIC)
        edges = cv2.Canny(photo, 30, 60)[..., None].repeat(3, 2)
        for name, array in (("photograph", photo), ("edges", edges)):
            image = (torch.from_numpy(array) / 255).movedim(2, 0)
            jobs = {
                method: partial(comfy.utils.common_upscale, image[None], *target[::-1], method, "center")
                for method in ("nearest-exact", "lanczos")
            }
            results = race(jobs | {"Reins": partial(fit_hint, image, *target, "crop")}, repeats).values()
            times = " | ".join(f"{result.seconds * 1000:.1f} ms" for result in results)
            print(f"| {name}, {source[1]}x{source[0]} to {target[1]}x{target[0]} | {times} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench loading", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=["loading", "fitting"])
    args = parser.parse_args()
    for part in (loading, fitting):
        if args.only in (None, part.__name__):
            part(args.repeats)
