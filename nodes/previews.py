"""The pictures that nodes show on themselves."""

from pathlib import Path
from uuid import uuid4

import cv2
import folder_paths
from comfy_api.latest import io, ui
from PIL import Image
from torch import Tensor

from ..annotators.frames import to_bytes

FRAMES = 4
SIDE = 640


def shown(*pictures: Image.Image) -> ui.SavedImages:
    """Uncompressed: the host's PNG takes longer to write than most hints take to make."""
    folder, results = Path(folder_paths.get_temp_directory()), []
    folder.mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        results.append(ui.SavedResult(name := f"reins_{uuid4().hex}.bmp", "", io.FolderType.temp))
        picture.save(folder / name)
    return ui.SavedImages(results)


def _small(image: Tensor) -> Image.Image:
    pixels = to_bytes(image)
    # By a whole factor, for which OpenCV has a quick path.
    shrink = min(-(-max(pixels.shape[:2]) // SIDE), *pixels.shape[:2])
    return Image.fromarray(cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))


def preview(images: Tensor) -> ui.SavedImages:
    """A few small frames from across the batch."""
    return shown(*map(_small, images[:: -(-len(images) // FRAMES)]))
