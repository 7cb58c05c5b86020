"""One short report for whichever device is here: parity in each precision and memory mode, then control cost."""

import argparse
import subprocess
import sys

import comfy.model_management
import torch

from ..harness.boot import PACK


def bench(*arguments: str) -> bool:
    """In a process of its own, since the host reads its flags once."""
    print(f"\n## {' '.join(arguments)}", flush=True)
    return subprocess.run([sys.executable, PACK / "run.py", "--no-setup", "bench", *arguments]).returncode == 0


def main() -> None:
    argparse.ArgumentParser(prog="run.py bench device", description=__doc__).parse_args()
    device = comfy.model_management.get_torch_device()
    print(f"# {comfy.model_management.get_torch_device_name(device)}, torch {torch.__version__}")
    if device.type == "cpu":
        runs = [["parity"], ["cost", "SD1.5", "--size", "128", "--repeats", "1"]]
    else:
        runs = [["parity", "--", flag] for flag in ("--fp16-unet", "--bf16-unet", "--lowvram", "--highvram")]
        runs += [
            ["cost", "SD1.5", "--repeats", "7"],
            ["cost", "SDXL", "--size", "1024", "--steps", "20", "--repeats", "5"],
        ]
    if failed := [" ".join(run) for run in runs if not bench(*run)]:
        sys.exit(f"\nFailed: {'; '.join(failed)}")
