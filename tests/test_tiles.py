"""Sampling in tiles: Reins's own, and as other packs do it."""

from itertools import pairwise

import kit
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kit import agree, apply, hint, host_apply, prompts, randn, sample, unet, with_values
from reins.control.tiles import blend_weights, tiles
from reins.errors import ReinsError
from reins.nodes.canvas import ReinsTiledSampling


def tiled(model, size=64, overlap=16):
    return ReinsTiledSampling.execute(model, size, overlap)[0]


@given(st.integers(1, 300), st.integers(1, 300), st.integers(16, 128), st.integers(1, 8))
def test_tiles_cover_the_canvas_and_overlap(height, width, size, overlap):
    views, total = tiles((height, width), size, overlap), torch.zeros(height, width)
    for view in views:
        total[view.top : view.top + view.height, view.left : view.left + view.width] += blend_weights(view, overlap)
    assert total.min() > 0.49
    lefts = sorted({view.left for view in views})
    assert all(0 < b - a <= size - overlap for a, b in pairwise(lefts))


@pytest.mark.parametrize("inputs", [4, 9])
def test_each_tile_is_sampled_as_a_picture_with_its_own_part(inputs, architecture, ours, hosts):
    model, image, noise, latent = unet(inputs=inputs), hint(2, 64, 112), randn(2, 4, 8, 14), randn(2, 4, 8, 14, seed=1)
    left, right = (
        sample(
            model,
            host_apply(prompts(), hosts(architecture), image[:, :, start * 8 : start * 8 + 64]),
            noise=noise[..., start : start + 8],
            latent=latent[..., start : start + 8],
            steps=1,
        )
        for start in (0, 6)
    )
    blend = torch.sin(torch.tensor([1, 3]) * torch.pi / 8) ** 2
    expected = torch.cat([left[..., :6], torch.lerp(left[..., 6:], right[..., :2], blend), right[..., 2:]], dim=3)
    for attach, loader in ((apply, ours), (apply, hosts), (host_apply, ours), (host_apply, hosts)):
        conds = attach(prompts(), loader(architecture), image)
        with kit.batches_through(model.model.diffusion_model) as calls:
            result = sample(tiled(model), conds, noise=noise, latent=latent, steps=1)
        assert calls == [4, 4]
        agree(result, expected, sample(model, conds, noise=noise, latent=latent, steps=1))


@pytest.mark.parametrize(("inputs", "settings"), [(4, {"mode": "favor_control"}), (9, {"speed": "fastest"})], ids=str)
def test_the_tiles_of_one_image_share_calls_as_memory_allows(inputs, settings, ours, hosts, monkeypatch):
    model, image, latent = tiled(unet(inputs=inputs)), hint(1, 64, 160), randn(1, 4, 8, 20)
    positive, negative = prompts()
    positive = positive + with_values(kit.prompt(2), mask=kit.rand(1, 8, 20))
    conds = apply((positive, negative), ours(), image, mask=image[..., 0], **settings)
    conds = host_apply(conds, hosts(), image.flip(2))
    results = []
    for free, sizes in ((2**40, [9]), (0, [1] * 9)):
        monkeypatch.setattr("comfy.model_management.get_free_memory", lambda *_, free=free, **__: free)
        with kit.batches_through(model.model.diffusion_model) as calls:
            results.append(sample(model, conds, size=(8, 20), latent=latent))
        assert calls == sizes * 2
    agree(*results, sample(model, prompts(), size=(8, 20), latent=latent))


def test_masks_and_areas_are_cut_with_the_tiles(ours):
    image, mask, noise = hint(1, 64, 112), hint(1, 64, 112, seed=1)[..., 0], randn(1, 4, 8, 14)
    positive, negative = prompts()

    def conds(cells, area):
        pixels = slice(cells.start * 8, cells.stop * 8)
        extra = with_values(kit.prompt(2), area=area) + with_values(kit.prompt(3), mask=mask[..., ::8, ::8][..., cells])
        return apply((positive + extra, negative), ours(), image[:, :, pixels], mask=mask[:, :, pixels])

    whole = sample(tiled(unet()), conds(slice(0, 14), (4, 10, 2, 4)), noise=noise, steps=1)
    right = sample(unet(), conds(slice(6, 14), (4, 8, 2, 0)), noise=noise[..., 6:], steps=1)
    agree(whole[..., 8:], right[..., 2:], sample(unet(), prompts(), noise=noise[..., 6:], steps=1)[..., 2:])


