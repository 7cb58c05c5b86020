"""Control cost: the time that control adds to a guided run, with Reins's nodes and with the host's."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import comfy.controlnet
import comfy.model_management
import torch
from torch import Tensor

from ..control.tasks import SDXL_TASKS
from ..harness.sampling import Sides, apply, host_apply, ksample
from ..host.applying import attach
from ..host.loading import load_control
from ..models.config import SOFT_BASE
from ..nodes.settings import control_from
from ._rig import Result, control_file, instant_model, race

TASKS = ("openpose", "depth", "canny")


class Case(NamedTuple):
    file: str
    steps: int
    variants: dict[str, dict[str, Any]]  # Reins's settings for each row
    size: tuple[int, int] = (512, 512)
    batch: int = 1
    controls: int = 1


EXACT: dict[str, dict[str, Any]] = {"`exact`": {}}
CASES = {
    "SD1.5": Case(
        "SD1.5",
        20,
        EXACT
        | {"`exact`, `favor_control`": {"mode": "favor_control"}}
        | {f"`{speed}`": {"speed": speed} for speed in ("fast", "fastest")},
    ),
    "SDXL": Case("SDXL", 3, EXACT),
    "union": Case("union", 2, {"`fuse_union`": {}}, controls=3),
    "stack": Case("SD1.5", 2, EXACT, controls=3),
    "batch": Case("SD1.5", 2, EXACT, (360, 488), batch=3),
    "adapter": Case("adapter", 20, EXACT),
    "SDXL adapter": Case("SDXL adapter", 20, EXACT, (1024, 1024)),
}


def guess_mode_oracle(conds: Sides, control: Any, image: Tensor) -> Sides:
    """The formula on the host's residuals: soft weights, on the positive side alone."""
    positive = host_apply(conds, control, image)[0]
    head = positive[0][1]["control"]

    def get_control(*args: Any, own: Callable[..., Any] = head.get_control) -> Any:
        out = own(*args)
        for i, residual in enumerate(reversed(out["output"]), start=1):
            residual *= SOFT_BASE**i
        return out

    head.get_control = get_control
    return positive, conds[1]


def run(case: Case, repeats: int) -> None:
    model, conds = instant_model(xl="SDXL" in case.file or case.file == "union")
    with torch.inference_mode():
        theirs, ours = (
            comfy.controlnet.load_controlnet(str(control_file(case.file))),
            load_control(control_file(case.file)),
        )
    images = torch.rand(case.controls, case.batch, *case.size, 3, generator=torch.Generator().manual_seed(0))
    latent = torch.zeros(case.batch, 4, case.size[0] // 8, case.size[1] // 8)
    union = case.file == "union"

    def by_host() -> Sides:
        result = conds
        for image, task in zip(images, TASKS, strict=False):
            control = theirs.copy()
            control.set_extra_arg("control_type", [SDXL_TASKS[task]] if union else [])
            result = host_apply(result, control, image)
        return result

    def by_reins(**settings: Any) -> Sides:
        tasks = TASKS if union else ("auto",) * len(images)
        controls = [control_from(ours, i, control_type=t, **settings) for i, t in zip(images, tasks, strict=False)]
        return attach(controls, *conds, fuse_union=union)

    def job(sides: Callable[[], Sides], steps: int = case.steps) -> Tensor:
        return ksample(model, sides(), latent, steps, cfg=7.0)

    # Warm both up, on a small latent: the first call loads weights and picks kernels.
    for control, use in ((theirs, host_apply), (ours, apply)):
        ksample(model, use(conds, control, images[0]), latent[..., :8, :8], 1)
    sides = {"none": lambda: conds, "host": by_host} | {row: partial(by_reins, **s) for row, s in case.variants.items()}
    results = race({name: partial(job, each) for name, each in sides.items()}, repeats)
    none, host = results["none"], results["host"]

    def difference(row: str, result: Result) -> str:
        ours_latent, expected = result.value, host.value
        if "mode" in case.variants[row]:
            ours_latent, expected = job(sides[row], 2), job(partial(guess_mode_oracle, conds, theirs, images[0]), 2)
        elif case.variants[row] or union:
            return ""  # not meant to equal the host's
        return f"{(ours_latent - expected).norm() / expected.norm():.0e}"

    what = f"{case.file}, {case.size[1]}x{case.size[0]}, {case.steps} steps"
    what += f", batch {case.batch}" * (case.batch > 1) + f", {case.controls} hints" * (case.controls > 1)
    for row in case.variants:
        result = results[row]
        costs = host.seconds - none.seconds, result.seconds - none.seconds
        print(
            f"| {what} | {row} | {costs[0]:.2f} s | {costs[1]:.2f} s | {costs[0] / costs[1]:.2f}x "
            f"| {host.memory / 1e6:.0f}, {result.memory / 1e6:.0f} MB | {difference(row, result)} |",
            flush=True,
        )
    comfy.model_management.unload_all_models()


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench cost", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--steps", type=int, help="for every case, in place of its own")
    parser.add_argument("--size", type=int, help="for every case, in place of its own")
    parser.add_argument("--setting", default="", help="only the rows whose setting holds this word")
    args = parser.parse_args()
    print(f"On {comfy.model_management.get_torch_device()}, median of {args.repeats}.\n")
    print(
        "| case | Reins's setting | host | Reins | host over Reins | working memory: host, Reins | latents differ by |"
    )
    print("|---" * 7 + "|")
    for name in args.cases:
        variants = {row: settings for row, settings in CASES[name].variants.items() if args.setting in row}
        case = CASES[name]._replace(steps=args.steps or CASES[name].steps, variants=variants)
        run(case._replace(size=(args.size, args.size)) if args.size else case, args.repeats)
