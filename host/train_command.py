"""Train a ControlNet or a T2I-Adapter on a folder of pictures. Run it again to resume."""

import argparse
import os
import signal
import sys
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Any

import comfy.model_management as memory
import comfy.sd
import torch
from tqdm import tqdm

from ..annotators.catalog import KINDS
from ..checkpoints.files import TensorFile
from ..errors import ReinsError
from ..limits import MAX_SIDE
from ..training.job import processes
from ..training.recipe import Recipe
from .datasets import digest, from_folder
from .frozen import objective_of
from .loading import load_control
from .training import Session


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run.py train", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("checkpoint", help="an SD1.5, SD2 or SDXL checkpoint, or `demo` for the demo model")
    parser.add_argument("folder", type=Path, help="pictures with .txt captions and a hints/ folder, or a prompt.json")
    parser.add_argument("output", type=Path, help="a folder for the control, its checkpoint and its sample sheets")
    parser.add_argument("--annotator", choices=list(KINDS), help="make the hints with this, in place of reading them")
    parser.add_argument("--size", type=int, default=512, help="pictures keep their shape at about this side squared")
    parser.add_argument("--control", type=Path, help="continue from this control")
    for setting in fields(Recipe):
        kind: dict[str, Any] = {"type": type(setting.default), "choices": setting.metadata.get("options")}
        if isinstance(setting.default, bool):
            kind = {"action": "store_true"}
        parser.add_argument(
            f"--{setting.name.replace('_', '-')}", default=setting.default, help=setting.metadata["about"], **kind
        )
    args = parser.parse_args()
    if not 64 <= args.size <= MAX_SIDE // 2:
        parser.error(f"--size must be from 64 to {MAX_SIDE // 2}.")
    for path in (args.control, None if args.checkpoint == "demo" else Path(args.checkpoint)):
        if path and not path.is_file():
            parser.error(f"There is no file {path}.")
    if args.folder.resolve() in (args.output.resolve(), *args.output.resolve().parents):
        parser.error("The output lies in the data folder, where its sample sheets would be taken for pictures.")
    return args


def open_checkpoint(path: Path) -> tuple[Any, Any, Any, str]:
    """Its MODEL, CLIP and VAE, and a digest that tells them from another checkpoint's."""
    salt = digest(tensor.flatten()[:16] for tensor in TensorFile(path).tensors.values())
    try:
        model, clip, vae, _ = comfy.sd.load_checkpoint_guess_config(str(path))
    except RuntimeError as error:
        raise ReinsError(f"ComfyUI cannot open {path} as a checkpoint. Give an SD1.5, SD2 or SDXL one.") from error
    if clip is None or vae.first_stage_model is None:
        raise ReinsError(f"{path} has no text encoder or no VAE. Give a whole checkpoint.")
    return model, clip, vae, salt


def train(args: argparse.Namespace, model: Any, clip: Any, vae: Any, salt: str) -> None:
    recipe = Recipe(**{setting.name: getattr(args, setting.name) for setting in fields(Recipe)})
    objective_of(model)
    examples, fill = from_folder(model, clip, vae, args.folder, args.size, args.annotator, args.output / "cache", salt)
    fill()
    if "WORLD_SIZE" in os.environ:
        # Joining waits for the others' share of the encoding; later the first process also saves and samples alone.
        backend = "nccl" if memory.get_torch_device().type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, timeout=timedelta(hours=12))
    session = Session(
        model, examples, recipe, args.control and load_control(args.control, model, dtype=torch.float32), vae
    )
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: memory.interrupt_current_processing())
    with tqdm(desc="Training", total=recipe.steps, disable=processes()[0] > 0) as bar:

        def report() -> None:
            bar.set_postfix(loss=f"{session.losses[-1]:.4f}", refresh=False)
            bar.update(len(session.losses) - bar.n)

        session.run(args.output, report)
    if processes()[0] == 0:
        print(f"Wrote {args.output / 'control.safetensors'}")
    if "WORLD_SIZE" in os.environ:
        torch.distributed.destroy_process_group()


def main(demo: Any) -> None:
    """`demo` loads the demo's MODEL, CLIP and VAE."""
    args = arguments()
    if memory.get_torch_device().type == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
    try:
        train(args, *((*demo(), "demo") if args.checkpoint == "demo" else open_checkpoint(Path(args.checkpoint))))
    except ReinsError as error:
        sys.exit(str(error))
    except memory.InterruptProcessingException:
        sys.exit("Stopped. The same command goes on from here.")
