"""OpenPose and DWPose beside their references.

Random networks find no people, so what follows them is compared on stand-ins that both sides run.
"""

import importlib
import os
import sys
from types import SimpleNamespace

import comfy.model_management as memory_manager
import numpy as np
import pytest
import torch
from hint_kit import FIGURE, StandIns, as_bytes, call, offline  # noqa: F401
from hint_oracles import ANNOTATORS, RtmPose, Yolox, as_images, aux, photo, save_dwpose, save_openpose
from reins.annotators.annotator import Job
from reins.annotators.catalog import make_hints
from reins.annotators.pose import machines
from reins.annotators.pose.affinity import CHANNELS, LINKS
from reins.annotators.pose.openpose import OPENPOSE
from reins.annotators.pose.parse import read_poses
from reins.annotators.runner import Runner
from reins.annotators.weights import WeightStore
from reins.host.annotating import HostRunner
from torch import nn
from torch.nn import functional


@torch.no_grad()
def test_openpose_networks_equal_the_references(tmp_path):
    save_openpose(tmp_path)
    reference = aux.OpenposeDetector.from_pretrained(tmp_path / ANNOTATORS)
    x = as_images(photo(56, 72)).movedim(3, 1).contiguous()
    body, hand, face = (
        next(Runner(WeightStore(tmp_path)).map(network, x)) for network in (machines.BODY, machines.HAND, machines.FACE)
    )
    for ours, theirs in (
        (torch.cat([body[:38], body[38:].relu()]), torch.cat(reference.body_estimation.model(x), dim=1)),
        (hand, reference.hand_estimation.model(x)),
        (face, reference.face_estimation.model(x)[-1]),
    ):
        assert theirs.std() > 0.3
        assert (ours - theirs[0]).abs().max() < 0.003 * theirs.std()


class Pooled(nn.Module):
    """Maps at an eighth of the size that depend on every colour of the input."""

    def __init__(self, maps, scale=1, bias=0):
        super().__init__()
        torch.manual_seed(maps)
        self.conv, self.scale, self.bias = nn.Conv2d(3, maps, 3, padding=1, bias=False), scale, bias

    def forward(self, x):
        return self.conv(functional.avg_pool2d(x, 8)) * self.scale + self.bias


def ideal_maps(figures, rows, columns):
    """What a trained body network gives for figures measured in its own cells."""
    cells = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5
    maps = np.zeros((57, rows, columns))
    for figure in figures:
        for joint, point in enumerate(figure):
            maps[38 + joint] += np.nan_to_num(np.exp(-((cells - point) ** 2).sum(2) / 1.5))
        for (a, b), channel in zip(LINKS, CHANNELS, strict=True):
            offset = figure[b] - figure[a]
            along = ((cells - figure[a]) @ offset / (offset @ offset)).clip(0, 1)
            near = np.linalg.norm(cells - figure[a] - along[..., None] * offset, axis=2) < 1.3
            maps[channel : channel + 2] += np.nan_to_num(offset / np.linalg.norm(offset))[:, None, None] * near
    return torch.tensor(maps).float()


def openpose_pair(body):
    hand, face = Pooled(22), Pooled(71, bias=(torch.arange(71) % 9 == 8).view(-1, 1, 1) * -9.0)
    parts = []
    for part, module, outputs in (
        (aux.open_pose.Body, body, lambda maps: (maps[:, :38], maps[:, 38:].relu())),
        (aux.open_pose.Hand, hand, lambda maps: maps),
        (aux.open_pose.Face, face, lambda maps: [maps]),
    ):
        parts.append(part.__new__(part))
        parts[-1].model = nn.Sequential(module)
        parts[-1].model.register_forward_hook(lambda _, __, maps, outputs=outputs: outputs(maps))
    runner = StandIns({"body_pose_model.pth": body, "hand_pose_model.pth": hand, "facenet.pth": face})
    return aux.OpenposeDetector(*parts), runner


def in_pixels(keypoints, picture):
    points = np.array([(np.nan, np.nan) if point is None else (point.x, point.y) for point in keypoints])
    return np.where(points < 0, np.nan, points) * picture.shape[1::-1]


@pytest.fixture
def two_figures():
    second = FIGURE * 0.8 + (400, 60)
    second[[4, 13, 16]] = np.nan
    return Pooled(57, 0.1, ideal_maps([FIGURE * 23 / 512, second * 23 / 512], 23, 35))


def test_openpose_finds_the_references_bodies_hands_and_faces(two_figures):
    reference, runner = openpose_pair(two_figures)
    picture = photo(256, 384)
    expected = reference.detect_poses(picture, include_hand=True, include_face=True)
    (frame,) = OPENPOSE.frames(Job(as_images(picture), runner, 256))
    assert len(expected) == 2 and expected[0].right_hand is None
    assert np.abs(frame.people[1]["pose"] - FIGURE / 2).max() < 3
    for ours, theirs in zip(frame.people, expected, strict=True):
        np.testing.assert_allclose(ours["pose"], in_pixels(theirs.body.keypoints, picture), atol=1)
        for part, hand in (("hand_left", theirs.left_hand), ("hand_right", theirs.right_hand)):
            points = in_pixels(hand or [None] * 21, picture)
            both = ~np.isnan(points)  # the reference loses a coordinate that is on its crop's edge
            assert both.sum() > 10 or not hand
            assert np.isnan(ours[part]).all() == (not hand)
            np.testing.assert_allclose(ours[part][both], points[both], atol=1.001)
        face = ours["face"][~np.isnan(ours["face"][:, 0])]  # the reference closes up the gaps
        points = in_pixels(theirs.face, picture)[: len(face)]
        assert 20 < len(face) < 70 and len(theirs.face) - len(face) in (0, 1)
        np.testing.assert_allclose(face[~np.isnan(points)], points[~np.isnan(points)], atol=1.001)


