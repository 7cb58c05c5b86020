"""The methods that need no network, and what every hint node does with awkward pictures."""

import threading
from pathlib import Path
from types import SimpleNamespace

import cv2
import folder_paths
import numpy as np
import pytest
import torch
from hint_kit import NODES, as_bytes, call
from hint_oracles import as_images, photo
from PIL import Image
from reins.annotators.annotator import FRAMES_AT_ONCE, Job
from reins.annotators.catalog import FAMILIES, KINDS, make_hints
from reins.errors import ReinsError
from scipy import ndimage

PLAIN = ["canny", "scribble_xdog", "scribble_drawing", "lineart_standard", "shuffle", "tile", "color_grid"]


def sketch():
    page = np.zeros((120, 160), np.uint8)
    cv2.circle(page, (80, 60), 40, 1, 3)
    cv2.line(page, (5, 5), (150, 100), 1, 1)
    return page > 0


@pytest.mark.parametrize(
    ("paper", "ink"),
    [
        ((255, 255, 255), (0, 0, 0)),
        ((0, 0, 0), (255, 255, 255)),
        ((235, 230, 215), (150, 150, 160)),
        ((255,) * 3, (255, 220, 0)),
    ],
)
def test_a_drawing_comes_out_white_on_black_whatever_its_colours(paper, ink):
    grain = np.random.default_rng(0).integers(-6, 7, (120, 160, 3))
    page = (np.where(sketch()[..., None], ink, paper) + grain).clip(0, 255).astype(np.uint8)
    assert np.array_equal(call("ReinsScribble", image=as_images(page), method="drawing")[0, ..., 0], sketch())


@pytest.mark.parametrize("kind", PLAIN[:4])
def test_a_blank_page_has_no_lines(kind):
    assert not call("ReinsHint", image=torch.full((1, 64, 64, 3), 0.9), kind=kind).any()


def test_xdog_marks_what_is_darker_than_its_surroundings():
    picture = photo(128, 128)
    narrow, wide = (ndimage.gaussian_filter(picture / 1, (sigma, sigma, 0), mode="mirror") for sigma in (0.5, 5))
    expected = 2 * np.ceil((wide - narrow).min(2).clip(0)) % 256 > 32
    hint = call("ReinsScribble", image=as_images(picture), method="xdog")[0, ..., 0].numpy()
    assert expected.mean() > 0.05
    assert (hint != expected).mean() < 0.001


def test_shuffle_repeats_for_every_seed_and_leaves_the_global_generator_alone():
    images, state = as_images(photo(96, 96), photo(96, 96)), np.random.get_state()[1].copy()
    first, again, other = (call("ReinsShuffle", image=images, seed=seed) for seed in (0, 0, 2**64 - 1))
    assert torch.equal(first, again) and torch.equal(first[0], first[1])
    assert not torch.equal(first, other)
    assert np.array_equal(np.random.get_state()[1], state)


def test_tile_is_the_picture_itself_until_detail_is_removed():
    image = torch.rand(1, 1100, 1200, 3, generator=torch.Generator().manual_seed(0))
    assert torch.equal(call("ReinsTile", image=image), image)
    soft = call("ReinsTile", image=image, downscale=4)
    assert float(soft.std()) == pytest.approx(float(image.std()) / 4, rel=0.2)
    assert float(soft.mean()) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("cell", [64, 32])
def test_the_colour_grid_samples_as_the_adapter_was_trained(cell):
    picture = photo(128, 192)
    cells = cv2.resize(picture, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_CUBIC)
    hint = as_bytes(call("ReinsColorGrid", image=as_images(picture), cell=cell))[0]
    assert np.array_equal(hint, cells.repeat(cell, 0).repeat(cell, 1))


@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("shape", [(2, 37, 53, 1), (1, 1, 1, 3), (1, 3, 1400, 4)])
def test_any_size_and_any_channels(kind, shape):
    image = torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 1.1 - 0.05
    hint = call("ReinsHint", image=image, kind=kind)
    assert hint.shape == (*shape[:3], 3) and hint.dtype == torch.float32
    assert 0 <= hint.min() <= hint.max() <= 1


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (torch.full((1, 8, 8, 3), 255.0), "255"),
        (torch.full((1, 8, 8, 3), torch.nan), "NaN"),
        (torch.ones(0, 8, 8, 3), "empty"),
    ],
)
@pytest.mark.parametrize("node", ["ReinsCanny", "ReinsDepth", "ReinsPose"])
def test_bad_pictures_are_refused_before_anything_is_loaded(node, image, cause):
    with pytest.raises(ReinsError, match=cause):
        call(node, image=image)


@pytest.mark.parametrize("shape", [(1, 2, 4000, 3), (1, 64, 100, 3)])
def test_a_detection_size_past_the_limit_is_refused(shape):
    with pytest.raises(ReinsError, match="Lower `resolution`"):
        call("ReinsSoftEdge", image=torch.zeros(shape), resolution=4096)


def test_an_unknown_kind_lists_the_known_ones():
    with pytest.raises(ReinsError, match="soft_edge_teed"):
        make_hints("edges", torch.zeros(1, 8, 8, 3), None)


def test_every_kind_loads_and_defaults_allow_commercial_use():
    assert all(callable(method.load()) for method in KINDS.values())
    assert all(KINDS[family].commercial for family in FAMILIES)
    for node, method in (("ReinsSoftEdge", "pidinet"), ("ReinsScribble", "pidinet"), ("ReinsPose", "openpose")):
        tooltip = NODES[node].INPUT_TYPES()["optional"]["method"][1]["tooltip"]
        assert [line.split(":")[0] for line in tooltip.splitlines() if "non-commercial" in line] == [method]


def test_a_long_video_gets_a_short_preview():
    output = NODES["ReinsTile"].execute(image=torch.rand(30, 2, 1100, 3))
    assert len(output.result[0]) == 30 and len(output.ui.results) == 4


@pytest.mark.parametrize("kind", PLAIN)
def test_a_preview_shows_the_hint(kind):
    output = NODES["ReinsHint"].execute(image=as_images(photo(137, 153)), kind=kind)
    (hint,), (saved,) = as_bytes(output.result[0]), output.ui.results
    assert hint.any()
    assert np.array_equal(Image.open(Path(folder_paths.get_temp_directory(), saved.filename)).convert("RGB"), hint)


@pytest.mark.parametrize("kind", PLAIN)
def test_a_frame_gets_the_same_hint_in_a_batch_as_alone(kind):
    frames = as_images(*(np.roll(photo(128, 128), 13 * i, axis=1) for i in range(9)))
    together = call("ReinsHint", image=frames, kind=kind)
    assert torch.equal(together, torch.cat([call("ReinsHint", image=frame[None], kind=kind) for frame in frames]))
    assert not torch.equal(together[0], together[1])


def test_a_cancel_leaves_the_other_frames_undone():
    begun, cancelled = [], threading.Event()

    def report(done, total):
        if done:
            threading.Timer(0.2, cancelled.set).start()
            raise InterruptedError

    def method(picture):
        begun.append(picture)
        assert not picture.any() or cancelled.wait(10)

    frames = torch.ones(50, 4, 4, 3)
    frames[0] = 0
    with pytest.raises(InterruptedError):
        list(Job(frames, SimpleNamespace(report=report)).each(method))
    assert len(begun) <= 1 + FRAMES_AT_ONCE
