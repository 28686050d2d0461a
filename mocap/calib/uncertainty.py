"""A calibration's uncertainty in millimetres: of each camera's pose, and of points across the room.

First-order covariance propagation, from the residuals' variance to the parameters and on to triangulated points.
It covers random errors, not a wrong board size, a lens model that is too simple, or cameras out of sync.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mocap.calib.bundle import BOW_TERMS, CAMERA_PARAMETERS, POSE, BundleFit, BundleModel, Observations, linearise
from mocap.util.arrays import median, spread

_CELLS = 28  # Along each side of the maps.
_GAUGE_POINTS = 60  # Observed points on which the motion of the whole world is estimated.


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """RMS errors. The maps are (y, x) over the cells at `xs_m`, `ys_m`, `z_m`; NaN where under two cameras see.

    map_mm: what the calibration adds to a triangulated point. map_mm_per_px: what a pixel of keypoint noise adds.
    typical_mm: the median of map_mm where most cameras see.
    """

    centres_mm: np.ndarray
    turns_deg: np.ndarray
    xs_m: np.ndarray
    ys_m: np.ndarray
    z_m: float
    map_mm: np.ndarray
    map_mm_per_px: np.ndarray
    typical_mm: float

    def __repr__(self) -> str:
        return f"<Uncertainty: points {self.typical_mm:.1f} mm, camera positions up to {self.centres_mm.max():.1f} mm>"


def assess(
    fit: BundleFit,
    variance_px2: float,
    covariances: Sequence[np.ndarray | None],
    z_m: float | None,
    scaled: bool = True,
) -> Uncertainty:
    """`covariances` are those of lenses that the fit held. The map is at height `z_m`, or the points' mean.

    Where no fixed point ties the world down, the gauge freedom is projected out: rigid motion of everything, and
    scale too unless the observations are `scaled`.
    """
    model, points_m = fit.model, fit.model.points_m(fit.seen)
    modes = _covariance_root(fit, variance_px2, covariances, scaled)
    cameras = modes[:-BOW_TERMS].reshape(len(model.lenses), CAMERA_PARAMETERS, -1)
    shifts, turns = -model.rotations.mT @ cameras[:, :3], -model.rotations.mT @ cameras[:, 3:POSE]

    z_m = float(points_m[:, 2].mean()) if z_m is None else z_m
    everything_m = np.concatenate([model.centres_m, np.quantile(points_m, [0.02, 0.98], 0)])
    middle_m, half_m = (everything_m.max(0) + everything_m.min(0)) / 2, 0.6 * np.ptp(everything_m[:, :2], axis=0).max()
    xs_m, ys_m = (middle_m[axis] + np.linspace(-half_m, half_m, _CELLS) for axis in (0, 1))
    grid_m = np.stack(np.broadcast_arrays(xs_m, ys_m[:, None], z_m), -1).reshape(-1, 3)
    probes_m = np.concatenate([grid_m, points_m[spread(len(points_m), _GAUGE_POINTS)]])
    moves, noise_m, camera_counts = _triangulation_errors(model, probes_m, cameras)

    anchors = len(grid_m) + np.flatnonzero(camera_counts[len(grid_m) :] > 1)
    if fit.free.bodies[fit.seen.body].all() and len(anchors) > 2:
        gauge = 6 if scaled else 7
        motions = _similarity_jacobian(probes_m)[..., :gauge]
        common = np.linalg.lstsq(motions[anchors].reshape(-1, gauge), moves[anchors].reshape(3 * len(anchors), -1))[0]
        moves = moves - motions @ common
        shifts = shifts - _similarity_jacobian(model.centres_m)[..., :gauge] @ common
        turns = turns - common[3:6]

    errors_mm = np.where(camera_counts > 1, 1000 * np.array([_rms(moves), noise_m]), np.nan)
    map_mm, map_mm_per_px = errors_mm[:, : len(grid_m)].reshape(2, _CELLS, _CELLS)
    well_seen = camera_counts[: len(grid_m)] >= max(2, 0.6 * camera_counts.max())
    typical_mm = median(map_mm.ravel()[well_seen] if well_seen.any() else errors_mm[0])
    return Uncertainty(1000 * _rms(shifts), np.degrees(_rms(turns)), xs_m, ys_m, z_m, map_mm, map_mm_per_px, typical_mm)


def _covariance_root(
    fit: BundleFit, variance_px2: float, covariances: Sequence[np.ndarray | None], scaled: bool
) -> np.ndarray:
    """(parameter, mode): a square root of the covariance of all cameras' parameters."""
    free = fit.free
    held = {c: each for c, each in enumerate(covariances) if each is not None and not free.lenses[c].any()}
    lenses = free.lenses.copy()
    lenses[list(held)] = True
    wide = replace(free, lenses=lenses)
    information = np.zeros((len(wide.mask), len(wide.mask)))
    information[np.ix_(wide.mask, wide.mask)] = fit.information(wide)
    moving = information[np.ix_(free.mask, free.mask)]
    if not scaled:  # The rig's scale about its fixed camera is unobservable, so fix that gauge.
        model, growth = fit.model, np.zeros(len(free.mask))
        fixed_m = model.centres_m[free.poses.argmin()]
        growth[:-BOW_TERMS].reshape(-1, CAMERA_PARAMETERS)[:, :3] = model.rotations @ fixed_m + model.translations_m
        moving = moving + np.outer(growth[free.mask], growth[free.mask]) * np.trace(moving) / (growth @ growth)
    inverse = np.linalg.inv(moving)
    own = np.zeros((len(wide.mask), len(inverse)))
    own[free.mask] = _matrix_root(inverse * variance_px2)
    modes = [own]
    for camera, covariance in held.items():  # An error in a held lens moves the poses that were fitted with it.
        lens = np.zeros((len(wide.mask), len(covariance)))
        lens[free.columns(camera)[POSE:CAMERA_PARAMETERS]] = _matrix_root(covariance)
        lens[free.mask] = -inverse @ information[free.mask] @ lens
        modes.append(lens)
    return np.concatenate(modes, 1)


