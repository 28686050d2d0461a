"""The one bundle adjustment: cameras, lenses and the things they see, by Levenberg-Marquardt.

What cameras see are bodies: a board in one frame, or a single point. Bodies do not touch each other,
so they are eliminated first (the Schur complement), and time grows linearly with their number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mocap.arrays import median, run_starts
from mocap.camera import Camera, Rig
from mocap.errors import InputError
from mocap.lens import LENS_PARAMETERS, Lens
from mocap.rotations import cross, matrix_from_rodrigues

POSE = 6  # A camera's parameters: a shift and a turn in its own frame, then its lens's.
CAMERA_PARAMETERS = POSE + LENS_PARAMETERS
SHAPES = 2  # A board's bow along x, and along y.

_MAX_STEPS = 60
_SETTLED = 1e-4  # Of the cost.


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each sighting, sorted by camera and then by body.

    on_body_m: (row, 3), the point in its body's frame. lift: (row, SHAPES), how each shape raises its z.
    trust: (row,), what its residual is multiplied by: below 1 for a kind of sighting that is noisier than the rest.
    """

    camera: np.ndarray
    body: np.ndarray
    pixels: np.ndarray
    on_body_m: np.ndarray
    lift: np.ndarray
    trust: np.ndarray

    @classmethod
    def of_points(cls, camera: np.ndarray, point: np.ndarray, pixels: np.ndarray) -> "Observations":
        return cls(
            camera, point, pixels, np.zeros((len(point), 3)), np.zeros((len(point), SHAPES)), np.ones(len(point))
        )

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
class Model:
    """rotations, translations_m: each camera_from_world. body_rotations, positions_m: each world_from_body."""

    lenses: tuple[Lens, ...]
    rotations: np.ndarray
    translations_m: np.ndarray
    body_rotations: np.ndarray
    positions_m: np.ndarray
    shape_m: np.ndarray = field(default_factory=lambda: np.zeros(SHAPES))

    @classmethod
    def of_points(
        cls, lenses: tuple[Lens, ...], rotations: np.ndarray, translations_m: np.ndarray, points_m: np.ndarray
    ) -> "Model":
        return cls(lenses, rotations, translations_m, np.broadcast_to(np.eye(3), (len(points_m), 3, 3)), points_m)

    @property
    def centres_m(self) -> np.ndarray:
        return -(self.rotations.mT @ self.translations_m[..., None])[..., 0]

    def points_m(self, seen: Observations) -> np.ndarray:
        """(row, 3) in the world."""
        on_body_m = seen.on_body_m + (seen.lift @ self.shape_m)[:, None] * [0, 0, 1]
        return np.einsum("nij,nj->ni", self.body_rotations[seen.body], on_body_m) + self.positions_m[seen.body]

    @classmethod
    def of_rig(cls, rig: Rig, points_m: np.ndarray) -> "Model":
        rotations, translations_m = np.array([c.rotation for c in rig]), np.array([c.translation_m for c in rig])
        return cls.of_points(tuple(camera.lens for camera in rig), rotations, translations_m, points_m)

    def rig(self, names: Sequence[str]) -> Rig:
        return Rig(tuple(map(Camera, names, self.lenses, self.rotations, self.translations_m)))

    def scaled(self, factor: float) -> "Model":
        """For a model of points."""
        return replace(self, translations_m=self.translations_m * factor, positions_m=self.positions_m * factor)

    def moved(self, rotation: np.ndarray, translation_m: np.ndarray) -> "Model":
        """In another world, given new_from_world."""
        rotations = self.rotations @ rotation.T
        return replace(
            self,
            rotations=rotations,
            translations_m=self.translations_m - rotations @ translation_m,
            body_rotations=rotation @ self.body_rotations,
            positions_m=self.positions_m @ rotation.T + translation_m,
        )


@dataclass(frozen=True, eq=False)
class Freedom:
    """What may change. Masks: poses (camera,), lenses (camera, 13), bodies (body,), shapes (SHAPES,).

    Bodies turn if they are `rigid`. A lens parameter pays `stiffness` px² for each squared unit from `anchors`.
    """

    poses: np.ndarray
    lenses: np.ndarray
    bodies: np.ndarray
    rigid: bool = False
    shapes: np.ndarray = field(default_factory=lambda: np.zeros(SHAPES, bool))
    stiffness: np.ndarray | float = 0.0
    anchors: np.ndarray | float = 0.0

    @classmethod
    def of_poses(cls, poses: np.ndarray, bodies: np.ndarray, rigid: bool = False) -> "Freedom":
        return cls(poses, np.zeros((len(poses), LENS_PARAMETERS), bool), bodies, rigid)

    @cached_property
    def mask(self) -> np.ndarray:
        """Over all cameras' parameters in turn, then the shapes."""
        return np.concatenate(
            [np.column_stack([np.repeat(self.poses[:, None], POSE, 1), self.lenses]).ravel(), self.shapes]
        )

    def columns(self, camera: int) -> np.ndarray:
        """The places in `mask` of a row of Linearised.by_camera."""
        return np.r_[
            camera * CAMERA_PARAMETERS : (camera + 1) * CAMERA_PARAMETERS, len(self.mask) - SHAPES : len(self.mask)
        ]

    def count(self) -> int:
        return int(self.mask.sum() + self.bodies.sum() * (6 if self.rigid else 3))


