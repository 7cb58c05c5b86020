"""Narrow models with seeded random weights, built by the host, and short ways to sample with them."""

from contextlib import contextmanager
from functools import cache

import comfy.cldm.cldm
import comfy.model_base
import comfy.model_patcher
import comfy.sample
import comfy.samplers
import comfy.supported_models
import comfy.t2i_adapter.adapter
import torch
from comfy_extras.nodes_custom_sampler import Guider_DualCFG
from reins.harness import sampling
from reins.harness.weights import SD15, randomised

SD = SD15 | {"model_channels": 64}
UNETS = {
    "SD1.5": SD,
    "SD2": SD | {"context_dim": 1024, "use_linear_in_transformer": True},
    "SDXL": SD
    | {
        "channel_mult": [1, 2, 4],
        "num_res_blocks": [2, 2, 2],
        "transformer_depth": [0, 0, 1, 1, 2, 2],
        "transformer_depth_middle": 2,
        "transformer_depth_output": [0, 0, 0, 1, 1, 1, 1, 1, 1],
        "context_dim": 2048,
        "use_linear_in_transformer": True,
        "num_classes": "sequential",
        "adm_in_channels": 2816,
    },
}
CLASSES = {"SD1.5": "SD15", "SD2": "SD20", "SDXL": "SDXL"}


def rand(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@cache
def unet(family="SD1.5", seed=0, inputs=4, v=False):
    config = getattr(comfy.supported_models, CLASSES[family])(UNETS[family] | {"in_channels": inputs})
    config.unet_config.update(num_heads=-1, num_head_channels=64)
    config.set_inference_dtype(torch.float32, None)
    model = comfy.model_base.BaseModel(config, comfy.model_base.ModelType.V_PREDICTION) if v else config.get_model({})
    randomised(model.diffusion_model, seed)
    return comfy.model_patcher.ModelPatcher(model, torch.device("cpu"), torch.device("cpu"))


def host_controlnet(family="SD1.5", seed=1, **changes):
    config = {"hint_channels": 3, "num_head_channels": 64} | UNETS[family] | changes
    return randomised(comfy.cldm.cldm.ControlNet(**config), seed)


def host_adapter(family="SD1.5", seed=2, channels=3, **changes):
    xl = family == "SDXL"
    config = {"nums_rb": 2, "cin": channels * (256 if xl else 64), "ksize": 1, "sk": True, "use_conv": False, "xl": xl}
    return randomised(comfy.t2i_adapter.adapter.Adapter([64, 128, 256, 256], **config | changes), seed)


def prompt(seed, family="SD1.5", tokens=6):
    context = randn(1, tokens, UNETS[family]["context_dim"], seed=100 + seed)
    return [[context, {"pooled_output": randn(1, 1280, seed=200 + seed)}]]


def prompts(family="SD1.5"):
    return prompt(0, family), prompt(1, family)


def hint(frames=1, height=64, width=64, seed=0):
    return rand(frames, height, width, 3, seed=300 + seed)


def apply(conds, control, image=None, *more, **settings):
    return sampling.apply(conds, control, hint() if image is None else image, *more, **settings)


def host_apply(conds, control, image=None, *more, **settings):
    return sampling.host_apply(conds, control, hint() if image is None else image, *more, **settings)


def scaled(conds, factor):
    """The host's controls on `conds`, with each residual replaced by factor(number, residual, sigma)."""
    for control in {entry["control"] for cond in conds for _, entry in cond}:

        def get_control(x, sigma, *args, own=control.get_control):
            out = own(x, sigma, *args)
            places = [("input", i) for i in reversed(range(len(out["input"]))) if out["input"][i] is not None]
            places += [(name, i) for name in ("output", "middle") for i in range(len(out[name]))]
            for number, (name, i) in enumerate(places):
                out[name][i] = factor(number, out[name][i], float(sigma[0]))
            return out

        control.get_control = get_control
    return conds


@torch.inference_mode()
def sample(model, conds, frames=1, size=(8, 8), steps=2, cfg=3.0, sampler="euler", noise=None, latent=None, **more):
    """`conds` is (positive, negative), or (positive, middle, negative) for DualCFGGuider."""
    noise = randn(frames, 4, *size, seed=7) if noise is None else noise
    guider = (Guider_DualCFG if len(conds) == 3 else comfy.samplers.CFGGuider)(model)
    guider.set_conds(*conds)
    guider.set_cfg(*[cfg, 2.0][: len(conds) - 1])
    sigmas = comfy.samplers.calculate_sigmas(model.get_model_object("model_sampling"), "simple", steps)
    latent = torch.zeros_like(noise) if latent is None else latent
    return guider.sample(
        noise, latent, comfy.samplers.sampler_object(sampler), sigmas, disable_pbar=True, seed=0, **more
    )


def gap(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


def agree(ours, theirs, unlike=None, within=1e-4):
    """`unlike` is a result that a broken feature would give: it shows that the comparison can fail."""
    assert ours.shape == theirs.shape
    assert gap(ours, theirs) < within
    if unlike is not None:
        assert gap(unlike, theirs) > 10 * within


@contextmanager
def batches_through(module):
    """The batch size of each call of a layer."""
    sizes = []
    handle = module.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    try:
        yield sizes
    finally:
        handle.remove()


def network(control):
    return control.source.patcher.model


def short_of_memory(model):
    """A clone for which the sampler makes one model call for each conditioning."""
    model = model.clone()
    model.get_free_memory = lambda _: 0
    return model


def with_values(cond, **values):
    return [[context, entry | values] for context, entry in cond]
