"""Where and when a control acts, under all that the sampler can do."""

import comfy.controlnet
import comfy.ldm.modules.attention
import comfy.model_management
import kit
import pytest
import torch
from comfy_extras.nodes_context_windows import ContextWindowsManualNode
from comfy_extras.nodes_model_downscale import PatchModelAddDownscale
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import agree, apply, hint, host_apply, network, prompts, randn, sample, scaled, unet, with_values
from reins.errors import ReinsError
from reins.nodes.apply import ReinsApplyStack, ReinsControl
from test_rebasing import with_lora
from torch.nn import functional as F

from nodes import ConditioningZeroOut


@pytest.fixture(params=["ours", "hosts"])
def control(request, architecture):
    """Each kind of control, from each loader."""
    return request.getfixturevalue(request.param)(architecture)


def test_a_mask_scales_each_residual_where_it_lies(control, architecture, hosts):
    mask = kit.rand(1, 64, 64) * (torch.arange(64) < 40)
    oracle = scaled(
        host_apply(prompts(), hosts(architecture)), lambda _, r, __: r * F.adaptive_avg_pool2d(mask, r.shape[2:])
    )
    wide = F.pad(mask, (32, 32), value=1.0)  # cropped as a hint would be
    for given_mask in (mask, wide, mask[0]):
        agree(
            sample(unet(), apply(prompts(), control, mask=given_mask)),
            sample(unet(), oracle),
            sample(unet(), prompts()),
        )


def test_a_schedule_follows_the_percent_of_start_percent(control, architecture, hosts):
    sampling = unet().model.model_sampling

    def factor(sigma):
        percent = 1 - sampling.timestep(torch.tensor([sigma])).item() / 999
        return 0.5 + percent if percent < 0.4 else 0.9 - (percent - 0.4) * 1.5

    oracle = scaled(host_apply(prompts(), hosts(architecture)), lambda _, r, sigma: r * factor(sigma))
    ours, constant = apply(prompts(), control, schedule="0:0.5, 0.4:0.9, 1:0"), apply(prompts(), control, strength=0.5)
    agree(*(sample(unet(), conds, steps=4) for conds in (ours, oracle, constant)))


def test_a_step_in_a_schedule_is_a_range(ours):
    stepped, ranged = apply(prompts(), ours(), schedule="0.4:1, 0.4:0"), apply(prompts(), ours(), end=0.4)
    agree(*(sample(unet(), conds, steps=3, sampler="dpm_2") for conds in (stepped, ranged, apply(prompts(), ours()))))


def test_each_image_has_its_own_hint_mask_and_strength(control, architecture, hosts):
    images, noise, masks = hint(2), randn(5, 4, 8, 8), torch.ones(5, 64, 64)
    masks[4] = 0
    result = sample(unet(), apply(prompts(), control, images, mask=masks, batch_strengths="1, 0.5, 0"), noise=noise)
    for i, strength in enumerate([1, 0.5, 0, 1, 0]):
        alone = host_apply(prompts(), hosts(architecture), images[i % 2][None], strength)
        agree(result[i : i + 1], sample(unet(), alone, noise=noise[i : i + 1]))
    extra, two = (sample(unet(), apply(prompts(), control, each), frames=2) for each in (hint(3), images))
    agree(extra, two, sample(unet(), apply(prompts(), control, images.flip(0)), frames=2))


def test_each_control_of_a_stack_keeps_its_own_settings(ours):
    units = [
        {
            "control_net": ours(),
            "image": hint(1, 64, 96),
            "fit": "pad",
            "schedule": "0:1, 1:0",
            "mode": "favor_control",
        },
        {"control_net": ours("adapter"), "image": hint(2), "mask": hint()[..., 0], "batch_strengths": "1 0.3"},
        {"control_net": ours(), "image": hint(seed=2), "weights": "1 0 1 0 0"},
    ]
    full = {"strength": 1.0, "start_percent": 0.0, "end_percent": 1.0}
    stack = ReinsApplyStack.execute(
        prompts()[0], {i: ReinsControl.execute(**u, **full)[0] for i, u in enumerate(units)}, prompts()[1]
    )
    chains = [prompts()]
    for unit in reversed(units):
        chains.append(apply(chains[-1], unit.pop("control_net"), **unit))
    agree(*(sample(unet(), conds, frames=2) for conds in (stack.args, chains[3], chains[2])))


def test_the_limit_on_controls(ours):
    conds = prompts()
    for _ in range(64):
        conds = apply(conds, ours("adapter"), strength=1 / 64)
    agree(sample(unet(), conds), sample(unet(), apply(prompts(), ours("adapter"))), sample(unet(), prompts()))
    with pytest.raises(ReinsError, match="limit is 64 controls"):
        apply(conds, ours("adapter"))