@dataclass(frozen=True, eq=False)
class Linearised:
    """Projected minus seen (row, 2), and its derivatives by a shift and turn of the body, and by camera and shapes."""

    residuals_px: np.ndarray
    by_body: np.ndarray
    by_camera: np.ndarray

    @cached_property
    def misses_px(self) -> np.ndarray:
        return np.hypot(*self.residuals_px.T)


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    seen: Observations
    freedom: Freedom
    linearised: Linearised
    cost_px2: float

    @property
    def misses_px(self) -> np.ndarray:
        return self.linearised.misses_px

    @property
    def redundancy(self) -> int:
        return max(2 * len(self.seen) - self.freedom.count(), 0)

    @property
    def variance_px2(self) -> float:
        """Of a sighting, along each axis."""
        return float(np.sum(self.misses_px**2) / max(self.redundancy, 1))

    @property
    def sigma_px(self) -> float:
        """As the root of `variance_px2`, but from the median, so that outliers do not count."""
        return median(self.misses_px) / np.sqrt(np.log(2) * max(self.redundancy, 1) / len(self.seen))

    def with_model(self, model: Model) -> "Fit":
        """The same fit in another world, or at another scale."""
        return replace(self, model=model, linearised=linearise(model, self.seen))

    def information(self, freedom: Freedom | None = None) -> np.ndarray:
        """The normal matrix of the free camera parameters and shapes, for a variance of 1 px²."""
        system = _System(self.model, self.seen, freedom or self.freedom, self.linearised, np.ones(len(self.seen)))
        return system.reduced(0.0)[0]


def linearise(model: Model, seen: Observations) -> Linearised:
    points_m = model.points_m(seen)
    residuals_px, by_body = np.empty((len(seen), 2)), np.empty((len(seen), 2, 6))
    by_camera = np.empty((len(seen), 2, CAMERA_PARAMETERS + SHAPES))
    for camera, rows in enumerate(seen.by_camera(len(model.lenses))):
        in_camera_m = points_m[rows] @ model.rotations[camera].T + model.translations_m[camera]
        pixels, by_point, by_camera[rows, :, POSE:CAMERA_PARAMETERS] = model.lenses[camera].linearise(in_camera_m)
        residuals_px[rows] = pixels - seen.pixels[rows]
        by_camera[rows, :, :3], by_camera[rows, :, 3:POSE] = by_point, cross(in_camera_m[:, None], by_point)
        by_body[rows, :, :3] = (by_point.reshape(-1, 3) @ model.rotations[camera]).reshape(-1, 2, 3)
    by_body[..., 3:] = cross((points_m - model.positions_m[seen.body])[:, None], by_body[..., :3])
    by_lift = np.einsum("nij,nj->ni", by_body[..., :3], model.body_rotations[seen.body, :, 2])
    by_camera[..., CAMERA_PARAMETERS:] = by_lift[..., None] * seen.lift[:, None]
    if (seen.trust != 1).any():
        trust = seen.trust[:, None, None]
        return Linearised(residuals_px * trust[:, 0], by_body * trust, by_camera * trust)
    return Linearised(residuals_px, by_body, by_camera)


def adjust(model: Model, seen: Observations, freedom: Freedom, robust_px: float | None = None) -> Fit:
    """Least squares, or with `robust_px` a Cauchy loss of that scale."""

    def evaluate(candidate: Model) -> Fit:
        linearised = linearise(candidate, seen)
        squares = linearised.misses_px**2
        losses = robust_px**2 * np.log1p(squares / robust_px**2) if robust_px else squares
        strain = np.sum(freedom.stiffness * _strayed(candidate, freedom) ** 2)
        return Fit(candidate, seen, freedom, linearised, float(losses.sum() + strain))

    fit, damping = evaluate(model), 1e-5
    settled = _SETTLED * (10 if robust_px else 1)  # A robust fit only has to show the outliers.
    for _ in range(_MAX_STEPS):
        weights = 1 / (1 + (fit.misses_px / robust_px) ** 2) if robust_px else np.ones(len(seen))
        system = _System(fit.model, seen, freedom, fit.linearised, weights)
        while damping < 1e6:
            try:
                trial = evaluate(system.step(damping))
                if trial.cost_px2 <= fit.cost_px2:
                    break
            except InputError:  # The step made a focal length negative.
                pass
            damping *= 10
        else:
            break
        gain, fit, damping = fit.cost_px2 - trial.cost_px2, trial, max(damping / 20, 1e-12)
        if gain <= settled * fit.cost_px2 + 1e-14 * len(seen) and damping < 1e-4:
            break
    return fit


