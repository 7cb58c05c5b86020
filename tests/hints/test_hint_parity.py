"""Each method beside its reference, from the weight file to the finished picture, through the host."""

import cv2
import numpy as np
import pytest
import torch
from hint_kit import StandIns, as_bytes, call, offline  # noqa: F401
from hint_oracles import ORACLES, TEED_FOLDER, as_images, aux, from_aux, photo
from reins.annotators.ade20k import PALETTE
from reins.annotators.catalog import find, make_hints
from reins.annotators.runner import Runner
from reins.annotators.upernet import finish
from reins.annotators.weights import WeightStore
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# A threshold turns rounding into a whole step on the odd pixel.
STEPPED = {"soft_edge_teed", "scribble", "scribble_pidinet", "straight_lines", "normals_from_depth", "segmentation"}
# These are compared at the size they detect at, since the references blur them to any other.
AT_DETECTION_SIZE = {"scribble", "scribble_pidinet", "straight_lines", "shuffle", "lineart_standard", "segmentation"}


@pytest.fixture
def folder(offline, tmp_path_factory, monkeypatch):  # noqa: F811
    """The host's annotator folder, kept for the session."""
    models = tmp_path_factory.getbasetemp() / "hint_models"
    monkeypatch.setattr("folder_paths.models_dir", str(models))
    monkeypatch.setattr("reins.annotators.layers.bands.BAND_PIXELS", 4096)  # so that small pictures have seams
    return models / "annotators"


def assert_agrees(hint, expected, stepped=False):
    assert expected.std() > 5, "a flat picture proves nothing"
    wrong = np.abs(hint.numpy() * 255 - expected) > 2.01
    assert wrong.mean() <= (0.001 if stepped else 0)


@pytest.mark.parametrize("kind", [kind for kind in ORACLES if kind not in ("canny", "pose_openpose")])
def test_agrees_with_its_reference(kind, folder):
    oracle = ORACLES[kind]
    oracle.save(folder)
    side = oracle.side if "midas" in kind or kind == "normals_from_depth" else 128
    picture = photo(512, 512) if not side else photo(128, 192) if kind in AT_DETECTION_SIZE else photo(200, 290)
    np.random.seed(0)
    expected = cv2.resize(oracle.load(folder)(picture, side), picture.shape[1::-1])
    assert_agrees(call("ReinsHint", image=as_images(picture), kind=kind, resolution=side)[0], expected, kind in STEPPED)


def test_a_small_picture_is_enlarged_as_the_reference_enlarges_it(folder):
    ORACLES["soft_edge_pidinet"].save(folder)
    picture = photo(64, 64)
    expected = cv2.resize(ORACLES["soft_edge_pidinet"].load(folder)(picture, 128), (64, 64))
    assert_agrees(call("ReinsSoftEdge", image=as_images(picture), method="pidinet", resolution=128)[0], expected)


@pytest.mark.parametrize(
    ("kind", "node", "options", "reference"),
    [
        ("soft_edge", "ReinsSoftEdge", {"levels": "safe"}, from_aux(aux.HEDdetector, safe=True)),
        (
            "soft_edge_teed",
            "ReinsSoftEdge",
            {"method": "teed", "levels": "smooth"},
            from_aux(aux.TEEDdetector, TEED_FOLDER, ["7_model.pth"], safe_steps=0),
        ),
        (
            "straight_lines",
            "ReinsStraightLines",
            {"score_threshold": 0.4, "length_threshold": 2},
            from_aux(aux.MLSDdetector, thr_v=0.4, thr_d=2),
        ),
    ],
)
def test_options_mean_what_the_references_do(kind, node, options, reference, folder):
    ORACLES[kind].save(folder)
    picture = photo(128, 128)
    expected = reference(folder)(picture, 128)
    assert not np.array_equal(expected, ORACLES[kind].load(folder)(picture, 128))
    assert_agrees(call(node, image=as_images(picture), resolution=128, **options)[0], expected, stepped=True)


@pytest.mark.parametrize(
    "kind", ["soft_edge_teed", "lineart", "straight_lines", "depth", "depth_midas", "segmentation"]
)
def test_frames_that_share_a_batch_get_the_hints_they_get_alone(kind, folder, monkeypatch):
    ORACLES[kind].save(folder)
    images = as_images(*(photo(70, 99, name) for name in ("astronaut", "coffee", "chelsea")))
    alone = call("ReinsHint", image=images, kind=kind, resolution=64)
    monkeypatch.setattr("reins.host.annotating.HostRunner.spare_memory", lambda _: 2**40)
    together = call("ReinsHint", image=images, kind=kind, resolution=64)
    assert together.shape == images.shape
    assert not torch.equal(alone[0], alone[1])
    assert_agrees(together, alone.numpy() * 255, stepped=True)


class StrictGpu(TorchFunctionMode):
    """Meta tensors stand in for a GPU's. It refuses to mix devices, and to pool unevenly, as Apple's does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.ndim]
        assert function.__name__ in ("to", "__getitem__") or len({t.device for t in tensors}) < 2, function
        result = function(*args, **kwargs or {})
        if function.__name__ == "adaptive_avg_pool2d" and result.is_meta:
            assert not any(side % cells for side, cells in zip(args[0].shape, result.shape, strict=True))
        return result


@pytest.mark.parametrize(
    "kind", ["soft_edge", "soft_edge_pidinet", "soft_edge_teed", "lineart", "straight_lines", "normals", "segmentation"]
)
def test_a_network_tuned_for_a_gpu_agrees_and_stays_on_its_device(kind, folder):
    ORACLES[kind].save(folder)
    method, store = find(kind), WeightStore(folder)
    batch = method.prepare(photo(128, 128), 128)[None].contiguous(memory_format=torch.channels_last)
    for_cpu, for_gpu = (Runner(store, device).load(method.network) for device in ("cpu", "meta"))
    with torch.no_grad():
        expected = for_cpu(batch)
        assert torch.isclose(for_gpu(batch), expected, atol=0.01).float().mean() > 0.999
        for_gpu, batch = for_gpu.to("meta"), batch.to("meta")
        with StrictGpu():
            assert for_gpu(batch).shape == expected.shape


class Brightness(torch.nn.Module):
    def forward(self, pictures):
        return pictures.mean(1)


def test_a_shared_range_keeps_a_still_background_still():
    frames = torch.linspace(0.2, 0.5, 70).expand(2, 70, 70).clone()
    frames[1, 20:30, 20:30] = 1  # something comes close
    runner = StandIns({"depth_anything_v2_vits.pth": Brightness()})
    apart, shared = (make_hints("depth", frames[..., None], runner, 70, shared_range=on) for on in (False, True))
    assert (apart[0, 50:] - apart[1, 50:]).abs().max() > 0.5
    assert torch.equal(shared[0, 50:], shared[1, 50:])
    assert (shared.min(), shared.max()) == (0, 1)
    assert not make_hints("depth", torch.ones(1, 70, 70, 3), runner, 70).any()  # flat, and not NaN


def test_segmentation_at_any_size_is_the_best_enlarged_class_in_the_ade20k_palette():
    assert PALETTE.tolist() == aux.util.ade_palette()
    scores = torch.randn(1, 150, 6, 8, generator=torch.Generator().manual_seed(0))
    scores[:, ::7] += 3
    enlarged = scores
    for size in ((24, 32), (61, 83)):
        enlarged = functional.interpolate(enlarged, size, mode="bilinear")
    assert np.array_equal(finish(scores[0], (61, 83)), PALETTE[enlarged[0].argmax(0)])
