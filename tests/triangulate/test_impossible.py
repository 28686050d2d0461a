"""Nothing that a body cannot do is reported as measured."""

import numpy as np
import pytest

import mocap
from mocap.simulate.faults import edited
from mocap.util.rotations import matrix_from_rodrigues
from tests.triangulate.scenes import COCO, errors_m, filmed, measured_speeds_m_s, poses_of, walker, worst_stretch

PARTS = {
    "legs": ("hip", "knee", "ankle"),
    "shanks": ("knee", "ankle"),
    "arms": ("elbow", "wrist"),
    "all": ("",),
}


def swapped(scene, part, cameras, first, end):
    order = np.where([name.endswith(PARTS[part]) for name in COCO.joints], COCO.mirrored, np.arange(len(COCO)))

    def swap(frame, keypoints):
        rows = (frame >= first) & (frame < end)
        keypoints[rows] = keypoints[rows][:, order]

    return edited(scene, swap, scene.rig.names[:cameras])


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(("cameras", "swapping"), [(2, 1), (3, 2), (4, 2), (4, 3), (4, 4), (8, 6)])
def test_a_swap_of_a_second_in_most_views_is_undone(cameras, swapping, part):
    truth = poses_of(walker(200, seed=1))
    poses = mocap.reconstruct(swapped(filmed(truth, cameras), part, swapping, 80, 110))
    assert np.nanmax(errors_m(poses, truth)[~poses.inferred]) < 0.12
    assert (poses.present & ~poses.inferred)[80:110].mean() > 0.85
    assert np.nanmax(measured_speeds_m_s(poses)) < 6


def test_a_swap_across_the_end_of_a_window_is_undone():
    truth = poses_of(walker(1000, seed=2))
    poses = mocap.reconstruct(swapped(filmed(truth), "legs", 3, 485, 515))
    assert errors_m(poses, truth).max() < 0.08


def test_a_swap_that_nothing_resolves_is_not_measured_and_its_error_bar_says_so():
    truth = poses_of(walker(120))
    truth.points_m[:, 0] = np.nan  # The nose would tell.
    poses = mocap.reconstruct(swapped(filmed(truth), "all", 2, 0, 120))
    limbs = COCO.index(["left_shoulder", "left_wrist", "right_knee", "right_ankle"])
    assert (poses.inferred | ~poses.present)[:, limbs].mean() > 0.8
    assert np.mean((errors_m(poses, truth) < 2 * poses.sigma_m)[poses.present]) > 0.9


@pytest.mark.parametrize("shots", [3, 5, 20, 60])
@pytest.mark.parametrize("degrees", [180, 135])
def test_somebody_who_faces_another_way_after_a_cut_is_not_taken_for_swapped(shots, degrees):
    standing_m = walker(1)[0] - walker(1)[0, 5:7].mean(0) * [1, 1, 0]
    turns = matrix_from_rodrigues(np.radians(degrees) * np.arange(6).repeat(shots)[:, None] * [0, 0, 1])
    truth = poses_of(standing_m @ turns.mT)
    poses = mocap.reconstruct(filmed(truth))
    assert np.nanmax(errors_m(poses, truth)[~poses.inferred]) < 0.1
    assert poses.present.mean() > 0.95


@pytest.mark.parametrize("fps", [5, 10, 30])
def test_sides_that_all_views_have_right_are_left_alone(fps):
    truth = poses_of(walker(200, fps, speed_m_s=2), fps=fps)
    poses = mocap.reconstruct(filmed(truth, 3, fps=fps))
    assert errors_m(poses, truth).max() < 0.1
    assert not poses.inferred.any()


@pytest.mark.parametrize("cameras", [2, 5])
def test_a_limb_that_grows_in_all_views_is_left_out(cameras):
    points_m, (knee, ankle) = walker(200), COCO.index(["left_knee", "left_ankle"])
    growth = np.interp(np.arange(200), [80, 90, 120, 130], [0, 0.5, 0.5, 0])[:, None]
    points_m[:, ankle] += growth * (points_m[:, ankle] - points_m[:, knee])
    poses = mocap.reconstruct(filmed(poses_of(points_m), cameras))
    assert worst_stretch(poses) < 0.25
    assert not poses.present[90:120, ankle].any()
    assert np.delete(poses.present, ankle, 1).all()


def test_a_joint_that_jumps_in_all_views_is_not_measured_on_both_sides_of_the_jump():
    points_m, (elbow, wrist) = walker(120, 60), COCO.index(["left_elbow", "left_wrist"])
    points_m[60:, wrist] = 2 * points_m[60:, elbow] - points_m[60:, wrist]
    poses = mocap.reconstruct(filmed(poses_of(points_m, fps=60), fps=60))
    assert np.nanmax(measured_speeds_m_s(poses)) < 10
    assert poses.present.mean() > 0.99


@pytest.mark.parametrize("fps", [30, 120])
def test_a_kick_of_20_metres_a_second_is_no_jump(fps):
    points_m, (hip, knee, ankle) = walker(1).repeat(2 * fps, 0), COCO.index(["left_hip", "left_knee", "left_ankle"])
    angles = np.tanh((np.arange(2 * fps) / fps - 1) * 25)
    leg = np.column_stack([np.sin(angles), 0 * angles, -np.cos(angles)])
    points_m[:, knee], points_m[:, ankle] = points_m[:, hip] + 0.42 * leg, points_m[:, hip] + 0.84 * leg
    truth = poses_of(points_m, fps=fps)
    poses = mocap.reconstruct(filmed(truth, fps=fps))
    assert measured_speeds_m_s(truth).max() > 16
    assert measured_speeds_m_s(poses).max() == pytest.approx(measured_speeds_m_s(truth).max(), rel=0.05)
