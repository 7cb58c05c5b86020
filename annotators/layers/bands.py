"""Runs wide, full-size layers a band of rows at a time.

A 64-channel map of a 512 px picture takes 64 MB. On a CPU, fetching that from the system and from memory costs more
than the arithmetic; a band stays in cache.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

BAND_PIXELS = 2**15


def in_bands(layers: Callable[[Tensor], Sequence[Tensor]], x: Tensor, reach: int) -> Sequence[Tensor]:
    """`layers(x)`, where an output depends on inputs at most `reach` rows away and may be at half size."""
    height, width = x.shape[2:]
    reach += reach % 2
    rows = max(BAND_PIXELS // width // 4 * 4, 8 * reach, 4)
    if x.device.type != "cpu" or height <= rows:
        return layers(x)
    pieces = []
    for top in range(0, height, rows):
        start = max(top - reach, 0)
        band = x[:, :, start : top + rows + reach]
        outputs = [(output, band.shape[2] // output.shape[2]) for output in layers(band)]
        pieces.append([output[:, :, (top - start) // n : (top - start + rows) // n] for output, n in outputs])
    return [torch.cat(bands, dim=2) for bands in zip(*pieces, strict=True)]
