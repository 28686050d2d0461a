"""What two cameras can tell of their relative pose: the turn of one that brings their rays together.

It minimises the Sampson error of the epipolar constraint (Hartley and Zisserman, Multiple View Geometry, 11.4.3) by
Gauss-Newton with Cauchy weights. Which of the two turned it cannot tell, so it serves as evidence, never as a repair.
"""

from dataclasses import dataclass, replace

import numpy as np

from mocap.calib.people.matching import GATE_M, Reference, Sample
from mocap.check.joint_fit import judged_instants
from mocap.model.corrections import Move
from mocap.model.scene import Scene
from mocap.util.arrays import median
from mocap.util.rotations import matrix_from_rodrigues

_GATES_M = (1.0, 0.3, 0.3, 2 * GATE_M, 2 * GATE_M)  # Detections are paired anew, as the rays come together.
_STEPS = 3  # Of Gauss-Newton, at each gate.
_SAMPLED = 200  # Detections.
_LEAST_KEYPOINTS = 200  # Seen by both cameras.
# The share of the epipolar error that an evident turn leaves. On sound pairs of Shelf, Panoptic or MVOR, 0.78 or more.
_REMAINING = 0.6
_REMAINING_IN_A_THIRD = 0.55  # Fewer frames are fitted more easily.
_REMAINING_SURELY = 0.5  # For the calibration to be refused.
_NOISE_M = 0.025  # About a detector's own error, on an adult.
_FAR_OFF_M = 0.1  # Half a forearm.


@dataclass(frozen=True, eq=False)
class Turn:
    """errors_rad: the median epipolar error without and with it.

    range_m, effect_m: how far away people are, and how far it moves them, as if they were adults.
    """

    camera: str
    move: Move
    errors_rad: tuple[float, float]
    range_m: float
    effect_m: float

    def is_evident(self, remaining: float) -> bool:
        """Whether it matters, and leaves no more than this share of the error."""
        return self.errors_rad[1] < remaining * self.errors_rad[0] and self.effect_m > _NOISE_M

    @property
    def explains_all(self) -> bool:
        return self.errors_rad[1] * self.range_m < _NOISE_M

    @property
    def is_grave(self) -> bool:
        return self.is_evident(_REMAINING_SURELY) and self.explains_all and self.effect_m > _FAR_OFF_M


def evident_turn(scene: Scene) -> Turn | None:
    """In the first third of the recording that shows one, or else in the whole."""
    instants = scene.shared_instants
    for part, remaining in [
        *((third, _REMAINING_IN_A_THIRD) for third in np.array_split(instants, 3)),
        (instants, _REMAINING),
    ]:
        turn = best_turn(scene, judged_instants(part)) if len(part) else None
        if turn and turn.is_evident(remaining):
            return turn
    return None


def best_turn(scene: Scene, instants: np.ndarray) -> Turn | None:
    """Of either camera of a scene that has two, from these instants. None if they share too few keypoints."""
    first, second = scene.rig.names
    turns = [_turn(scene, first, second, instants), _turn(scene, second, first, instants)]
    return min(filter(None, turns), key=lambda each: each.errors_rad[1], default=None)


def _turn(scene: Scene, name: str, other: str, instants: np.ndarray) -> Turn | None:
    first = int(scene.timeline.frames[instants[0]])
    camera = scene.rig_at(first)[name]
    reference = Reference.of_camera(scene, other, instants)
    rays = Sample.at(scene, name, instants).thinned(_SAMPLED).rays(camera)
    baseline_m = scene.rig_at(first)[other].centre_m - camera.centre_m
    if not baseline_m.any():  # While a swap is half made, two files have one camera.
        return None
    along = baseline_m / np.linalg.norm(baseline_m)
    turn = np.eye(3)
    for gate_m in _GATES_M:
        matched, rows = reference.one_each(replace(rays, directions=turn @ rays.directions), gate_m, 0.0)
        mine, theirs = rays.directions[matched].mT, reference.vectors[rows].mT
        both = np.isfinite(mine[..., 0] + theirs[..., 0])
        if both.sum() < _LEAST_KEYPOINTS:
            return None
        mine, theirs = mine[both], theirs[both]
        for _ in range(_STEPS):
            errors, jacobian = _sampson(mine @ turn.T, theirs, along)
            weighted = jacobian / (1 + (errors / (2 * median(np.abs(errors)) + 1e-9)) ** 2)[:, None]
            turn = matrix_from_rodrigues(-np.linalg.lstsq(weighted.T @ jacobian, weighted.T @ errors)[0]) @ turn
    before, after = (median(np.abs(_sampson(each, theirs, along)[0])) for each in (mine, mine @ turn.T))
    old_m, new_m = (_points_m(each, theirs, baseline_m) for each in (mine, mine @ turn.T))
    rotation = camera.rotation @ turn.T
    return Turn(
        name,
        Move(first, rotation, -rotation @ camera.centre_m),
        (before, after),
        median(np.linalg.norm(new_m, axis=1)) / scene.subject_scale,
        median(np.linalg.norm(new_m - old_m, axis=1)) / scene.subject_scale,
    )


def _sampson(mine: np.ndarray, theirs: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The angle by which unit rays (ray, 3) miss their epipolar plane, and its derivative by a turn of `mine`."""
    normals, own_normals = np.cross(theirs, along), np.cross(along, mine)
    scale2 = np.sum(normals**2 + own_normals**2, 1, keepdims=True) + 1e-12
    products = np.sum(mine * normals, 1, keepdims=True)
    by_ray = normals + products / scale2 * (mine @ along)[:, None] * along
    return (products / np.sqrt(scale2))[:, 0], np.cross(mine, by_ray) / np.sqrt(scale2)


def _points_m(mine: np.ndarray, theirs: np.ndarray, baseline_m: np.ndarray) -> np.ndarray:
    """Midpoint triangulation, from the first camera's centre."""
    cosines, onto_mine_m, onto_theirs_m = np.sum(mine * theirs, 1), mine @ baseline_m, theirs @ baseline_m
    sines2 = np.maximum(1 - cosines**2, 1e-9)
    own_m, their_m = (onto_mine_m - cosines * onto_theirs_m) / sines2, (cosines * onto_mine_m - onto_theirs_m) / sines2
    return (own_m[:, None] * mine + baseline_m + their_m[:, None] * theirs) / 2
