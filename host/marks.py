"""Tell a control what the sampler does not: each conditioning's guidance side, and where its area lies.

A mark rides along in the conditioning's `model_conds`. Marks agree to share a model call, so they cost none.
"""

from typing import Any, NamedTuple

import comfy.conds
import comfy.hooks
from comfy.patcher_extension import WrappersMP

KEY = "reins_marks"


class Mark(NamedTuple):
    positive: bool
    canvas: tuple[int, int] | None = None
    area: tuple[int, ...] = ()  # the host's order: sizes, then offsets


class MarkCond(comfy.conds.CONDConstant):
    def process_cond(self, batch_size: int, area: list[int] | None = None, **kwargs: Any) -> "MarkCond":
        return MarkCond(self.cond._replace(area=tuple(area or ())))

    def can_concat(self, other: "MarkCond") -> bool:
        return True

    def concat(self, others: list["MarkCond"]) -> tuple[Mark, ...]:
        return tuple(each.cond for each in (self, *others))


def set_mark(entry: dict[str, Any], mark: Mark) -> None:
    entry["model_conds"] = {**entry.get("model_conds", {}), KEY: MarkCond(mark)}


def take_marks(cond: dict[str, Any], options: dict[str, Any]) -> tuple[Mark, ...] | None:
    """One for each chunk of the call. They leave `cond`, which goes on to the model."""
    if KEY in cond:
        options[KEY] = cond.pop(KEY)
    return options.get(KEY)


def mark_run(executor: Any, noise: Any, *args: Any, **kwargs: Any) -> Any:
    """Wraps a whole run, the only place that sees the canvas and every conditioning by name."""
    for name, entries in executor.class_obj.conds.items():
        for entry in entries:
            earlier = entry["model_conds"].get(KEY)
            set_mark(entry, Mark(earlier.cond.positive if earlier else name == "positive", tuple(noise.shape[-2:])))
    return executor(noise, *args, **kwargs)


def marking_hooks() -> comfy.hooks.HookGroup:
    """Hooks switch off the host's dynamic VRAM, so a control carries these only when Apply's marks cannot serve."""
    group = comfy.hooks.HookGroup()
    group.add(comfy.hooks.TransformerOptionsHook({"wrappers": {WrappersMP.OUTER_SAMPLE: {KEY: [mark_run]}}}))
    return group
