"""What a GPU user meets, as far as it can be shown on any device: precision, offloading, clones and device reads."""

import copy
import json
from dataclasses import replace

import comfy.controlnet
import comfy.memory_management
import comfy.model_management
import comfy.model_patcher
import comfy.supported_models
import kit
import pytest
import torch
from kit import agree, apply, hint, host_apply, network, prompts, randn, sample, unet
from reins.annotators.scores import score
from reins.control.store import Store
from reins.host.control import Control
from reins.host.frozen import frozen_unet
from reins.host.loading import load_control
from reins.host.unets import unet_weights
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU, META = torch.device("cpu"), torch.device("meta")


def call(conds, device=CPU, sigma=7.3, frames=1):
    """One call of the control, with the sides batched as the sampler batches them."""
    entries = [cond[0][1] for cond in conds]
    cond = {"c_crossattn": torch.cat([each[0][0].repeat(frames, 1, 1) for each in conds]).to(device)}
    for name, mark in entries[0].get("model_conds", {}).items():
        cond[name] = mark.concat([entries[1]["model_conds"][name]])
    x = randn(frames, 4, 8, 8).repeat(2, 1, 1, 1).to(device)
    return entries[0]["control"].get_control(x, torch.full((2 * frames,), sigma, device=device), cond, 2, {})


def started(conds):
    conds[0][0][1]["control"].pre_run(unet().model, unet().model.model_sampling.percent_to_sigma)
    return conds


def flat(out):
    return torch.cat([r.float().flatten() for r in out["output"] + out["middle"]])


@pytest.mark.parametrize(("dtype", "within"), [(torch.float16, 0.005), (torch.bfloat16, 0.04)], ids=str)
def test_half_precision_is_no_further_from_float32_than_the_hosts(dtype, within, files, ours, monkeypatch):
    monkeypatch.setattr(comfy.model_management, "unet_manual_cast", lambda *_: None)  # as on a card that has both
    theirs = comfy.controlnet.load_controlnet(str(files()), model_options={"dtype": dtype})
    half = call(started(apply(prompts(), load_control(files(), dtype=dtype))))
    assert half["middle"][0].dtype == dtype
    exact, hosts = flat(call(started(apply(prompts(), ours())))), flat(call(started(host_apply(prompts(), theirs))))
    assert kit.gap(flat(half), exact) < min(within, kit.gap(hosts, exact) * 1.05)


