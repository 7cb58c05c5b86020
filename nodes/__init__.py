"""The nodes. Each checks its inputs and makes one call."""

from comfy_api.latest import ComfyExtension, io

from . import hints

NODES: list[type[io.ComfyNode]] = [*hints.NODES]


class Reins(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return NODES
