"""The nodes. Each checks its inputs and makes one call."""

from comfy_api.latest import ComfyExtension, io

from . import apply, canvas, files, hints

NODES: list[type[io.ComfyNode]] = [*files.NODES, *apply.NODES, *canvas.NODES, *hints.NODES]


class Reins(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return NODES
