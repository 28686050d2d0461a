"""Bundle adjustment: Levenberg-Marquardt on the reprojection error, over extrinsics, intrinsics and bodies.

A body is a 3D point, or a rigid board in one frame. Bodies are independent given the cameras, so the Schur
complement eliminates them, and time is linear in their number. The search is local: it needs a good initial model.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mocap.errors import InputError
from mocap.model.camera import Camera, Rig
from mocap.model.lens import LENS_PARAMETERS, Lens
from mocap.util.arrays import median, run_starts
from mocap.util.rotations import matrix_from_rodrigues

POSE = 6  # A camera's parameters begin with a translation and a rotation vector in its own frame. Its lens's follow.
CAMERA_PARAMETERS = POSE + LENS_PARAMETERS
BOW_TERMS = 2  # A board's parabolic bow along x, and along y.

_MAX_STEPS = 60
_TOLERANCE = 1e-4  # The relative decrease in cost at which the search has converged.
_MIN_PARALLAX_RAD = np.radians(2)  # Rays that are closer to parallel do not fix a point.


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each observed point, sorted by camera and then by body.

    on_body_m: (row, 3), the point in its body's frame. bow: (row, BOW_TERMS), how each bow term raises its z.
    weight: (row,), the factor on its residual: below 1 for a kind of observation that is noisier than the rest.
    """

    camera: np.ndarray
    body: np.ndarray
    pixels: np.ndarray
    on_body_m: np.ndarray
    bow: np.ndarray
    weight: np.ndarray

    @classmethod
    def of_points(cls, camera: np.ndarray, point: np.ndarray, pixels: np.ndarray) -> "Observations":
        rows = len(point)
        return cls(camera, point, pixels, np.zeros((rows, 3)), np.zeros((rows, BOW_TERMS)), np.ones(rows))

    def __len__(self) -> int:
        return len(self.camera)

    def __getitem__(self, rows: np.ndarray | slice) -> "Observations":
        return Observations(*(getattr(self, each.name)[rows] for each in fields(self)))

    @cached_property
    def view_starts(self) -> np.ndarray:
        """The first row of each camera's view of each body."""
        return np.flatnonzero(np.diff(self.camera, prepend=-1) | np.diff(self.body, prepend=-1))

    def by_camera(self, cameras: int) -> list[slice]:
        return [slice(*span) for span in pairwise(np.searchsorted(self.camera, np.arange(cameras + 1)))]


