"""The thesis's 14 keypoints, from any human skeleton."""

from dataclasses import replace

import numpy as np

from mocap import InputError, Poses, Skeleton

_SIDES = ("right", "left")
SKELETON = Skeleton(
    "xpective14",
    (
        "head",
        "neck",
        *(f"{side}_{joint}" for side in _SIDES for joint in ("shoulder", "elbow", "wrist")),
        *(f"{side}_{joint}" for side in _SIDES for joint in ("hip", "knee", "ankle")),
    ),
    (
        ("neck", "head"),
        ("right_hip", "left_hip"),
        *(("neck", f"{side}_{joint}") for side in _SIDES for joint in ("shoulder", "hip")),
        *(
            (f"{side}_{a}", f"{side}_{b}")
            for side in _SIDES
            for a, b in (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
        ),
    ),
)

# What is averaged, in order of preference. Skeletons disagree on their own necks, so the shoulders come first.
_MEANS = {
    "head": (("nose", "left_eye", "right_eye", "left_ear", "right_ear"), ("head",), ("head_top", "upper_neck")),
    "neck": (("left_shoulder", "right_shoulder"),),
}


def thesis_keypoints(poses: Poses) -> Poses:
    """The head is the mean of those of nose, eyes and ears that are there; the neck lies between the shoulders."""
    known, shape = poses.skeleton.joints, (len(poses), len(SKELETON))
    if absent := [joint for joint in SKELETON.joints[2:] if joint not in known]:
        raise InputError(f"skeleton {poses.skeleton.name} has no {absent[0]}. Give poses of a human skeleton.")
    points_m, sigma_m = np.full((*shape, 3), np.nan), np.full(shape, np.nan)
    views, inferred = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    for index, joint in enumerate(SKELETON.joints):
        choices = ([name for name in names if name in known] for names in _MEANS.get(joint, [[joint]]))
        if not len(sources := poses.skeleton.index(next(filter(None, choices), []))):
            continue
        count = poses.present[:, sources].sum(1)
        count = np.where(count >= (2 if joint == "neck" else 1), count, np.nan)
        points_m[:, index] = np.nansum(poses.points_m[:, sources], 1) / count[:, None]
        sigma_m[:, index] = np.fmax.reduce(poses.sigma_m[:, sources], 1) + 0 * count
        views[:, index], inferred[:, index] = poses.views[:, sources].max(1), poses.inferred[:, sources].any(1)
    return replace(poses, skeleton=SKELETON, points_m=points_m, sigma_m=sigma_m, views=views, inferred=inferred)
