"""Nodes that load, transfer and save controls."""

from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io, ui

from ..checkpoints.notes import KINDS
from ..control.settings import check_choice
from ..errors import ReinsError
from ..host import editing
from ..host.loading import WEIGHT_DTYPES, describe, load_control


class ReinsLoadControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsLoadControl",
            display_name="Load Control (Reins)",
            category="Reins",
            description="Loads any ControlNet or T2I-Adapter and says what it is.",
            search_aliases=["controlnet", "load controlnet", "t2i", "t2i adapter", "control lora", "union"],
            inputs=[
                io.Combo.Input(
                    "control_net_name",
                    folder_paths.get_filename_list("controlnet"),
                    tooltip="A file under models/controlnet or models/t2i_adapter.",
                ),
                io.Model.Input(
                    "model", optional=True, tooltip="Needed by a difference file. It also makes a Control-LoRA faster."
                ),
                io.Combo.Input(
                    "kind",
                    ["auto", *KINDS],
                    default="auto",
                    optional=True,
                    advanced=True,
                    tooltip="How a ControlNet behaves. auto reads it from the file's metadata, config.json or name.",
                ),
                io.Combo.Input(
                    "weight_dtype",
                    list(WEIGHT_DTYPES),
                    default="default",
                    optional=True,
                    advanced=True,
                    tooltip="The precision that the weights are kept in. fp8 halves their memory and loses accuracy.",
                ),
            ],
            outputs=[io.ControlNet.Output(tooltip="For Reins's Apply nodes or ComfyUI's.")],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls, control_net_name: str, model: Any = None, kind: str = "auto", weight_dtype: str = "default"
    ) -> io.NodeOutput:
        check_choice("kind", kind, ("auto", *KINDS))
        check_choice("weight_dtype", weight_dtype, tuple(WEIGHT_DTYPES))
        path = folder_paths.get_full_path("controlnet", control_net_name)
        if path is None:
            raise ReinsError(f"There is no {control_net_name[:200]!r} under models/controlnet. Put the file there.")
        control = load_control(Path(path), model, kind, WEIGHT_DTYPES[weight_dtype])
        return io.NodeOutput(control, ui=ui.PreviewText(describe(control)))


class ReinsTransferControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsTransferControl",
            display_name="Transfer Control (Reins)",
            category="Reins",
            description="Moves a ControlNet to a fine-tuned model: control + amount * (target - source).",
            search_aliases=["transfer controlnet", "controlnet merge"],
            inputs=[
                io.ControlNet.Input("control_net", tooltip="A Stable Diffusion ControlNet. It is left as it is."),
                io.Model.Input("source_model", tooltip="The model that the control was trained on."),
                io.Model.Input("target_model", tooltip="The fine-tuned model, with any LoRAs."),
                io.Float.Input(
                    "amount", default=1.0, min=0.0, max=2.0, step=0.01, optional=True, tooltip="0 changes nothing."
                ),
            ],
            outputs=[io.ControlNet.Output(tooltip="A new control for the target model.")],
        )

    @classmethod
    def execute(cls, control_net: Any, source_model: Any, target_model: Any, amount: float = 1.0) -> io.NodeOutput:
        return io.NodeOutput(editing.transfer(control_net, source_model, target_model, amount))


class ReinsSaveControl(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsSaveControl",
            display_name="Save Control (Reins)",
            category="Reins",
            description="Writes a control to a new safetensors file in the output folder.",
            search_aliases=["save controlnet", "export controlnet"],
            inputs=[
                io.ControlNet.Input("control_net", tooltip="The control to save."),
                io.String.Input(
                    "filename_prefix",
                    default="controlnet/Reins",
                    tooltip="A number is added, so nothing is overwritten.",
                ),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, control_net: Any, filename_prefix: str) -> io.NodeOutput:
        path = editing.save(control_net, filename_prefix)
        name = path.relative_to(Path(folder_paths.get_output_directory()).resolve()).as_posix()
        return io.NodeOutput(ui=ui.PreviewText(name))


NODES: list[type[io.ComfyNode]] = [ReinsLoadControl, ReinsTransferControl, ReinsSaveControl]