@dataclass(frozen=True, eq=False)
class BundleModel:
    """rotations, translations_m: each camera_from_world. body_rotations, positions_m: each world_from_body."""

    lenses: tuple[Lens, ...]
    rotations: np.ndarray
    translations_m: np.ndarray
    body_rotations: np.ndarray
    positions_m: np.ndarray
    bow_m: np.ndarray = field(default_factory=lambda: np.zeros(BOW_TERMS))

    @classmethod
    def of_points(
        cls, lenses: tuple[Lens, ...], rotations: np.ndarray, translations_m: np.ndarray, points_m: np.ndarray
    ) -> "BundleModel":
        return cls(lenses, rotations, translations_m, np.broadcast_to(np.eye(3), (len(points_m), 3, 3)), points_m)

    @classmethod
    def of_rig(cls, rig: Rig, points_m: np.ndarray) -> "BundleModel":
        rotations, translations_m = np.array([c.rotation for c in rig]), np.array([c.translation_m for c in rig])
        return cls.of_points(tuple(camera.lens for camera in rig), rotations, translations_m, points_m)

    @property
    def focals_px(self) -> np.ndarray:
        return np.array([lens.focal_px for lens in self.lenses])

    @property
    def centres_m(self) -> np.ndarray:
        return -(self.rotations.mT @ self.translations_m[..., None])[..., 0]

    def points_m(self, seen: Observations) -> np.ndarray:
        """(row, 3) in the world."""
        on_body_m = seen.on_body_m + (seen.bow @ self.bow_m)[:, None] * [0, 0, 1]
        return np.einsum("nij,nj->ni", self.body_rotations[seen.body], on_body_m) + self.positions_m[seen.body]

    def ranges_m(self, seen: Observations) -> np.ndarray:
        """(camera,): the median distance to the points that it sees."""
        ranges_m = np.linalg.norm(self.points_m(seen) - self.centres_m[seen.camera], axis=1)
        return np.array([median(ranges_m[rows]) for rows in seen.by_camera(len(self.lenses))])

    def triangulate(self, seen: Observations, bodies: int) -> np.ndarray:
        """(body, 3) by the midpoint method: least squared distance to the rays. NaN without two that cross."""
        normal, right_side = np.zeros((bodies, 3, 3)), np.zeros((bodies, 3))
        for camera, rows in enumerate(seen.by_camera(len(self.lenses))):
            rays = self.lenses[camera].unproject(seen.pixels[rows]) @ self.rotations[camera]
            across = np.nan_to_num(np.eye(3) - rays[:, :, None] * rays[:, None])
            normal[seen.body[rows]] += across
            right_side[seen.body[rows]] += across @ self.centres_m[camera]
        solvable = np.linalg.eigvalsh(normal)[:, 0] > _MIN_PARALLAX_RAD**2 / 2
        points_m = np.full((bodies, 3), np.nan)
        points_m[solvable] = np.linalg.solve(normal[solvable], right_side[solvable, :, None])[..., 0]
        return points_m

    def rig(self, names: Sequence[str]) -> Rig:
        return Rig(tuple(map(Camera, names, self.lenses, self.rotations, self.translations_m)))

    def scaled(self, factor: float) -> "BundleModel":
        """For a model of points."""
        return replace(self, translations_m=self.translations_m * factor, positions_m=self.positions_m * factor)

    def moved(self, rotation: np.ndarray, translation_m: np.ndarray) -> "BundleModel":
        """In another world frame, given new_from_world."""
        rotations = self.rotations @ rotation.T
        bodies = rotation @ self.body_rotations, self.positions_m @ rotation.T + translation_m
        return BundleModel(self.lenses, rotations, self.translations_m - rotations @ translation_m, *bodies, self.bow_m)


@dataclass(frozen=True, eq=False)
class FreeParameters:
    """Masks of what is optimised: poses (camera,), lenses (camera, 13), bodies (body,), bows (BOW_TERMS,).

    Bodies rotate if `rigid`. A lens's Gaussian prior costs `prior_weights` px² a squared unit from `prior_means`.
    """

    poses: np.ndarray
    lenses: np.ndarray
    bodies: np.ndarray
    rigid: bool = False
    bows: np.ndarray = field(default_factory=lambda: np.zeros(BOW_TERMS, bool))
    prior_weights: np.ndarray | float = 0.0
    prior_means: np.ndarray | float = 0.0

    @classmethod
    def of_poses(cls, poses: np.ndarray, bodies: np.ndarray, rigid: bool = False) -> "FreeParameters":
        return cls(poses, np.zeros((len(poses), LENS_PARAMETERS), bool), bodies, rigid)

    @cached_property
    def mask(self) -> np.ndarray:
        """Over all cameras' parameters in turn, then the bow terms."""
        return np.append(np.column_stack([np.repeat(self.poses[:, None], POSE, 1), self.lenses]), self.bows)

    def columns(self, camera: int) -> np.ndarray:
        """Where the columns of this camera's `Linearised.by_camera` stand in `mask`."""
        first, size = camera * CAMERA_PARAMETERS, len(self.mask)
        return np.r_[first : first + CAMERA_PARAMETERS, size - BOW_TERMS : size]

    def count(self) -> int:
        return int(self.mask.sum() + self.bodies.sum() * (6 if self.rigid else 3))


@dataclass(frozen=True, eq=False)
class Linearised:
    """Projected minus observed (row, 2), and its Jacobians: by the body's pose, and by camera and bow terms."""

    residuals_px: np.ndarray
    by_body: np.ndarray
    by_camera: np.ndarray
    errors_px: np.ndarray  # (row,): the reprojection errors, which are the residuals' lengths.