@pytest.mark.parametrize("negative_applied", [True, False])
def test_an_area_gets_its_own_part_of_the_hint(negative_applied, control, architecture, hosts):
    image, (first, negative) = hint(1, 64, 128), prompts()
    halves = [
        with_values(cond, area=("percentage", 1, 0.5, 0, left)) for cond, left in ((first, 0), (kit.prompt(2), 0.5))
    ]
    # The host is right if each half is given its own crop. It then copies the control to the area's negative.
    parts = [
        host_apply((half, negative), hosts(architecture), crop)[0]
        for half, crop in zip(halves, image.chunk(2, 2), strict=True)
    ]
    whole = host_apply((halves[0] + halves[1], negative), hosts(architecture), image)
    ours = apply((halves[0] + halves[1], negative if negative_applied else None), control, image)
    results = [
        sample(unet(), conds, size=(8, 16))
        for conds in (
            (ours[0], ours[1] if negative_applied else negative),
            (parts[0] + parts[1], whole[1] if negative_applied else negative),
            whole,
        )
    ]
    agree(*results)


def test_a_mask_whose_bounds_set_the_area(ours, hosts):
    image, mask = hint(1, 64, 128), F.pad(torch.ones(1, 8, 8), (8, 0))
    conds = [with_values(cond, mask=mask, set_area_to_bounds=True) for cond in prompts()]
    results = (
        apply(conds, ours(), image),
        host_apply(conds, hosts(), image[:, :, 64:]),
        host_apply(conds, hosts(), image),
    )
    agree(*(sample(unet(), each, size=(8, 16)) for each in results))


@pytest.mark.parametrize("after_skip", [True, False])
def test_residuals_follow_deep_shrink(after_skip, control, architecture, hosts):
    model = PatchModelAddDownscale.execute(unet(), 3, 2.0, 0.0, 1.0, after_skip, "bicubic", "bicubic")[0]
    first = 1 if architecture == "adapter" else 4 if after_skip else 3
    image = hint(1, 128, 128)
    oracle = scaled(
        host_apply(prompts(), hosts(architecture), image), lambda i, r, _: r if i < first else F.avg_pool2d(r, 2)
    )
    results = apply(prompts(), control, image), oracle, host_apply(prompts(), hosts(architecture), image)
    agree(*(sample(model, conds, size=(16, 16)) for conds in results))
    assert "wrappers" not in model.model_options["transformer_options"]


@settings(max_examples=15)
@given(
    which=st.sampled_from([(0, "controlnet"), (0, "adapter"), (1, "controlnet"), (1, "adapter")]),
    lengths=st.lists(st.sampled_from([6, 12, 35]), min_size=2, max_size=4),
    mode=st.sampled_from(["balanced", "favor_control"]),
    speed=st.sampled_from(["exact", "fastest"]),
    hints=st.integers(1, 3),
    until=st.sampled_from([0.3, 1.0]),
    masked=st.booleans(),
)
def test_batching_never_changes_the_result(which, lengths, mode, speed, hints, until, masked, ours, hosts):
    negative, *positives = (kit.prompt(seed, tokens=length) for seed, length in enumerate(lengths))
    conds = [entry for cond in positives for entry in cond], with_values(negative, end_percent=until)
    mask = hint(2, seed=9)[..., 0] if masked else None
    conds = apply(conds, (ours, hosts)[which[0]](which[1]), hint(hints), mode=mode, speed=speed, mask=mask)
    steps = 2 if speed == "exact" else 5
    agree(*(sample(model, conds, frames=2, steps=steps) for model in (unet(), kit.short_of_memory(unet()))))


def test_a_cancel_leaves_nothing_stale(control):
    conds = apply(prompts(), control, hint(3), speed="fast")

    def cancel(*_):
        raise comfy.model_management.InterruptProcessingException

    with pytest.raises(comfy.model_management.InterruptProcessingException):
        sample(unet(), conds, frames=2, callback=cancel, noise=randn(2, 4, 8, 8, seed=1))
    for frames, size in ((3, (8, 8)), (1, (8, 16))):  # the same conditioning then serves two more samplers
        fresh = apply(prompts(), control, hint(3), speed="fast")
        assert torch.equal(sample(unet(), conds, frames, size), sample(unet(), fresh, frames, size))
    assert conds[0][0][1]["control"].run is None


def windowed(model, **changes):
    inputs = {"context_length": 3, "context_overlap": 1, "context_schedule": "standard_static", "context_stride": 1}
    inputs |= {"closed_loop": False, "fuse_method": "pyramid", "dim": 0, "freenoise": False}
    return ContextWindowsManualNode.execute(model, **inputs | changes)[0]


@pytest.mark.parametrize("causal_window_fix", [True, False])
def test_frame_i_gets_hint_i_under_context_windows(causal_window_fix, control):
    # This UNet has no layer across frames, so windows must change nothing.
    conds = apply(prompts(), control, hint(7), mask=hint(7, seed=1)[..., 0], batch_strengths="1 0.5 0.7 0.2")
    result = sample(windowed(unet(), causal_window_fix=causal_window_fix), conds, frames=7)
    agree(result, sample(unet(), conds, frames=7), sample(unet(), apply(prompts(), control, hint(3)), frames=7))


