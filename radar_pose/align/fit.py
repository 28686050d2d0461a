"""The placement and clocks under which the limbs explain the echoes' ranges, velocities and angles best.

The trunk's echo wanders over the body. Hands and feet stand out by their velocity, and fix height, tilt and time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocap.kit.maths import matrix_from_rodrigues, rodrigues_from_matrix
from radar_pose.align.echoes import Echoes, Walk
from radar_pose.align.likelihood import GIRTH, OFFSET, SLOPES, explain
from radar_pose.body import Body, mixed
from radar_pose.placement import Placement
from radar_pose.radar import AXES, Radar

_BODY = Body.sampled(0.08)
_MOST_ECHOES = 24_000
_WIDENINGS = (5.0, 2.5, 1.5, 1.0, 1.0)
_STEPS = 8
# What is assumed without evidence: turn, shift, girth and clocks.
_PRIOR = np.array([0.3, 0.3, 0.3, 1.0, 1.0, 1.0, 0.3, 1.0])
_STRAY = 0.06
_CORRELATED = 10.0  # So many echoes say about as much as one would, if they were independent.
_RUN_S = 1.0  # Errors of echoes this far apart count as independent.


@dataclass(frozen=True, eq=False)
class Fit:
    """`girth` multiplies the capsules' radii."""

    placement: Placement
    offsets_s: np.ndarray
    girth: float = 1.0

    def stepped(self, step: np.ndarray) -> "Fit":
        """A step turns and shifts what the radar sees."""
        rotation = matrix_from_rodrigues(step[:3]) @ self.placement.radar_from_world
        placement = Placement(rotation, self.placement.position_m - step[3:6] @ rotation)
        return Fit(placement, self.offsets_s + step[OFFSET:], self.girth + step[GIRTH])

    def beyond(self, start: "Fit") -> np.ndarray:
        rotation = self.placement.radar_from_world
        turn = rodrigues_from_matrix(rotation @ start.placement.radar_from_world.T)
        shift_m = rotation @ (start.placement.position_m - self.placement.position_m)
        return np.r_[turn, shift_m, self.girth - 1, self.offsets_s - start.offsets_s]


@dataclass(frozen=True, eq=False)
class Result:
    """`covariance` is of the turn and shift in the radar's frame, the girth, and then each walk's offset."""

    fit: Fit
    covariance: np.ndarray
    explained: np.ndarray  # The share of each walk's echoes that come from a body.
    score: float  # The mean log likelihood.


