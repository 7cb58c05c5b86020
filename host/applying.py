"""Make a control from a node's inputs, and attach controls to conditioning."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from torch import Tensor

from ..control.fitting import cut_holes
from ..control.hints import TASK_KINDS, Hint, Pictures
from ..control.run import conditional_only
from ..control.settings import Settings
from ..control.tasks import task_number
from ..control.weighting import residual_weights
from ..errors import ReinsError
from ..limits import MAX_CONTROLS
from .control import Control
from .loading import source_of
from .marks import Mark, marking_hooks, set_mark
from .networks import OwnNetwork

Conditioning = list[list[Any]]


class NoNegative:
    """Apply's negative output when it was given none. Another Apply takes it; a sampler cannot."""

    def __iter__(self) -> Iterator[Any]:
        raise ReinsError("Apply Control's negative output is in use, but its negative input is not. Connect it.")


def _unapplied(control_net: Any, vae: Any = None) -> Control:
    control = Control(source_of(control_net, vae))
    control.extra_args = control_net.extra_args.copy()
    return control


def hint_kind(control_net: Any) -> str:
    """What a control takes its hint for."""
    control = _unapplied(control_net)
    return TASK_KINDS.get(control.chosen_task(), control.source.kind)


def prepare(
    control_net: Any,
    images: Tensor,
    settings: Settings,
    mask: Tensor | None = None,
    inpaint_mask: Tensor | None = None,
    control_type: str = "auto",
    vae: Any = None,
) -> Control:
    """`images` and the masks are BCHW. Everything that can be checked without the model is checked here."""
    control = _unapplied(control_net, vae)
    source = control.source
    if not isinstance(source, OwnNetwork):
        source.check_vae()
    if source.config:
        residual_weights(settings, source.config)
    if inpaint_mask is not None:
        if source.tasks and control_type == "auto":
            control_type = "inpaint"
        if not source.inpaints or (source.tasks and control_type != "inpaint"):
            cure = "Set `control_type` to inpaint" if source.tasks else "Load an inpainting ControlNet"
            raise ReinsError(f"This control does not inpaint. {cure}, or use `mask` in place of `inpaint_mask`.")
        images = cut_holes(images, inpaint_mask)
    task = task_number(control_type, source.tasks)
    return control.configure(settings, Pictures((Hint(images, control.chosen_task() if task is None else task),), mask))


def _fused(group: list[Control]) -> Control:
    """The strongest hint sets the pass's strength, and the others enter in proportion to theirs."""
    strength = max((control.strength for control in group), key=abs)
    hints = tuple(replace(control.pictures.hints[0], share=control.strength / strength) for control in group)
    return group[0].copy().configure(replace(group[0].settings, strength=strength), Pictures(hints))


def fuse_unions(controls: list[Control]) -> list[Control]:
    """Hints on one union model share a pass where nothing but their task and strength differs."""
    groups: dict[Hashable, list[Control]] = {}
    for control in controls:
        key: Hashable = control
        if control.source.tasks and control.source.config and control.pictures.mask is None:
            if not isinstance(control.source, OwnNetwork):
                raise ReinsError("`fuse_union` needs the union model to be loaded with ReinsLoadControl.")
            task = control.pictures.hints[0].task
            if task is None:
                raise ReinsError("`fuse_union` needs to know each hint's task. Set `control_type` on every control.")
            shared = control.source, replace(control.settings, strength=1)
            if all(other.pictures.hints[0].task != task for other in groups.get(shared, [])):
                key = shared
        groups.setdefault(key, []).append(control)
    return [_fused(group) if len(group) > 1 else group[0] for group in groups.values()]


def chain(head: Any) -> Iterator[Any]:
    while head is not None:
        yield head
        head = head.previous_controlnet


def attach(controls: list[Control], positive: Conditioning, negative: Any, fuse_union: bool = False) -> tuple[Any, Any]:
    """New conditioning with the controls added. With no negative, the sampler passes them on to its own."""
    negative = None if isinstance(negative, NoNegative) else negative
    controls = [control for control in controls if control.strength]
    if not controls:
        return positive, NoNegative() if negative is None else negative
    controls = fuse_unions(controls) if fuse_union else controls
    sided = any(conditional_only(c.settings, c.source.kind) or c.settings.speed != "exact" for c in controls)
    areas = any("area" in entry or entry.get("set_area_to_bounds") for _, entry in positive + (negative or []))
    heads: dict[Any, Control] = {}  # conditionings share a model call only if they share the very same control

    def extended(previous: Any) -> Control:
        if previous not in heads:
            if sum(1 for _ in chain(previous)) + len(controls) > MAX_CONTROLS:
                raise ReinsError(f"The limit is {MAX_CONTROLS} controls on one conditioning. Remove some.")
            head = previous
            for control in controls:
                head = control.copy().set_previous_controlnet(head)
                head.areas_on_canvas = areas
            head.extra_hooks = marking_hooks() if areas else None
            heads[previous] = head
        return heads[previous]

    def side(conditioning: Conditioning, is_positive: bool) -> Conditioning:
        out = []
        for embedding, entry in conditioning:
            entry = entry | {"control": extended(entry.get("control")), "control_apply_to_uncond": negative is None}
            if sided:
                set_mark(entry, Mark(is_positive))
            out.append([embedding, entry])
        return out

    return side(positive, True), NoNegative() if negative is None else side(negative, False)