@dataclass(frozen=True, eq=False)
class BundleFit(Linearised):
    """A model, and the problem linearised at it."""

    model: BundleModel
    seen: Observations
    free: FreeParameters
    cost_px2: float

    @property
    def redundancy(self) -> int:
        """The residuals' degrees of freedom."""
        return max(2 * len(self.seen) - self.free.count(), 0)

    @property
    def variance_px2(self) -> float:
        """Of an observation, along each axis."""
        return float(np.sum(self.errors_px**2) / max(self.redundancy, 1))

    @property
    def sigma_px(self) -> float:
        """A robust root of `variance_px2`, from the median of a Rayleigh distribution."""
        return median(self.errors_px) / np.sqrt(np.log(2) * max(self.redundancy, 1) / len(self.seen))

    def positions_or(self, default_m: np.ndarray | float) -> np.ndarray:
        """(body, 3): the fitted positions, and `default_m` for bodies that the fit did not see."""
        is_seen = np.isin(np.arange(len(self.model.positions_m)), self.seen.body)
        return np.where(is_seen[:, None], self.model.positions_m, default_m)

    def with_model(self, model: BundleModel) -> "BundleFit":
        """The same fit in another world frame, or at another scale."""
        return replace(self, model=model, **vars(linearise(model, self.seen)))

    def information(self, free: FreeParameters | None = None) -> np.ndarray:
        """The inverse covariance of the free camera parameters and bow terms, for a variance of 1 px²."""
        return _NormalEquations(replace(self, free=free or self.free), np.ones(len(self.seen))).reduced(0.0)[0]


def linearise(model: BundleModel, seen: Observations) -> Linearised:
    points_m = model.points_m(seen)
    residuals_px, by_body = np.empty((len(seen), 2)), np.empty((len(seen), 2, 6))
    by_camera = np.empty((len(seen), 2, CAMERA_PARAMETERS + BOW_TERMS))
    for camera, rows in enumerate(seen.by_camera(len(model.lenses))):
        in_camera_m = points_m[rows] @ model.rotations[camera].T + model.translations_m[camera]
        pixels, by_point, by_camera[rows, :, POSE:CAMERA_PARAMETERS] = model.lenses[camera].linearise(in_camera_m)
        residuals_px[rows] = pixels - seen.pixels[rows]
        by_camera[rows, :, :3], by_camera[rows, :, 3:POSE] = by_point, np.cross(in_camera_m[:, None], by_point)
        by_body[rows, :, :3] = (by_point.reshape(-1, 3) @ model.rotations[camera]).reshape(-1, 2, 3)
    by_body[..., 3:] = np.cross((points_m - model.positions_m[seen.body])[:, None], by_body[..., :3])
    by_z = np.einsum("nij,nj->ni", by_body[..., :3], model.body_rotations[seen.body, :, 2])
    by_camera[..., CAMERA_PARAMETERS:] = by_z[..., None] * seen.bow[:, None]
    if (seen.weight != 1).any():
        weight = seen.weight[:, None, None]
        residuals_px, by_body, by_camera = residuals_px * weight[:, 0], by_body * weight, by_camera * weight
    return Linearised(residuals_px, by_body, by_camera, np.hypot(*residuals_px.T))


def adjust(model: BundleModel, seen: Observations, free: FreeParameters, robust_px: float | None = None) -> BundleFit:
    """Minimise the squared reprojection errors and the lens prior; with `robust_px`, a Cauchy loss, by IRLS."""

    def evaluate(candidate: BundleModel) -> BundleFit:
        linearised = linearise(candidate, seen)
        squares = linearised.errors_px**2
        losses = robust_px**2 * np.log1p(squares / robust_px**2) if robust_px else squares
        cost_px2 = float(losses.sum() + np.sum(free.prior_weights * _prior_residuals(candidate, free) ** 2))
        return BundleFit(**vars(linearised), model=candidate, seen=seen, free=free, cost_px2=cost_px2)

    fit, damping = evaluate(model), 1e-5
    tolerance = 10 * _TOLERANCE if robust_px else _TOLERANCE  # A robust fit only has to expose the outliers.
    for _ in range(_MAX_STEPS):
        weights = 1 / (1 + (fit.errors_px / robust_px) ** 2) if robust_px else np.ones(len(seen))
        equations = _NormalEquations(fit, weights)
        while damping < 1e6:
            with suppress(InputError):  # The step made a focal length negative.
                trial = evaluate(equations.step(damping))
                if trial.cost_px2 <= fit.cost_px2:
                    break
            damping *= 10
        else:
            break
        decrease_px2 = fit.cost_px2 - trial.cost_px2
        fit, damping = trial, max(damping / 20, 1e-12)
        if decrease_px2 <= tolerance * fit.cost_px2 + 1e-14 * len(seen) and damping < 1e-4:
            break
    return fit


