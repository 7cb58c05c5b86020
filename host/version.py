"""Refuse a ComfyUI that is too old or lacks OpenCV. It needs nothing recent of ComfyUI or of Python."""

import re
import sys
from importlib.util import find_spec

from ..errors import ReinsError

OLDEST = "0.20.1"  # as `requires-comfyui` in pyproject.toml


def _numbers(version: str) -> "list[int]":
    return [int(number) for number in re.findall(r"\d+", version)]


def check_host() -> None:
    try:
        from comfyui_version import __version__ as version
    except ImportError:
        version = ""
    if _numbers(version) < _numbers(OLDEST):
        raise ReinsError(
            f"Reins needs ComfyUI {OLDEST} or later, and this is {version or 'too old to state its version'}. "
            "Update ComfyUI and its requirements, then restart it."
        )
    if find_spec("cv2") is None:
        raise ReinsError(
            f'Reins needs OpenCV. Run "{sys.executable}" -m pip install opencv-python-headless, then restart ComfyUI.'
        )
