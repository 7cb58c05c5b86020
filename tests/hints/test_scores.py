import cv2
import numpy as np
import pytest
import torch
from hint_kit import FIGURE, call, whole_figure
from hint_oracles import as_images, photo
from reins.annotators.pose.draw import draw_poses
from reins.annotators.pose.skeleton import Frame, person, to_keypoints
from reins.annotators.scores import METRICS
from reins.errors import ReinsError
from reins.nodes.score import METRICS as OFFERED
from skimage.metrics import structural_similarity


def score(hint, result, metric, **options):
    return call("ReinsScoreControl", hint=hint, result=result, metric=metric, **options)


def rows(*numbers, side=40):
    lines = torch.zeros(1, side, side, 3)
    lines[:, list(numbers)] = 1
    return lines


def figure(body=FIGURE, *others):
    return draw_poses([Frame(512, 512, [person(pose=points) for points in (body, *others)])])


@pytest.mark.parametrize("metric", OFFERED)
def test_a_hint_scores_perfectly_against_itself_with_no_red(metric):
    assert list(OFFERED) == list(METRICS)
    for hint in (draw_poses([whole_figure()]), torch.zeros(1, 32, 32, 3)):
        value, overlay = score(hint, hint, metric)
        assert value == pytest.approx(0 if metric == "depth_rmse" else 1, abs=1e-4)
        assert (overlay[..., 0] - overlay[..., 1]).abs().max() < 0.01


def test_edge_f1_counts_edges_within_the_tolerance():
    hint, result = rows(5, 15), rows(6, 25, 35)
    value, overlay = score(hint, result, "edge_f1")
    assert value == pytest.approx(2 * (1 / 2 * 1 / 3) / (1 / 2 + 1 / 3))
    assert overlay[0, [5, 15, 25, 0], 0].tolist() == [[0.5] * 3, [1, 0, 0], [0, 1, 1], [0, 0, 0]]
    assert score(hint, result, "edge_f1", tolerance=0)[0] == 0
    assert score(hint, result, "edge_f1", tolerance=10)[0] == pytest.approx(0.8)
    assert score(hint, rows(), "edge_f1")[0] == score(rows(), hint, "edge_f1")[0] == 0


def test_ssim_equals_scikit_images():
    sharp = photo(96, 128)
    soft = cv2.GaussianBlur(sharp, (0, 0), 1.5)
    expected = structural_similarity(sharp, soft, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    assert score(as_images(sharp), as_images(soft), "ssim")[0] == pytest.approx(expected, abs=1e-4)


def test_depth_rmse_and_where_it_lies():
    hint = torch.full((1, 8, 8, 3), 0.5)
    result = hint.clone()
    result[:, :2] = 0.9
    value, overlay = score(hint, result, "depth_rmse")
    assert value == pytest.approx(0.2)
    assert overlay[0, [0, 7], 0].tolist() == [[1, 0, 0], [0.25] * 3]


def test_segmentation_iou_is_the_mean_over_the_hints_classes():
    wall, sky, tree = (120, 120, 120), (6, 230, 230), (4, 200, 3)
    hint, result = (as_images(np.uint8([row])) for row in ([wall] * 4 + [sky] * 4, [wall] * 6 + [sky, tree]))
    assert score(hint, result, "segmentation_iou")[0] == pytest.approx((4 / 6 + 1 / 4) / 2)


def test_pose_similarity_falls_with_distance_and_knows_left_from_right():
    shifted = [score(figure(), figure(np.add(FIGURE, (shift, 0))), "pose_similarity")[0] for shift in (2, 15, 40, 120)]
    assert shifted == sorted(shifted, reverse=True) and shifted[0] > 0.99 and shifted[-1] < 0.02
    facing_away = FIGURE[[0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]]
    assert score(figure(), figure(facing_away), "pose_similarity")[0] < 0.4
    assert score(figure(), torch.zeros(1, 512, 512, 3), "pose_similarity")[0] == 0
    assert score(figure(), draw_poses([whole_figure()]), "pose_similarity")[0] > 0.99  # fingers do not count


def test_pose_similarity_marks_the_limb_or_the_person_that_is_wrong():
    one_arm = FIGURE.copy()
    one_arm[4] = np.nan
    value, overlay = score(figure(), figure(one_arm), "pose_similarity")
    assert value == pytest.approx(16 / 17, abs=0.005)
    assert overlay[0, 222, 160].tolist() == [1, 0, 0]
    left, right = FIGURE - (130, 0), FIGURE - (-125, 0)
    assert score(figure(left, right), figure(left), "pose_similarity")[0] == pytest.approx(0.75, abs=0.02)


def test_pose_similarity_reads_the_hosts_brighter_drawing():
    from comfy_extras.nodes_sdpose import SDPoseDrawKeypoints

    keypoints = to_keypoints([Frame(512, 512, [person(pose=FIGURE)])])
    theirs = SDPoseDrawKeypoints.execute(keypoints, True, True, True, False, 4, 3, 0.3, True).result[0]
    assert score(figure(), theirs, "pose_similarity")[0] > 0.9


def test_hints_repeat_over_the_results_and_are_brought_to_their_size():
    results = torch.cat([rows(11, side=80), rows(31, side=80), rows(51, side=80)])
    value, overlay = score(torch.cat([rows(5), rows(15)]), results, "edge_f1")
    assert value == pytest.approx(2 / 3) and overlay.shape == results.shape


@pytest.mark.parametrize(
    ("hint", "metric", "cause"),
    [
        (torch.zeros(1, 40, 80, 3), "edge_f1", "Fit Hint"),
        (as_images(photo(40, 40)), "segmentation_iou", "not a segmentation map"),
        (rows(3), "pose_similarity", "no OpenPose limbs"),
        (rows(3), "psnr", "edge_f1, ssim"),
    ],
)
def test_a_pair_that_cannot_be_scored_is_refused(hint, metric, cause):
    with pytest.raises(ReinsError, match=cause):
        score(hint, rows(3), metric)
