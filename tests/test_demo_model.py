"""Quality on trained weights: the demo model, on drawings that it never saw."""

import pytest
import torch
from reins.benchmarks.pictures import halves, upscaled
from reins.demo import train
from reins.demo.drawings import shape_iou
from reins.demo.model import WEIGHTS
from reins.demo.trials import control, psnr, unseen
from reins.harness.sampling import apply
from reins.pictures.resize import smooth
from safetensors.torch import load_file
from torch.nn import functional as F


def test_control_steers_fifty_unseen_drawings():
    trial = unseen(range(1000, 1050))
    controlnet, adapter, neither = (
        trial.iou(trial.draw(apply(trial.conds, control(name), trial.hints, strength), steps=8))
        for name, strength in (("controlnet", 1.0), ("adapter", 1.0), ("adapter", 0.0))
    )
    print(f"shape IoU: ControlNet {controlnet:.3f}, adapter {adapter:.3f}, neither {neither:.3f}")
    assert controlnet >= 0.85
    assert adapter >= 0.75
    assert neither <= 0.4


def test_the_decoder_is_crisp_and_the_weights_are_small():
    trial = unseen(range(8))
    decoded = trial.vae.decode(trial.vae.encode(trial.pictures))
    assert trial.iou(decoded) > 0.95
    assert (decoded.amax(3) - 0.6).abs().lt(0.15).float().mean() < 0.015  # few pixels are neither ink nor ground
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 16e6


def test_two_masked_controls_each_steer_their_own_half():
    first, second = unseen(range(6)), unseen(range(6, 12))
    result = halves(first, second)
    for part, own, other in ((slice(0, 56), first, second), (slice(72, 128), second, first)):
        # Pooled over the batch, since some drawings have next to nothing in one half.
        drawn, *wanted = (images[:, :, part].flatten(0, 1)[None] for images in (result, own.pictures, other.pictures))
        followed, ignored = (shape_iou(drawn, each).item() for each in wanted)
        print(f"own hint {followed:.3f}, the other's {ignored:.3f}")
        assert followed > 0.8
        assert ignored < 0.4


@pytest.mark.parametrize("factor", [2, 4, 8])
def test_upscaling_in_tiles_follows_the_picture_and_leaves_no_seam(factor):
    trial = unseen([14])
    result = upscaled(trial, factor)
    enlarged = smooth(trial.pictures[0].movedim(2, 0), *result.shape[1:3]).movedim(0, 2)[None]
    assert shape_iou(result, enlarged) > 0.9
    # Tiles start every 64 px. On the plain ground, the step across those lines is under one 8-bit level.
    ground = F.avg_pool2d((enlarged.amax(3) > 0.4).float(), 17, 1, 8) == 0
    for axis in (1, 2):
        steps = result.diff(dim=axis).abs().amax(3).movedim(axis, 0)[63::64]
        assert steps[ground.movedim(axis, 0)[63:-1:64]].mean() < 1 / 255


def test_the_speeds_stay_close_to_exact():
    trial = unseen(range(2000, 2006))
    exact, fast, fastest = (
        trial.draw(apply(trial.conds, control("controlnet"), trial.hints, speed=speed), seed=3)
        for speed in ("exact", "fast", "fastest")
    )
    assert not torch.equal(fast, exact)
    assert psnr(fast, exact) >= 35
    assert trial.iou(exact) - trial.iou(fast) <= 0.01
    assert trial.iou(exact) - trial.iou(fastest) <= 0.03


def test_the_trainer_makes_the_same_files_from_the_same_seed(tmp_path, monkeypatch):
    monkeypatch.setattr(train, "BATCH", 2)
    for folder in ("first", "second"):
        monkeypatch.setattr("sys.argv", ["train", "--length", "0.003", "--output", str(tmp_path / folder)])
        train.main()
    for shipped in WEIGHTS.iterdir():
        first, second = (load_file(tmp_path / folder / shipped.name) for folder in ("first", "second"))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        assert {k: v.shape for k, v in first.items()} == {k: v.shape for k, v in load_file(shipped).items()}
    assert load_file(tmp_path / "first" / "controlnet.safetensors")["middle_block_out.0.weight"].any()