class _Evidence:
    """A walk's echoes, and its bodies' spots near one offset."""

    def __init__(self, walk: Walk, most: int) -> None:
        every = -(-len(walk.echoes) // most)
        times_s, moment = np.unique(walk.echoes.time_s, return_inverse=True)
        self.walk, self.echoes, self._times_s = walk, walk.echoes[moment % every == 0], times_s[::every]
        self._moment = moment[moment % every == 0] // every
        self._rows = np.column_stack([self.echoes.range_m, self.echoes.velocity_m_s, np.nan_to_num(self.echoes.sines)])
        self._sharpness = np.nan_to_num(1 / _deviations(self.echoes, walk.radar))

    def move_to(self, offset_s: float) -> None:
        now, before, after = (self.walk.motion.at(self._times_s + offset_s + each) for each in (0, -0.02, 0.02))
        rates = np.nan_to_num(after.velocity_m_s - before.velocity_m_s) / 0.04
        along = mixed(_BODY.axes, now.points_m)
        along /= np.linalg.norm(along, axis=-1, keepdims=True).clip(1e-9)
        parts = [mixed(_BODY.places, each) for each in (now.points_m, now.velocity_m_s, rates)]
        self._offset_s, self._vectors = offset_s, np.stack([*parts, along], -2).reshape(len(self._times_s), -1, 4, 3)
        self.seen = now.person[self._moment, 0] >= 0

    def explained(self, fit: Fit, offset_s: float, shares: np.ndarray, widening: float) -> tuple[np.ndarray, ...]:
        """Each echo's likelihood and its logarithm's gradient, and each capsule's credit."""
        vectors = self._vectors.copy()
        vectors[:, :, :2] += (offset_s - self._offset_s) * self._vectors[:, :, 1:3]
        vectors[:, :, 0] -= fit.placement.position_m
        people, radar = vectors.shape[1] // len(_BODY.capsule), self.walk.radar
        turned = (vectors.reshape(-1, 3) @ fit.placement.radar_from_world.T).reshape(*vectors.shape[:2], -1)
        spots = np.dstack([turned, np.broadcast_to(np.tile(_BODY.radius_m, people), vectors.shape[:2])])
        rows, count = np.column_stack([self._rows, self._sharpness / widening]), len(self._rows)
        likelihood, slopes, credit = (
            np.full(count, _STRAY / len(shares)),
            np.zeros((count, SLOPES)),
            np.zeros((count, spots.shape[1])),
        )
        period_m_s = radar.loops * radar.velocity_step_m_s
        explain(rows, self._moment, spots, np.tile(shares, people), fit.girth, period_m_s, likelihood, slopes, credit)
        return likelihood, slopes / likelihood[:, None], ((1 / likelihood) @ credit).reshape(people, -1).sum(0)


def _deviations(echoes: Echoes, radar: Radar) -> np.ndarray:
    """(echo, 4): of range, velocity and both sines, from the radar's resolution and the cameras' own errors."""
    apertures = [np.ptp(radar.virtual_m[:, axis]) / radar.wavelength_m + 0.5 for axis in AXES.values()]
    blur = np.hypot(0.05, 0.5 * 10 ** (-echoes.snr_db[:, None] / 20) / np.sqrt(radar.shape[1])) / apertures
    return np.column_stack(
        [
            np.full(len(echoes), np.hypot(0.022, 0.3 * radar.range_step_m)),
            np.hypot(0.075 + 0.03 * np.abs(echoes.velocity_m_s), 0.22 * radar.velocity_step_m_s),
            np.hypot(blur, 0.04 / echoes.range_m[:, None]) + 0 * echoes.sines,
        ]
    )


def sees_elevation(walks: Sequence[Walk]) -> bool:
    return any(walk.radar.resolves("elevation") for walk in walks)


def refine(walks: Sequence[Walk], start: Fit) -> Result:
    """Newton's method, with the gradients' outer products for curvature, from wide deviations to true ones."""
    evidence = [_Evidence(walk, max(_MOST_ECHOES // len(walks), 1500)) for walk in walks]
    prior = np.r_[_PRIOR[:OFFSET], np.full(len(walks), _PRIOR[OFFSET])] ** -2.0
    fit, shares = start, _BODY.area_m2 / _BODY.area_m2.sum()

    def weigh(fit: Fit, widening: float) -> tuple[float, list[tuple[np.ndarray, ...]]]:
        parts = [each.explained(fit, s, shares, widening) for each, s in zip(evidence, fit.offsets_s, strict=True)]
        return sum(np.log(part[0]).sum() for part in parts) - 0.5 * _CORRELATED * prior @ fit.beyond(start) ** 2, parts

    # Without elevation, a blurred body fits best from far above or below.
    for widening in _WIDENINGS if sees_elevation(walks) else _WIDENINGS[2:]:
        for each, offset_s in zip(evidence, fit.offsets_s, strict=True):
            each.move_to(offset_s)
        score, parts = weigh(fit, widening)
        for _ in range(_STEPS):
            gradient, curvature = _summed([part[1] for part in parts])
            step = np.linalg.solve(
                curvature + _CORRELATED * np.diag(prior), gradient - _CORRELATED * prior * fit.beyond(start)
            )
            for length in (1.0, 0.3, 0.1):
                trial = fit.stepped(length * step)
                if (tried := weigh(trial, widening))[0] > score:
                    break
            gain = tried[0] - score
            if gain > 0:
                fit, (score, parts) = trial, tried
            if gain < 1.0:
                break
        if widening < 2:  # Learn which parts of this body shine.
            credit = np.bincount(_BODY.capsule, sum(part[2] for part in parts)) + 1
            shares = (credit / np.bincount(_BODY.capsule))[_BODY.capsule] / credit.sum()

    curvature = _summed([part[1] for part in parts])[1] + _CORRELATED * np.diag(prior)
    runs = [_by_run(each.echoes.time_s, part[1]) for each, part in zip(evidence, parts, strict=True)]
    inverse = np.linalg.inv(curvature)
    covariance = inverse @ (_summed(runs)[1] + _CORRELATED**2 * np.diag(prior)) @ inverse
    explained = [
        (part[0] > 2 * _STRAY / len(shares)).sum() / max(each.seen.sum(), 1)
        for each, part in zip(evidence, parts, strict=True)
    ]
    return Result(fit, covariance, np.array(explained), score / sum(len(each.echoes) for each in evidence))


def _summed(slopes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The sums of rows and of their outer products, where each walk's last column is its own unknown."""
    size = OFFSET + len(slopes)
    gradient, products = np.zeros(size), np.zeros((size, size))
    for walk, rows in enumerate(slopes):
        own = [*range(OFFSET), OFFSET + walk]
        gradient[own] += rows.sum(0)
        products[np.ix_(own, own)] += rows.T @ rows
    return gradient, products


def _by_run(times_s: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.add.reduceat(rows, np.unique((times_s - times_s[0]) // _RUN_S, return_index=True)[1])