def _matrix_root(covariance: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.abs(np.diag(covariance))) + 1e-150
    values, vectors = np.linalg.eigh(covariance / scales / scales[:, None])
    return scales[:, None] * vectors * np.sqrt(np.abs(values))


def _triangulation_errors(
    model: BundleModel, points_m: np.ndarray, cameras: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's move (point, 3, mode), its RMS error for a pixel of noise, and how many cameras see it."""
    cameras_from_world = zip(model.lenses, model.rotations, model.translations_m, strict=True)
    pixels = np.array([lens.project(points_m @ r.T + t) for lens, r, t in cameras_from_world])
    visible = np.array([lens.contains(each) for lens, each in zip(model.lenses, pixels, strict=True)])
    camera_of, point_of = np.nonzero(visible)
    seen = Observations.of_points(camera_of, point_of, pixels[visible])
    linearised = linearise(BundleModel.of_points(model.lenses, model.rotations, model.translations_m, points_m), seen)
    normal = np.tile(1e-6 * np.eye(3), (len(points_m), 1, 1))
    right_side = np.zeros((len(points_m), 3, cameras.shape[-1]))
    for camera, rows in enumerate(seen.by_camera(len(cameras))):
        by_point = linearised.by_body[rows, :, :3]
        normal[point_of[rows]] += by_point.mT @ by_point
        right_side[point_of[rows]] += by_point.mT @ linearised.by_camera[rows, :, :CAMERA_PARAMETERS] @ cameras[camera]
    inverse = np.linalg.inv(normal)
    return -inverse @ right_side, np.sqrt(np.trace(inverse, axis1=1, axis2=2)), visible.sum(0)


def _similarity_jacobian(points_m: np.ndarray) -> np.ndarray:
    """(point, 3, 7): how points move under a small translation, rotation and scaling of the world."""
    turned = np.cross(np.eye(3), points_m[:, None]).mT
    return np.concatenate([np.broadcast_to(np.eye(3), turned.shape), turned, points_m[..., None]], -1)


def _rms(modes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sum(modes**2, (1, 2)))
