"""The demo model as the MODEL, CLIP and VAE that the host's nodes take."""

from typing import Any

import comfy.model_management
import comfy.model_patcher
import torch
from comfy_api.latest import ComfyExtension, io
from safetensors.torch import load_file
from torch import Tensor, nn

from . import drawings, model


class Words:
    """What CLIPTextEncode asks of a text encoder."""

    def __init__(self, table: nn.Embedding) -> None:
        self.table = table

    def tokenize(self, text: str) -> list[int]:
        return drawings.tokens(text)

    def encode_from_tokens_scheduled(self, tokens: list[int]) -> list[list[Any]]:
        return [[self.table(torch.tensor([tokens])), {}]]


class Autoencoder:
    """What VAEEncode and VAEDecode ask of a VAE."""

    def __init__(self) -> None:
        self.decoder = model.Decoder().requires_grad_(False)
        self.decoder.load_state_dict(load_file(model.WEIGHTS / "decoder.safetensors"))

    def encode(self, pictures: Tensor) -> Tensor:
        return model.encode(pictures[..., :3].movedim(3, 1))

    def decode(self, latents: Tensor) -> Tensor:
        return self.decoder(latents.float().cpu()).clamp(0, 1).movedim(1, 3)


def load() -> tuple[comfy.model_patcher.ModelPatcher, Words, Autoencoder]:
    base, table = model.base_model(), model.word_table().requires_grad_(False)
    nn.ModuleDict({"words": table, "unet": base.diffusion_model}).load_state_dict(
        load_file(model.WEIGHTS / "base.safetensors")
    )
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(base, *devices), Words(table), Autoencoder()


class ReinsDemoModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReinsDemoModel",
            display_name="Reins Demo Model",
            category="Reins/demo",
            description="A tiny model that draws bright shapes on a dark ground at 128 px. Prompt it as `red on navy`.",
            outputs=[io.Model.Output(), io.Clip.Output(), io.Vae.Output()],
        )

    @classmethod
    def execute(cls) -> io.NodeOutput:
        return io.NodeOutput(*load())


class Demo(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [ReinsDemoModel]
