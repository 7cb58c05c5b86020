"""Turn a graph's tensors, or a folder of pictures, into training examples."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from tqdm import tqdm

from ..annotators.catalog import make_hints
from ..checkpoints.save import save_over
from ..control.fitting import fit_hint
from ..errors import ReinsError
from ..pictures.files import read_rgb
from ..training.examples import Example, Examples, Prompt
from ..training.folder import Item, bucket, scan
from .annotating import HostRunner

Encoded = tuple[Tensor, Tensor | None]  # a text's tokens and its pooled vector, each with a batch of one


def digest(parts: Iterable[object]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(
            part.detach().float().cpu().contiguous().numpy().data if isinstance(part, Tensor) else repr(part).encode()
        )
    return total.hexdigest()[:16]


def texts_of(conditioning: list[list[Any]]) -> list[Encoded]:
    texts: list[Encoded] = []
    for tokens, entry in conditioning:
        pooled = entry.get("pooled_output")
        texts += [
            (row[None], None if pooled is None else pooled[i % len(pooled)][None]) for i, row in enumerate(tokens)
        ]
    return texts


def example_of(model: Any, latent: Tensor, hint: Tensor, text: Encoded, empty: Encoded) -> Example:
    base, (height, width) = model.model, (side * 8 for side in latent.shape[1:])

    def prompt(tokens: Tensor, pooled: Tensor | None) -> Prompt:
        vector = base.encode_adm(pooled_output=pooled, width=width, height=height, device=tokens.device)
        return Prompt(tokens[0].float().cpu(), None if vector is None else vector[0].float().cpu())

    return Example(base.process_latent_in(latent[None].float().cpu())[0], hint, prompt(*text), prompt(*empty))


def from_tensors(
    model: Any, latents: list[Tensor], hints: list[Tensor], texts: list[Encoded], empty: Encoded
) -> Examples:
    """A latent and a hint for each picture, both CHW; and a text for each, or one for all."""
    if len(hints) != len(latents) or len(texts) not in (1, len(latents)):
        raise ReinsError(
            f"There are {len(latents)} latents, {len(hints)} hints and {len(texts)} prompts. "
            "Give one hint for each latent, and one prompt for each or one for all."
        )
    unet = model.model.model_config.unet_config
    for name, size, needed in (
        *(("latents", latent.shape[:-2], (unet["in_channels"],)) for latent in latents),
        *(
            (name, text[0].shape[2], unet["context_dim"])
            for name, some in (("positive", texts), ("empty", [empty]))
            for text in some
        ),
    ):
        if size != needed:
            raise ReinsError(f"`{name}` was made for another model family. Encode it with this model's VAE and CLIP.")
    for number, (latent, hint) in enumerate(zip(latents, hints, strict=True), start=1):
        if abs(hint.shape[2] / hint.shape[1] * latent.shape[1] / latent.shape[2] - 1) > 1 / min(latent.shape[1:]):
            raise ReinsError(
                f"Hint {number} is {hint.shape[2]}x{hint.shape[1]}, but its picture is "
                f"{latent.shape[2] * 8}x{latent.shape[1] * 8}. Give both the same shape."
            )

    def fetch(i: int) -> Example:
        hint = fit_hint(hints[i], latents[i].shape[1] * 8, latents[i].shape[2] * 8, "crop")
        return example_of(model, latents[i], hint, texts[i % len(texts)], empty)

    content = [*latents, *hints, *(part for text in (*texts, empty) for part in text)]
    return Examples([tuple(latent.shape) for latent in latents], fetch, digest(content))


def _tensor(path: Path, ground: str) -> Tensor:
    return torch.from_numpy(np.array(read_rgb(path, ground))).movedim(2, 0) / 255


def from_folder(
    model: Any, clip: Any, vae: Any, folder: Path, side: int, annotator: str | None, cache: Path, salt: str
) -> tuple[Examples, Callable[[], None]]:
    """The examples, and what encodes those not yet in `cache`. `salt` stands for the VAE and the text encoder."""
    items = [(item, bucket(size, side)) for item, size in scan(folder, with_hints=annotator is None)]
    # By content, so that a folder that was moved, or copied to another machine, is the same data.
    keys = [
        digest(
            [
                salt,
                size,
                annotator,
                item.caption,
                *(hashlib.sha256(p.read_bytes()).digest() for p in item[:2] if isinstance(p, Path)),
            ]
        )
        for item, size in items
    ]

    @torch.no_grad()
    def text(caption: str) -> Encoded:
        return texts_of(clip.encode_from_tokens_scheduled(clip.tokenize(caption)))[0]

    @torch.no_grad()
    def encode(item: Item, width: int, height: int) -> dict[str, Tensor]:
        picture = fit_hint(_tensor(item.picture, "white"), height, width, "crop", "picture").movedim(0, 2)[None]
        if item.hint:
            hint = fit_hint(_tensor(item.hint, "black"), height, width, "crop")
        else:
            hint = make_hints(annotator or "", picture, HostRunner())[0].movedim(2, 0)
        tokens, pooled = text(item.caption)
        tensors = {"latent": vae.encode(picture)[0], "hint": (hint * 255).round().byte(), "tokens": tokens}
        return tensors if pooled is None else tensors | {"pooled": pooled}

    def fill() -> None:
        cache.mkdir(parents=True, exist_ok=True)
        # The processes of one machine share the work.
        rank, count = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        for (item, size), key in tqdm([*zip(items, keys, strict=True)][rank::count], "Encoding", disable=bool(rank)):
            if not (cache / key).exists():
                save_over(encode(item, *size), {}, cache / key)

    empty = text("")

    def fetch(i: int) -> Example:
        stored = load_file(cache / keys[i])
        return example_of(
            model, stored["latent"], stored["hint"] / 255, (stored["tokens"], stored.get("pooled")), empty
        )

    channels = model.model.latent_format.latent_channels
    return Examples([(channels, height // 8, width // 8) for _, (width, height) in items], fetch, digest(keys)), fill
