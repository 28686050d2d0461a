from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.optimize import least_squares

from mocap import Lens
from mocap.calib.bundle import BundleModel, FreeParameters, Observations, adjust, linearise
from mocap.simulate.rig import ring_rig
from mocap.util.rotations import matrix_from_rodrigues, rigid_fit, rodrigues_from_matrix
from tests.model.test_lens import MATRIX, POINTS, TERMS


@pytest.mark.parametrize(("count", "fisheye"), [(5, False), (8, False), (14, False), (4, True)])
def test_derivatives_match_differences(count, fisheye):
    lens = Lens((1920, 1080), MATRIX, TERMS[:count], fisheye)
    pixels, by_point, by_lens = lens.linearise(POINTS)
    np.testing.assert_allclose(pixels, lens.project(POINTS), atol=1e-9)
    for axis, step in enumerate(1e-6 * np.eye(3)):
        np.testing.assert_allclose(
            by_point[..., axis], (lens.project(POINTS + step) - lens.project(POINTS - step)) / 2e-6, atol=1e-3
        )
    for index in range(8) if fisheye else [4, 5, 6, 8, 9, 10, 11, 12] + [0, 1, 2, 3] * (count < 14):
        more, less = (
            lens.with_parameters(lens.parameters + sign * np.eye(13)[index]).project(POINTS) for sign in (1e-6, -1e-6)
        )
        np.testing.assert_allclose(by_lens[..., index], (more - less) / 2e-6, atol=1e-3)


def test_finds_scipys_minimum():
    rig, rng = ring_rig(3), np.random.default_rng(0)
    points_m = rng.uniform(-1, 1, (12, 3))
    pixels = rig.project(points_m) + rng.normal(0, 2, (3, 12, 2))
    seen = Observations.of_points(np.repeat(np.arange(3), 12), np.tile(np.arange(12), 3), pixels.reshape(-1, 2))
    model = BundleModel.of_points(
        tuple(c.lens for c in rig),
        np.array([c.rotation for c in rig]),
        np.array([c.translation_m for c in rig]),
        points_m,
    )

    def residuals(x):
        moved_m = points_m + np.r_[np.zeros(12), x[18:]].reshape(-1, 3)
        turned = matrix_from_rodrigues(x[:9].reshape(3, 3)) @ model.rotations
        return linearise(
            replace(
                model,
                rotations=turned,
                translations_m=model.translations_m + x[9:18].reshape(3, 3),
                positions_m=moved_m,
            ),
            seen,
        ).residuals_px.ravel()

    start = replace(
        model,
        translations_m=model.translations_m + 0.3,
        rotations=matrix_from_rodrigues([0.1, 0, 0.05]) @ model.rotations,
    )
    fit = adjust(start, seen, FreeParameters.of_poses(np.ones(3, bool), np.arange(12) >= 4))
    assert fit.cost_px2 == pytest.approx(2 * least_squares(residuals, np.zeros(42)).cost, rel=1e-5)


@pytest.mark.parametrize("angle", [0, 1e-9, 1, np.pi - 1e-9, np.pi])
def test_rotation_vectors_round_trip(angle):
    rotation = cv2.Rodrigues(angle * np.array([0.6, -0.8, 0]))[0]
    np.testing.assert_allclose(matrix_from_rodrigues(rodrigues_from_matrix(rotation)), rotation, atol=1e-12)


def test_a_rigid_fit_never_mirrors():
    assert np.linalg.det(rigid_fit(POINTS, POINTS * [-1, 1, 1])[0]) == pytest.approx(1)