def test_the_unet_and_its_memory_estimate_see_only_a_tile(ours, monkeypatch):
    sizes, estimate = set(), unet().model.memory_required
    monkeypatch.setattr(
        unet().model, "memory_required", lambda shape, **more: sizes.add(tuple(shape[2:])) or estimate(shape)
    )
    with (
        unet().model.diffusion_model.register_forward_pre_hook(lambda _, inputs: sizes.add(inputs[0].shape[2:])),
        kit.batches_through(kit.network(ours()).input_hint_block) as encoded,
    ):
        sample(tiled(tiled(unet(), 128)), apply(prompts(), ours()), size=(20, 14))
    assert (sizes, len(encoded)) == ({(8, 8)}, 6)


def test_the_hosts_control_with_a_half_precision_hint(hosts):
    """As `--fp16-intermediates` makes it."""
    image = hint(1, 50, 50).half()
    results = host_apply(prompts(), hosts(), image), apply(prompts(), hosts(), image), prompts()
    agree(*(sample(tiled(unet()), conds, steps=1) for conds in results))


def test_too_much_overlap():
    with pytest.raises(ReinsError, match="more than half"):
        tiled(unet(), 64, 40)


def test_a_hint_cropped_as_ultimate_sd_upscale_crops_it(architecture, ours):
    """It copies each control, and replaces `cond_hint_original` with a crop."""
    image, mask = hint(1, 64, 128), hint(1, 64, 128, seed=1)[..., 0]
    conds = apply(prompts(), ours(architecture), image, mask=mask, mode="favor_control")
    cropped = [with_values(cond, control=cond[0][1]["control"].copy()) for cond in conds]
    for ((_, entry),) in cropped:
        entry["control"].cond_hint_original = entry["control"].cond_hint_original[..., 64:]
    expected = apply(prompts(), ours(architecture), image[:, :, 64:], mask=mask[:, :, 64:], mode="favor_control")
    agree(*(sample(unet(), each) for each in (cropped, expected, conds)))


def test_a_hint_cut_as_tiled_diffusion_cuts_it(architecture, ours, hosts):
    """It puts several tiles in one call, and sets `cond_hint` to a tile of the hint for each row."""
    image, mask, noise = hint(2, 64, 128), hint(1, 64, 128, seed=1)[..., 0], randn(2, 4, 8, 16)
    settings = {"mode": "favor_control", "batch_strengths": "1, 0.5"}

    def both_halves(apply_model, call):
        cond, control = dict(call["c"]), call["c"]["control"]
        x, sigma = torch.cat(call["input"].chunk(2, 3)), call["timestep"].repeat(2)
        cond["c_crossattn"] = cond["c_crossattn"].repeat(2, 1, 1)
        control.cond_hint = torch.cat(control.cond_hint_original.repeat(2, 1, 1, 1).chunk(2, 3))
        cond["control"] = type(control).get_control(control, x, sigma, cond, 2, cond["transformer_options"])
        return torch.cat(apply_model(x, sigma, **cond).chunk(2), dim=3)

    model = unet().clone()
    model.set_model_unet_function_wrapper(both_halves)
    for loader in (ours, hosts):
        conds = apply(prompts(), loader(architecture), image, mask=mask, **settings)
        head = conds[0][0][1]["control"]
        head.get_control = lambda *_, head=head: head
        halves = [
            sample(unet(), apply(prompts(), loader(architecture), part, mask=where, **settings), noise=start)
            for part, where, start in zip(image.chunk(2, 2), mask.chunk(2, 2), noise.chunk(2, 3), strict=True)
        ]
        agree(sample(model, conds, noise=noise), torch.cat(halves, dim=3), torch.cat(halves[::-1], dim=3))
