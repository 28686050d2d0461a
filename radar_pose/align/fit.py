"""Maximum a posteriori extrinsics and clock offsets, from echoes' ranges, Doppler velocities and angles.

It maximises the mixture likelihood of likelihood.py under a Gaussian prior about the start, by Gauss-Newton steps
with a line search, while annealing the mixture's sigmas. It is local, so it needs the start that rough.py gives.
The trunk's echo wanders over the body. Hands and feet stand out by their velocity, and fix height, tilt and time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocap.util.rotations import matrix_from_rodrigues, rodrigues_from_matrix
from radar_pose.align.echoes import Echoes, Walk
from radar_pose.align.likelihood import GIRTH, OFFSET, PARAMETERS, mixture_likelihood
from radar_pose.model.body import CapsuleBody, blend
from radar_pose.model.placement import Placement
from radar_pose.model.radar import AXES, Radar

_BODY = CapsuleBody.sampled(0.08)  # A scatterer every 8 cm; chosen.
_MOST_ECHOES = 24_000  # Over all walks, to bound the time; chosen.
_INFLATIONS = (5.0, 2.5, 1.5, 1.0, 1.0)  # The annealing schedule, as factors on the sigmas; chosen.
_ITERATIONS = 8  # At most, for each inflation; chosen.
# Loose on purpose: rotation (rad), translation (m), girth, and clock offset (s).
_PRIOR_SIGMAS = np.array([0.3, 0.3, 0.3, 1.0, 1.0, 1.0, 0.3, 1.0])
_OUTLIER_WEIGHT = 0.06  # Beside the scatterers' mean weight. Tuned on simulated scenes, whose ghosts bias the fit.
_CORRELATED = 10.0  # So many echoes count as one independent measurement, beside the prior; chosen.
_BLOCK_S = 1.0  # Errors of echoes this far apart count as independent; chosen.


@dataclass(frozen=True, eq=False)
class PlacementFit:
    """`girth` multiplies the capsules' radii."""

    placement: Placement
    offsets_s: np.ndarray
    girth: float = 1.0

    def stepped(self, step: np.ndarray) -> "PlacementFit":
        """A step rotates and translates the scene in the radar's frame."""
        rotation = matrix_from_rodrigues(step[:3]) @ self.placement.radar_from_world
        placement = Placement(rotation, self.placement.position_m - step[3:6] @ rotation)
        return PlacementFit(placement, self.offsets_s + step[OFFSET:], self.girth + step[GIRTH])

    def difference_from(self, start: "PlacementFit") -> np.ndarray:
        rotation = self.placement.radar_from_world
        turn = rodrigues_from_matrix(rotation @ start.placement.radar_from_world.T)
        shift_m = rotation @ (start.placement.position_m - self.placement.position_m)
        return np.r_[turn, shift_m, self.girth - 1, self.offsets_s - start.offsets_s]


@dataclass(frozen=True, eq=False)
class RefinedFit:
    """`covariance` is of the rotation and translation in the radar's frame, the girth, and then each walk's offset."""

    fit: PlacementFit
    covariance: np.ndarray
    explained: np.ndarray  # The share of each walk's echoes that come from a body.
    score: float  # The mean log likelihood.


