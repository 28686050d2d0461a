import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mocap import InputError, Lens
from mocap.util.rotations import matrix_from_rodrigues

MATRIX = np.array([[1400.0, 0, 955], [0, 1390, 545], [0, 0, 1]])
TERMS = np.array([-0.28, 0.18, 1e-3, -2e-3, -0.04, 0.01, 0.02, 0.003, 1e-3, 2e-3, -1e-3, 1e-3, 0.01, -0.02])
POINTS = np.random.default_rng(0).uniform([-1.2, -0.8, 2], [1.2, 0.8, 5], (301, 3))
GRID = np.stack(np.meshgrid(np.linspace(0, 1919, 21), np.linspace(0, 1079, 13)), -1)


def lens(distortions, fisheye=False):
    return Lens((1920, 1080), MATRIX, distortions, fisheye)


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_agrees_with_opencv_both_ways(count):
    pixels = cv2.projectPoints(POINTS, np.zeros(3), np.zeros(3), MATRIX, TERMS[:count])[0].reshape(-1, 2)
    np.testing.assert_allclose(lens(TERMS[:count]).project(POINTS), pixels, rtol=0, atol=1e-9)
    directions = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
    np.testing.assert_allclose(lens(TERMS[:count]).unproject(pixels), directions, rtol=0, atol=1e-9)


def test_fisheye_agrees_with_opencv():
    terms, points = np.array([0.05, -0.02, 0.004, -0.001]), POINTS * [5, 5, 1]
    pixels = cv2.fisheye.projectPoints(points[None], np.zeros(3), np.zeros(3), MATRIX, terms)[0][0]
    np.testing.assert_allclose(lens(terms, True).project(points), pixels, rtol=0, atol=1e-9)
    np.testing.assert_allclose(np.cross(lens(terms, True).unproject(pixels), points), 0, atol=1e-7)


def test_fisheye_sees_past_a_right_angle_and_along_its_axis():
    directions = np.array([[np.sin(1.7), 0, np.cos(1.7)], [0, 0, 1]])
    wide = lens(np.zeros(4), True)
    np.testing.assert_allclose(wide.unproject(wide.project(directions)), directions, atol=1e-9)


@given(st.floats(-0.6, 0.6), st.floats(-0.3, 0.3), st.floats(-0.01, 0.01), st.floats(-0.1, 0.1), st.booleans())
def test_undistortion_converges_or_is_marked_invalid(k1, k2, p, k3, fisheye):
    model = lens([k1, k2, k3, p] if fisheye else [k1, k2, p, -p, k3], fisheye)
    directions = model.unproject(GRID)
    valid = np.isfinite(directions[..., 0])
    assert valid[4:9, 7:14].all()
    assert np.abs(model.project(directions[valid]) - GRID[valid]).max() < 1e-6


def test_corners_converge_under_pincushion_and_are_invalid_past_a_barrels_fold():
    assert np.isfinite(lens([0.5, 0, 0, 0]).unproject(GRID)).all()
    # With k1 = -0.35 no direction lands further out than 0.65 focal lengths; the corners are at 0.79.
    assert np.isnan(lens([-0.35, 0, 0, 0]).unproject([[0, 0], [1919, 1079]])).all()


def test_points_outside_the_view_do_not_fold_back_into_it():
    folded = np.array([[1.6, 0, 1]])
    assert lens([0] * 4).contains(
        cv2.projectPoints(folded, np.zeros(3), np.zeros(3), MATRIX, np.array([-0.35, 0, 0, 0]))[0]
    )
    assert np.isnan(lens([-0.35, 0, 0, 0]).project([folded[0], [np.tan(np.radians(75)), 0, 1], [0.1, 0, -1]])).all()


def test_a_pole_that_a_zero_nearly_cancels_is_no_fold():
    assert np.isfinite(lens([-10.0, 0, 0, 0, 0, -10.001, 0, 0]).project([0.6, 0, 1])).all()


def test_resizing_keeps_pixel_centres():
    full = lens(TERMS[:5])
    np.testing.assert_allclose(full.resized((960, 540)).project(POINTS), (full.project(POINTS) + 0.5) / 2 - 0.5)


@pytest.mark.parametrize(
    ("matrix", "distortions", "word"),
    [(MATRIX.T, [0] * 5, "matrix"), (MATRIX, [0] * 6, "4 or 5"), (MATRIX, [np.nan] * 5, "finite")],
)
def test_refuses_impossible_lenses(matrix, distortions, word):
    with pytest.raises(InputError, match=word):
        Lens((1920, 1080), matrix, distortions)


@given(st.lists(st.floats(-4, 4), min_size=3, max_size=3))
def test_rodrigues_agrees_with_opencv(vector):
    np.testing.assert_allclose(matrix_from_rodrigues(vector), cv2.Rodrigues(np.array(vector))[0], atol=1e-12)
