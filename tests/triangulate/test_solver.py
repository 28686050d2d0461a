"""The compiled solver against a dense solve of the cost that `mocap.triangulate.refine` states."""

import numba
import numpy as np
import pytest

from mocap.triangulate.refine import rows
from mocap.triangulate.refine.fit import gauss_newton_step
from mocap.triangulate.refine.state import MARGIN, BonePriors, PersonSpan, Workspace

FRAMES, CAMERAS, JOINTS = 12, 3, 10
INNER = slice(MARGIN, -MARGIN)


@numba.njit(error_model="numpy")
def compiled_step(bones, span, work, iterations):
    gauss_newton_step(bones, span, work, 1.0, 0.0, iterations)


class Problem:
    """Uneven times, missing rays, a loop of bones, and more joints than one SIMD vector holds."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.times_s = np.cumsum(rng.uniform(0.02, 0.05, FRAMES + 2 * MARGIN))
        self.centres = rng.normal(0, 4, (CAMERAS, 3))
        true = rng.normal(0, 0.4, (JOINTS, 3)) + rng.normal(0, 0.01, (FRAMES, JOINTS, 3))
        self.start, self.agreed = true + rng.normal(0, 0.01, true.shape), rng.normal(0, 0.01, true.shape)
        rays = true[:, None] + rng.normal(0, 0.01, (FRAMES, CAMERAS, JOINTS, 3)) - self.centres[:, None]
        self.rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        self.variances = np.where(rng.random(rays.shape[:3]) < 0.2, np.inf, rng.uniform(1e-4, 9e-4, rays.shape[:3]))
        pairs = np.array([(joint, (joint + 1) % JOINTS) for joint in range(JOINTS)])
        lengths = np.linalg.norm(true[0, pairs[:, 0]] - true[0, pairs[:, 1]], axis=-1)
        self.bones = BonePriors(pairs.astype(np.uint64), lengths, rng.uniform(1e-4, 4e-4, JOINTS))
        self.alpha, self.beta = rng.uniform(0, 0.05, (FRAMES, JOINTS)), rng.uniform(0, 20, (FRAMES, JOINTS))
        self.alpha[[0, -1]] = self.beta[-1] = 0

    def residuals(self, x):
        """Whitened: of the rays (..., 3), of the bones, and of the motion."""
        offsets = x[:, None] - self.centres[:, None]
        rays = offsets - self.rays * (offsets * self.rays).sum(-1, keepdims=True)
        a, b = self.bones.joints.T
        u = x - self.agreed
        stretch = np.linalg.norm(u[:, a] - u[:, b], axis=-1) - self.bones.lengths
        steps_s = np.diff(self.times_s[INNER])[:, None, None]
        speed = np.diff(u, axis=0) / steps_s
        acceleration = np.diff(speed, axis=0) / ((steps_s[1:] + steps_s[:-1]) / 2)
        motion = np.concatenate(
            [speed * self.beta[:-1, :, None] ** 0.5, acceleration * self.alpha[1:-1, :, None] ** 0.5]
        )
        return rays / self.variances[..., None] ** 0.5, stretch / self.bones.variances**0.5, motion

    def cost(self, x):
        rays, bones, motion = self.residuals(x)
        return 6 * np.log1p((rays**2).sum(-1) / 4).sum() + 7 * np.log1p(bones**2 / 6).sum() + (motion**2).sum()

    def dense_step(self):
        rays, bones, _ = self.residuals(self.start)
        roots = np.sqrt(6 / (4 + (rays**2).sum(-1, keepdims=True))), np.sqrt(7 / (6 + bones**2)), 1

        def weighted(x):
            return np.concatenate([(root * each).ravel() for root, each in zip(roots, self.residuals(x), strict=True)])

        step = np.linalg.lstsq(derivatives(weighted, self.start).T, -weighted(self.start))[0]
        return self.start + step.reshape(self.start.shape)

    def compiled(self, steps, iterations):
        count = FRAMES + 2 * MARGIN
        work = Workspace.allocate(count, CAMERAS, JOINTS, JOINTS)
        work.clear(count)
        rays = work.rays
        work.points[:] = work.joints[:] = rays[:] = 0
        rays[:, :, 3] = np.inf
        rays[INNER, :, :3, :JOINTS], rays[INNER, :, 3, :JOINTS] = self.rays.mT, self.variances
        work.points[INNER, :, :JOINTS], work.agreed[INNER, :, :JOINTS] = self.start.mT, self.agreed.mT
        work.joints[INNER, rows.ALPHA, :JOINTS] = self.alpha
        work.joints[INNER, rows.BETA, :JOINTS] = self.beta
        seen, centres = np.zeros((count, CAMERAS), int), np.tile(self.centres, (count, 1, 1))
        unused = [np.zeros((0, 0))] * 4
        span = PersonSpan(MARGIN, MARGIN + FRAMES, self.times_s, 0.03, False, 1.0, seen[:, 0], centres, seen, *unused)
        for _ in range(steps):
            compiled_step(self.bones, span, work, iterations)
        return work.points[INNER, :, :JOINTS].mT


def derivatives(function, x):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    return np.array([(function(x + step) - function(x - step)) / 2e-6 for step in steps])


@pytest.mark.parametrize("seed", range(3))
def test_a_step_equals_the_dense_least_squares_solution(seed):
    problem = Problem(seed)
    dense = problem.dense_step()
    assert np.abs(dense - problem.start).max() > 0.01
    np.testing.assert_allclose(problem.compiled(1, 50), dense, rtol=0, atol=1e-7)
    assert np.linalg.norm(problem.compiled(1, 3) - dense) < 0.05 * np.linalg.norm(problem.start - dense)


def test_reweighting_ends_where_the_stated_cost_has_no_slope():
    problem = Problem(3)
    before, after = (np.linalg.norm(derivatives(problem.cost, x)) for x in (problem.start, problem.compiled(60, 3)))
    assert after < 1e-5 * before
