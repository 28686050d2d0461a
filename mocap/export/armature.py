"""A kinematic tree with fixed bone lengths, and its joint rotations by analytic inverse kinematics (swing, twist).

Vectors are (3, frame) and rotations (3, 3, frame), so that NumPy works along the long axis.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mocap.errors import InputError
from mocap.export.take import PersonTake
from mocap.model.anatomy import REST_POSE_M, TRUNK
from mocap.util.arrays import median, row_medians

Points = Mapping[str, np.ndarray]

_FACE = ("nose", "left_eye", "right_eye", "left_ear", "right_ear", "head_top")
_STRAIGHT = 0.35  # A hinge that bends by less than about this, in radians, says little of the twist above it.


@dataclass(frozen=True, eq=False)
class Bone:
    """`offset_m` (3,) is from the parent at rest. `rotations` are relative to the parent's, and None at a leaf."""

    name: str
    parent: str | None
    offset_m: np.ndarray
    rotations: np.ndarray | None

    def __getitem__(self, frames: slice) -> "Bone":
        return self if self.rotations is None else replace(self, rotations=self.rotations[..., frames])


def fit_armature(take: PersonTake) -> tuple[list[Bone], np.ndarray]:
    """For a take with z up: the bones, each after its parent, and the root's path, which is NaN where it is missing.

    A human rests upright with hanging arms, facing along x; anything else as in its first whole frame. Each bone
    aims at its child from where the bones above have put it, so that errors do not add up. While the child is
    missing, the bone keeps its angle to its parent.
    """
    paths_m = zip(take.skeleton.joints, take.points_m.transpose(1, 2, 0).copy(), strict=True)
    points = {name: each for name, each in paths_m if np.isfinite(each[0]).any()}
    human = _seen_together(points, *TRUNK)
    points = _with_spine(points) if human else points
    parents = _tree(take, points, human)
    if len(parents) < 2:
        raise InputError("BVH needs bones, and no two joints that were seen share one. Add bones to the skeleton.")
    known = {name: np.array(each)[:, None] for name, each in REST_POSE_M.items() if name in take.skeleton.joints}
    if human:
        rest = _with_spine(known)
    else:
        fullest = np.argmin(take.missing.sum(1))
        rest = {name: each[:, [fullest]] for name, each in points.items() if np.isfinite(each[0, fullest])}

    root = next(iter(parents))
    frames: dict[str | None, np.ndarray] = {None: np.broadcast_to(np.eye(3)[..., None], (3, 3, len(take)))}
    places = {root: points[root]}
    offsets_m = {root: np.zeros(3)}
    bones = []
    for name, parent in parents.items():
        children = [child for child, above in parents.items() if above == name]
        if not children:
            bones.append(Bone(name, parent, offsets_m[name], None))
            continue
        frames[name] = frame = _world_rotation(name, children, parents, places[name], frames[parent], points, rest)
        rotations = np.einsum("ijn,ikn->jkn", frames[parent], frame)
        if (unknown := np.isnan(rotations[0, 0])).any():
            rotations = _hold_last(rotations, unknown)
            frame[..., unknown] = np.einsum("ijn,jkn->ikn", frames[parent][..., unknown], rotations[..., unknown])
        bones.append(Bone(name, parent, offsets_m[name], rotations))
        for child in children:
            step_m = points[child] - points[name]
            if np.isnan(step_m[0]).all():  # Never seen together.
                step_m = points[child] - places[name]
            offset_m = np.nan_to_num(row_medians(np.einsum("ijn,in->jn", frame, step_m)))
            if len(children) == 1 and offset_m.any():
                offset_m *= median(_length(step_m)) / np.linalg.norm(offset_m)
            offsets_m[child] = offset_m
            places[child] = places[name] + np.einsum("ijn,j->in", frame, offset_m)
    return bones, points[root]


