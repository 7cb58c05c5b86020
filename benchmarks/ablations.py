"""The papers' comparisons at demo scale: train each variant on the demo base, and plot its shape IoU."""

import argparse
from dataclasses import replace
from typing import Any

from PIL import Image
from torch import nn

from ..demo.train import FIRST_SEED
from ..demo.trials import control, unseen
from ..harness.boot import PACK
from ..harness.sampling import apply
from ..host.datasets import from_tensors, texts_of
from ..host.training import Session
from ..pictures.sheet import plot
from ..training.control import seeded
from ..training.recipe import Recipe

ADAPTER = {"architecture": "adapter"}
VARIANTS: dict[str, dict[str, Any]] = {
    "ControlNet": {},
    "random output layers": {},
    "adapter": ADAPTER,
    "adapter into the decoder": ADAPTER,
    "adapter, uniform timesteps": ADAPTER | {"timesteps": "uniform"},
    "small adapter": ADAPTER | {"adapter_size": "small"},
    "tiny adapter": ADAPTER | {"adapter_size": "tiny"},
}
PLOTS = {
    "Zero against random output layers": ("ControlNet", "random output layers"),
    "A copied encoder against a light adapter": ("ControlNet", "small adapter"),
    "Features in the encoder against the decoder": ("adapter", "adapter into the decoder"),
    "Cubic against uniform timesteps": ("adapter", "adapter, uniform timesteps"),
    "The three adapter sizes": ("adapter", "small adapter", "tiny adapter"),
}
PANEL = (420, 300)
# The skip connections that the encoder's features would have entered.
DECODER = {"input": [], "middle": [], "output": [(i - 2) // 3 if i % 3 == 2 else None for i in range(12)]}


def into_decoder(model: Any) -> Any:
    """A model that moves an adapter's features from its encoder to those skip connections."""

    def moved(executor: Any, x: Any, timestep: Any, context: Any, y: Any, control: Any, *args: Any, **more: Any) -> Any:
        return executor(x, timestep, context, y, {"output": control["input"][::-1]}, *args, **more)

    model = model.clone()
    model.add_wrapper("diffusion_model", moved)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench ablations", description=__doc__)
    parser.add_argument("--steps", type=int, default=480)
    args = parser.parse_args()
    data, trial = unseen(range(FIRST_SEED, FIRST_SEED + 1024)), unseen(range(3000, 3016))
    texts, (empty,) = map(texts_of, data.conds)
    examples = from_tensors(
        data.model, list(data.vae.encode(data.pictures)), list(data.hints.movedim(3, 1)), texts, empty
    )
    recipe, curves = Recipe(args.steps, learning_rate=1.5e-3, batch_size=8), {}

    for name, settings in VARIANTS.items():
        session, model = Session(data.model, examples, replace(recipe, **settings)), trial.model
        if name == "random output layers":
            with seeded(0):
                for layer in session.job.network.modules():
                    if isinstance(layer, nn.Conv2d) and not layer.weight.any():
                        layer.reset_parameters()
        if name == "adapter into the decoder":
            session.job.ports, model = DECODER, into_decoder(model)  # type: ignore[assignment]
        curve: list[tuple[float, float]] = []
        for step, _ in enumerate(session.job.steps(), start=1):
            if step == 1 or step % max(args.steps // 8, 1) == 0:
                curve.append(
                    (step, trial.iou(trial.draw(apply(trial.conds, session.control(), trial.hints), model, steps=4)))
                )
        curves[name] = curve
        print(f"{name}: {', '.join(f'{iou:.2f}' for _, iou in curve)}", flush=True)

    pictures = [
        plot(f"{title}: IoU by step", {n: curves[n] for n in names}, PANEL, 1) for title, names in PLOTS.items()
    ]
    modes = {}
    for mode in ("balanced", "favor_prompt", "favor_control"):
        conds = apply(trial.sides([""]), control("controlnet"), trial.hints, mode=mode)
        modes[mode] = [(float(cfg), trial.iou(trial.draw(conds, steps=8, cfg=cfg))) for cfg in (1, 2, 4, 8)]
        print(f"{mode}, no prompt, cfg 1, 2, 4, 8: {', '.join(f'{iou:.2f}' for _, iou in modes[mode])}", flush=True)
    pictures.append(plot("The three modes with no prompt: IoU by cfg", modes, PANEL, 1))
    page = Image.new("RGB", (3 * PANEL[0], 2 * PANEL[1]))
    for i, picture in enumerate(pictures):
        page.paste(picture, (i % 3 * PANEL[0], i // 3 * PANEL[1]))
    page.save(PACK / "docs" / "images" / "ablations.png", optimize=True)
