"""Hints of every size, channel count and content."""

import cv2
import kit
import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from kit import agree, apply, hint, host_apply, prompts, sample, unet
from reins.errors import ReinsError
from reins.host.loading import load_control
from reins.nodes import NODES
from reins.nodes.canvas import ReinsFitHint
from safetensors.torch import save_file


def fitted(image, height, width, fit="crop"):
    return ReinsFitHint.execute(image, width, height, fit)[0]


def as_image(array):
    image = torch.from_numpy(np.ascontiguousarray(array)).float()[None]
    return image if image.ndim == 4 else image[..., None].repeat(1, 1, 1, 3)


def colours(image):
    return set(map(tuple, image.reshape(-1, 3).unique(dim=0).tolist()))


def seen(control, image, size=(8, 8), **settings):
    """The hint as it reaches the network during a run."""
    given = []
    layer = kit.network(control).input_hint_block
    with layer.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0].movedim(1, 3).clone())):
        sample(unet(), apply(prompts(), control, image, **settings), size=size, steps=1)
    return given[0]


@pytest.mark.parametrize("factor", [2, 3, 2.5, 0.5, 0.3])
@pytest.mark.parametrize("paper", [0, 1])
def test_sixty_lines_stay_sixty_thin_binary_lines(factor, paper):
    lines = np.zeros((840, 840), bool)
    lines[:, 5 : 5 + 13 * 60 : 13] = True
    side = round(840 / factor)
    for turned in (False, True):
        out = fitted(as_image(lines.T if turned else lines).sub(paper).abs(), side, side)[0, ..., 0]
        drawn = (out.T if turned else out) != paper
        assert set(out.unique().tolist()) == {0, 1}
        assert drawn.sum(1)[2:-2].unique().tolist() == [60]


@pytest.mark.parametrize("side", [100, 173, 700, 1111])
def test_a_thin_ring_stays_closed_and_thin_and_a_disc_keeps_its_area(side):
    ring = cv2.circle(np.zeros((300, 300), np.uint8), (150, 150), 100, 1)
    out = fitted(as_image(ring), side, side)[0, ..., 0].numpy().astype(np.uint8)
    assert cv2.connectedComponents(1 - out, connectivity=4)[0] == 3  # the line, its inside and its outside
    assert out.sum() == pytest.approx(ring.sum() * side / 300, rel=0.1)
    disc = as_image(cv2.circle(ring, (150, 150), 100, 1, -1))
    assert fitted(disc, side, side).mean().item() == pytest.approx(disc.mean().item(), rel=0.02)


def test_canny_of_a_twelve_megapixel_photograph_is_not_clogged():
    four = np.tile(skimage.data.astronaut(), (2, 2, 1))
    photo = cv2.resize(four[:768], (4000, 3000), interpolation=cv2.INTER_CUBIC)
    photo = np.clip(photo + np.random.default_rng(0).normal(0, 12, (3000, 4000, 1)), 0, 255).astype(np.uint8)
    (canny,) = (node for node in NODES if node.__name__ == "ReinsCanny")
    edges = canny.execute(as_image(photo) / 255)[0]
    assert edges.shape == (1, 3000, 4000, 3)
    for height, width in ((1024, 1365), (768, 1024)):
        expected = cv2.Canny(cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA), 100, 200).mean() / 255
        assert fitted(edges, height, width).mean() == pytest.approx(expected, rel=0.25)
    assert fitted(as_image(cv2.Canny(photo, 100, 200)) / 255, 768, 1024).mean() > 2 * expected


@given(
    st.integers(0, 999),
    st.integers(3, 40),
    st.integers(1, 150),
    st.integers(1, 150),
    st.sampled_from(["crop", "stretch"]),
)
def test_label_maps_gain_no_colour(seed, labels, height, width, fit):
    palette = (kit.rand(labels, 3, seed=seed) * 255).round() / 255
    regions = (kit.rand(6, 5, seed=seed) * labels).long().repeat_interleave(13, 0).repeat_interleave(17, 1)
    out = fitted(palette[regions][None], height, width, fit)
    assert out.shape == (1, height, width, 3)
    assert colours(out) <= colours(palette)


def test_a_pose_keeps_its_colours_and_its_fingers():
    pose = cv2.circle(np.zeros((600, 600, 3), np.uint8), (500, 500), 30, (170, 0, 85), -1)
    for i in range(20):
        cv2.line(pose, (20 + 23 * i, 50), (20 + 23 * i, 150), (255, 10 * i, 0), 1)
    assert colours(fitted(as_image(pose) / 255, 150, 150)) == colours(as_image(pose) / 255)


def test_photographs_do_not_alias_and_depth_stays_smooth():
    stripes = 0.5 + 0.4 * np.sin(np.arange(900) * 2.2)[None, :, None] * np.ones((900, 1, 3))
    assert fitted(as_image(stripes), 300, 300)[:, :, 2:-2].std() < 0.02  # nearest neighbour leaves 0.28
    ramp = as_image(np.tile(np.arange(64) * 4 / 255, (64, 1)))
    assert fitted(ramp, 256, 256)[0, 0, :, 0].diff().max() < 2 / 255  # nearest neighbour steps by 4
    photo = skimage.data.astronaut()
    expected = as_image(cv2.resize(photo, (128, 128), interpolation=cv2.INTER_AREA)) / 255
    assert (fitted(as_image(photo) / 255, 128, 128) - expected).abs().mean() < 0.01


