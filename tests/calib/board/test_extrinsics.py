from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap import Board, InputError
from mocap.calib.board.extrinsics import calibrate_from_board
from mocap.calib.board.pattern import View
from mocap.calib.intrinsics import KnownLens, fit_lens
from mocap.simulate.boards import board_views, waved_corners
from mocap.simulate.rig import ring_rig
from mocap.simulate.targets import simulate_targets
from mocap.util.rotations import rigid_fit
from tests.calib.targets.test_extrinsics import retyped

CHESS, CHARUCO = Board.parse("chessboard:8x6:90mm"), Board.parse("charuco:9x7:90mm:70mm:4x4_50")
RIG = ring_rig(5, 3.5)
LENSES = {camera.name: KnownLens(camera.lens) for camera in RIG}
RING = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)]


def waved(links=RING, seed=0, board=CHESS, each=10, floor_frames=0):
    """Only the two cameras of a link see its frames. All see the board on the floor, in the last frames."""
    views = {name: [] for name in RIG.names}
    for index, link in enumerate(links):
        places_m = np.random.default_rng(index).uniform([-0.9, -0.9, 0.6], [0.9, 0.9, 1.7], (each, 3))
        corners_m = waved_corners(board, places_m, RIG.centres_m[list(link)].mean(0), 0.25, index)
        for camera in (RIG.cameras[c] for c in link):
            found = board_views(camera, corners_m, seed=[seed, index, RIG.names.index(camera.name)])
            views[camera.name] += [replace(view, frame=view.frame + each * index) for view in found]
    for camera in RIG:
        lying_m = np.tile(board.corners_m * [1, -1, 1], (floor_frames, 1, 1))
        views[camera.name] += [replace(view, frame=1000 + view.frame) for view in board_views(camera, lying_m)]
    return views


def error_mm(calibration, aligned=True):
    centres_m = calibration.rig.centres_m
    rotation, translation_m = rigid_fit(centres_m, RIG.centres_m) if aligned else (np.eye(3), 0)
    return 1000 * np.linalg.norm(centres_m @ rotation.T + translation_m - RIG.centres_m, axis=1).max()


@pytest.mark.parametrize("links", [RING, RING[:4]])
def test_cameras_linked_in_a_ring_or_a_chain(links):
    calibration = calibrate_from_board(CHESS, waved(links), LENSES)
    assert error_mm(calibration) < 10
    assert (calibration.verdict, calibration.warnings) == ("good", [])
    heights_m = calibration.rig.centres_m[:, 2] - RIG.centres_m[:, 2]
    assert np.ptp(heights_m) < 0.15  # Upright cameras give z roughly.


def test_lenses_from_the_same_views():
    views = waved(each=20)
    fits = {name: fit_lens(CHESS, own, (1280, 960), strict=False) for name, own in views.items()}
    assert error_mm(calibrate_from_board(CHESS, views, fits)) < 30


def test_a_wrong_given_focal_length_is_refined():
    wrong = RIG["cam01"].lens.with_parameters(RIG["cam01"].lens.parameters * np.r_[1.03, np.ones(12)])
    calibration = calibrate_from_board(CHESS, waved(), LENSES | {"cam01": KnownLens(wrong)})
    assert calibration.rig["cam01"].lens.focal_px == pytest.approx(RIG["cam01"].lens.focal_px, rel=0.005)
    assert calibrate_from_board(CHESS, waved(), LENSES).rig["cam01"].lens is RIG["cam01"].lens


@pytest.mark.parametrize(
    ("board", "symmetry", "share"), [(CHESS, 1, 1.0), (CHESS, 1, 0.5), (CHESS, 2, 0.5), (CHARUCO, 2, 1.0)]
)
def test_reversed_and_mirrored_numbering_is_resolved(board, symmetry, share):
    views, rng = waved(RING[:4], board=board), np.random.default_rng(0)
    for name in ("cam01", "cam04"):
        views[name] = [replace(v, ids=board.symmetries[symmetry]) if rng.random() < share else v for v in views[name]]
    calibration = calibrate_from_board(board, views, LENSES)
    assert error_mm(calibration) < 10
    assert not calibration.warnings


def test_error_bars_by_monte_carlo():
    ratios = []
    for seed in range(20):
        calibration = calibrate_from_board(CHESS, waved(seed=seed, each=5), LENSES)
        true_m = np.random.default_rng(seed).uniform([-1, -1, 0.7], [1, 1, 1.5], (40, 3))
        found_m = mocap.triangulate_points(calibration.rig, RIG.project(true_m))
        rotation, translation_m = rigid_fit(found_m, true_m)
        centres_mm = 1000 * np.linalg.norm(
            calibration.rig.centres_m @ rotation.T + translation_m - RIG.centres_m, axis=1
        )
        ratios += list(centres_mm / calibration.uncertainty.centres_mm)
    assert 0.7 < np.sqrt(np.mean(np.square(ratios))) < 1.3


@pytest.mark.parametrize("floor", [1000, None])
def test_a_board_on_the_ground_sets_the_floor_the_right_way_up(floor):
    calibration = calibrate_from_board(CHESS, waved(floor_frames=4), LENSES, floor)
    np.testing.assert_allclose(calibration.rig.centres_m[:, 2], RIG.centres_m[:, 2], atol=0.01)
    assert "turned up" in calibration.notes[0]


def test_targets_set_the_world():
    targets = simulate_targets(RIG, 8, 1.2, 0.3)
    calibration = calibrate_from_board(CHESS, waved(), LENSES, retyped(targets, lambda p: p + 0.3, ["t02"]))
    assert error_mm(calibration, aligned=False) < 15
    assert list(calibration.rejected_targets) == ["t02"]
    with pytest.raises(InputError, match="left-handed"):
        calibrate_from_board(CHESS, waved(), LENSES, retyped(targets, lambda p: p[[1, 0, 2]]))
    with pytest.raises(InputError, match="size of the board"):
        calibrate_from_board(replace(CHESS, square_m=0.11), waved(), LENSES, targets)


def test_islands_are_listed_by_name():
    with pytest.raises(InputError, match=r"\[cam00, cam01, cam02\] and \[cam03, cam04\]"):
        calibrate_from_board(CHESS, waved([(0, 1), (1, 2), (3, 4)]), LENSES)


def test_a_camera_whose_every_view_is_useless_is_named():
    views = waved()
    views["cam02"] = [View(view.frame, view.ids[:8], view.pixels[:8]) for view in views["cam02"]]
    with pytest.raises(InputError, match=r"camera cam02 gives no pose.*one line"):
        calibrate_from_board(CHESS, views, LENSES)


def test_a_camera_out_of_sync_is_refused():
    views = waved()
    views["cam02"] = [replace(view, frame=view.frame + 1) for view in views["cam02"]]
    with pytest.raises(InputError, match=r"cam02.*sync"):
        calibrate_from_board(CHESS, views, LENSES)


def test_a_chessboard_that_never_moved_cannot_tell_its_half_turn():
    with pytest.raises(InputError, match="did not move"):
        calibrate_from_board(CHESS, waved([], floor_frames=5), LENSES)
    assert error_mm(calibrate_from_board(CHARUCO, waved([], board=CHARUCO, floor_frames=5), LENSES)) < 30
