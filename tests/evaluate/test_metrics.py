from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.evaluate.left_out import leave_one_camera_out
from mocap.evaluate.metrics import Score, best_lag, error_by_lag
from mocap.simulate.detector import FLAWLESS
from mocap.simulate.faults import edited
from tests.helpers import simulated

ARM = mocap.Skeleton("arm", ("left_shoulder", "left_elbow"))


def arms(*rows):
    """Rows of frame, person, x and y: an arm 0.3 m long that hangs there."""
    frame, person, x, y = np.array(rows).T
    points_m = np.stack([x, y, 0 * x], -1)[:, None] + [[0, 0, 0.3], [0, 0, 0]]
    return mocap.Poses.from_points(ARM, frame.astype(int), frame / 30, person.astype(int), points_m)


def test_figures_worked_by_hand():
    truth = arms((0, 0, 0, 0), (0, 1, 2, 0), (1, 0, 0, 0), (1, 1, 2, 0), (2, 0, 0, 0))
    found = arms((0, 7, 2, 0.04), (0, 8, 0, 0.01), (1, 8, 2, 0.2), (1, 9, 0, 0.6), (2, 8, 0, 0.06), (3, 8, 0, 0))
    found.points_m[4, 1] = np.nan
    found.sigma_m[:] = np.array([2, 1, 5, 3, 4, 0])[:, None]
    score = mocap.score_poses(found, truth)
    assert score.mpjpe_mm == pytest.approx((2 * 40 + 2 * 10 + 2 * 200 + 60) / 7)
    assert (score.recall, score.pcp, score.switches, score.false_people, score.frames) == (0.7, 0.4, 1, 1, 3)
    # By confidence: 10 mm, 40 mm, false, 60 mm, 200 mm.
    assert [score.average_precision(mm) for mm in (25, 50, 75)] == pytest.approx([1 / 5, 2 / 5, 2.75 / 5])
    assert score.per_joint_mm()["left_elbow"] == pytest.approx(
        {"mean": 250 / 3, "std": np.std([10, 40, 200]), "max": 200, "min": 10}
    )
    pooled = Score.pool([score, score])
    assert (pooled.recall, pooled.switches) == (0.7, 2)


def test_one_found_person_pairs_with_one_true_person():
    assert mocap.score_poses(arms((0, 0, 0.1, 0)), arms((0, 0, 0, 0), (0, 1, 0.3, 0))).recall == 0.5


def test_nobody_found():
    score = mocap.score_poses(mocap.Poses.empty(ARM), arms((0, 0, 0, 0)))
    assert (score.recall, score.average_precision(150), np.isnan(score.mpjpe_mm)) == (0, 0, True)


def test_joints_are_joined_by_name(walk):
    truth = walk[1]
    backwards = replace(
        truth, skeleton=mocap.Skeleton("b", truth.skeleton.joints[::-1]), points_m=truth.points_m[:, ::-1]
    )
    assert mocap.score_poses(backwards, truth).mpjpe_mm == 0
    with pytest.raises(mocap.InputError, match="no position for any joint"):
        mocap.score_poses(replace(arms((0, 0, 0, 0)), skeleton=mocap.Skeleton("b", ("a", "b"))), truth)


@pytest.mark.parametrize("lag", [0, 2, -3])
def test_shifted_truth_shows_as_a_lag(walk, lag):
    scene, truth = walk
    assert best_lag(error_by_lag(mocap.reconstruct(scene), replace(truth, frame=truth.frame - lag))) == lag


def test_the_left_out_camera_does_not_reach_its_own_prediction():
    scene = simulated(3, 1, 1, FLAWLESS)[0]
    assert leave_one_camera_out(scene, ["online"])["online"].miss_px < 0.1

    def lower(frame, keypoints):
        keypoints[..., 1] += 6

    result = leave_one_camera_out(edited(scene, lower, ["cam00"]), ["online"])["online"]
    assert 2 < result.miss_px < 6.1
    assert result.coverage > 0.9
