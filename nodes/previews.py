"""The pictures that nodes show on themselves."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

import cv2
import folder_paths
import numpy as np
from comfy_api.latest import io, ui
from comfy_execution.utils import get_executing_context
from torch import Tensor, from_numpy

from ..annotators.frames import Array, to_bytes

FRAMES = 4
SIDE = 640


def shown(*pictures: Array) -> ui.SavedImages:
    """Grey or RGB bytes, written uncompressed: the host's PNG takes longer to write than most hints take to make."""
    folder, results = Path(folder_paths.get_temp_directory()), []
    folder.mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        results.append(ui.SavedResult(name := f"reins_{uuid4().hex}.bmp", "", io.FolderType.temp))
        pixels = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        (folder / name).write_bytes(cv2.imencode(".bmp", pixels)[1].data)
    return ui.SavedImages(results)


def _small(pixels: Array) -> Array:
    # By a whole factor, for which OpenCV has a quick path.
    shrink = min(-(-max(pixels.shape[:2]) // SIDE), *pixels.shape[:2])
    if shrink > 1:
        pixels = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    return pixels if pixels.dtype == np.uint8 else to_bytes(from_numpy(pixels))


def _step(count: int) -> int:
    """For a few frames from across a batch."""
    return -(-count // FRAMES)


class Previews:
    """Keeps small copies as a batch passes through."""

    def __init__(self, count: int) -> None:
        self.step = _step(count)
        self.kept: list[Array] = []

    def __call__(self, frames: Iterable[Array]) -> Iterator[Array]:
        for index, frame in enumerate(frames):
            if index % self.step == 0:
                self.kept.append(_small(frame))
            yield frame


def preview(images: Tensor) -> ui.SavedImages:
    return shown(*(_small(image.float().cpu().numpy()) for image in images[:: _step(len(images))]))


def show_now(output: dict[str, Any]) -> None:
    """For a node that is about to fail: the host sends the editor only what a node returns."""
    if job := get_executing_context():
        from server import PromptServer

        message = {"node": job.node_id, "display_node": job.node_id, "output": output, "prompt_id": job.prompt_id}
        PromptServer.instance.send_sync("executed", message, PromptServer.instance.client_id)
