"""Pack `bench device` for a Linux machine that has torch and the usual scientific packages, but no network."""

import argparse
import importlib.metadata
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from .boot import HOST, PACK

# What ComfyUI imports and such a machine lacks. comfy-kitchen's compiled wheel is too large, and not needed.
COMPILED, PURE = ("av", "comfy-aimdo"), ("comfy-kitchen", "torchsde", "trampoline")
LIMIT = 64 * 2**20
SCRIPT = """#!/bin/sh
set -e
cd "$(dirname "$0")"
python3 -m pip install -q --no-index --no-deps --no-compile --upgrade --target site wheels/*.whl
PYTHONPATH=$PWD/site COMFYUI_PATH=$PWD/ComfyUI exec python3 reins/run.py --no-setup bench device
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bundle", description=__doc__)
    parser.add_argument("--python", default="3.12", help="that machine's version")
    parser.add_argument("--output", type=Path, default=PACK / ".host" / "bundle.tar.gz")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(args.output, "w:gz") as bundle:
        linux = [f"manylinux_2_{minor}_x86_64" for minor in (17, 24, 28, 34)] + ["manylinux2010_x86_64"]
        for names, platforms in ((COMPILED, linux), (PURE, ["any"])):
            command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
            command += [f"--python-version={args.python}", f"--dest={folder}/wheels"]
            command += [f"--platform={platform}" for platform in platforms]
            subprocess.run(command + [f"{name}=={importlib.metadata.version(name)}" for name in names], check=True)
        (Path(folder) / "run.sh").write_text(SCRIPT)
        bundle.add(folder, "bundle")
        for root, name in ((HOST, "ComfyUI"), (PACK, "reins")):
            for top in root.glob("[!.]*"):
                for path in top.rglob("*.py") if top.is_dir() else [top] * (top.suffix == ".py"):
                    bundle.add(path, f"bundle/{name}/{path.relative_to(root).as_posix()}")
    size = args.output.stat().st_size
    print(f"Wrote {args.output}, {size / 2**20:.0f} MiB. There, run: tar xf {args.output.name} && sh bundle/run.sh")
    if size > LIMIT:
        sys.exit("It is over 64 MiB.")
