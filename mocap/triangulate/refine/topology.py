"""What the fit knows of a skeleton's shape, as arrays for its kernels."""

import functools
from typing import NamedTuple

import numpy as np

from mocap.model.anatomy import LIMBS, TRUNK, rest_pose_m, rigid_pairs
from mocap.model.skeleton import Skeleton


class Topology(NamedTuple):
    """Bones are the `rigid_pairs`. A pair is a left joint and its right counterpart; parents come before children."""

    depths: np.ndarray  # (joint,): the number of bones from the trunk.
    limbs_m: np.ndarray  # (bone,): an adult's length if it is an upper arm, forearm, thigh or shank, and else NaN.
    pairs: np.ndarray  # (pair, side): joints.
    parents: np.ndarray  # (pair, side): the joint that each hangs on, or -1,
    parent_bones: np.ndarray  # and the bone between them.
    landmarks: np.ndarray  # The nose and both hips, which tell the way that shoulders face; or none.


@functools.cache
def topology_of(skeleton: Skeleton) -> Topology:
    bones, mirrored = rigid_pairs(skeleton).tolist(), skeleton.mirrored.tolist()
    numbers = {ends: number for number, (a, b) in enumerate(bones) for ends in ((a, b), (b, a))}
    neighbours: list[list[int]] = [[] for _ in mirrored]
    for a, b in numbers:
        neighbours[a].append(b)
    trunk = [skeleton.joints.index(joint) for joint in TRUNK if joint in skeleton.joints]
    by_bones = sorted(range(len(mirrored)), key=lambda joint: -len(neighbours[joint]))
    depths = _depths(neighbours, trunk, by_bones)

    lefts = [each for each, twin in enumerate(mirrored) if twin != each and skeleton.joints[each].startswith("left")]
    lefts.sort(key=lambda joint: (depths[joint], joint not in trunk[:1]))
    parents, parent_bones = np.full((2, len(lefts), 2), -1)
    for pair, joint in enumerate(lefts):
        for parent in lefts[:pair]:
            sides = (joint, parent), (mirrored[joint], mirrored[parent])
            if all(ends in numbers for ends in sides):
                parents[pair], parent_bones[pair] = (parent, mirrored[parent]), [numbers[ends] for ends in sides]
                break
    limbs_m, rest_m = np.full(len(bones), np.nan), rest_pose_m(skeleton)
    for a, b in skeleton.pairs(LIMBS).tolist():
        limbs_m[numbers[a, b]] = np.linalg.norm(rest_m[a] - rest_m[b])
    pairs = np.array([(joint, mirrored[joint]) for joint in lefts], np.int64).reshape(-1, 2)
    faces = {*TRUNK, "nose"} <= set(skeleton.joints)
    landmarks = skeleton.index(["nose", *TRUNK[2:]] if faces else [])
    return Topology(np.array(depths), limbs_m, pairs, parents, parent_bones, landmarks)


def _depths(neighbours: list[list[int]], trunk: list[int], other_roots: list[int]) -> list[int]:
    """By breadth-first search from the trunk, and in each part that it does not reach from the first other root."""
    depths = [-1] * len(neighbours)
    for roots in (trunk, *([root] for root in other_roots)):
        level, depth = {root for root in roots if depths[root] < 0}, 0
        while level:
            for joint in level:
                depths[joint] = depth
            level, depth = {other for joint in level for other in neighbours[joint] if depths[other] < 0}, depth + 1
    return depths
