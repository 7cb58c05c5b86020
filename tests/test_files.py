"""Files as people have them: each loads as the clean one does, or is refused by name."""

import json
import os

import comfy.controlnet
import folder_paths
import kit
import pytest
import torch
import zoo
from kit import agree, apply, hint, host_apply, network, prompts, sample, scaled, unet
from reins.errors import ReinsError
from reins.host.loading import load_control
from reins.nodes.files import ReinsLoadControl
from safetensors.torch import load_file, save_file


def prefixed(tensors, prefix):
    return {prefix + name: tensor for name, tensor in tensors.items()}


def legacy(tensors, path):
    torch.save(tensors, path, _use_new_zipfile_serialization=False)


WHOLE_SD = {
    "model.diffusion_model.input_blocks.0.0.weight": torch.ones(64, 4, 3, 3),
    "first_stage_model.decoder.conv_in.weight": torch.ones(4),
    "cond_stage_model.transformer.text_model.embeddings.position_ids": torch.arange(77),
    "betas": torch.ones(1000),
}
FORMS = {
    "a.pth": torch.save,
    "a.bin": legacy,
    "a.pt": lambda t, path: torch.save({"adapter": t}, path),
    "a.ckpt": lambda t, path: torch.save({"state_dict": prefixed(t, "module."), "global_step": 7}, path),
    "A.SAFETENSORS": lambda t, path: save_file(prefixed(t, "control_model."), path),
    "renamed.pth": save_file,
    "renamed.safetensors": torch.save,
    "control_sd15_canny.pth": lambda t, path: torch.save(prefixed(t, "control_model.") | WHOLE_SD, path),
}