def test_each_frame_is_encoded_once_and_only_the_window_stays_on_the_device(ours):
    conds, held = apply(prompts(), ours(), hint(7)), []
    head = conds[0][0][1]["control"]
    with (
        kit.batches_through(network(ours()).input_hint_block) as encoded,
        network(ours()).middle_block_out.register_forward_hook(
            lambda *_: held.append(len(head.run.cutter.encoded.in_use))
        ),
    ):
        sample(windowed(unet(), causal_window_fix=False), conds, frames=7, steps=3)
    assert (encoded, set(held)) == ([1] * 7, {3})


def test_frames_named_as_animatediff_evolved_names_them(control):
    """Its sampler slices the latent, and writes the window's frames to `sub_idxs` on every control of a chain."""

    def sliding(executor, model, conds, x, sigma, options):
        out = [torch.empty_like(x) for _ in conds]
        for frames in ([3, 0], [1, 2]):
            assert hasattr(conds[0][0]["control"], "sub_idxs")
            conds[0][0]["control"].sub_idxs = frames
            for whole, part in zip(out, executor(model, conds, x[frames], sigma[frames], options), strict=True):
                whole[frames] = part
        return out

    model, conds = unet().clone(), apply(prompts(), control, hint(4))
    model.add_wrapper("calc_cond_batch", sliding)
    agree(sample(model, conds, frames=4), sample(unet(), conds, frames=4), sample(unet(), prompts(), frames=4))


def with_attention_patch():
    """As IP-Adapter installs one."""

    def attend(q, k, v, options):
        return comfy.ldm.modules.attention.optimized_attention(q, k, v, options["n_heads"]) + 0.5

    model = unet().clone()
    for block in (("input", 1), ("input", 4), ("middle", 0), ("output", 5)):
        model.set_model_attn2_replace(attend, *block)
    return model


@pytest.mark.parametrize(
    ("model", "more"),
    [
        (unet, {"cfg": 1.0}),
        (lambda: unet(inputs=9), {"denoise_mask": (kit.rand(1, 1, 8, 8) > 0.5).float(), "latent": randn(1, 4, 8, 8)}),
        (lambda: unet(v=True), {}),
        (lambda: with_lora(unet(), 0)[0], {}),
        (with_attention_patch, {}),
    ],
    ids=["cfg 1", "inpainting UNet", "v-prediction", "LoRA", "attention patch"],
)
def test_beside_other_features(model, more, architecture, ours, hosts):
    results = apply(prompts(), ours(architecture)), host_apply(prompts(), hosts(architecture)), prompts()
    agree(*(sample(model(), conds, **more) for conds in results))


def test_strength_zero_is_no_control(ours):
    for attach in (apply, host_apply):
        assert torch.equal(sample(unet(), attach(prompts(), ours(), strength=0.0)), sample(unet(), prompts()))


@pytest.mark.parametrize(
    ("architecture", "settings", "dual", "batched"),
    [
        ("controlnet", {"mode": "favor_control"}, False, False),
        ("controlnet", {"speed": "fastest"}, False, True),
        ("adapter", {"mode": "favor_control"}, True, True),
        ("adapter", {"mode": "favor_control"}, True, False),
    ],
    ids=str,
)
def test_a_negative_zeroed_from_applys_output_is_a_negative(architecture, settings, dual, batched, ours):
    def result(positive, negative):
        model = unet() if batched else kit.short_of_memory(unet())
        return sample(model, (positive, *[kit.prompt(2)] * dual, negative))

    (zeroed,) = ConditioningZeroOut().zero_out(kit.prompt(0))
    positive, negative = apply((kit.prompt(0), zeroed), ours(architecture), **settings)
    derived = result(positive, *ConditioningZeroOut().zero_out(positive))
    agree(derived, result(positive, negative), result(kit.prompt(0), zeroed))


def test_a_zeroed_positive_is_still_the_positive(ours, hosts):
    (zeroed,) = ConditioningZeroOut().zero_out(kit.prompt(0))
    positive, negative = apply(prompts(), ours(), mode="favor_control")
    oracle = scaled(host_apply((zeroed, zeroed), hosts()), lambda i, r, _: r * 0.825 ** (12 - i))[0], kit.prompt(1)
    after = *ConditioningZeroOut().zero_out(positive), negative
    agree(*(sample(unet(), conds) for conds in (after, oracle, (zeroed, kit.prompt(1)))))


def test_controls_that_cannot_cross_between_packs_are_refused(ours):
    class Reference(comfy.controlnet.ControlBase):
        pass

    with pytest.raises(ReinsError, match="A Reference works only in its own pack's nodes"):
        apply(prompts(), Reference())
    with pytest.raises(ReinsError, match="Use Apply Control"):
        ours().copy().disarm()  # as Advanced-ControlNet's Apply does
