"""What the rest of Reins asks of an architecture."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

from torch import nn

from .layers import Layers
from .ports import Ports
from .shapes import Shapes

SOFT_BASE = 0.825


class UNet(Protocol):
    """The encoder of the model that is to be steered."""

    @property
    def channels(self) -> tuple[int, ...]:
        """The width after each input block, then after the middle one."""

    @property
    def inputs(self) -> tuple[int, int | None, int | None]:
        """The sizes of its latent, its text and its pooled vector."""


class Network(nn.Module):
    config: "Config"


def soft_weights(count: int) -> tuple[float, ...]:
    return tuple(SOFT_BASE ** (count - 1 - i) for i in range(count))


class Config(ABC):
    """A subclass is a frozen dataclass of what sets one network apart from another of its architecture."""

    # The start of a tensor name that tells a file of this architecture, as a regular expression.
    anchor: ClassVar[str]
    # True: the network sees only the hint, and is called once, as `Adapter` is. False: it steps as `ControlNet` does.
    constant: ClassVar[bool]
    hint_channels: int = 3
    tasks: int = 0  # of a union model

    @classmethod
    @abstractmethod
    def from_shapes(cls, shapes: Shapes) -> "Config":
        """A tensor that is needed and absent is a KeyError."""

    @abstractmethod
    def network(self, layers: Layers) -> Network: ...

    @abstractmethod
    def fits(self, unet: UNet) -> bool: ...

    @property
    @abstractmethod
    def family(self) -> str: ...

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def ports(self) -> Ports: ...

    @property
    @abstractmethod
    def resolutions(self) -> tuple[tuple[str, int], ...]:
        """Each resolution's name and its count of residuals, shallowest first."""

    @property
    def groups(self) -> tuple[int, ...]:
        return tuple(count for _, count in self.resolutions)

    @property
    def soft_weights(self) -> tuple[float, ...]:
        return soft_weights(sum(self.groups))

    @property
    def patch(self) -> int:
        """A hint's sides must be multiples of this."""
        return 8