@pytest.mark.parametrize("name", FORMS)
def test_containers_prefixes_and_wrappers(name, architecture, files, tmp_path):
    tensors = load_file(files(architecture))
    FORMS[name](tensors, tmp_path / name)
    torch.testing.assert_close(network(load_control(tmp_path / name)).state_dict(), tensors, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_stored_precisions(dtype, architecture, files, tmp_path):
    rounded = {name: tensor.to(dtype) for name, tensor in load_file(files(architecture)).items()}
    save_file(rounded, tmp_path / "small.safetensors")
    save_file({name: tensor.float() for name, tensor in rounded.items()}, tmp_path / "wide.safetensors")
    theirs = comfy.controlnet.load_controlnet(str(tmp_path / "wide.safetensors"))
    expected, plain = sample(unet(), host_apply(prompts(), theirs)), sample(unet(), prompts())
    for control in (
        load_control(tmp_path / "small.safetensors"),
        load_control(tmp_path / "wide.safetensors", dtype=dtype),
    ):
        agree(sample(unet(), apply(prompts(), control)), expected, plain)
    assert {tensor.dtype for tensor in network(control).state_dict().values()} == {dtype}


def test_a_loaded_control_outlives_its_file(files, ours, tmp_path):
    path = tmp_path / "copy.safetensors"
    path.write_bytes(files().read_bytes())
    control = load_control(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    torch.testing.assert_close(network(control).state_dict(), network(ours()).state_dict())


def test_the_node_finds_subfolders_and_extra_paths_and_says_what_it_found(files, tmp_path, monkeypatch):
    monkeypatch.setattr("folder_paths.filename_list_cache", {})  # or it would outlive these folders
    from utils.extra_config import load_extra_path_config

    (tmp_path / "elsewhere" / "sd 1.5").mkdir(parents=True)
    os.link(files(), tmp_path / "elsewhere" / "sd 1.5" / "深度_inpaint.safetensors")
    (tmp_path / "paths.yaml").write_text(f"other:\n  base_path: {tmp_path}\n  controlnet: elsewhere\n")
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "controlnet", ([], folder_paths.supported_pt_extensions))
    load_extra_path_config(tmp_path / "paths.yaml")
    (name,) = ReinsLoadControl.define_schema().inputs[0].options
    parameters = sum(tensor.numel() for tensor in load_file(files()).values())
    assert ReinsLoadControl.execute(name).ui.value.splitlines() == [
        "SD1.5 ControlNet, inpaint",
        f"{parameters:,} parameters, float32",
        "weights: 13 (one per residual) or 5 (one per resolution)",
    ]
    for outside in ("../paths.yaml", str(files())):
        with pytest.raises(ReinsError, match="under models/controlnet"):
            ReinsLoadControl.execute(outside)


@pytest.mark.parametrize(
    ("control", "model"), [("SD1.5", "SDXL"), ("SDXL", "SD1.5"), ("SDXL", "SD2"), ("SD2", "SD1.5"), ("SD1.5", "SD2")]
)
def test_the_wrong_family_fails_before_the_first_step(control, model, architecture, ours, hosts):
    if architecture == "adapter" and "SDXL" not in (control, model):
        architecture = "controlnet"  # one adapter serves both SD1.5 and SD2
    for attach, loader in ((apply, ours), (apply, hosts), (host_apply, ours)):
        conds = attach(prompts(model), loader(architecture, control), start=0.9)
        with (
            kit.batches_through(unet(model).model.diffusion_model) as calls,
            pytest.raises(ReinsError, match=f"is for {control}, but the model is {model}"),
        ):
            sample(unet(model), conds)
        assert calls == []


@pytest.mark.parametrize(
    ("architecture", "lost"),
    [
        ("controlnet", "input_blocks.4.1.transformer_blocks.0.attn2.to_v.weight"),
        ("controlnet", "input_blocks.0."),
        ("controlnet", "input_blocks.11."),
        ("controlnet", "input_blocks.7.1.transformer_blocks."),
        ("controlnet", "middle_block."),
        ("controlnet", "zero_convs.11."),
        ("controlnet", "input_hint_block."),
        ("adapter", "body.7."),
        ("adapter", "conv_in."),
    ],
)
def test_missing_tensors(architecture, lost, files, tmp_path):
    save_file({k: v for k, v in load_file(files(architecture)).items() if not k.startswith(lost)}, tmp_path / "cut.sft")
    with pytest.raises(ReinsError, match=rf"cut.sft is missing tensors: {lost}"):
        load_control(tmp_path / "cut.sft")


def test_a_layer_that_reins_would_skip_is_refused(files, tmp_path):
    save_file(load_file(files()) | {"input_blocks.1.0.in_layers.2.scale_weight": torch.ones(1)}, tmp_path / "a.sft")
    with pytest.raises(ReinsError, match="variant that Reins does not have: input_blocks.1.0.in_layers.2.scale_weight"):
        load_control(tmp_path / "a.sft")


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        ("lora_unet_down_blocks_0_attentions_0_proj_in.lora_down.weight", "a LoRA.*LoraLoader"),
        ("double_blocks.0.img_attn.proj.lora_A.weight", "a LoRA.*LoraLoader"),
        ("double_blocks.0.processor.qkv_lora1.down.weight", "a LoRA.*LoraLoader"),
        ("ip_adapter.1.to_k_ip.weight", "an IP-Adapter"),
        ("model.diffusion_model.input_blocks.0.0.weight", "a checkpoint.*CheckpointLoaderSimple"),
        ("decoder.conv_in.weight", "a VAE.*VAELoader"),
        ("style_embedding", "style adapter.*StyleModelLoader"),
        ("lllite_unet_input_blocks_4_1_transformer_blocks_0_attn1_to_q.down.0.weight", "LLLite.*Advanced-ControlNet"),
        ("controlnet_blocks.0.y_rms.weight", "model-patch.*ModelPatchLoader"),
        ("control_all_x_embedder.2-1.weight", "model-patch.*ModelPatchLoader"),
        ("body.0.rdb1.conv1.weight", "holds body.0.rdb1.conv1.weight, which no ControlNet"),
    ],
)
def test_other_files_are_named(tensor, message, tmp_path):
    save_file({tensor: torch.ones(2)}, tmp_path / "other.safetensors")
    with pytest.raises(ReinsError, match=f"other.safetensors .*{message}"):
        load_control(tmp_path / "other.safetensors")


@pytest.mark.parametrize("write", [save_file, torch.save, legacy])
@pytest.mark.parametrize("kept", [0, 1, 9, 500, 0.5, -1])
def test_cut_downloads(write, kept, files, tmp_path):
    write(load_file(files("adapter")), path := tmp_path / "cut.pth")
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2 if kept == 0.5 else kept])
    with pytest.raises(ReinsError, match="cut.pth is incomplete"):
        load_control(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n<!DOCTYPE html><html>", "web page"), ("version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS")],
)
def test_text_under_a_models_name(text, cause, tmp_path):
    (tmp_path / "a.safetensors").write_text(text)
    with pytest.raises(ReinsError, match=f"a.safetensors is incomplete.*{cause}"):
        load_control(tmp_path / "a.safetensors")


