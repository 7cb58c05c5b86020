import cv2
import numpy as np
import pytest
from hint_kit import call
from hint_oracles import as_images
from reins.errors import ReinsError
from reins.pictures.lines import resize_lines
from skimage import data


def edges(*photos, **options):
    return call("ReinsCanny", image=as_images(*photos), **options).numpy()


@pytest.mark.parametrize("thresholds", [{}, {"low": 30, "high": 90}])
def test_equals_opencv_on_every_frame(thresholds):
    photos = [data.chelsea(), data.chelsea()[::-1].copy()]
    for hint, photo in zip(edges(*photos, **thresholds), photos, strict=True):
        expected = cv2.Canny(photo, thresholds.get("low", 100), thresholds.get("high", 200)) / 255
        assert expected.mean() > 0.01
        assert np.array_equal(hint, np.dstack([expected] * 3))


def test_a_12_megapixel_photo_does_not_clog_a_1024_px_hint():
    grain = np.random.default_rng(0).integers(0, 40, (3000, 4000, 1), dtype=np.uint8)
    photo = cv2.add(cv2.resize(data.coffee(), (4000, 3000), interpolation=cv2.INTER_CUBIC), grain.repeat(3, 2))
    hint = edges(photo, low=40, high=80)[0, :, :, 0]
    expected = cv2.Canny(cv2.resize(photo, (1365, 1024), interpolation=cv2.INTER_AREA), 40, 80) > 0
    assert hint.shape == (3000, 4000)
    assert resize_lines(hint > 0, 1024, 1365).sum() == pytest.approx(expected.sum(), rel=0.25)


def test_resolution_changes_the_detection_but_not_the_size():
    coarse, fine = edges(data.astronaut(), resolution=128), edges(data.astronaut())
    assert coarse.shape == fine.shape
    assert set(np.unique(coarse)) == {0, 1}
    assert 0 < coarse.sum() < 0.7 * fine.sum()
    with pytest.raises(ReinsError, match="64 to 4096"):
        edges(data.astronaut(), resolution=8)
