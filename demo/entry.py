"""Copied beside the pack in the demo's private ComfyUI, where it adds the demo model's loader."""

import importlib
import importlib.util
import sys
from pathlib import Path


async def comfy_entrypoint() -> object:
    spec = importlib.util.spec_from_file_location("reins_for_demo", Path(__file__).parent / "reins" / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{spec.name}.demo.loader").Demo()
