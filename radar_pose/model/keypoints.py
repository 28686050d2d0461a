"""The 14 keypoints of the Xpective thesis, from any human skeleton."""

from itertools import pairwise

from mocap import InputError, Poses, Skeleton
from mocap.learn.labels import map_joints

_SIDES = ("right", "left")
_ARM = ("shoulder", "elbow", "wrist")
_LEG = ("hip", "knee", "ankle")
_LIMBS = [[f"{side}_{joint}" for joint in limb] for limb in (_ARM, _LEG) for side in _SIDES]
SKELETON = Skeleton(
    "xpective14",
    ("head", "neck", *(joint for limb in _LIMBS for joint in limb)),
    (
        ("neck", "head"),
        ("right_hip", "left_hip"),
        *(("neck", f"{side}_{joint}") for side in _SIDES for joint in ("shoulder", "hip")),
        *((f"{side}_{a}", f"{side}_{b}") for side in _SIDES for a, b in (*pairwise(_ARM), *pairwise(_LEG))),
    ),
)
_HEADS = (("nose", "left_eye", "right_eye", "left_ear", "right_ear"), ("head",), ("head_top", "upper_neck"))


def thesis_keypoints(poses: Poses) -> Poses:
    """The head is the mean of the face's joints. Skeletons disagree on the neck, so it is the shoulders' midpoint."""
    known = poses.skeleton.joints
    if absent := [joint for joint in SKELETON.joints[2:] if joint not in known]:
        raise InputError(f"skeleton {poses.skeleton.name} has no {absent[0]}. Give poses of a human skeleton.")
    heads = [own for names in _HEADS if (own := [name for name in names if name in known])]
    sources = {joint: [[joint]] for joint in known} | {"head": heads[:1], "neck": [["left_shoulder", "right_shoulder"]]}
    return map_joints(poses, SKELETON, sources, partial=["head"])
