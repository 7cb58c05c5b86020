"""Say what a file is, from names and shapes alone, and check that all of it is there."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ..errors import ReinsError
from ..models import ARCHITECTURES, skeleton
from ..models.config import Config
from ..models.shapes import Shapes, shapes_of
from . import naming, others


@dataclass(frozen=True)
class Layout:
    config: Config
    names: dict[str, str]  # the network's name for each tensor, to the file's
    # What the file stores for the layers copied from the UNet: all, their difference from it, or that in low rank.
    stores: Literal["weights", "difference", "low_rank"]


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _dense(shapes: Shapes) -> Shapes:
    """A Control-LoRA's `up` and `down` factors, as the weight that they stand for."""
    dense = {name: shape for name, shape in shapes.items() if not name.endswith((".up", ".down"))}
    for name, shape in shapes.items():
        if name.endswith(".down") and (up := shapes.get(f"{name[:-5]}.up")):
            dense[f"{name[:-5]}.weight"] = (up[0], *shape[1:])
    return dense


@lru_cache(maxsize=16)  # the editor asks what a file is before the loader does
def _expected(config: Config) -> Shapes:
    return shapes_of(skeleton(config).state_dict())


def _complete(
    file: str, architecture: type[Config], shapes: Shapes, spell: Callable[[str], str]
) -> tuple[Config, set[str]]:
    """The config, and the names of the network's top-level parts."""

    def lacks(names: list[str]) -> ReinsError:
        return ReinsError(f"{file} is missing tensors: {_some([*map(spell, names)])}. Download or convert it again.")

    try:
        config = architecture.from_shapes(shapes)
        expected = _expected(config)
    except KeyError as error:
        raise lacks([error.args[0]]) from None
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise ReinsError(f"{file} has a control's names but not its shapes. Download or convert it again.") from error
    if missing := [name for name in expected if name not in shapes]:
        raise lacks(missing)
    # Beside the network a file may hold anything; inside it, a layer that Reins would skip changes the result.
    modules = {name.partition(".")[0] for name in expected} | {"down_blocks", "mid_block", "class_embedding"}
    if odd := [name for name in shapes if name.partition(".")[0] in modules and shapes[name] != expected.get(name)]:
        raise ReinsError(
            f"{file} is a {config.label} variant that Reins does not have: {_some([*map(spell, odd)])} "
            "should be absent or of another shape. Use the loader that its authors name."
        )
    if config.hint_channels not in (1, 3):
        raise ReinsError(
            f"{file} takes a hint of {config.hint_channels} channels; Reins makes 1 or 3. "
            "Use the loader that its authors name."
        )
    return config, modules


def _anchored(names: list[str]) -> dict[str, type[Config]]:
    """Each network's architecture, by its prefix, such as `control_model.` or `state_dict.module.`."""
    found: dict[str, type[Config]] = {}
    for architecture in reversed(ARCHITECTURES):
        anchor = re.compile(rf"((?:[^.]+\.)*?)(?:{architecture.anchor})")
        found |= {match[1]: architecture for name in names if (match := anchor.match(name))}
    return found


def detect(file: str, shapes: Shapes) -> Layout | None:
    """None for a control that only ComfyUI's own loader builds."""
    all_names = list(shapes)
    prefixes = _anchored(all_names)
    what = others.explain(all_names, others.LOOKALIKES)
    if not what and not prefixes:
        if others.mentions(all_names, others.HOST_CONTROLS):
            return None
        what = others.explain(all_names, others.WHOLE_MODELS) or (
            f"holds {_some(all_names) or 'no tensors'}, which no ControlNet or T2I-Adapter does. Choose another file"
        )
    if what:
        raise ReinsError(f"{file} {what}.")
    if len(prefixes) > 1:
        raise ReinsError(
            f"{file} holds several controls, under {_some(sorted(prefixes))}. Save each in a file of its own."
        )

    ((prefix, architecture),) = prefixes.items()
    inner = [name.removeprefix(prefix) for name in all_names if name.startswith(prefix)]
    pairs = naming.pairs_for(inner)
    names = {new: prefix + old for new, old in zip(naming.to_original(inner, pairs), inner, strict=True)}
    own: Shapes = {name: shapes[old] for name, old in names.items()}
    low_rank = others.mentions(all_names, r"(^|\.)lora_controlnet$")
    own = _dense(own) if low_rank else own
    config, modules = _complete(file, architecture, own, lambda name: prefix + naming.to_diffusers(name, pairs))
    names = {name: old for name, old in names.items() if name.partition(".")[0] in modules}
    difference = others.mentions(all_names, r"(^|\.)difference$")
    return Layout(config, names, "low_rank" if low_rank else "difference" if difference else "weights")
