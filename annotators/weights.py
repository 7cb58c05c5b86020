"""Finds, downloads and reads the annotators' weight files."""

import inspect
import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..errors import ReinsError

Tensors = dict[str, torch.Tensor]
Progress = Callable[[int, int], None]

ANNOTATORS_REPO = "lllyasviel/Annotators"


def read_tensors(path: Path, under: str | None = None) -> Tensors:
    """Reads a checkpoint without running any code in it. Training on several GPUs left `module.` on some names."""
    if path.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(path)
    state = torch.load(path, map_location="cpu", weights_only=True)
    return {name.removeprefix("module."): tensor for name, tensor in (state[under] if under else state).items()}


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face hub, and how to read it."""

    repo: str
    name: str
    read: Callable[[Path], Any] = read_tensors

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repo}/resolve/main/{self.name}"


@dataclass(frozen=True)
class WeightStore:
    """Downloads go to `folder`; `others` are only read. All are laid out as `<owner>/<repo>/<file>`."""

    folder: Path
    others: Iterable[Path] = ()

    def read(self, file: HubFile, progress: Progress) -> Any:
        """The content of the first whole copy of `file`, downloaded if there is none."""
        own = self.folder / file.repo / file.name
        if not own.is_file():
            for copy in self._copies(file):
                try:
                    return _read(file, copy)
                except ReinsError:
                    logging.warning("Reins: skipping %s, which is incomplete or not a weight file.", copy)
            self._download(file, progress)
        return _read(file, own)

    def _copies(self, file: HubFile) -> Iterator[Path]:
        from huggingface_hub import try_to_load_from_cache

        yield from filter(Path.is_file, (root / file.repo / file.name for root in self.others))
        if isinstance(cached := try_to_load_from_cache(file.repo, file.name), str):
            yield Path(cached)

    def _download(self, file: HubFile, progress: Progress) -> None:
        from huggingface_hub import hf_hub_download

        # Releases before 1.1, which transformers 4 needs, show progress on the console only.
        takes_bar = "tqdm_class" in inspect.signature(hf_hub_download).parameters
        cancels: list[BaseException] = []
        options: dict[str, Any] = {"tqdm_class": _reporting_bar(progress, cancels)} if takes_bar else {}
        try:
            # The file gets its name only once all of it has arrived.
            hf_hub_download(file.repo, file.name, local_dir=self.folder / file.repo, **options)
        except Exception as error:  # each release of the hub's client raises another HTTP library's errors
            raise ReinsError(
                f"Could not download `{file.name}` ({type(error).__name__}). Check the connection and the free disk "
                f"space, or get it from {file.url} and put it in {(self.folder / file.repo / file.name).parent}"
            ) from error
        finally:
            # Xet, which serves the hub's large files, reports from its own thread and drops what is raised there.
            if cancels:
                raise cancels[0] from None


def _read(file: HubFile, path: Path) -> Any:
    from safetensors import SafetensorError

    try:
        return file.read(path)
    except (RuntimeError, OSError, EOFError, ValueError, LookupError, pickle.PickleError, SafetensorError) as error:
        raise ReinsError(
            f"{path} is incomplete, or holds something other than this network's weights. "
            f"Delete it, and Reins downloads it again from {file.url}"
        ) from error


def _reporting_bar(progress: Progress, cancels: list[BaseException]) -> type:
    # The hub's own class: some releases pass a `name`, which plain tqdm refuses.
    from huggingface_hub.utils.tqdm import tqdm

    furthest = 0  # Xet keeps two bars, one for the network and one for the disk

    class Bar(tqdm):
        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            done: float = self.n + (n or 0)
            super().update(n)
            self.n: float = done  # a bar that is hidden, as it is without a terminal, does not count
            furthest = max(furthest, int(done))
            try:
                progress(furthest, max(furthest, int(self.total or 0)))
            except BaseException as cancel:
                cancels.append(cancel)
                raise

    return Bar
