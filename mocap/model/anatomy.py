"""A reference human body, to judge sizes and joint orders by, and to animate in simulations."""

import functools
import math
from itertools import combinations

import numpy as np

from mocap.model.skeleton import Skeleton

HEIGHT_M = 1.7
_OTHER_BONE_M = 1.0  # At most, where the reference body has no such bone.

# Standing, arms hanging; x forward, y to the person's left, z up.
_MIDDLE = {
    "nose": (0.10, 0, 1.56),
    "neck": (0, 0, 1.40),
    "upper_neck": (0, 0, 1.48),
    "head_top": (0, 0, 1.70),
    "mid_hip": (0, 0, 0.90),
}
_LEFT = {
    "eye": (0.08, 0.03, 1.60),
    "ear": (0, 0.075, 1.58),
    "shoulder": (0, 0.17, 1.40),
    "elbow": (0, 0.21, 1.12),
    "wrist": (0, 0.22, 0.87),
    "hip": (0, 0.10, 0.90),
    "knee": (0, 0.10, 0.49),
    "ankle": (0, 0.10, 0.08),
    "big_toe": (0.17, 0.08, 0.02),
    "small_toe": (0.14, 0.15, 0.02),
    "heel": (-0.05, 0.10, 0.03),
}
REST_POSE_M: dict[str, tuple[float, float, float]] = {
    **_MIDDLE,
    **{f"left_{joint}": point for joint, point in _LEFT.items()},
    **{f"right_{joint}": (x, -y, z) for joint, (x, y, z) in _LEFT.items()},
}


def _both_sides(*bones: tuple[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((f"{side}_{a}", f"{side}_{b}") for side in ("left", "right") for a, b in bones)


LIMBS = _both_sides(("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
TRUNK = ("left_shoulder", "right_shoulder", "left_hip", "right_hip")
_LONG_BONES = LIMBS + _both_sides(("shoulder", "hip"))


# A detector puts a joint where its training labels had it. Against markers, Needham et al. (Sci Rep 11:20673, 2021)
# found OpenPose, AlphaPose and DeepLabCut systematically off by 30 to 50 mm at hips and knees, and up to 15 at ankles.
_BIAS_M = {"hip": 0.035, "knee": 0.030, "ankle": 0.015}
_OTHER_BIAS_M = 0.020  # About what a well-trained detector's 3D error exceeds its views' disagreement by.

# Joints that keep their distances, beyond what skeletons draw as bones.
_RIGID_PARTS = (
    ("nose", "left_eye", "right_eye", "left_ear", "right_ear", "head_top"),
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
    *(tuple(f"{side}_{joint}" for joint in ("ankle", "heel", "big_toe", "small_toe")) for side in ("left", "right")),
)


@functools.cache
def rigid_pairs(skeleton: Skeleton) -> np.ndarray:
    """(pair, 2): the bones, and the other pairs of joints that a human body holds at one distance."""
    pairs = skeleton.pairs(
        [*skeleton.bones, *LIMBS, *(pair for part in _RIGID_PARTS for pair in combinations(part, 2))]
    )
    return np.array(sorted({(min(a, b), max(a, b)) for a, b in pairs.tolist() if a != b}), np.int64).reshape(-1, 2)


def rest_pose_m(skeleton: Skeleton) -> np.ndarray:
    """(joint, 3), NaN for joints that the reference body lacks."""
    return np.array([REST_POSE_M.get(joint, (np.nan,) * 3) for joint in skeleton.joints], float)


@functools.cache
def detector_bias_m(skeleton: Skeleton) -> np.ndarray:
    """(joint,): the RMS 3D error, on an adult, that all views share. No disagreement between cameras shows it."""
    return np.array([_BIAS_M.get(joint.rpartition("_")[2], _OTHER_BIAS_M) for joint in skeleton.joints])


def with_detector_bias(sigma_m: np.ndarray, skeleton: Skeleton, sizes: np.ndarray | float, scale: float) -> np.ndarray:
    """Error bars (row, joint) with the bias added in quadrature.

    `sizes` are each row's person's, over an adult of the subjects' `scale`; 0 or NaN where unknown.
    """
    return np.sqrt(sigma_m**2 + (scale * np.where(sizes > 0, sizes, 1.0)[..., None] * detector_bias_m(skeleton)) ** 2)


def least_joints(skeleton: Skeleton) -> int:
    """Fewer than this make no person."""
    return min(4, math.ceil(skeleton.body_joints / 3))


@functools.cache
def long_bones(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """The long rigid bones (bone, 2) and their reference lengths in metres. Empty if this is no human."""
    pairs = skeleton.pairs(_LONG_BONES)
    pairs = pairs if len(pairs) >= 4 else pairs[:0]
    rest_m = rest_pose_m(skeleton)
    return pairs, np.linalg.norm(rest_m[pairs[:, 0]] - rest_m[pairs[:, 1]], axis=-1)


@functools.cache
def reach_m(skeleton: Skeleton) -> np.ndarray:
    """(joint, joint): how far apart two joints can be along a tall adult's bones, with room for a detector's error."""
    rest_m = rest_pose_m(skeleton)
    if not len(long_bones(skeleton)[0]):
        return np.full((len(skeleton), len(skeleton)), np.inf)
    along_m = np.where(np.eye(len(skeleton)), 0.0, np.inf)
    a, b = skeleton.bone_pairs.T
    along_m[a, b] = along_m[b, a] = np.nan_to_num(np.linalg.norm(rest_m[a] - rest_m[b], axis=-1), nan=_OTHER_BONE_M)
    for via in range(len(skeleton)):  # Floyd-Warshall.
        along_m = np.minimum(along_m, along_m[:, via, None] + along_m[via])
    return np.minimum(1.25 * along_m + 0.15, 2.8)