def _hold_last(rotations: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Zero-order hold: an unknown rotation is the last known one, or at the start the first."""
    if unknown.all():
        return np.broadcast_to(np.eye(3)[..., None], rotations.shape)
    return rotations[..., np.maximum.accumulate(np.where(unknown, np.argmin(unknown), np.arange(len(unknown))))]


def _seen_together(points: Points, *names: str) -> bool:
    return set(names) <= points.keys() and bool(np.isfinite(sum(points[name][0] for name in names)).any())


def _with_spine(points: Points) -> dict[str, np.ndarray]:
    """With joints of our own between the sides, for the trunk and head to turn on."""
    hips, chest = ((points[f"left_{name}"] + points[f"right_{name}"]) / 2 for name in ("hip", "shoulder"))
    added = {"Hips": hips, "Spine": hips + 0.2 * (chest - hips), "Chest": chest}
    if _seen_together(points, "left_ear", "right_ear", *TRUNK):
        head = (points["left_ear"] + points["right_ear"]) / 2
        added |= {"Neck": chest + 0.15 * (head - chest), "Head": head}
    return {**added, **points}


def _tree(take: PersonTake, points: Points, human: bool) -> dict[str, str | None]:
    """Each joint's parent. Parents come first, and joints that no bone reaches are left out."""
    bones = [(a, b) for a, b in take.skeleton.bones if _seen_together(points, a, b)]
    parents: dict[str, str | None] = {}
    if human:
        parents = {"Hips": None, "Spine": "Hips", "Chest": "Spine"}
        if "Head" in points:
            parents |= {"Neck": "Chest", "Head": "Neck"}
        parents |= {name: "Hips" for name in ("left_hip", "right_hip", "mid_hip") if name in points}
        parents |= {name: "Chest" for name in ("left_shoulder", "right_shoulder", "neck") if name in points}
        parents |= {name: "Head" for name in (*_FACE, "upper_neck") if name in points and "Head" in points}
    elif bones:
        ends = [end for bone in bones for end in bone]
        seen = {name: np.isfinite(points[name][0]).sum() for name in set(ends)}
        parents = {max(ends, key=lambda name: (seen[name], ends.count(name))): None}  # No file without the root.
    reached = list(parents)
    for name in reached:
        for child in (a if b == name else b for a, b in bones if name in (a, b)):
            if child not in parents:
                parents[child] = name
                reached.append(child)
    return parents


def _world_rotation(
    name: str,
    children: list[str],
    parents: Mapping[str, str | None],
    place: np.ndarray,
    above: np.ndarray,
    points: Points,
    rest: Points,
) -> np.ndarray:
    """The bone's rotation in the world: swung from its parent's onto one axis, then twisted towards a second."""
    across = {"Hips": "hip", "Chest": "shoulder", "Head": "ear"}.get(name)
    main = max(children, key=lambda child: np.nan_to_num(median(_length(points[child] - points[name]))))
    if across:
        start, end = f"right_{across}", f"left_{across}"
        aim = points[end] - points[start]
        others = [{"Hips": "Chest", "Chest": "Hips"}.get(name, "nose")]
    else:
        start = name
        end = main
        aim = points[main] - place
        others = [child for child in children if child != main]
    # A joint that the reference body lacks, such as a finger's, rests where it is at first.
    first = np.argmax(np.isfinite(aim[0]))
    rest_aim = _unit(rest[end] - rest[start] if {start, end} <= rest.keys() else above[..., first].T @ aim[:, [first]])
    frame = _swing(above, _apply(above, rest_aim), _unit(aim))
    below = [each for each, parent in parents.items() if parent == main]
    if others := [each for each in others if each in rest and each in points and name in rest]:
        other = max(others, key=lambda each: float(_length(_cross(rest_aim, rest[each] - rest[name]))[0]))
        rest_side = _cross(rest_aim, rest[other] - rest[name])
        side = 100 * _cross(_unit(aim), _unit(points[other] - points[name]))  # Outweighs the untwisted side below.
    elif below and main.endswith(("_elbow", "_knee")) and below[0] in REST_POSE_M:
        # Elbows bend forwards and knees backwards, about the body's y axis.
        rest_side = np.array([[0.0], [1.0 if main.endswith("_knee") else -1.0], [0.0]])
        side = _cross(_unit(aim), _unit(points[below[0]] - points[main]))
        side *= (_length(side) / _STRAIGHT) ** 2
    else:
        return frame
    rest_side = _unit(rest_side - rest_aim * np.sum(rest_side * rest_aim))
    now = _apply(frame, rest_side)
    side = _unit(np.nan_to_num(side) + _STRAIGHT * now)
    rest_axes = np.array([rest_aim, rest_side, _cross(rest_aim, rest_side)])[..., 0]
    return np.einsum("kin,kj->ijn", [_unit(aim), side, _cross(_unit(aim), side)], rest_axes)


def _swing(frame: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The frame after the smallest rotation from one direction to another, as two Householder reflections."""
    for normal in (_unit(start + end + 1e-9 * frame[:, 0]), end):
        frame = frame - 2 * normal[:, None] * np.einsum("in,ijn->jn", normal, frame)
    return frame


def _apply(frame: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.einsum("ijn,j->in", frame, vector[:, 0])


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.cross(a, b, axis=0)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("in,in->n", vectors, vectors))


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors + np.array([[1e-12], [2e-12], [3e-12]])  # Two joints at one place still give a direction.
    return vectors / _length(vectors)
