"""ITOP's 15 joints under our names, the size of each one's box, and labels from other skeletons."""

import numpy as np

from mocap.errors import InputError
from mocap.learn.labels import map_joints
from mocap.model.anatomy import LIMBS
from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton

_SIDES = ("right", "left")


def _pairs(*joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints for side in _SIDES]


# ITOP's hands and feet are named wrists and ankles, as exports and radar labels expect.
SKELETON = Skeleton(
    "itop15",
    ("head", "neck", *_pairs("shoulder", "elbow", "wrist"), "torso", *_pairs("hip", "knee", "ankle")),
    (
        ("head", "neck"),
        ("neck", "torso"),
        *(("neck", joint) for joint in _pairs("shoulder")),
        *(("torso", joint) for joint in _pairs("hip")),
        *LIMBS,
    ),
)
# The side of each joint's box, from the depth paper's table.
BOX_PX = (35, 35, 25, 25, 25, 25, 30, 30, 15, 30, 30, 25, 25, 25, 25)
TORSO = SKELETON.joints.index("torso")
HIPS, KNEES, FEET = (SKELETON.index(_pairs(joint)) for joint in ("hip", "knee", "ankle"))

# What stands in for a joint that a pose lacks: the mean of the first of these sets that it has.
_STAND_INS = {
    "head": (_pairs("ear"), ["head_top", "upper_neck"], ["nose"]),
    "neck": (_pairs("shoulder"),),
    "torso": (_pairs("shoulder", "hip"), ["right_shoulder", "left_hip"], ["left_shoulder", "right_hip"]),
    **{ours: ([theirs],) for ours, theirs in zip(_pairs("wrist", "ankle"), _pairs("hand", "foot"), strict=True)},
}


def our_joints_m(poses: Poses) -> np.ndarray:
    """(row, 15, 3)."""
    known, sources = set(poses.skeleton.joints), {}
    for joint in SKELETON.joints:
        sources[joint] = [each for each in ([joint], *_STAND_INS.get(joint, ())) if known >= set(each)]
        if not sources[joint]:
            raise InputError(f"skeleton {poses.skeleton.name} has no {joint}. Give poses of a whole human body.")
    return map_joints(poses, SKELETON, sources).points_m