@pytest.mark.parametrize("seed", range(4))
def test_openpose_pairs_noisy_joints_as_the_reference_does(seed, two_figures):
    noise = torch.randn(1, 57, 8, 12, generator=torch.Generator().manual_seed(seed))
    two_figures.bias = two_figures.bias + 0.25 * functional.interpolate(noise, (23, 35), mode="bicubic")[0]
    reference, runner = openpose_pair(two_figures)
    picture = photo(128, 192)
    expected = [in_pixels(pose.body.keypoints, picture) for pose in reference.detect_poses(picture)]
    (frame,) = OPENPOSE.frames(Job(as_images(picture), runner, 128), hands=False, face=False)
    assert expected
    np.testing.assert_allclose([person["pose"] for person in frame.people], expected, atol=1)


def test_the_openpose_hint_is_the_references(two_figures):
    two_figures.bias = two_figures.bias[..., :23]
    reference, runner = openpose_pair(two_figures)
    expected = reference(photo(512, 512), output_type="np")
    hint = make_hints("pose_openpose", as_images(photo(512, 512)), runner, hands=False, face=False)
    assert expected.any() and np.array_equal(as_bytes(hint)[0], expected)


@pytest.fixture
def dwpose_files(offline):  # noqa: F811
    save_dwpose(offline)


def onnx_session(module, batch):
    @torch.no_grad()
    def run(_, feed):
        outputs = module(torch.tensor(np.array(feed["x"])).float().repeat(batch, 1, 1, 1))
        return [output[:1].numpy() for output in (outputs if batch > 1 else [outputs])]

    sockets = [SimpleNamespace(name="x", shape=(1, 3, 384, 288))]
    return SimpleNamespace(run=run, get_inputs=lambda: sockets, get_outputs=lambda: sockets)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_dwpose_agrees_with_easy_dwpose_and_keeps_an_empty_frame(dwpose_files, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "onnxruntime", SimpleNamespace(InferenceSession=None))
        whole_body = importlib.import_module("easy_dwpose.body_estimation").Wholebody
    reference = whole_body.__new__(whole_body)
    reference.session_det, reference.session_pose = onnx_session(Yolox(), 1), onnx_session(RtmPose(), 5)
    pictures = [photo(256, 384), np.zeros((256, 384, 3), np.uint8), photo(256, 384, "coffee")]
    hints, keypoints = call("ReinsPose", image=as_images(*pictures), resolution=256)
    frames = read_poses(keypoints)
    assert [len(frame.people) for frame in frames] == [3, 0, 3]
    assert [bool(hint.any()) for hint in hints] == [True, False, True]
    for index in (0, 2):
        for ours, points, scores in zip(frames[index].people, *reference(pictures[index]), strict=True):
            points = np.where(scores[:, None] > 0.3, points, np.nan)
            expected = np.vstack([points[:18], points[24:92], points[14:16], points[92:]])
            np.testing.assert_allclose(np.vstack(list(ours.values())), expected, atol=1)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_part_switched_off_is_in_neither_output_and_points_are_in_the_pictures_pixels(dwpose_files):
    small, large = (as_images(photo(256, 384).repeat(n, 0).repeat(n, 1)) for n in (1, 2))
    with_face, all_points = call("ReinsPose", image=small, resolution=256)
    hint, keypoints = call("ReinsPose", image=large, resolution=256, face=False)
    assert (with_face.amin(3) == 1).any() and not (hint.amin(3) == 1).any()
    assert hint.shape == large.shape and keypoints[0]["canvas_width"] == 768
    assert all(person["face_keypoints_2d"] == [0] * 210 for person in keypoints[0]["people"])
    body, half_size = (read_poses(points)[0].people[0]["pose"] for points in (keypoints, all_points))
    np.testing.assert_allclose(body, 2 * half_size, atol=0.01)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_each_network_is_the_last_one_loaded_when_it_runs(dwpose_files, monkeypatch):
    """With --disable-smart-memory, or little VRAM, loading one network takes the other off the device."""
    loaded, load, forward = [], memory_manager.load_models_gpu, HostRunner.forward

    def load_alone(patchers, **options):
        loaded[:] = [patcher.model for patcher in patchers]
        load(patchers, **options)

    def forward_if_loaded(runner, module, batch):
        assert module in loaded
        return forward(runner, module, batch)

    monkeypatch.setattr(memory_manager, "load_models_gpu", load_alone)
    monkeypatch.setattr(HostRunner, "forward", forward_if_loaded)
    _, keypoints = call("ReinsPose", image=as_images(*[photo(256, 384)] * 2), resolution=256)
    assert [len(frame["people"]) for frame in keypoints] == [3, 3]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such a name")
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_dwpose_loads_from_a_folder_that_only_python_can_name(dwpose_files, tmp_path, monkeypatch):
    """On Windows that is any name outside ASCII; on Linux, one that is not UTF-8."""
    models = (tmp_path / "models").rename(tmp_path / os.fsdecode("模型".encode() + b"\xff" * (os.name != "nt")))
    monkeypatch.setattr("folder_paths.models_dir", str(models))
    assert call("ReinsPose", image=as_images(photo(256, 384)), resolution=256)[0].any()
