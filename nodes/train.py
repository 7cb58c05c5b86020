"""The node that trains a control."""

import time
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import comfy.utils
import folder_paths
import numpy as np
import torch
from comfy_api.latest import io
from PIL import Image

from ..host.datasets import digest, from_tensors, texts_of
from ..host.frozen import objective_of
from ..host.training import Session, loss_plot
from ..pictures.check import as_hints
from ..pictures.sheet import column
from ..training.recipe import Recipe
from .previews import shown

PLAIN = ("steps", "architecture", "learning_rate", "batch_size", "seed")
PLOT_SECONDS = 2


def _widget(setting: Field[Any]) -> io.Input:
    common = {"default": setting.default, "tooltip": setting.metadata["about"]}
    common |= {"optional": setting.name != "steps", "advanced": setting.name not in PLAIN}
    if "options" in setting.metadata:
        return io.Combo.Input(setting.name, list(setting.metadata["options"]), **common)
    if isinstance(setting.default, bool):
        return io.Boolean.Input(setting.name, **common)
    common["min"], common["max"] = setting.metadata["range"]
    if isinstance(setting.default, int):
        # A seed that changed by itself would start the training again on every queue.
        return io.Int.Input(setting.name, control_after_generate=False, **common)
    return io.Float.Input(setting.name, step=1e-7 if setting.name == "learning_rate" else 0.01, **common)


def _progress(session: Session) -> Image.Image:
    """The loss hardly shows when control appears; the samples do."""
    return column([loss_plot(session.losses), *([session.sheet] if session.sheet else [])])


class ReinsTrainControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsTrainControl",
            display_name="Train Control (Reins)",
            category="Reins",
            description="Trains a ControlNet or a T2I-Adapter on pictures and their hints. "
            "Queued again after a cancel, or with more steps, it goes on from where it stopped.",
            search_aliases=["train controlnet", "train t2i adapter", "fine-tune controlnet"],
            is_input_list=True,  # pictures of several sizes come as a list
            inputs=[
                io.Model.Input("model", tooltip="An SD1.5, SD2 or SDXL model. It is left as it is."),
                io.Latent.Input("latents", tooltip="The encoded pictures."),
                io.Conditioning.Input("positive", tooltip="A prompt for each picture, or one for all."),
                io.Conditioning.Input("empty", tooltip="The empty prompt, encoded."),
                io.Image.Input("hints", tooltip="A hint for each picture."),
                *map(_widget, fields(Recipe)),
                io.ControlNet.Input("control_net", optional=True, tooltip="Continue from this control."),
                io.Vae.Input("vae", optional=True, tooltip="For the sample sheets."),
            ],
            outputs=[
                io.ControlNet.Output(tooltip="For Apply Control or Save Control."),
                io.LossMap.Output(display_name="losses", tooltip="Each step's loss."),
            ],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls, latents: list[Any], positive: list[Any], empty: list[Any], hints: list[torch.Tensor], **lists: list[Any]
    ) -> io.NodeOutput:
        single = {name: values[0] for name, values in lists.items()}
        model, control, vae = single.pop("model"), single.pop("control_net", None), single.pop("vae", None)
        recipe = Recipe(**single)
        objective_of(model)  # before anything asks the model what only a UNet knows
        examples = from_tensors(
            model,
            [latent for batch in latents for latent in batch["samples"]],
            [hint for batch in hints for hint in as_hints(batch, "hints")],
            [text for conditioning in positive for text in texts_of(conditioning)],
            texts_of(empty[0])[0],
        )
        bar, drawn = comfy.utils.ProgressBar(recipe.steps), 0.0

        def report() -> None:
            nonlocal drawn
            if due := time.monotonic() - drawn > PLOT_SECONDS:
                drawn = time.monotonic()
            bar.update_absolute(len(session.losses), preview=("JPEG", _progress(session), None) if due else None)

        with torch.inference_mode(False), torch.enable_grad():
            session = Session(model, examples, recipe, control, vae)
            runs = Path(folder_paths.get_output_directory()) / "training"
            # Named for all that decides the result, so that no other job writes over it.
            folder = runs / digest([session.identity, recipe.steps])
            session.run(folder, report, session.furthest(runs.glob("*/checkpoint")))
        told = shown(np.asarray(_progress(session))).as_dict() | {"text": [f"training/{folder.name}"]}
        return io.NodeOutput(session.control(), {"loss": session.losses}, ui=told)


NODES: list[type[io.ComfyNode]] = [ReinsTrainControl]
