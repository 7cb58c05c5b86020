"""The rules by which `fast` and `fastest` reuse residuals. Their quality is in test_demo_model.py."""

import kit
import pytest
import torch
from kit import agree, apply, batches_through, hint, network, prompts, randn, sample, unet, with_values
from reins.host.tiling import tiled
from test_sampling import windowed


def rows_computed(control, conds, model=None, **more):
    with batches_through(network(control).middle_block_out) as rows:
        sample(model or unet(), conds, **more)
    return rows


@pytest.mark.parametrize(("speed", "rows"), [("exact", 40), ("fast", 11), ("fastest", 5)])
def test_rows_in_twenty_steps(speed, rows, ours):
    assert sum(rows_computed(ours(), apply(prompts(), ours(), speed=speed), steps=20)) == rows


@pytest.mark.parametrize("speed", ["fast", "fastest"])
def test_reuse_follows_the_noise_level_and_not_the_count_of_calls(speed, ours):
    conds = apply(prompts(), ours(), speed=speed)
    assert len(rows_computed(ours(), conds, steps=4)) == 4
    few, many = (len(rows_computed(ours(), conds, steps=steps)) for steps in (20, 60))
    assert many <= few + 3


def test_a_negative_that_has_several_positives_keeps_its_own(ours):
    positive, negative = prompts()
    conds = apply((positive + kit.prompt(2), negative), ours(), speed="fast")
    agree(sample(unet(), conds, steps=3), sample(unet(), apply((positive + kit.prompt(2), negative), ours()), steps=3))


def test_areas_never_get_each_others_residuals(ours):
    """Areas that do not overlap are independent, so each must come out as it does alone."""
    noise, image = randn(1, 4, 8, 16), hint(1, 64, 128)
    halves = [[with_values(cond, area=(8, 8, 0, left))[0] for left in (0, 8)] for cond in prompts()]
    both = sample(unet(), apply(halves, ours(), image, speed="fastest"), noise=noise, steps=10)
    alone = [
        sample(unet(), apply(prompts(), ours(), part, speed="fastest"), noise=start, steps=10)
        for part, start in zip(image.chunk(2, 2), noise.chunk(2, 3), strict=True)
    ]
    agree(both, torch.cat(alone, dim=3), sample(unet(), apply(halves, ours(), image), noise=noise, steps=10))


def test_frames_and_their_masks_never_get_each_others_residuals(ours):
    noise, masks = randn(4, 4, 8, 8), hint(4, seed=1)[..., 0]
    together = sample(windowed(unet()), apply(prompts(), ours(), mask=masks, speed="fastest"), noise=noise, steps=10)
    last = sample(unet(), apply(prompts(), ours(), mask=masks[3:], speed="fastest"), noise=noise[3:], steps=10)
    agree(together[3:], last, together[:1])


def test_each_tile_has_its_own(ours):
    conds = apply(prompts(), ours(), speed="fastest")
    assert sum(rows_computed(ours(), conds, tiled(unet(), 64, 16), size=(8, 14), steps=20)) == 2 * 5