@given(
    st.tuples(*[st.integers(1, 70)] * 4),
    st.sampled_from(["crop", "stretch", "pad"]),
    st.sampled_from([torch.clone, torch.round, lambda x: (x[..., :1] > 0.9).float().expand_as(x), lambda x: x * 0]),
)
def test_any_hint_fits_any_size_within_its_range(sizes, fit, content):
    image = content(hint(2, *sizes[:2]))
    out = fitted(image, *sizes[2:], fit)
    assert out.shape == (2, *sizes[2:], 3)
    assert 0 <= out.min() <= out.max() <= image.max() + 1e-6
    assert torch.equal(out[1:], fitted(image[1:], *sizes[2:], fit))
    assert torch.equal(fitted(image, *sizes[:2], fit), image)


def test_the_three_fits_are_what_the_control_sees(ours):
    image = hint(1, 64, 128)
    assert torch.equal(seen(ours(), image), image[:, :, 32:96])
    padded = seen(ours(), image, size=(16, 16), fit="pad")
    assert torch.equal(padded, torch.nn.functional.pad(image, (0, 0, 0, 0, 32, 32)))
    ramp = torch.linspace(0, 1, 128).view(1, 1, 128, 1).expand(1, 64, 128, 3)
    stretched = seen(ours(), ramp, fit="stretch")
    torch.testing.assert_close(stretched[0, 0, :, 0], torch.linspace(0, 1, 64), atol=0.01, rtol=0)
    assert torch.equal(stretched, fitted(ramp, 64, 64, "stretch"))


def test_a_tile_model_takes_a_flat_drawing_as_a_picture(files):
    cartoon = (hint(1, 4, 4) > 0.5).float().repeat_interleave(8, 1).repeat_interleave(8, 2)
    assert len(colours(seen(load_control(files(), kind="tile"), cartoon))) > 8


def test_fit_hint_follows_the_control_that_it_is_for(files, ours):
    drawing = (hint(1, 16, 16)[..., :1] > 0.5).float()
    tile = load_control(files(), kind="tile")
    for control, shades in ((ours(), False), (tile, True)):
        result = ReinsFitHint.execute(drawing, 64, 64, control_net=control)[0]
        assert (len(result.unique()) > 2) == shades
    agree(*(sample(unet(), apply(prompts(), tile, each)) for each in (result, drawing, fitted(drawing, 64, 64))))


def test_grey_is_repeated_and_alpha_is_laid_over_black(ours):
    image = kit.rand(1, 64, 64, 4)
    assert torch.equal(seen(ours(), image[..., :1]), image[..., :1].repeat(1, 1, 1, 3))
    assert torch.equal(seen(ours(), image), image[..., :3] * image[..., 3:])
    expected = sample(unet(), apply(prompts(), ours(), image))
    assert torch.equal(sample(unet(), host_apply(prompts(), ours(), image)), expected)


def test_a_one_channel_adapter_takes_the_mean(tmp_path):
    save_file(kit.host_adapter(channels=1).state_dict(), tmp_path / "sketch.safetensors")
    control, image = load_control(tmp_path / "sketch.safetensors"), hint()
    agree(*(sample(unet(), apply(prompts(), control, each)) for each in (image, image.mean(3, True), image[..., :1])))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (hint() * 255, "Divide 8-bit values by 255"),
        (hint().log().sqrt(), "NaN"),
        (hint(0), "is empty"),
        (hint().movedim(3, 1), "batch, height, width, 1 to 4 channels"),
        (torch.zeros(1).expand(1, 16_385, 16_385, 3), "16,384 px a side"),
        (torch.zeros(1).expand(10_001, 512, 512, 3), "limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_hints(image, message, ours):
    for attach in (apply, host_apply):
        with pytest.raises(ReinsError, match=message):
            attach(prompts(), ours(), image)


def test_a_fit_past_the_limits_allocates_nothing():
    with pytest.raises(ReinsError, match="pixels in all"):
        fitted(hint(1, 8, 8).expand(5000, -1, -1, -1), 16_384, 16_384)


def test_overshoot_and_another_packs_inpaint_hint_pass_untouched(ours):
    image = hint() * 1.1 - 0.05
    image[:, 10:30, 20:50] = -1
    assert torch.equal(seen(ours(), image), image)


@pytest.mark.parametrize("side", [32, 64, 200])
def test_inpainting_writes_minus_one_and_blurs_nothing(side, ours):
    mask = torch.zeros(1, 16, 16)
    mask[:, 4:8, 8:] = 0.6
    given = seen(
        ours(), torch.full((1, side, side, 3), 0.8), inpaint_mask=mask.repeat_interleave(8, 1).repeat_interleave(8, 2)
    )
    holes = given[0, ..., 0] == -1
    assert holes[17:31, 33:].all()
    assert holes.sum() == pytest.approx(16 * 32, rel=0.05)
    torch.testing.assert_close(given[0][~holes], torch.full_like(given[0][~holes], 0.8))


def test_padding_counts_as_masked(files, ours):
    image, mask = hint(1, 32, 64), torch.zeros(1, 32, 64)
    mask[:, :4, :4] = 1
    for padded in (
        seen(ours(), image, fit="pad", inpaint_mask=mask),
        seen(load_control(files(), kind="inpaint"), image, fit="pad"),
    ):
        assert (padded[:, :16] == -1).all()
        assert (padded[:, 48:] == -1).all()
        assert torch.equal(padded[:, 20:48], image[:, 4:])


def test_inpainting_mistakes(ours):
    with pytest.raises(ReinsError, match="Nothing is painted"):
        apply(prompts(), ours(), inpaint_mask=torch.zeros(1, 64, 64))
    with pytest.raises(ReinsError, match="does not inpaint"):
        apply(prompts(), ours("adapter"), inpaint_mask=torch.ones(1, 64, 64))
