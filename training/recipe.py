"""A training run's settings: one list, from which both the node and the command line take theirs."""

from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import ReinsError
from .control import ADAPTER_SIZES
from .loss import TIMESTEPS


def _choice(about: str, *options: str) -> Any:
    return field(default=options[0], metadata={"about": about, "options": options})


def _number(about: str, default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"about": about, "range": (low, high)})


@dataclass(frozen=True)
class Recipe:
    """Saved workflows hold widget values by position: add new settings at the end."""

    steps: int = _number("Optimiser steps. Control tends to appear suddenly, after some thousands.", 5000, 0, 10**8)
    architecture: str = _choice("A copy of the UNet's encoder, or a small network.", "controlnet", "adapter")
    learning_rate: float = _number("AdamW's. Both papers used 1e-5.", 1e-5, 0.0, 1.0)
    batch_size: int = _number("Pictures at a time, in each process.", 1, 1, 4096)
    seed: int = _number("The same seed and data give the same control.", 0, 0, 2**53)
    adapter_size: str = _choice("77M, 19M or 5M parameters on SD1.5. SDXL has only full.", *ADAPTER_SIZES)
    accumulation: int = _number("Batches summed for each step: a larger batch in the same memory.", 1, 1, 4096)
    timesteps: str = _choice("auto is uniform for a ControlNet and cubic for an adapter.", "auto", *TIMESTEPS)
    prompt_dropout: float = _number(
        "The share of prompts emptied. -1 is 0.5 for a ControlNet, else 0.", -1.0, -1.0, 1.0
    )
    hint_dropout: float = _number("The share of hints blacked out.", 0.0, 0.0, 1.0)
    precision: str = _choice("auto is bf16 or fp16 on a GPU, and fp32 on a CPU.", "auto", "fp32", "bf16", "fp16")
    checkpointing: bool = field(default=False, metadata={"about": "Recompute activations: less memory, more time."})
    save_every: int = _number("Steps between checkpoints.", 500, 1, 10**8)
    sample_every: int = _number("Steps between sample sheets. 0 makes none.", 500, 0, 10**8)

    def __post_init__(self) -> None:
        for each in fields(self):
            value, (low, high) = getattr(self, each.name), each.metadata.get("range", (None, None))
            if value not in each.metadata.get("options", [value]):
                raise ReinsError(f"`{each.name}` is {value!r}. Choose one of: {', '.join(each.metadata['options'])}.")
            if low is not None and not low <= value <= high:
                raise ReinsError(f"`{each.name}` is {value}. Use a number from {low} to {high}.")

    def outcome(self, processes: int) -> dict[str, Any]:
        """What decides the weights at any given step. A run resumes only where all of it is the same."""
        free = ("steps", "batch_size", "accumulation", "checkpointing", "save_every", "sample_every")
        fixed = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in free}
        return fixed | {"pictures per step": self.batch_size * self.accumulation * processes}