def _prior_residuals(model: BundleModel, free: FreeParameters) -> np.ndarray:
    return free.lenses * (np.array([lens.parameters for lens in model.lenses]) - free.prior_means)


class _NormalEquations:
    """The blocks of JᵀWJ: `cameras`, `bodies` and their `coupling`. The first and last end in a column of gradient."""

    def __init__(self, fit: BundleFit, weights: np.ndarray) -> None:
        model, seen, free = fit.model, fit.seen, fit.free
        self.model, self.free = model, free
        size = int(free.mask.sum())
        dof = 6 if free.rigid else 3  # Of a body.
        places = np.cumsum(free.mask) - 1
        self.cameras = np.zeros((size + 1, size + 1))
        self.bodies = np.zeros((len(free.bodies), dof, dof))
        self.coupling = np.zeros((len(free.bodies), dof, size + 1))
        roots = np.sqrt(weights)[:, None, None]
        for camera, rows in enumerate(seen.by_camera(len(model.lenses))):
            columns = free.columns(camera)
            is_free = free.mask[columns]
            at = np.append(places[columns[is_free]], size)
            parts = fit.by_body[rows, :, :dof], fit.by_camera[rows][..., is_free], fit.residuals_px[rows, :, None]
            jacobian = np.concatenate(parts, -1) * roots[rows]
            own = jacobian.reshape(-1, jacobian.shape[-1])[:, dof:]
            self.cameras[at[:, None], at] += own.T @ own
            starts = run_starts(seen.body[rows])
            products = jacobian[..., :dof].mT @ jacobian
            if len(starts) < len(products):
                products = np.add.reduceat(products, starts)
            bodies = seen.body[rows][starts]
            self.bodies[bodies] += products[..., :dof]
            self.coupling[bodies[:, None], :, at] += products[..., dof:].mT
        self.coupling[~free.bodies] = 0
        prior = np.zeros((2, len(model.lenses), CAMERA_PARAMETERS))
        prior[0, :, POSE:], prior[1, :, POSE:] = free.prior_weights, _prior_residuals(model, free)
        prior_weights, prior_residuals = (np.append(each, np.zeros(BOW_TERMS))[free.mask] for each in prior)
        self.cameras[np.arange(size), np.arange(size)] += prior_weights
        self.cameras[:size, size] += prior_weights * prior_residuals

    def reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cameras' Schur complement and gradient, and the map that back-substitutes the bodies."""
        back = np.linalg.inv(_damped(self.bodies, damping)) @ self.coupling
        width = len(self.cameras)
        reduced = _damped(self.cameras, damping) - self.coupling.reshape(-1, width).T @ back.reshape(-1, width)
        return reduced[:-1, :-1], reduced[:-1, -1], back

    def step(self, damping: float) -> BundleModel:
        model, step = self.model, np.zeros(len(self.free.mask))
        matrix, gradient, back = self.reduced(damping)
        step[self.free.mask] = -np.linalg.solve(matrix, gradient)
        body_steps = -back @ np.append(step[self.free.mask], 1.0)
        camera_steps = step[:-BOW_TERMS].reshape(-1, CAMERA_PARAMETERS)
        turns = matrix_from_rodrigues(camera_steps[:, 3:POSE])
        changes = zip(model.lenses, camera_steps[:, POSE:], strict=True)
        body_rotations = model.body_rotations
        return BundleModel(
            tuple(lens.with_parameters(lens.parameters + by) if by.any() else lens for lens, by in changes),
            turns @ model.rotations,
            (turns @ model.translations_m[..., None])[..., 0] + camera_steps[:, :3],
            matrix_from_rodrigues(body_steps[:, 3:]) @ body_rotations if self.free.rigid else body_rotations,
            model.positions_m + body_steps[:, :3],
            model.bow_m + step[-BOW_TERMS:],
        )


def _damped(matrices: np.ndarray, damping: float) -> np.ndarray:
    """Marquardt's scaled damping, and a tiny ridge that keeps an unobserved body or parameter where it is."""
    identity = np.eye(matrices.shape[-1])
    return matrices * (1 + (damping + 1e-13) * identity) + 1e-12 * identity
