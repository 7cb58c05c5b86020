"""Pictures for people: a sheet of labelled images, and a line plot."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

MARGIN, CAPTION = 8, 26
COLOURS = ("#0b62c4", "#d9480f", "#2b8a3e")


def sheet(rows: Sequence[dict[str, Image.Image]], side: int = 256) -> Image.Image:
    """Each row maps captions to pictures."""
    width, height = side + MARGIN, side + CAPTION + MARGIN
    page = Image.new("RGB", (max(map(len, rows)) * width + MARGIN, len(rows) * height + MARGIN), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    for y, row in enumerate(rows):
        for x, (caption, picture) in enumerate(row.items()):
            left, top = MARGIN + x * width, MARGIN + y * height
            pen.text((left, top + 2), caption, "black", font)
            page.paste(ImageOps.pad(picture.convert("RGB"), (side, side), color="white"), (left, top + CAPTION))
    return page


def column(pictures: Sequence[Image.Image]) -> Image.Image:
    """One above another, at the first one's width."""
    width = pictures[0].width
    parts = [np.asarray(each.resize((width, each.height * width // each.width))) for each in pictures]
    return Image.fromarray(np.vstack(parts))


def as_picture(image: Tensor) -> Image.Image:
    """From HWC in 0..1."""
    return Image.fromarray((image.clamp(0, 1) * 255).round().byte().cpu().numpy())


def plot(
    title: str, curves: Mapping[str, Sequence[tuple[float, float]]], size: tuple[int, int] = (512, 320), high: float = 0
) -> Image.Image:
    """Lines through (x, y) points, with a legend. Both axes start at 0; y ends at `high`, or just above the data."""
    page = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(13)
    left, top, right, bottom = 56, 30, size[0] - 20, size[1] - 28
    xs, ys = zip(*(point for curve in curves.values() for point in curve), strict=True)
    last, high = max(xs) or 1, high or max(ys) * 1.05 or 1
    pen.text((left, 8), title, "black", font)
    for quarter in range(5):
        step = round(last * quarter / 4)
        x, y = left + (right - left) * step / last, bottom - (bottom - top) * quarter / 4
        pen.line((left, y, right, y), "gainsboro")
        pen.text((left - 6, y), f"{high * quarter / 4:.2g}", "dimgray", font, "rm")
        pen.text((x, bottom + 6), f"{step:,}", "dimgray", font, "mt")
    for i, ((name, curve), colour) in enumerate(zip(curves.items(), cycle(COLOURS))):
        pen.line([(left + (right - left) * x / last, bottom - (bottom - top) * y / high) for x, y in curve], colour, 2)
        pen.text((right - 4, bottom - 16 * (len(curves) - i)), name, colour, font, "rt")
    return page
