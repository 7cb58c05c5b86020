"""Controls for Flux, SD3 and Qwen: the host builds them, and Reins gives them its settings."""

import comfy.controlnet
import comfy.latent_formats
import comfy.ldm.qwen_image.controlnet
import comfy.model_patcher
import comfy.ops
import comfy.sd
import comfy.supported_models
import comfy.taesd.taesd
import diffusers
import kit
import pytest
import torch
from kit import agree, apply, hint, host_apply, randn, randomised, sample
from reins.checkpoints.detect import detect
from reins.errors import ReinsError
from reins.host.loading import describe, load_control, load_in_host
from reins.host.tiling import tiled
from reins.models.shapes import shapes_of
from reins.nodes.files import ReinsSaveControl
from safetensors.torch import save_file

FLUX = {"num_attention_heads": 1, "joint_attention_dim": 32, "pooled_projection_dim": 768, "guidance_embeds": True}
SD3 = {"sample_size": 16, "num_attention_heads": 2, "joint_attention_dim": 32, "caption_projection_dim": 128}
SD3 |= {"pooled_projection_dim": 768, "pos_embed_max_size": 16, "num_layers": 2}
QWEN = {"image_model": "qwen_image", "num_layers": 2, "num_attention_heads": 1, "joint_attention_dim": 32}
CONDS = [[[randn(1, 5, 32, seed=seed), {"pooled_output": randn(1, 768, seed=seed)}]] for seed in (1, 2)]


def small_vae():
    coder = randomised(comfy.taesd.taesd.TAESD(latent_channels=16))
    coder.vae_scale.fill_(1), coder.vae_shift.fill_(0)
    return comfy.sd.VAE(coder.state_dict())


class VideoVae:
    """As the host runs Qwen's, which is too large for a test: a batch is one video, four frames to a latent."""

    def __init__(self):
        self.vae = small_vae()
        self.spacial_compression_encode = self.vae.spacial_compression_encode

    def encode(self, pixels):
        return self.vae.encode(pixels)[::4].movedim(0, 1)[None]


def flux(folder, **changes):
    base = diffusers.FluxTransformer2DModel(num_layers=3, num_single_layers=2, **FLUX)
    control = diffusers.FluxControlNetModel(num_layers=2, num_single_layers=1, num_mode=7, **FLUX | changes)
    save_file(randomised(control, 1).state_dict(), folder / "flux.safetensors")
    model = comfy.sd.load_diffusion_model_state_dict(randomised(base).state_dict())
    return model, load_control(folder / "flux.safetensors"), small_vae(), (16,)


def sd3(folder, **changes):
    control = diffusers.SD3ControlNetModel(**SD3 | changes)
    save_file(randomised(control, 1).state_dict(), folder / "sd3.safetensors")
    model = comfy.sd.load_diffusion_model_state_dict(randomised(diffusers.SD3Transformer2DModel(**SD3)).state_dict())
    return model, load_control(folder / "sd3.safetensors"), small_vae(), (16,)


def qwen(_):
    """The host's loader builds Qwen at full width only, so this one is put together as that loader does it."""
    config, cpu = comfy.supported_models.QwenImage(QWEN), torch.device("cpu")
    config.set_inference_dtype(torch.float32, None)
    base = config.get_model({})
    randomised(base.diffusion_model)
    net = comfy.ldm.qwen_image.controlnet.QwenImageControlNetModel(
        dtype=torch.float32, operations=comfy.ops.disable_weight_init, **QWEN
    )
    control = comfy.controlnet.ControlNet(
        randomised(net, 1),
        compression_ratio=1,
        latent_format=comfy.latent_formats.Wan21(),
        load_device=cpu,
        extra_conds=[],
    )
    return comfy.model_patcher.ModelPatcher(base, cpu, cpu), control, VideoVae(), (16, 1)


@pytest.fixture(scope="module", params=[flux, sd3, qwen])
def rig(request, tmp_path_factory):
    model, control, vae, channels = request.param(tmp_path_factory.mktemp("transformer"))

    def run(conds, model=model, frames=1, width=8):
        return sample(model, conds, noise=randn(frames, *channels, 8, width))

    return model, control, vae, run


def each_residual(conds, change):
    """The host's controls on `conds`, with change(number, count, residual) in the order of the model's blocks."""
    control = conds[0][0][1]["control"]
    own = control.get_control

    def get_control(*args):
        out = own(*args)
        count, numbers = len(out["input"] + out["output"]), iter(range(1000))
        return {name: [change(next(numbers), count, r) for r in out[name]] for name in ("input", "output", "middle")}

    control.get_control = get_control
    return conds


def test_agrees_with_the_host(rig):
    _, control, vae, run = rig
    expected = torch.stack([run(host_apply(CONDS, control, hint(2)[[i]], 0.7, vae=vae), frames=2)[i] for i in (0, 1)])
    agree(run(apply(CONDS, control, hint(2), 0.7, vae=vae), frames=2), expected, run(CONDS, frames=2))


