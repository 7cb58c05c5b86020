"""Reins: ControlNet and T2I-Adapter for ComfyUI."""

import sys

WEB_DIRECTORY = "./js"

# Only when ComfyUI is the one importing; and here, since an old one never calls `comfy_entrypoint`.
if "folder_paths" in sys.modules:
    from .host.version import check_host

    check_host()


async def comfy_entrypoint() -> object:
    # Imported here so that the layers below `host/` stay usable without ComfyUI.
    from .nodes import Reins

    return Reins()
