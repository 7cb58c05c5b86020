"""Open a control file."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import comfy.controlnet
import torch

from ..checkpoints import rebase
from ..checkpoints.detect import detect
from ..checkpoints.files import TensorFile, Tensors
from ..checkpoints.notes import read_notes
from ..control.weighting import weight_counts
from ..errors import ReinsError
from ..models.adapter import AdapterConfig
from ..models.shapes import shapes_of
from .control import Control, Source
from .families import check_family
from .foreign import ForeignNetwork, config_of, family_of, network_of
from .networks import build, storage_dtype
from .unets import unet_weights

WEIGHT_DTYPES = {"default": None, "fp16": torch.float16, "bf16": torch.bfloat16, "fp8_e4m3fn": torch.float8_e4m3fn}
# SD3.5's controls copy these from the base model when sampling starts.
BORROWED = ("orig_y_embedder.", "x_embedder.")
FILES: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()  # where each control that the host built came from


def main_dtype(tensors: Tensors) -> torch.dtype:
    sizes: Counter[torch.dtype] = Counter()
    for tensor in tensors.values():
        sizes[tensor.dtype] += tensor.numel()
    return sizes.most_common(1)[0][0]


class MissingTensors(logging.Handler):
    """The host's loader only logs the tensors that it misses, and goes on with uninitialised memory."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.names: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("missing controlnet keys"):
            self.names += record.getMessage().split("'")[1::2]


def load_in_host(name: str, tensors: Tensors, dtype: torch.dtype | None) -> Any:
    missing = MissingTensors()
    logging.getLogger().addHandler(missing)
    try:
        control = comfy.controlnet.load_controlnet_state_dict(tensors, model_options={"dtype": dtype} if dtype else {})
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise ReinsError(f"ComfyUI cannot build {name} ({error!r}). Download it again, or update ComfyUI.") from error
    finally:
        logging.getLogger().removeHandler(missing)
    if control is None:
        raise ReinsError(f"{name} is a control that this ComfyUI does not have. Use the loader that its authors name.")
    borrowed = BORROWED if isinstance(control, comfy.controlnet.ControlNetSD35) else ()
    if lost := [tensor for tensor in missing.names if not tensor.startswith(borrowed)]:
        raise ReinsError(f"{name} is missing {len(lost)} tensors, such as {', '.join(lost[:3])}. Download it again.")
    return control


def load_control(path: Path, model: Any = None, kind: str = "auto", dtype: torch.dtype | None = None) -> Any:
    file = TensorFile(path)
    layout = detect(path.name, shapes_of(file.tensors))
    if kind not in ("auto", "standard") and (layout is None or layout.config.constant):
        raise ReinsError(f"`kind` is {kind}, but {path.name} is not a Stable Diffusion ControlNet. Set it to auto.")
    if layout is None or (layout.stores == "low_rank" and model is None):
        # The host builds a Control-LoRA from the sampler's model, and would keep the file's pages for that.
        control = load_in_host(path.name, {k: v.clone() if layout else v for k, v in file.tensors.items()}, dtype)
        control.global_average_pooling = kind == "shuffle"
        FILES[control] = path
        return control

    notes = read_notes(path, file.metadata, layout.config)
    tensors = file.stream(layout.names)
    if layout.stores != "weights":
        if model is None:
            raise ReinsError(
                f"{path.name} holds only a ControlNet's difference from its base model. Connect the MODEL to `model`."
            )
        check_family(notes.config.family, notes.config, model.model)
        complete = rebase.add_difference if layout.stores == "difference" else rebase.add_low_rank
        tensors = complete(tensors, unet_weights(model))
    if notes.bgr:
        tensors = ((name, t.flip(1) if name == "input_hint_block.0.weight" else t) for name, t in tensors)
    dtype = dtype or storage_dtype(notes.config, main_dtype({n: file.tensors[n] for n in layout.names.values()}))
    return Control(build(notes.config, notes.kind if kind == "auto" else kind, tensors, dtype))


def source_of(control: Any, vae: Any = None) -> Source:
    """The network behind anyone's control."""
    if isinstance(control, Control):
        return control.source
    if not isinstance(control, comfy.controlnet.ControlBase):
        raise ReinsError("`control_net` is not a control. Connect ReinsLoadControl, or the host's ControlNetLoader.")
    if not isinstance(control, comfy.controlnet.ControlNet | comfy.controlnet.T2IAdapter):
        # Such as a reference control, which acts through hooks of its own and has no residuals.
        raise ReinsError(
            f"A {type(control).__name__} works only in its own pack's nodes. "
            "Apply it there; Reins's controls chain with it."
        )
    if type(control) is comfy.controlnet.T2IAdapter and not family_of(control):
        # The host's adapter forgets a batch's shape and sits outside the memory manager; its weights are small.
        tensors = control.t2i_model.state_dict()
        return build(AdapterConfig.from_shapes(shapes_of(tensors)), "standard", tensors.items(), main_dtype(tensors))
    return ForeignNetwork(control.copy(), config_of(control), vae)


def describe(control: Any) -> str:
    """What the loader shows on its node."""
    if isinstance(control, Control):
        config, kind, network = control.source.config, control.source.kind, control.source.models()[0].model
    else:
        config, kind, network = config_of(control), "standard", network_of(control)
    tensors = control.control_weights if network is None else network.state_dict()
    label = "Control-LoRA" if network is None else config.label if config else "ControlNet"
    grey = ", one-channel" if config and config.hint_channels == 1 else ""
    precision = str(main_dtype(tensors)).removeprefix("torch.")
    return "\n".join(
        [
            f"{config.family if config else family_of(control)} {label}, {kind}{grey}",
            f"{sum(t.numel() for t in tensors.values()):,} parameters, {precision}",
            f"weights: {weight_counts(config.groups) if config else 'one per block of the model that it feeds'}",
        ]
    )
