"""Difference files, Control-LoRA, transfer and saving."""

import comfy.controlnet
import comfy.sd
import kit
import pytest
import torch
from kit import agree, apply, host_apply, network, prompts, sample, unet
from reins.checkpoints import save
from reins.errors import ReinsError
from reins.host.loading import describe, load_control
from reins.nodes.files import ReinsSaveControl, ReinsTransferControl
from safetensors.torch import load_file, save_file

LAYER = "input_blocks.1.1.transformer_blocks.0.attn1.to_q"


def with_lora(model, seed):
    """The model with a LoRA on one layer, and the change that it makes."""
    up, down, key = kit.randn(64, 4, seed=seed) / 4, kit.randn(4, 64, seed=seed + 1) / 4, LAYER.replace(".", "_")
    lora = {f"lora_unet_{key}.lora_up.weight": up, f"lora_unet_{key}.lora_down.weight": down}
    return comfy.sd.load_lora_for_models(model, None, lora, 0.5, 0)[0], 0.5 * up @ down


def weights(model):
    model.unpatch_model()
    return {name: tensor.clone() for name, tensor in model.model.diffusion_model.state_dict().items()}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_difference_file(dtype, files, tmp_path):
    base, path = weights(unet()), tmp_path / "diff.safetensors"
    tensors = {f"control_model.{k}": (v - base.get(k, 0)).to(dtype) for k, v in load_file(files()).items()}
    save_file(tensors | {"difference": torch.tensor(1.0)}, path)
    with pytest.raises(ReinsError, match="difference from its base model. Connect the MODEL"):
        load_control(path)
    with pytest.raises(ReinsError, match="is for SD1.5, but the model is SDXL"):
        load_control(path, unet("SDXL"))
    model, _ = with_lora(unet(), 0)
    control, unpatched = load_control(path, model), load_control(path, unet())
    expected = sample(model, host_apply(prompts(), comfy.controlnet.load_controlnet(str(path), model)))
    agree(sample(model, apply(prompts(), control)), expected, sample(model, apply(prompts(), unpatched)))


def test_a_control_lora(files, output):
    base, tensors = weights(unet("SDXL")), {"lora_controlnet": torch.tensor([])}
    for i, (name, tensor) in enumerate(load_file(files("controlnet", "SDXL")).items()):
        if name in base and tensor.ndim > 1:
            down = kit.randn(4, *tensor.shape[1:], seed=i) * tensor.std()
            up = kit.randn(len(tensor), 4, *[1] * (tensor.ndim - 2), seed=i + 1) / 4
            tensors |= {name.replace("weight", "down"): down, name.replace("weight", "up"): up}
        else:
            tensors[name] = tensor
    save_file(tensors, path := output / "control-lora.safetensors")
    model, conds = unet("SDXL"), prompts("SDXL")
    expected = sample(model, host_apply(conds, comfy.controlnet.load_controlnet(str(path))))
    merged, unmerged = load_control(path, model), load_control(path)
    assert describe(unmerged).startswith("SDXL Control-LoRA")
    saved = [output / ReinsSaveControl.execute(each, "lora").ui.value for each in (merged, unmerged)]
    for control in (merged, unmerged, *map(load_control, saved), comfy.controlnet.load_controlnet(str(saved[1]))):
        agree(sample(model, apply(conds, control)), expected, sample(model, conds))
    with pytest.raises(ReinsError, match="is for SDXL, but the model is SD1.5"):
        sample(unet(), apply(prompts(), unmerged))
    del tensors["input_blocks.2.0.in_layers.2.up"]
    save_file(tensors, output / "cut.safetensors")
    with pytest.raises(ReinsError, match="missing tensors: input_blocks.2.0.in_layers.2.weight"):
        load_control(output / "cut.safetensors")


@pytest.mark.parametrize("loaded_before", [False, True])
def test_transfer_follows_the_formula_and_changes_no_input(loaded_before, files, ours, hosts):
    old, new, control = weights(unet()), weights(unet(seed=5)), load_file(files())
    (source, source_lora), (target, target_lora) = with_lora(unet(), 0), with_lora(unet(seed=5), 2)
    if loaded_before:  # the host then holds the LoRA inside the weights themselves
        sample(source, prompts(), steps=1)
    expected = {name: tensor + 0.7 * (new.get(name, 0) - old.get(name, 0)) for name, tensor in control.items()}
    expected[f"{LAYER}.weight"] += 0.7 * (target_lora - source_lora)
    for given in (ours(), hosts()):
        moved = ReinsTransferControl.execute(given, source, target, 0.7)[0]
        torch.testing.assert_close(network(moved).state_dict(), expected)
    torch.testing.assert_close([weights(source), weights(target), network(ours()).state_dict()], [old, new, control])


def test_transfer_refuses_what_it_cannot_move(ours):
    with pytest.raises(ReinsError, match="is for SD1.5, but the model is SD2"):
        ReinsTransferControl.execute(ours(), unet(), unet("SD2"))
    with pytest.raises(ReinsError, match="`target_model` has no input_blocks.0.0.weight"):
        ReinsTransferControl.execute(ours(), unet(), unet(inputs=9))
    with pytest.raises(ReinsError, match="Only a Stable Diffusion ControlNet"):
        ReinsTransferControl.execute(ours("adapter"), unet(), unet())


def test_saving_never_overwrites(ours, output):
    names = [ReinsSaveControl.execute(ours("adapter"), "controls/mine").ui.value for _ in range(2)]
    assert names == ["controls/mine_00001_.safetensors", "controls/mine_00002_.safetensors"]
    (output / "taken").write_text("kept")
    assert save.save_new({"a": torch.ones(1)}, {}, output, ["taken", "free"]).name == "free"
    assert (output / "taken").read_text() == "kept"


def test_a_failed_save_leaves_nothing(ours, output, monkeypatch):
    def disk_full(_, path, __):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(save, "save_file", disk_full)
    with pytest.raises(OSError, match="No space"):
        ReinsSaveControl.execute(ours("adapter"), "mine")
    assert list(output.iterdir()) == []


@pytest.mark.parametrize("prefix", ["../outside", "/tmp/outside", "a/../../outside", "", "a\0"])
def test_saving_stays_in_the_output_folder(prefix, ours, output):
    with pytest.raises(ReinsError, match="inside the output folder"):
        ReinsSaveControl.execute(ours("adapter"), prefix)


def test_a_saved_shuffle_model_stays_one_for_both_loaders(files, output):
    path = output / ReinsSaveControl.execute(load_control(files(), kind="shuffle"), "mine").ui.value
    assert comfy.controlnet.load_controlnet(str(path)).global_average_pooling
    assert load_control(path.rename(output / "renamed.safetensors")).source.kind == "shuffle"
