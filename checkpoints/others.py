"""Recognise the files that Reins has no network for."""

import re
from collections.abc import Iterable

ADVANCED = "ComfyUI-Advanced-ControlNet's loader"
# The first pattern that a tensor's name matches settles it: what the file is, and which node takes it.
LOOKALIKES = (
    (r"lllite_conditioning1\.", "a model-patch control (Anima LLLite)", "the ModelPatchLoader node"),
    (r"^lllite_", "a ControlNet-LLLite", ADVANCED),
    (
        r"controlnet_blocks\.0\.y_rms\.|control_all_x_embedder\.|^controlnet_patch_embedding\."
        r"|^feature_embedder\.mid_layer_norm\.|^audio_proj\.proj1\.|project_modules\.",
        "a model-patch control",
        "the ModelPatchLoader node",
    ),
    (r"motion_modules\.", "a SparseCtrl or AnimateDiff motion model", f"{ADVANCED} or AnimateDiff-Evolved's"),
    (r"temporal_res_block\.", "a ControlNet for Stable Video Diffusion", ADVANCED),
    (r"lora_layer\.", "a CtrLoRA", ADVANCED),
    (r"(^|\.)style_embedding$", "the T2I style adapter", "the StyleModelLoader node"),
    (r"^redux_down\.", "a Flux Redux style model", "the StyleModelLoader node"),
    (r"(^|\.)(ip_adapter|image_proj)[._]|ip_adapter_double_stream", "an IP-Adapter", "an IP-Adapter pack's loader"),
    (r"lora_(up|down|A|B)[._]|[._]lora\d?\.(up|down)\.|\.(hada|lokr)_w1", "a LoRA", "the LoraLoader node"),
)
WHOLE_MODELS = (
    (r"^model\.diffusion_model\.", "a checkpoint", "the CheckpointLoaderSimple node"),
    (r"(^|\.)decoder\.(conv_in|conv1|up_blocks|mid)\.", "a VAE", "the VAELoader node"),
    (r"(^|\.)vision_model\.", "a CLIP vision model", "the CLIPVisionLoader node"),
    (r"(^|\.)text_model\.|^encoder\.block\.", "a text encoder", "the CLIPLoader node"),
    (r"^(output_blocks|up_blocks|(double|joint|transformer)_blocks)\.", "a diffusion model", "the UNETLoader node"),
    (r"^(string_to_param|emb_params|clip_l$)", "a text embedding", "a prompt, as embedding:NAME"),
)
# Controls that ComfyUI's own loader builds: Flux and SD3, Qwen, MistoLine, Hunyuan DiT, Stable Cascade.
HOST_CONTROLS = (
    r"^controlnet_blocks\.0\.(linear\.)?weight$|^control_blocks\.0\.after_proj\.|^after_proj_list\."
    r"|^backbone\.(0\.0|10\.blocks\.0)\.weight$"
)


def mentions(names: Iterable[str], pattern: str) -> bool:
    return re.search(pattern, "\n".join(names), re.MULTILINE) is not None


def explain(names: list[str], table: Iterable[tuple[str, str, str]]) -> str | None:
    return next((f"is {what}. Use it in {node}" for pattern, what, node in table if mentions(names, pattern)), None)
