"""Find ComfyUI and start it inside this process."""

import importlib
import os
import sys
from pathlib import Path

PACK = Path(__file__).resolve().parents[1]
HOST = Path(os.environ.get("COMFYUI_PATH", PACK / ".host" / "ComfyUI")).resolve()


def host_flags() -> list[str]:
    """The host's fastest flags for this machine."""
    import torch

    accelerated = torch.cuda.is_available() or torch.backends.mps.is_available()
    return [] if accelerated else ["--cpu", "--use-pytorch-cross-attention"]


def boot(flags: list[str]) -> None:
    """Make `comfy` and the host's `nodes` importable. The host reads its flags when it is first imported."""
    sys.path.insert(0, str(HOST))
    own, sys.argv = sys.argv, ["main.py", *flags]
    importlib.import_module("comfy.options").enable_args_parsing()
    importlib.import_module("comfy.cli_args")
    sys.argv = own
