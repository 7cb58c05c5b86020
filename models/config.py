"""What sets one network apart from another of its architecture."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ControlNetConfig:
    """The defaults are SD1.5's."""

    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    # Transformer blocks after each residual block, level by level.
    depths: tuple[tuple[int, ...], ...] = ((1, 1), (1, 1), (1, 1), (0, 0))
    # 0: a transformer with no blocks, as in SDXL's small ControlNet. None: a single residual block.
    middle_depth: int | None = 1
    context: int | None = 768
    # Size of the pooled vector `y` (SDXL).
    vector: int | None = None
    # None: heads of 64 channels.
    heads: int | None = 8
    linear_projections: bool = False
    latent_channels: int = 4
    hint_channels: int = 3
    # Tasks of a union model: 6, or 8 for ProMax.
    tasks: int = 0

    @property
    def family(self) -> str:
        return family_of(self.context, self.vector)

    @property
    def label(self) -> str:
        return {0: "ControlNet", 8: "ProMax union ControlNet"}.get(self.tasks, "union ControlNet")

    @property
    def groups(self) -> tuple[int, ...]:
        """How many residuals each resolution has, shallowest first, with the middle last."""
        return (*(len(level) + 1 for level in self.depths), 1)

    @property
    def channels(self) -> tuple[int, ...]:
        """The width of each residual."""
        entering = (self.widths[0], *self.widths)
        skips = [[entering[i]] + [self.widths[i]] * len(level) for i, level in enumerate(self.depths)]
        return (*(width for level in skips for width in level), self.widths[-1])


@dataclass(frozen=True)
class AdapterConfig:
    """The defaults are those of SD1.5's full adapter."""

    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    xl: bool = False
    hint_channels: int = 3
    blocks: int = 2
    # The light layout works at 1/shrink of each scale's width: 4 is "small" and colour, 8 is "tiny". 0 is full.
    shrink: int = 0
    kernel: int = 1
    strided: bool = False

    @property
    def family(self) -> str:
        return "SDXL" if self.xl else "SD1.5"

    @property
    def label(self) -> str:
        return {0: "T2I-Adapter", 8: "tiny T2I-Adapter"}.get(self.shrink, "light T2I-Adapter")

    @property
    def groups(self) -> tuple[int, ...]:
        return (1,) * len(self.widths)

    @property
    def channels(self) -> tuple[int, ...]:
        return self.widths

    @property
    def unshuffle(self) -> int:
        return 16 if self.xl else 8


Config = ControlNetConfig | AdapterConfig


def family_of(context: int | None, vector: int | None) -> str:
    """The name that users know a UNet by, from the sizes of its text and its pooled vector."""
    if vector == 2560:
        return "SDXL refiner"
    if vector is not None and context != 1024:
        return "SDXL"
    return "SD2" if context == 1024 else "SD1.5"