class _WalkLikelihood:
    """A walk's echoes, and its bodies' scatterers linearised about one clock offset."""

    def __init__(self, walk: Walk, most: int) -> None:
        every = -(-len(walk.echoes) // most)
        times_s, frame = np.unique(walk.echoes.time_s, return_inverse=True)
        self.walk, self.echoes, self._times_s = walk, walk.echoes[frame % every == 0], times_s[::every]
        self._frame = frame[frame % every == 0] // every
        self._rows = np.column_stack([self.echoes.range_m, self.echoes.velocity_m_s, np.nan_to_num(self.echoes.sines)])
        self._inverse_sigmas = np.nan_to_num(1 / _measurement_sigmas(self.echoes, walk.radar))

    def move_to(self, offset_s: float) -> None:
        now, before, after = (self.walk.motion.at(self._times_s + offset_s + each) for each in (0, -0.02, 0.02))
        rates = np.nan_to_num(after.velocity_m_s - before.velocity_m_s) / 0.04
        along = blend(_BODY.axis_weights, now.points_m)
        along /= np.linalg.norm(along, axis=-1, keepdims=True).clip(1e-9)
        parts = [blend(_BODY.position_weights, each) for each in (now.points_m, now.velocity_m_s, rates)]
        self._offset_s = offset_s
        self._vectors = np.stack([*parts, along], -2).reshape(len(self._times_s), -1, 4, 3)
        self.seen = now.person[self._frame, 0] >= 0

    def at(self, fit: PlacementFit, offset_s: float, weights: np.ndarray, inflation: float) -> tuple[np.ndarray, ...]:
        """Each echo's likelihood and log-likelihood gradient, and each scatterer's summed responsibility."""
        vectors = self._vectors.copy()
        vectors[:, :, :2] += (offset_s - self._offset_s) * self._vectors[:, :, 1:3]
        vectors[:, :, 0] -= fit.placement.position_m
        people, radar = vectors.shape[1] // len(_BODY.capsule), self.walk.radar
        turned = (vectors.reshape(-1, 3) @ fit.placement.radar_from_world.T).reshape(*vectors.shape[:2], -1)
        bodies = np.dstack([turned, np.broadcast_to(np.tile(_BODY.radius_m, people), vectors.shape[:2])])
        rows = np.column_stack([self._rows, self._inverse_sigmas / inflation])
        likelihood = np.full(len(rows), _OUTLIER_WEIGHT / len(weights))
        gradients, components = np.zeros((len(rows), PARAMETERS)), np.zeros((len(rows), bodies.shape[1]))
        weights = np.tile(weights, people)
        period_m_s = radar.loops * radar.velocity_step_m_s
        mixture_likelihood(rows, self._frame, bodies, weights, fit.girth, period_m_s, likelihood, gradients, components)
        return likelihood, gradients / likelihood[:, None], ((1 / likelihood) @ components).reshape(people, -1).sum(0)


def _measurement_sigmas(echoes: Echoes, radar: Radar) -> np.ndarray:
    """(echo, 4): of range, velocity and both sines, from resolution, SNR and the cameras' errors (chosen)."""
    apertures = [np.ptp(radar.virtual_m[:, axis]) / radar.wavelength_m + 0.5 for axis in AXES.values()]
    blur = np.hypot(0.05, 0.5 * 10 ** (-echoes.snr_db[:, None] / 20) / np.sqrt(radar.shape[1])) / apertures
    range_m = np.full(len(echoes), np.hypot(0.022, 0.3 * radar.range_step_m))
    velocity_m_s = np.hypot(0.075 + 0.03 * np.abs(echoes.velocity_m_s), 0.22 * radar.velocity_step_m_s)
    sines = np.where(np.isnan(echoes.sines), np.nan, np.hypot(blur, 0.04 / echoes.range_m[:, None]))
    return np.column_stack([range_m, velocity_m_s, sines])


def sees_elevation(walks: Sequence[Walk]) -> bool:
    return any(walk.radar.resolves("elevation") for walk in walks)


def refine(walks: Sequence[Walk], start: PlacementFit) -> RefinedFit:
    """The Hessian is the sum of the gradients' outer products (BHHH), and the covariance a sandwich estimate."""
    terms = [_WalkLikelihood(walk, max(_MOST_ECHOES // len(walks), 1500)) for walk in walks]
    precision = np.r_[_PRIOR_SIGMAS[:OFFSET], np.full(len(walks), _PRIOR_SIGMAS[OFFSET])] ** -2.0
    fit, weights = start, _BODY.area_m2 / _BODY.area_m2.sum()

    def log_posterior(fit: PlacementFit, inflation: float) -> tuple[float, list[tuple[np.ndarray, ...]]]:
        parts = [each.at(fit, s, weights, inflation) for each, s in zip(terms, fit.offsets_s, strict=True)]
        log_prior = -0.5 * _CORRELATED * precision @ fit.difference_from(start) ** 2
        return sum(np.log(part[0]).sum() for part in parts) + log_prior, parts

    # Without elevation, a blurred body fits best from far above or below.
    for inflation in _INFLATIONS if sees_elevation(walks) else _INFLATIONS[2:]:
        for each, offset_s in zip(terms, fit.offsets_s, strict=True):
            each.move_to(offset_s)
        score, parts = log_posterior(fit, inflation)
        for _ in range(_ITERATIONS):
            gradient, hessian = _normal_equations([part[1] for part in parts])
            gradient -= _CORRELATED * precision * fit.difference_from(start)
            step = np.linalg.solve(hessian + _CORRELATED * np.diag(precision), gradient)
            for length in (1.0, 0.3, 0.1):
                trial = fit.stepped(length * step)
                if (tried := log_posterior(trial, inflation))[0] > score:
                    break
            gain = tried[0] - score
            if gain > 0:
                fit, (score, parts) = trial, tried
            if gain < 1.0:
                break
        if inflation < 2:  # An EM update of the weights: which parts of this body reflect strongly.
            responsibility = np.bincount(_BODY.capsule, sum(part[2] for part in parts)) + 1
            weights = (responsibility / np.bincount(_BODY.capsule))[_BODY.capsule] / responsibility.sum()

    hessian = _normal_equations([part[1] for part in parts])[1] + _CORRELATED * np.diag(precision)
    blocks = [_block_sums(each.echoes.time_s, part[1]) for each, part in zip(terms, parts, strict=True)]
    inverse = np.linalg.inv(hessian)
    covariance = inverse @ (_normal_equations(blocks)[1] + _CORRELATED**2 * np.diag(precision)) @ inverse
    inliers = np.array([(part[0] > 2 * _OUTLIER_WEIGHT / len(weights)).sum() for part in parts])
    explained = inliers / [max(each.seen.sum(), 1) for each in terms]
    return RefinedFit(fit, covariance, explained, score / sum(len(each.echoes) for each in terms))


def _normal_equations(gradients: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The sums of rows and of their outer products, where each walk's last column is its own unknown."""
    size = OFFSET + len(gradients)
    gradient, products = np.zeros(size), np.zeros((size, size))
    for walk, rows in enumerate(gradients):
        own = [*range(OFFSET), OFFSET + walk]
        gradient[own] += rows.sum(0)
        products[np.ix_(own, own)] += rows.T @ rows
    return gradient, products


def _block_sums(times_s: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.add.reduceat(rows, np.unique((times_s - times_s[0]) // _BLOCK_S, return_index=True)[1])
