"""The public types, as somebody at a prompt meets them."""

import numpy as np
import pytest

import mocap
from mocap.calib.intrinsics import KnownLens, fit_lens
from mocap.calib.targets.extrinsics import calibrate_from_targets
from mocap.simulate.boards import board_views, waved_corners
from mocap.simulate.rig import ring_rig
from mocap.simulate.targets import simulate_targets


def assert_short(value, fact):
    assert fact in repr(value)
    assert len(repr(value)) < 160
    assert "\n" not in repr(value)


def test_a_scene_and_its_parts_print_as_one_line(walk):
    scene, truth = walk
    assert_short(scene, "4 cameras, 60 frames at 30 fps")
    assert_short(scene.timeline, "60 frames")
    assert_short(scene.skeleton, "17 joints")
    assert_short(scene.detections["cam00"], "17 keypoints in 60 frames")
    assert_short(mocap.Detections.gather([]), "0 frames")
    assert_short(scene.rig["cam01"], "'cam01'")
    assert_short(scene.rig["cam01"].lens, "1280x960")
    assert_short(ring_rig(128), "128 cameras")
    assert_short(truth, "120 rows of 2 people in frames 0 to 59")
    assert_short(mocap.Poses.empty(scene.skeleton), "0 rows")


def test_results_print_as_one_line(walk):
    scene, truth = walk
    run = mocap.Reconstruction(scene, "online")
    assert_short(run, "0 of 60 frames")
    poses = mocap.Poses.concatenate(list(run))
    assert_short(run, "60 of 60 frames")
    assert_short(run.summary, "60 frames")
    assert_short(mocap.score_poses(poses, truth), "MPJPE")
    assert_short(mocap.score_poses(poses[:0], truth), "recall 0.000")
    assert_short(mocap.Tracker(scene.rig, scene.skeleton), "4 cameras")
    assert_short(mocap.check_scene(scene), "no findings")


def test_calibrations_print_as_one_line():
    rig, board = ring_rig(4), mocap.Board.parse("chessboard:8x6:90mm")
    calibration = calibrate_from_targets(simulate_targets(rig), {camera.name: KnownLens(camera.lens) for camera in rig})
    assert_short(calibration, f"{calibration.verdict}, 4 cameras")
    assert_short(calibration.uncertainty, "mm")
    camera = rig["cam00"]
    places_m = camera.to_world(np.random.default_rng(0).normal([0, 0, 2], 0.2, (12, 3)))
    views = board_views(camera, waved_corners(board, places_m, camera.centre_m))
    assert_short(fit_lens(board, views, camera.lens.size_px), f"{len(views)} views")
    assert_short(board, "columns=8")


@pytest.mark.parametrize("name", ["RWrist", "r_wrist", "Right wrist"])
def test_a_joint_answers_to_other_spellings(walk, name):
    np.testing.assert_array_equal(walk[1].joint(name), walk[1].points_m[:, 10])


def test_an_unknown_name_lists_the_choices(walk):
    scene, truth = walk
    with pytest.raises(mocap.InputError, match=r"no joint 'tail'\. Choose from nose, left_eye"):
        truth.joint("tail")
    with pytest.raises(mocap.InputError, match=r"no camera 'nope'\. Choose from cam00, cam01"):
        scene.rig["nope"]
