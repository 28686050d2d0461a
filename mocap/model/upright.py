"""Which way is up. Our worlds have z up, but another tool's may be a camera's or a board's frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mocap.errors import InputError
from mocap.model.anatomy import TRUNK, long_bones
from mocap.model.floor import PATCH_M, both_sides, feet_of, fit_floor, lowest_soles_m
from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton
from mocap.util.arrays import median, row_medians, spread
from mocap.util.rotations import matrix_from_rodrigues

Y_UP = [1, 2, 0]  # The axes of a world with z up, reordered. Exchanging only two would mirror the body.

_AXES = {
    f"{sign}{axis}": factor * np.eye(3)[index]
    for index, axis in enumerate("xyz")
    for sign, factor in (("", 1), ("+", 1), ("-", -1))
}
_LYING_M = -0.15, 0.9  # The heights of somebody on the floor or a bed.
_SAMPLED_POSES = 2000
_LEAST_POSES = 10  # Of people on their feet, to take a direction from them.
_STRAIGHT = 0.95  # Ankles to shoulders, as a share of shank, thigh and trunk together, of somebody on their feet.
_SCATTER_DEG = 10.0  # The median angle of people on their feet from their common direction, at most.
_RESTING = 0.2  # The share of poses that must have a foot on the floor.
_INLIER_QUANTILES = 0.1, 0.9  # Quantiles that leave out stray feet.
_FLAT_M = 0.1  # How much the height of soles on a floor varies, at most.
_FLATTER = 3.0  # Levelling must make the soles' heights vary this many times less.
_CROSSED_M = 2 * PATCH_M  # Feet must range this far up the slope to show it.
_ON_FLOOR_M = -0.25, 1.5  # The soles of somebody on a floor at 0, a treadmill or a platform.
_LEAST_TILT_DEG = 8.0  # Floors fitted to short real recordings in level worlds are off by up to 5.
_LEAN_DEG = 12.0  # A runner on a treadmill leans by 9 on average, and people who stand or walk by under 4.
_LYING_DEG = 45.0  # Nearer to level than to upright.


@dataclass(frozen=True, eq=False)
class Upright:
    """From the world to axes with z up: a rotation, then a shift in z. Unless `levelled`, it only permutes axes."""

    rotation: np.ndarray
    rise_m: float = 0.0
    levelled: bool = False
    notes: tuple[str, ...] = ()

    @property
    def matrix(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[2, 3] = self.rotation, self.rise_m
        return matrix

    @property
    def axis_name(self) -> str:
        """The world's axis that is nearest to up, as +Z."""
        return max((name for name in _AXES if len(name) == 2), key=lambda name: _AXES[name] @ self.rotation[2]).upper()

    def apply(self, points_m: np.ndarray, axes: Sequence[int] = (0, 1, 2)) -> np.ndarray:
        """To points (..., 3), whose new axes come in this order."""
        moved_m = points_m.reshape(-1, 3) @ self.rotation[list(axes)].T
        moved_m[:, axes.index(2)] += self.rise_m
        return moved_m.reshape(points_m.shape)


def find_upright(poses: Poses, up: str | None = None) -> Upright:
    """Levels a world that the people in it show to be tilted, unless its `up` is given.

    A slope alone may be a ramp, and a lean alone a posture. So either the floor that they cross and their bodies
    agree on the tilt, or they lean by more than people do, in a world whose zero cannot be the floor.
    """
    aligned = Upright(z_up_from_world(poses, up))
    skeleton = poses.skeleton
    points_m = aligned.apply(poses.points_m[spread(len(poses), _SAMPLED_POSES)])
    if up or (body := _body_direction(skeleton, points_m)) is None:
        return aligned
    size, feet_m = _size(skeleton, points_m), feet_of(skeleton, points_m)
    by_bodies = _rotation_to_z(body)
    slope_x, slope_y, _ = fit_floor(lowest_soles_m(skeleton, feet_m @ by_bodies.T, size))
    normal = np.array([-slope_x, -slope_y, 1]) @ by_bodies
    levelling = _rotation_to_z(normal)
    before_m, after_m = (lowest_soles_m(skeleton, each, size)[:, 2] for each in (feet_m, feet_m @ levelling.T))
    tilt_deg, lean_deg = _angle_deg(normal, _AXES["z"]), _angle_deg(body, _AXES["z"])
    resting_m = after_m[
        after_m < _quantiles(after_m, _INLIER_QUANTILES)[0] + _FLAT_M
    ]  # The others jump, or are on a box.
    if min(tilt_deg, lean_deg) < _LEAST_TILT_DEG or len(resting_m) < _RESTING * len(after_m):
        return aligned
    climb_m, unevenness_m = (np.ptp(_quantiles(each, _INLIER_QUANTILES)) for each in (before_m, after_m))
    crossed = climb_m > max(_FLAT_M, _CROSSED_M * np.sin(np.radians(tilt_deg)))
    floor_agrees = crossed and climb_m > _FLATTER * unevenness_m and _angle_deg(normal, body) < lean_deg / 2
    has_floor = _ON_FLOOR_M[0] < median(before_m) < _ON_FLOOR_M[1]
    if floor_agrees or (min(tilt_deg, lean_deg) > _LEAN_DEG and not has_floor):
        evidence = "the floor that people cross" if floor_agrees else "how people stand on one spot"
        note = (
            f"The world is tilted by {tilt_deg:.0f} degrees, judging by {evidence}. TRC, C3D and BVH are levelled, "
            f"with the floor at 0. `mocap export --up {aligned.axis_name.lower()}` keeps the world as it is."
        )
        return Upright(levelling @ aligned.rotation, -median(resting_m), True, (note,))
    if _LEAN_DEG < lean_deg < _LYING_DEG and not crossed:
        note = (
            f"People lean by {lean_deg:.0f} degrees, and stay too near one spot to show whether the world is tilted. "
            "It is left as it is."
        )
        return replace(aligned, notes=(note,))
    return aligned