def test_partial_loading_casts_on_use(architecture, files, ours):
    control = load_control(files(architecture))
    patcher = control.source.patcher
    patcher.load(CPU, lowvram_model_memory=patcher.model_size() // 3)
    assert patcher.model.model_lowvram
    assert any(getattr(layer, "comfy_cast_weights", False) for layer in network(control).modules())
    results = (call(started(apply(prompts(), each))) for each in (control, ours(architecture)))
    torch.testing.assert_close(*results)


def test_the_memory_manager_loads_the_network(architecture, ours):
    sample(unet(), apply(prompts(), ours(architecture)), steps=1)
    assert ours(architecture).source.patcher in comfy.model_management.loaded_models()


def test_layers_that_dynamic_vram_leaves_empty_until_loading(files, ours, monkeypatch):
    monkeypatch.setattr(comfy.memory_management, "aimdo_enabled", True)
    control = load_control(files())
    monkeypatch.undo()
    torch.testing.assert_close(*(call(started(apply(prompts(), each))) for each in (control, ours())))


class StrictDevice(TorchFunctionMode):
    """Stands meta tensors in for a GPU's: refuses to mix devices, and counts the reads, which give zeros."""

    reads = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        name = function.__name__
        if name == "cpu" and args[0].is_meta:
            self.reads += 1
            table = torch.arange(args[0].numel()).view(args[0].shape)
            table[:, 0] = torch.tensor(7.3).view(torch.int32)
            return table
        assert name == "to" or len({t.device for t in tensors if t.ndim}) < 2, name
        return function(*args, **kwargs or {})  # any other read of a meta tensor raises


@pytest.mark.parametrize("speed", ["exact", "fast"])
def test_a_step_reads_the_device_once_and_leaves_no_tensor_behind(speed, ours):
    def on_meta(control):
        net = copy.deepcopy(network(control)).to(META)
        return Control(replace(control.source, patcher=comfy.model_patcher.ModelPatcher(net, META, META)))

    settings = {
        "mask": hint()[..., 0],
        "schedule": "0:1, 1:0",
        "batch_strengths": "1 0 0.5",
        "end": 0.9,
        "speed": speed,
    }
    conds = apply(prompts(), on_meta(ours()), hint(3), mode="favor_control", **settings)
    conds = apply(apply(conds, on_meta(ours("adapter")), **settings), on_meta(ours()), hint(2), **settings)
    model = copy.copy(unet().model)
    model._modules = model._modules | {"model_sampling": MetaSampling(model.model_sampling)}
    conds[0][0][1]["control"].pre_run(model, model.model_sampling.percent_to_sigma)
    for _ in range(2):
        with StrictDevice() as device:
            out = call(conds, META, frames=3)
        assert device.reads == 1
        assert {r.device for r in tree_leaves(out) if r is not None} == {META}


class MetaSampling(torch.nn.Module):
    """The host moves the noise table to the device with the model; a meta copy of it could not come back."""

    def __init__(self, real):
        super().__init__()
        self.percent_to_sigma, self.calculate_input = real.percent_to_sigma, real.calculate_input
        self.timestep = copy.deepcopy(real).to(META).timestep


def test_an_adapter_alone_reads_nothing(ours, monkeypatch):
    monkeypatch.setattr("reins.host.calls.read_prints", None)
    assert call(started(apply(prompts(), ours("adapter"))))["input"][0] is not None


def test_only_the_entries_in_use_are_on_the_device():
    class Parked:
        def __init__(self):
            self.device = META

        def to(self, device):
            self.device = device
            return self

    store = Store()
    for key in "abc":
        store.put(key, [Parked()])
    for keys in ("ab", "cb", "a"):
        store.use(keys, META)
        assert {key for key, (entry,) in store.entries.items() if entry.device == META} == set(keys)


def test_the_hosts_multi_gpu_sampler_with_two_clones(architecture, ours, hosts):
    """Two names for the CPU stand in for two cards. The host clones each control and calls it from its own thread."""
    second, model = torch.device("cpu", 1), unet().clone()
    twin = comfy.model_patcher.ModelPatcher(unet.__wrapped__().model, second, CPU)
    twin.is_multigpu_base_clone = True
    model.set_additional_models("multigpu", [twin])
    model.match_multigpu_clones = lambda: None  # it would load the twin again from a checkpoint

    def chain():
        return apply(apply(prompts(), hosts(), hint(seed=1)), ours(architecture), mode="favor_control")

    conds = chain()
    agree(sample(model, conds), sample(unet(), chain()), sample(unet(), prompts()))
    head = conds[0][0][1]["control"]
    clone = head.get_instance_for_device(second)
    assert clone.previous_controlnet is head.previous_controlnet.get_instance_for_device(second)
    assert [patcher.load_device for patcher in clone.get_models_only_self()] == [second]
    assert network(clone) is not network(head)
    assert clone.run is None


def test_a_clone_for_another_gpu_shares_none_of_dynamic_vrams_buffers(files):
    control = load_control(files(), dtype=torch.float16)
    network(control).dynamic_pins = {CPU: object()}  # these hold raw pointers, and free them when they go
    clone = control.deepclone_multigpu(torch.device("cpu", 1))
    assert not hasattr(network(clone), "dynamic_pins")
    torch.testing.assert_close(clone.source.tensors(), control.source.tensors(), rtol=0, atol=0)


@torch.inference_mode()
def quantised(layer):
    """The usual model with one layer in scaled fp8, as the host loads such a checkpoint."""
    tensors = unet().model.diffusion_model.state_dict()
    scale = tensors[f"{layer}.weight"].abs().max() / 400
    tensors[f"{layer}.weight"] = (tensors[f"{layer}.weight"] / scale).to(torch.float8_e4m3fn)
    tensors[f"{layer}.weight_scale"] = scale
    tensors[f"{layer}.comfy_quant"] = torch.tensor([*json.dumps({"format": "float8_e4m3fn"}).encode()]).byte()
    config = comfy.supported_models.SD15(kit.SD | {"in_channels": 4})
    config.unet_config.update(num_heads=-1, num_head_channels=64)
    config.quant_config = {"mixed_ops": True}
    config.set_inference_dtype(torch.float32, torch.float32)
    return comfy.model_patcher.ModelPatcher(config.get_model({}).load_model_weights(tensors), CPU, CPU)


def test_a_quantised_model_gives_its_weights_for_transfer_and_training():
    layer = "input_blocks.1.1.transformer_blocks.0.attn1.to_q"
    model, name = quantised(layer), f"{layer}.weight"
    plain = unet_weights(model)(name)
    assert type(plain) is torch.Tensor and 0 < kit.gap(plain, unet_weights(unet())(name)) < 0.04
    inputs = randn(1, 4, 8, 8), torch.tensor([500.0]), prompts()[0][0][0], None, None
    agree(*(frozen_unet(each, torch.float32, False)(*inputs) for each in (model, unet())), within=0.02)
    model.add_patches({f"diffusion_model.{name}": (torch.ones_like(plain),)})
    torch.testing.assert_close(unet_weights(model)(name), plain + 1)


class OnGpu(torch.Tensor):
    """A picture as --gpu-only delivers it: NumPy cannot read it until it is moved."""

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_a_hint_that_arrives_on_the_gpu_is_scored_at_another_size():
    small, large = hint(1, 32, 32), hint()
    assert score(small.as_subclass(OnGpu), large, "depth_rmse")[0] == score(small, large, "depth_rmse")[0]
