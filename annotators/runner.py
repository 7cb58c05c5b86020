"""Loads each network once and runs it in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import torch
from torch import Tensor, nn

from ..errors import ReinsError
from .layers.tuning import tune
from .weights import HubFile, Tensors, WeightStore

MAX_BATCH = 8


@dataclass(frozen=True)
class Network:
    """A network from B x C x H x W pictures to one tensor. `build` takes the content of each of `files`."""

    files: tuple[HubFile, ...]
    build: Callable[..., nn.Module]
    bytes_per_pixel: int = 2048  # working memory, to size batches
    max_pixels: int = 2**23
    batch: int | None = None  # set where a network takes this many pictures at once and no other number


def published(layout: Callable[[], nn.Module]) -> Callable[[Tensors], nn.Module]:
    """Builds `layout` from a file that has exactly its tensor names and shapes."""

    def build(tensors: Tensors) -> nn.Module:
        with torch.device("meta"):
            module = layout()
        module.load_state_dict(tensors, strict=True, assign=True)
        return module

    return build


class Runner:
    """Runs networks with plain torch. Inside ComfyUI a subclass adds the memory manager and the progress bar."""

    def __init__(self, store: WeightStore, device: torch.device | str = "cpu") -> None:
        self.store = store
        self.device = torch.device(device)
        self._modules: dict[Network, nn.Module] = {}

    def report(self, done: int, total: int) -> None:
        """Told of frames and of downloaded bytes. Raises to cancel."""

    def ready(self, network: Network, memory: int) -> nn.Module:
        """The network on the device, with `memory` bytes left to work in."""
        if network not in self._modules:
            self._modules[network] = self.load(network).to(self.device)
        return self._modules[network]

    def spare_memory(self) -> int:
        """Bytes for batching. A CPU gets none: it is fastest with one picture in its cache."""
        return torch.cuda.mem_get_info(self.device)[0] if self.device.type == "cuda" else 0

    def is_out_of_memory(self, error: RuntimeError) -> bool:
        return isinstance(error, torch.cuda.OutOfMemoryError)

    @torch.no_grad()
    def load(self, network: Network) -> nn.Module:
        contents = [self.store.read(file, self.report) for file in network.files]
        try:
            module = network.build(*contents)
        except (RuntimeError, KeyError) as error:
            file = network.files[-1]
            raise ReinsError(
                f"`{file.name}` does not hold the network that belongs under that name: {str(error)[:300]}\n"
                f"Replace it with {file.url}"
            ) from error
        return tune(module.eval().float(), self.device)

    def map(self, network: Network, inputs: Iterable[Tensor]) -> Iterator[Tensor]:
        """One output on the CPU for each C x H x W input. Inputs are drawn only as they are needed."""
        for (_, height, width), alike in groupby(inputs, key=lambda picture: picture.shape):
            if height * width > network.max_pixels:
                raise ReinsError(
                    f"This method would detect at {width}x{height}; its limit is {network.max_pixels:,} pixels. "
                    "Lower `resolution`, or crop the picture."
                )
            memory = height * width * network.bytes_per_pixel
            for first in alike:
                count = network.batch or max(1, min(MAX_BATCH, self.spare_memory() // memory))
                pictures = [first, *islice(alike, count - 1)]  # noqa: B031
                # Only now, and for each batch: drawing the inputs may run a network that takes this one's place.
                module = self.ready(network, memory)
                if network.batch:
                    filled = torch.stack(pictures + [first] * (count - len(pictures)))
                    yield from self.forward(module, filled)[: len(pictures)]
                else:
                    yield from self._forward_within_memory(module, torch.stack(pictures))

    def _forward_within_memory(self, module: nn.Module, batch: Tensor) -> Tensor:
        try:
            return self.forward(module, batch)
        except RuntimeError as error:
            if not self.is_out_of_memory(error) or len(batch) == 1:
                raise
        # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
        return torch.cat([self._forward_within_memory(module, half) for half in batch.chunk(2)])

    def forward(self, module: nn.Module, batch: Tensor) -> Tensor:
        with torch.inference_mode():
            output: Tensor = module(batch.to(self.device, memory_format=torch.channels_last))
            return output.cpu()