def _body_direction(skeleton: Skeleton, points_m: np.ndarray) -> np.ndarray | None:
    """From ankles to shoulders of those who are stretched out, if they are enough and agree."""
    chain_m = np.stack([both_sides(skeleton, points_m, name) for name in ("ankle", "knee", "hip", "shoulder")]).mean(2)
    along_m = chain_m[-1] - chain_m[0]
    straight = np.linalg.norm(along_m, axis=-1) > _STRAIGHT * np.linalg.norm(np.diff(chain_m, axis=0), axis=-1).sum(0)
    if straight.sum() < _LEAST_POSES:
        return None
    direction = row_medians(along_m[straight].T)
    return direction if median(_angle_deg(along_m[straight], direction)) < _SCATTER_DEG else None


def _size(skeleton: Skeleton, points_m: np.ndarray) -> float:
    """The median ratio of bone lengths to the reference body's."""
    pairs, usual_m = long_bones(skeleton)
    return median(np.linalg.norm(points_m[:, pairs[:, 0]] - points_m[:, pairs[:, 1]], axis=-1) / usual_m)


def _rotation_to_z(direction: np.ndarray) -> np.ndarray:
    """The least rotation that takes a direction onto z."""
    axis = np.cross(direction, _AXES["z"])
    angle_rad = np.radians(_angle_deg(direction, _AXES["z"]))
    return matrix_from_rodrigues(axis / max(np.linalg.norm(axis), 1e-12) * angle_rad)


def _angle_deg(vectors: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(vectors, other), axis=-1), vectors @ other))


def _quantiles(values: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """np.quantile would import numpy.ma."""
    return np.sort(values)[[int(share * len(values)) for share in shares]]


def z_up_from_world(poses: Poses, up: str | None = None) -> np.ndarray:
    """The identity, unless another axis is given as `up`, or people's trunks point along one and they are not lying."""
    if up and up.lower() not in _AXES:
        raise InputError(f"{up!r} is no axis. Give --up like z or -y.")
    axis = _AXES[up.lower()] if up else _standing_axis(poses)
    sideways = np.roll(np.abs(axis), 1)
    return np.array([sideways, np.cross(axis, sideways), axis])


def _standing_axis(poses: Poses) -> np.ndarray:
    if not set(TRUNK) <= set(poses.skeleton.joints):
        return _AXES["z"]
    points_m = poses.points_m[spread(len(poses), 500)]
    trunks_m = points_m[:, poses.skeleton.index(TRUNK)].mT @ [0.5, 0.5, -0.5, -0.5]
    trunk_m, heights_m = row_medians(trunks_m.T), points_m[..., 2]
    axis = _AXES[max(_AXES, key=lambda name: _AXES[name] @ trunk_m)]
    low = (np.fmin.reduce(heights_m, 1) > _LYING_M[0]) & (np.fmax.reduce(heights_m, 1) < _LYING_M[1])
    lying = axis[2] == 0 and low.mean() > 0.7
    # Trunks that point all ways, as in gymnastics, say nothing.
    steady = median(trunks_m @ axis / np.linalg.norm(trunks_m, axis=1)) > 0.7
    return axis if steady and not lying else _AXES["z"]
