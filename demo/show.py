"""Start ComfyUI with Reins, queue the main job over HTTP, and write a sheet of the results."""

import argparse
import json
import sys
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image, ImageOps

from ..errors import ReinsError
from ..harness.boot import PACK, host_flags
from ..harness.server import Graph, JobError, Server, install
from ..pictures.files import read_rgb
from ..pictures.sheet import sheet
from . import drawings
from .graphs import main_job
from .sources import locate

CONTROLNET, ADAPTER = "demo_controlnet.safetensors", "demo_adapter.safetensors"
DEMO_RUNS = {"with a ControlNet": [CONTROLNET], "with an adapter": [ADAPTER], "with both": [CONTROLNET, ADAPTER]}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.py demo", description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="your own picture; by default, a drawing of shapes")
    parser.add_argument("--prompt", help="the demo model knows colours, as in 'red on navy'")
    parser.add_argument("--checkpoint", help="a Stable Diffusion checkpoint: a file or a hub name")
    parser.add_argument("--control", action="append", help="a canny control for it: a file or a hub name; repeatable")
    parser.add_argument("--size", type=int, help="the image's short side; 128 for the demo model, otherwise 512")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="the sheet; by default a new file under output/")
    parser.add_argument("--serve", action="store_true", help="leave the editor running")
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    parser.add_argument(
        "--base", type=Path, default=PACK / ".host" / "demo", help="ComfyUI's models, inputs and outputs"
    )
    args = parser.parse_args()
    if bool(args.checkpoint) != bool(args.control):
        parser.error("--checkpoint and --control go together: the demo's controls fit only the demo model.")
    if args.size is not None and not 64 <= args.size <= 4096:
        parser.error("--size must be from 64 to 4096.")
    return args


def read_picture(path: Path | None, side: int) -> Image.Image:
    """At the size of the image to be made: short side `side`, both sides multiples of 8."""
    picture = read_rgb(path, "white") if path else Image.fromarray(drawings.draw(35)[0])
    width, height = (min(round(length * side / min(picture.size) / 8) * 8, 4 * side) for length in picture.size)
    return ImageOps.fit(picture, (width, height), Image.Resampling.LANCZOS)


def share(base: Path, checkpoint: Path, controls: list[Path]) -> tuple[list[str], list[str]]:
    """Let the server see the files where they lie. Returns its flags, and its name for each control."""
    paths: dict[str, dict[str, str]] = {"checkpoint": {"checkpoints": str(checkpoint.parent)}}
    names = []
    for i, control in enumerate(controls):
        # Diffusers' files all have one name, so those are known by their folders too.
        root = control.parents[1] if control.name.startswith("diffusion_pytorch_model") else control.parent
        paths[f"control {i}"] = {"controlnet": str(root)}
        names.append(str(control.relative_to(root)))
    if len(set(names)) < len(set(controls)):
        raise ReinsError("Two of the controls have the same file name. Rename one.")
    (base / "paths.yaml").write_text(json.dumps(paths))  # JSON is YAML
    return ["--extra-model-paths-config", str(base / "paths.yaml")], names


def as_workflow(graph: Graph, size: tuple[int, int]) -> dict[str, Any]:
    """The Canny template, set to the files and values of a main job, for the editor to open."""
    workflow = json.loads((PACK / "example_workflows" / "Canny.json").read_text())
    job = {name: one["inputs"] for name, one in graph.items()}
    sampling = [job["sampler"][name] for name in ("steps", "cfg", "sampler_name", "scheduler", "denoise")]
    values = {
        "CheckpointLoaderSimple": list(job["model"].values()),
        "ReinsLoadControl": [job["load 0"]["control_net_name"]],
        "LoadImage": [job["picture"]["image"]],
        "Size of the result": ["lanczos", size[0] * size[1] / 2**20],
        "Prompt": [job["positive"]["text"]],
        "Negative prompt": [job["negative"]["text"]],
        "KSampler": [job["sampler"]["seed"], "fixed", *sampling],
    }
    workflow["nodes"] = [one for one in workflow["nodes"] if one["type"] != "MarkdownNote"]  # it lists downloads
    for one in workflow["nodes"]:
        if (own := values.get(one.get("title", one["type"]))) is not None:
            one["widgets_values"][: len(own)] = own
            one["properties"] = {}
        if one["type"] == "CheckpointLoaderSimple":
            one |= {"type": graph["model"]["class_type"], "widgets_values": own}
    return workflow


def show_progress(label: str, kind: str, data: dict[str, Any]) -> None:
    if kind == "progress" and data["node"] == "sampler":
        print(
            f"\r{label}: step {data['value']} of {data['max']}", end="\n" * (data["value"] == data["max"]), flush=True
        )


def run(args: argparse.Namespace) -> None:
    picture = read_picture(args.picture, args.size or (512 if args.checkpoint else drawings.SIZE))
    base, flags, runs, checkpoint = args.base.absolute(), host_flags(), DEMO_RUNS, None
    install(base)
    if args.checkpoint:
        path = locate(args.checkpoint)
        more, names = share(base, path, [locate(name) for name in args.control])
        flags, checkpoint = flags + more, path.name
        runs = {f"with {i + 1}: {Path(args.control[i]).stem}"[:32]: [name] for i, name in enumerate(names)}
        runs |= {"with all": names} if len(names) > 1 else {}
    else:
        print("The demo model knows only simple drawings: bright shapes on a dark ground, at 128 px.")
        print("For photographs, pass --checkpoint and --control.")
    prompt = args.prompt or ("a photograph" if checkpoint else "yellow on forest")

    print("Starting ComfyUI...", flush=True)
    with Server(base, flags, args.port) as server:
        picture.save(base / "picture.png")
        name = server.upload(base / "picture.png")
        panels = {"input": picture}
        for label, controls in [("without control", list[str]()), *runs.items()]:
            graph = main_job(name, picture.size, controls, prompt, checkpoint, args.seed, args.steps)
            outputs = server.run(graph, partial(show_progress, label))
            for caption, saver in (("hint", "save hint"), (label, "save")):
                if caption not in panels:
                    panels[caption] = Image.open(server.file(outputs[saver]["images"][0]))
        free = (path for n in count(1) if not (path := PACK / "output" / f"demo-{n}.png").exists())
        output = args.output or next(free)
        output.parent.mkdir(parents=True, exist_ok=True)
        sheet([panels], 512 if checkpoint else 256).save(output, "PNG")
        print(f"Wrote {output}", flush=True)
        if args.serve:
            first = next(iter(runs.values()))
            graph = main_job(name, picture.size, first, prompt, checkpoint, args.seed, args.steps)
            # The host refuses to overwrite, so a workflow that the user has saved changes to stays.
            saved = f"Reins {output.stem}"
            route = quote(f"workflows/{saved}.json", safe="")
            server.post(f"/userdata/{route}?overwrite=false", as_workflow(graph, picture.size))
            print(f"The editor is at {server.url}. Open '{saved}' under Workflows. Ctrl+C stops it.", flush=True)
            with suppress(KeyboardInterrupt):
                server.process.wait()


def main() -> None:
    try:
        run(arguments())
    except (ReinsError, JobError) as error:
        sys.exit(f"\n{error}")
