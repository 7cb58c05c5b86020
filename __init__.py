"""Reins: ControlNet and T2I-Adapter for ComfyUI."""

WEB_DIRECTORY = "./js"


async def comfy_entrypoint() -> object:
    # Imported here so that the layers below `host/` stay usable without ComfyUI.
    from .nodes import Reins

    return Reins()
