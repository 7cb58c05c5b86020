"""The nodes. Each checks its inputs and makes one call."""

from comfy_api.latest import ComfyExtension, io

from . import apply, canvas, files, hints, pose_editor, poses, routes, score, train

NODES: list[type[io.ComfyNode]] = [
    *files.NODES,
    *apply.NODES,
    *canvas.NODES,
    *hints.NODES,
    *poses.NODES,
    *score.NODES,
    *pose_editor.NODES,
    *train.NODES,
]


class Reins(ComfyExtension):
    async def on_load(self) -> None:
        routes.add_routes()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return NODES