def _strayed(model: Model, freedom: Freedom) -> np.ndarray:
    return freedom.lenses * (np.array([lens.parameters for lens in model.lenses]) - freedom.anchors)


class _System:
    """The normal equations at one model."""

    def __init__(
        self, model: Model, seen: Observations, freedom: Freedom, linearised: Linearised, weights: np.ndarray
    ) -> None:
        self.model, self.freedom = model, freedom
        size, moves = int(freedom.mask.sum()), 6 if freedom.rigid else 3
        places = np.cumsum(freedom.mask) - 1
        # Each has the gradient as its last column.
        self.cameras = np.zeros((size + 1, size + 1))
        self.bodies = np.zeros((len(freedom.bodies), moves, moves))
        self.links = np.zeros((len(freedom.bodies), moves, size + 1))
        roots = np.sqrt(weights)[:, None, None]
        for camera, rows in enumerate(seen.by_camera(len(model.lenses))):
            columns = freedom.columns(camera)
            free = freedom.mask[columns]
            at = np.append(places[columns[free]], size)
            parts = (
                linearised.by_body[rows, :, :moves],
                linearised.by_camera[rows][..., free],
                linearised.residuals_px[rows, :, None],
            )
            jacobian = np.concatenate(parts, -1) * roots[rows]
            own = jacobian.reshape(-1, jacobian.shape[-1])[:, moves:]
            self.cameras[at[:, None], at] += own.T @ own
            starts = run_starts(seen.body[rows])
            products = jacobian[..., :moves].mT @ jacobian
            if len(starts) < len(products):
                products = np.add.reduceat(products, starts)
            bodies = seen.body[rows][starts]
            self.bodies[bodies] += products[..., :moves]
            self.links[bodies[:, None], :, at] += products[..., moves:].mT
        self.links[~freedom.bodies] = 0
        stiffness = np.zeros((len(model.lenses), CAMERA_PARAMETERS))
        strayed = stiffness.copy()
        stiffness[:, POSE:], strayed[:, POSE:] = freedom.stiffness, _strayed(model, freedom)
        stiff, off = (np.append(each, np.zeros(SHAPES))[freedom.mask] for each in (stiffness, strayed))
        self.cameras[np.arange(size), np.arange(size)] += stiff
        self.cameras[:size, size] += stiff * off

    def reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cameras' matrix and gradient without the bodies, and how each body follows them."""
        follows = np.linalg.inv(_damped(self.bodies, damping)) @ self.links
        width = len(self.cameras)
        reduced = _damped(self.cameras, damping) - self.links.reshape(-1, width).T @ follows.reshape(-1, width)
        return reduced[:-1, :-1], reduced[:-1, -1], follows

    def step(self, damping: float) -> Model:
        matrix, gradient, follows = self.reduced(damping)
        free_step = -np.linalg.solve(matrix, gradient)
        body_steps = -follows @ np.append(free_step, 1.0)
        step = np.zeros(len(self.freedom.mask))
        step[self.freedom.mask] = free_step
        model, cameras = self.model, step[:-SHAPES].reshape(-1, CAMERA_PARAMETERS)
        turns = matrix_from_rodrigues(cameras[:, 3:POSE])
        return Model(
            tuple(
                lens.with_parameters(lens.parameters + change) if change.any() else lens
                for lens, change in zip(model.lenses, cameras[:, POSE:], strict=True)
            ),
            turns @ model.rotations,
            (turns @ model.translations_m[..., None])[..., 0] + cameras[:, :3],
            matrix_from_rodrigues(body_steps[:, 3:]) @ model.body_rotations
            if self.freedom.rigid
            else model.body_rotations,
            model.positions_m + body_steps[:, :3],
            model.shape_m + step[-SHAPES:],
        )


def _damped(matrices: np.ndarray, damping: float) -> np.ndarray:
    """Marquardt's scaling, and a trifle that keeps an unseen body or parameter where it is."""
    identity = np.eye(matrices.shape[-1])
    return matrices * (1 + (damping + 1e-13) * identity) + 1e-12 * identity
