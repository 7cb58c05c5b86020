"""Read a picture as it looks in a viewer."""

from pathlib import Path

from PIL import Image, ImageOps

from ..errors import ReinsError


def read_rgb(path: Path, ground: str) -> Image.Image:
    """Upright, in 8-bit RGB, with any transparency laid over the colour `ground`."""
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ReinsError(f"Cannot read {path} as a picture ({error}). Save it again as PNG, JPEG or WebP.") from None
    if picture.mode.startswith("I"):  # 16 bits, as depth maps often are; converting would clip them
        picture = picture.convert("I").point(lambda value: value / 257)
    return Image.alpha_composite(Image.new("RGBA", picture.size, ground), picture.convert("RGBA")).convert("RGB")
