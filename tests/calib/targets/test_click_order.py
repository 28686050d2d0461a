from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from mocap import InputError
from mocap.calib.targets.extrinsics import calibrate_from_targets
from mocap.calib.targets.symmetry import relabellings
from mocap.simulate.targets import click_targets
from tests.calib.targets.test_extrinsics import LENSES, RIG, error_mm

GRID = np.array([(0.4 * x - 1, 0.4 * y - 0.6, 0) for y in range(4) for x in range(6)])
BOX = np.array(list(product((-1, 1), (-0.7, 0.7), (0, 1.0))))
RECTANGLE = np.array([(-1.5, -1, 0), (1.5, -1, 0), (1.5, 1, 0), (-1.5, 1, 0.0)])
PENTAGON = 1.5 * np.array([(np.cos(turn), np.sin(turn), 0) for turn in np.arange(5) * 2 * np.pi / 5])
TWO_BARS = np.array([(x, y, z) for x in (-1, 1) for y, z in [(0.6, 0), (0, 0), (0, 0.3), (-0.6, 0)]])
OFF_PATTERN = np.array([(1.1, 0.45, 1.5), (-0.8, 1.0, 0.7), (0.2, -1.2, 1.1)])
SYMMETRIC = {
    "grid": GRID,
    "box": BOX,
    "shuffled box": np.random.default_rng(0).permutation(BOX),
    "rectangle": RECTANGLE,
    "rectangle as taped": RECTANGLE + np.random.default_rng(0).normal(0, 0.003, (4, 3)),
    "pentagon": PENTAGON,
    "two lines": GRID[:12],
    "wall": GRID[:, [0, 2, 1]] @ [[0.8, 0.6, 0], [0, 0, 0], [0, 0, 1]] + [0, 0, 1],
    "a mast in the middle": np.vstack([RECTANGLE, [0, 0, 1.5]]),
}


def clicked(points_m, extra_m=OFF_PATTERN[:0], measured=False, order=None, cameras=("cam02",)):
    """The `cameras` click the pattern in another `order`, and the extra points rightly."""
    targets = click_targets(RIG, np.vstack([points_m, extra_m]), 0.5)
    names, clicks = targets.names, dict(targets.clicks_px)
    for camera, (name, other) in product(cameras, zip(names, order or (), strict=False)):
        clicks[camera, name] = targets.clicks_px[camera, names[other]]
    unmeasured = dict.fromkeys([] if measured else names[len(points_m) :])
    return replace(targets, positions_m=targets.positions_m | unmeasured, clicks_px=clicks)


def remarks(calibration):
    return [each for each in [*calibration.warnings, *calibration.notes] if "symmetric" in each]


@pytest.mark.parametrize(("points_m", "ways"), [(GRID, 3), (BOX, 3), (PENTAGON, 9), (np.vstack([BOX, OFF_PATTERN]), 0)])
def test_symmetries_are_counted(points_m, ways):
    assert len(relabellings(points_m, np.arange(len(points_m)))) == ways


@pytest.mark.parametrize("name", SYMMETRIC)
def test_a_symmetric_layout_is_not_good(name):
    calibration = calibrate_from_targets(clicked(SYMMETRIC[name]), LENSES)
    assert calibration.verdict != "good"
    assert "is symmetric" in calibration.warnings[0]
    assert "one target off the pattern" in calibration.warnings[0]


@pytest.mark.parametrize("name", SYMMETRIC)
@pytest.mark.parametrize("measured", [False, True])
def test_one_target_off_the_pattern_settles_it(name, measured):
    calibration = calibrate_from_targets(clicked(SYMMETRIC[name], OFF_PATTERN[:1], measured), LENSES)
    assert not remarks(calibration)
    assert error_mm(calibration) < 100


def test_an_unmeasured_point_on_the_axis_settles_nothing():
    assert remarks(calibrate_from_targets(clicked(GRID, np.array([[0, 0, 1.2]])), LENSES))


@pytest.mark.parametrize("camera", RIG.names)
@pytest.mark.parametrize(("extra", "measured"), [(1, True), (3, False)])
def test_a_reversed_list_is_refused_where_that_is_proven(camera, extra, measured):
    targets = clicked(GRID, OFF_PATTERN[:extra], measured, range(23, -1, -1), [camera])
    with pytest.raises(InputError, match=f"symmetric, and the clicks of camera {camera} are in a reversed"):
        calibrate_from_targets(targets, LENSES)


def test_two_against_two_names_both_sides():
    targets = clicked(GRID, OFF_PATTERN, order=range(23, -1, -1), cameras=["cam02", "cam03"])
    with pytest.raises(InputError, match=r"cam02, cam03 \(or else of cam00, cam01\)"):
        calibrate_from_targets(targets, LENSES)


def test_a_mirrored_list_is_refused():
    mirrored = np.arange(24).reshape(4, 6)[:, ::-1].ravel().tolist()
    with pytest.raises(InputError, match=r"cam02 comes out below the floor.*mirrored"):
        calibrate_from_targets(clicked(GRID, order=mirrored), LENSES)


def test_the_floor_settles_a_layout_that_is_only_its_own_mirror_image():
    trapezoid_m = np.array([(-1.5, -1, 0), (1.5, -1, 0), (0.7, 1, 0), (-0.7, 1, 0.0)])
    assert not remarks(calibrate_from_targets(clicked(trapezoid_m), LENSES))


@pytest.mark.parametrize("hidden", [[24], [0, 1, 6, 24]], ids=["the whole pattern", "an uneven part of it"])
def test_a_camera_that_sees_only_the_pattern_is_named_alone(hidden):
    targets = clicked(GRID, OFF_PATTERN[:1], measured=True)
    for index in hidden:
        del targets.clicks_px["cam01", f"t{index:02}"]
    (warning,) = calibrate_from_targets(targets, LENSES).warnings
    assert "in camera cam01 is symmetric" in warning


def test_a_lone_symmetry_that_scrambles_the_list_is_a_note_until_cameras_crowd():
    calibration = calibrate_from_targets(clicked(TWO_BARS), LENSES)
    assert remarks(calibration) == calibration.notes != []
    turned = calibrate_from_targets(clicked(TWO_BARS, order=[7, 5, 6, 4, 3, 1, 2, 0]), LENSES)
    assert "Check first cam00, cam02" in turned.warnings[0]


@pytest.mark.parametrize("camera", RIG.names)
def test_a_reversed_list_that_nearly_fits_does_not_pass_for_noise(camera):
    low_bars_m = TWO_BARS * [1, 1, 0.2]
    with pytest.raises(InputError, match=f"too few clicks of camera {camera}"):
        calibrate_from_targets(clicked(low_bars_m, order=range(7, -1, -1), cameras=[camera]), LENSES)
