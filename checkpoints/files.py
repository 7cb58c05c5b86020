"""Read a file of tensors, and nothing but tensors."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import ReinsError

Tensors = dict[str, Tensor]
PASSES = 6


def _flatten(value: object, prefix: str = "", depth: int = 4) -> Iterator[tuple[str, Tensor]]:
    """Wrappers such as `state_dict` become prefixes."""
    if isinstance(value, Mapping) and depth:
        for key, item in value.items():
            if isinstance(item, Tensor):
                yield f"{prefix}{key}", item
            else:
                yield from _flatten(item, f"{prefix}{key}.", depth - 1)


class TensorFile:
    """`tensors` are mapped from the disk, so names and shapes cost no memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            start = file.read(256)
        # By content, since people rename files.
        self.safetensors, zipped = start[8:9] == b"{", start.startswith(b"PK")
        if not (self.safetensors or zipped or start.startswith(b"\x80")):
            if b"git-lfs" in start:
                raise self._incomplete("it is a Git LFS pointer, not the model")
            raise self._incomplete("it is a web page, not the model" if b"<" in start[:16] else "it holds no model")
        # torch maps only its zip format, and only from a path, which it judges by its ending.
        self.mapped = self.safetensors or (zipped and path.suffix != ".safetensors")
        self.metadata: dict[str, str] = {}
        self.tensors = self._read()

    def _incomplete(self, why: str) -> ReinsError:
        return ReinsError(f"{self.path.name} is incomplete: {why}. Download it again, by its direct download link.")

    def _read(self) -> Tensors:
        try:
            if not self.safetensors:
                with self.path.open("rb") as stream:
                    source = self.path if self.mapped else stream
                    return dict(_flatten(torch.load(source, "cpu", weights_only=True, mmap=self.mapped)))
            with safe_open(self.path, "pt") as file:
                self.metadata = file.metadata() or {}
                return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError, IndexError) as error:
            if "GLOBAL" in str(error) or "TorchScript" in str(error):
                raise ReinsError(
                    f"{self.path.name} holds more than tensors, and opening it could run code. Nothing was run. "
                    "Use the model's .safetensors file."
                ) from None
            raise self._incomplete("it ends early or is damaged") from error

    def stream(self, names: Mapping[str, str]) -> Iterator[tuple[str, Tensor]]:
        """The tensors that `names` maps to, to be copied. Mapping the file afresh releases the pages already read."""
        share = sum(self.tensors[own].nbytes for own in names.values()) / PASSES
        fetch: Callable[[str], Tensor] = self.tensors.__getitem__
        read = share
        for name, own in names.items():
            if read >= share and self.mapped:
                fetch, read = safe_open(self.path, "pt").get_tensor if self.safetensors else self._read().__getitem__, 0
            read += self.tensors[own].nbytes
            yield name, fetch(own)