def test_weights_modes_masks_and_schedules(rig):
    _, control, vae, run = rig
    counts = []
    run(each_residual(host_apply(CONDS, control, vae=vae), lambda _, count, r: counts.append(count) or r))
    # Large where the soft weights are small, so that the first blocks, which this narrow model has, still count.
    own = [10 - i % 3 for i in range(counts[0])]
    mask, tokens = torch.zeros(1, 64, 64), torch.zeros(4, 4)
    mask[:, :32, 16:], tokens[:2, 1:] = 1, 1
    settings = {"weights": ", ".join(map(str, own)), "mask": mask, "schedule": "0:0.1, 1:0.1", "vae": vae}
    oracle = each_residual(host_apply(CONDS, control, vae=vae), lambda i, _, r: r * own[i] * 0.1 * tokens.view(16, 1))
    agree(run(apply(CONDS, control, **settings)), run(oracle), run(apply(CONDS, control, vae=vae)))

    soft = each_residual(
        host_apply(CONDS, control, strength=10, vae=vae), lambda i, n, r: r * 10 * 0.825 ** (n - 1 - i)
    )
    guess = apply(CONDS, control, strength=10, mode="favor_control", schedule="0:10", vae=vae)
    agree(run(guess), run((soft[0], CONDS[1])), run(soft), within=2e-6 if counts[0] > 50 else 1e-4)
    with pytest.raises(ReinsError, match=f"takes {counts[0]} "):
        run(apply(CONDS, control, weights="1 1 1 1 1 1 1", vae=vae))


def test_tiles_get_their_own_part(rig):
    model, control, vae, run = rig
    image = hint(1, 64, 120)
    ours = run(host_apply(CONDS, control, image, vae=vae), tiled(model, 64, 8), width=15)
    assert torch.equal(ours, run(apply(CONDS, control, image, vae=vae), tiled(model, 64, 8), width=15))
    image[:, :, 64:] = 0  # after one step the left tile has seen only its own part
    noise = randn(*ours.shape)
    first, second = (
        sample(tiled(model, 64, 8), apply(CONDS, control, each, vae=vae), noise=noise, steps=1)
        for each in (image, hint(1, 64, 120))
    )
    assert torch.equal(first[..., :7], second[..., :7])
    assert not torch.equal(first[..., 8:], second[..., 8:])


def test_errors(rig, ours):
    _, control, vae, run = rig
    with pytest.raises(ReinsError, match="Connect the model's to `vae`"):
        apply(CONDS, control)
    with pytest.raises(ReinsError, match="is for SD1.5, but the model is (Flux|SD3|Qwen-Image)"):
        run(apply(CONDS, ours()))
    with pytest.raises(ReinsError, match="is for (Flux|SD3|Qwen-Image), but the model is SD1.5"):
        sample(kit.unet(), apply(kit.prompts(), control, vae=vae))
    with pytest.raises(ReinsError, match="does not inpaint"):
        apply(CONDS, control, vae=vae, inpaint_mask=torch.ones(1, 64, 64))


def test_a_flux_union_takes_its_own_task_numbers_and_saves(output):
    model, control, vae, _ = flux(output)
    assert describe(control).startswith("Flux ControlNet")
    typed = comfy.controlnet.load_controlnet(str(output / ReinsSaveControl.execute(control, "flux").ui.value))
    typed.set_extra_arg("control_type", [2])
    results = [
        sample(model, conds, noise=randn(1, 16, 8, 8))
        for conds in (
            apply(CONDS, control, vae=vae, control_type="depth"),
            host_apply(CONDS, typed, vae=vae),
            apply(CONDS, control, vae=vae, control_type="tile"),
        )
    ]
    agree(*results)


def test_an_inpainting_control_gets_its_mask_as_the_hosts_node_gives_it(tmp_path):
    from comfy_extras.nodes_controlnet import ControlNetInpaintingAliMamaApply

    model, control, vae, _ = sd3(tmp_path, extra_conditioning_channels=1)
    mask = (hint(seed=4)[..., 0] > 0.5).float()
    theirs = ControlNetInpaintingAliMamaApply.execute(*CONDS, control, vae, hint(), mask, 1.0, 0.0, 1.0).args
    ours, unmasked = apply(CONDS, control, vae=vae, inpaint_mask=mask), apply(CONDS, control, vae=vae)
    agree(*(sample(model, conds, noise=randn(1, 16, 8, 8)) for conds in (ours, theirs, unmasked)))


def test_a_full_width_qwen_layout_loads_whole_or_not_at_all():
    with torch.device("meta"):
        shapes = shapes_of(diffusers.QwenImageControlNetModel(num_layers=1).state_dict())
    assert detect("qwen", shapes) is None
    tensors = {name: torch.zeros(1).expand(shape) for name, shape in shapes.items()}
    assert describe(load_in_host("qwen", dict(tensors), torch.bfloat16)).startswith("Qwen-Image ControlNet")
    del tensors["txt_in.bias"]
    with pytest.raises(ReinsError, match="missing 1 tensors, such as txt_in.bias"):
        load_in_host("qwen", tensors, torch.bfloat16)