@pytest.mark.parametrize("write", [torch.save, legacy])
def test_a_pickle_runs_nothing(write, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write({"zero_convs.0.0.weight": torch.ones(1), "extra": Payload()}, tmp_path / "a.ckpt")
    with pytest.raises(ReinsError, match="more than tensors"):
        load_control(tmp_path / "a.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((f"control_v11{tag}_sd15_{name}.pth", "standard") for tag, name in [("f1p", "depth"), ("p", "normalbae")]),
        *((f"control_v11p_sd15_{name}.pth", "standard") for name in ("canny", "mlsd", "scribble", "softedge", "seg")),
        *((f"control_v11p_sd15{name}.pth", "standard") for name in ("_openpose", "_lineart", "s2_lineart_anime")),
        ("control_v11p_sd15_inpaint_fp16.safetensors", "inpaint"),
        ("control_v11e_sd15_ip2p.pth", "ip2p"),
        ("control_v11f1e_sd15_tile.pth", "tile"),
        ("control_v11e_sd15_Shuffle.pth", "shuffle"),
        ("control_v11e_sd15_shuffle (1).pth", "shuffle"),
        ("control_v11e_sd15_shuffle.fp16.safetensors", "shuffle"),
        ("controlnetV11_v11Shuffle.safetensors", "shuffle"),
        ("control_v11e_sd15_shuffle/diffusion_pytorch_model.fp16.safetensors", "shuffle"),
        ("shuffle/textile_canny.safetensors", "standard"),
    ],
)
def test_kinds_by_name(name, kind, files, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    os.link(files(), tmp_path / name)
    assert load_control(tmp_path / name).source.kind == kind


def test_kind_overrides_the_name(files, tmp_path):
    os.link(files(), tmp_path / "a_shuffle.pth")
    assert load_control(tmp_path / "a_shuffle.pth", kind="standard").source.kind == "standard"
    with pytest.raises(ReinsError, match="not a Stable Diffusion ControlNet"):
        load_control(files("adapter"), kind="shuffle")


def test_a_diffusers_folder_gives_heads_pooling_and_channel_order(tmp_path):
    stated = {"attention_head_dim": 8, "global_pool_conditions": True, "controlnet_conditioning_channel_order": "bgr"}
    model = zoo.build("SD1.5", **stated)
    model.save_pretrained(tmp_path)
    config, (theirs, (x, timestep, context, _)) = tmp_path / "config.json", zoo.inputs(model)
    path, image = tmp_path / "diffusion_pytorch_model.safetensors", hint().movedim(3, 1)
    config.write_bytes(config.read_text().replace("\n", "\r\n").encode("utf-8-sig"))

    def middle(control):
        return network(control)(x, timestep, image, context)[-2].mean((2, 3), keepdim=True)

    control = load_control(path)
    assert control.source.kind == "shuffle"
    config.write_text(json.dumps({"block_out_channels": [320, 640, 1280], "global_pool_conditions": True}))
    stray = load_control(path)
    assert stray.source.kind == "standard"
    agree(middle(control), model(**theirs, controlnet_cond=image)[0][-1], middle(stray))
    config.write_text("{")
    with pytest.raises(ReinsError, match="Cannot use the config.json"):
        load_control(path)


@pytest.mark.parametrize("attach", [apply, host_apply])
def test_shuffle_is_pooled_and_steers_only_the_positive(attach, files, hosts):
    (positive, negative), middle = prompts(), kit.prompt(2)
    pooled = scaled(host_apply(prompts(), hosts()), lambda _, r, __: r.mean((2, 3), keepdim=True))
    first, others = attach((positive, negative + middle), load_control(files(), kind="shuffle"))
    agree(sample(unet(), (first, others[:1])), sample(unet(), (pooled[0], negative)), sample(unet(), pooled))
    agree(sample(unet(), (first, others[1:], others[:1])), sample(unet(), (pooled[0], middle, negative)))
