from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import mocap
from mocap.simulate.rig import ring_rig
from mocap.triangulate.newton import RAY_DOF
from mocap.triangulate.rays import triangulate_pairs
from mocap.triangulate.thesis import minimise_reprojection


def cloud(count, seed=0):
    return np.random.default_rng(seed).uniform([-1, -1, 0], [1, 1, 2], (count, 3))


def noisy(rig, points_m, noise_px=2.0):
    return rig.project(points_m) + np.random.default_rng(1).normal(0, noise_px, (len(rig), len(points_m), 2))


@pytest.mark.parametrize("cameras", [2, 3, 6, 31])
@pytest.mark.parametrize("count", [0, 1, 67])
def test_exact_pixels_give_exact_points(cameras, count):
    rig, points_m = ring_rig(cameras), cloud(count)
    np.testing.assert_allclose(mocap.triangulate_points(rig, rig.project(points_m)), points_m, rtol=0, atol=1e-8)


def test_fisheyes_and_leading_axes():
    rig = mocap.Rig(
        [replace(c, lens=replace(c.lens, distortions=[0.1, -0.02, 0, 0], fisheye=True)) for c in ring_rig(3)]
    )
    points_m = cloud(24).reshape(2, 12, 3)
    np.testing.assert_allclose(mocap.triangulate_points(rig, rig.project(points_m)), points_m, atol=1e-8)


@pytest.mark.parametrize(("cameras", "wrong"), [(4, 1), (7, 2), (20, 7)])
def test_confident_views_200_px_off_are_rejected(cameras, wrong):
    rig, points_m = ring_rig(cameras), cloud(500)
    pixels = noisy(rig, points_m, 1.0)
    without = mocap.triangulate_points(rig.select(rig.names[wrong:]), pixels[wrong:])
    angles = np.random.default_rng(2).uniform(0, 2 * np.pi, (wrong, 500))
    pixels[:wrong] += 200 * np.stack([np.cos(angles), np.sin(angles)], -1)
    assert np.linalg.norm(mocap.triangulate_points(rig, pixels) - without, axis=1).max() < 0.002


def test_a_point_seen_once_is_missing():
    rig = ring_rig(3)
    pixels, scores = rig.project(cloud(4)), np.ones((3, 4))
    pixels[1:, 0] = pixels[:, 1] = pixels[0, 3] = np.nan
    scores[:2, 2] = 0
    assert np.isnan(mocap.triangulate_points(rig, pixels, scores)).all(1).tolist() == [True, True, True, False]


def test_rays_that_meet_behind_the_cameras_give_no_point():
    rig = ring_rig(2)
    behind_m = 2 * rig.centres_m.sum(0)
    pixels = [camera.project([2 * camera.centre_m - behind_m]) for camera in rig]
    assert np.isfinite(pixels).all()
    assert np.isnan(mocap.triangulate_points(rig, pixels)).all()


def test_scores_weigh_on_any_scale():
    rig, points_m = ring_rig(4), cloud(300)
    pixels, scores = noisy(rig, points_m, 0.5), np.ones((4, 300))
    pixels[0] += 6
    scores[0] = 0.1
    weighted = mocap.triangulate_points(rig, pixels, scores)
    np.testing.assert_allclose(mocap.triangulate_points(rig, pixels, 64 * scores), weighted, atol=1e-12)
    assert np.abs(weighted - points_m).mean() < 0.5 * np.abs(mocap.triangulate_points(rig, pixels) - points_m).mean()


def test_a_point_does_not_depend_on_its_neighbours_or_on_threads():
    rig = ring_rig(5)
    pixels = noisy(rig, cloud(25_003), 8.0)
    np.testing.assert_array_equal(
        mocap.triangulate_points(rig, pixels)[-501:], mocap.triangulate_points(rig, pixels[:, -501:])
    )


def test_the_robust_solver_finds_scipys_minimum():
    rig, points_m, noise_px = ring_rig(6), cloud(25), 3.0
    pixels = noisy(rig, points_m, noise_px)
    pixels[0] += 9
    directions = np.array([camera.rays(each) for camera, each in zip(rig, pixels, strict=True)])
    variances = np.array([noise_px / camera.lens.focal_px for camera in rig]) ** 2

    def loss(point, rays):
        towards = point - rig.centres_m
        sines2 = (np.cross(towards, rays) ** 2).sum(1) / (towards**2).sum(1)
        return np.log1p(sines2 / variances / RAY_DOF).sum()

    expected_m = [
        minimize(loss, start, (rays,)).x for start, rays in zip(points_m, directions.swapaxes(0, 1), strict=True)
    ]
    np.testing.assert_allclose(mocap.triangulate_points(rig, pixels, noise_px=noise_px), expected_m, atol=1e-3)


def test_the_thesis_solver_finds_the_minimum_of_scipys_newton():
    rig = mocap.Rig([replace(camera, lens=replace(camera.lens, distortions=np.zeros(4))) for camera in ring_rig(5)])
    pixels, weights = noisy(rig, cloud(12), 10.0), np.random.default_rng(3).uniform(0.6, 1, (5, 12))
    directions = np.array([camera.rays(each) for camera, each in zip(rig, pixels, strict=True)])
    found_m = minimise_reprojection(rig, directions[:, None], weights[:, None])[0][0]
    for index, point_m in enumerate(found_m):

        def loss(point, index=index):
            return weights[:, index] @ ((rig.project(point) - pixels[:, index]) ** 2).sum(1)

        def gradient(point, loss=loss):
            return np.array([loss(point + step) - loss(point - step) for step in 1e-5 * np.eye(3)]) / 2e-5

        np.testing.assert_allclose(
            point_m, minimize(loss, [0, 0, 1], jac=gradient, method="Newton-CG", tol=1e-9).x, atol=1e-5
        )


def test_the_gap_between_skew_and_parallel_lines():
    origins, directions = np.array([[0.0, 0, 0], [3, -2, 0.5], [7, 0.3, 0.4]]), np.eye(3)[[0, 1, 0], None]
    midpoints, gaps, depths = triangulate_pairs(origins, directions, np.array([0, 0]), np.array([1, 2]))
    np.testing.assert_allclose(gaps[:, 0], [0.5, 0.5])
    np.testing.assert_allclose([*midpoints[0, 0], depths[0, 0]], [3, 0, 0.25, 2], atol=1e-9)


def test_wrong_shapes_are_explained():
    with pytest.raises(mocap.InputError, match=r"needs \(3, points, 2\)"):
        mocap.triangulate_points(ring_rig(3), np.zeros((10, 3, 2)))
    with pytest.raises(mocap.InputError, match="scores has shape"):
        mocap.triangulate_points(ring_rig(3), np.zeros((3, 10, 2)), np.ones(10))
