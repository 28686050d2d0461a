"""Which skeleton a scene's 2D poses have."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mocap.errors import InputError, located
from mocap.formats.scene.skeleton_toml import built_in_with, skeleton_of
from mocap.load.body_shape import AP10K_REST_M, bone_stretch, shape_correlation
from mocap.model.anatomy import rest_pose_m
from mocap.model.detections import CONFIDENT, Detections, Poses2D
from mocap.model.skeleton import Skeleton, joint_name

_SAMPLE = 40  # Poses of each camera.
_CLEAR_LEAD = 0.2  # In shape correlation, by which one skeleton overrules another.
_PROVING_CORRELATION = 0.85  # Proves a joint order. Real people have over 0.9, simulated animals up to 0.83.
_STRETCHED = 1.45  # Bone stretch that rules one out. Real people have up to 1.3, and a dog as coco17 over 3.
_STRETCH_WEIGHT = 0.3  # Of log stretch against correlation, in choosing between skeletons that both fit.
_NAME_IT = 'Name the skeleton in scene.toml, as skeleton = "body25" or skeleton = "my_skeleton.toml".'


def settle_skeleton(
    found: Mapping[Path, Poses2D], stated: Skeleton | None, folder: Path
) -> tuple[Skeleton, dict[Path, Detections]]:
    """The scene's skeleton, and each file's detections with their joints in its order."""
    non_empty = {path: poses for path, poses in found.items() if len(poses.detections)}
    if not non_empty:
        raise InputError(f"{folder}: the 2D poses hold nobody. Check the videos, and run the detector again.")
    for path, poses in non_empty.items():
        if poses.joints and len(poses.joints) != poses.detections.keypoints.shape[1]:
            raise InputError(
                f"{path}: names {len(poses.joints)} joints but holds another number. Run the detector again."
            )
    named = next((path for path, poses in non_empty.items() if poses.joints), None)
    if named and not stated:
        with located(named):
            stated = skeleton_of(found[named].joints, found[named].bones)
    unnamed = {path: poses.detections for path, poses in non_empty.items() if not poses.joints}
    skeleton = _by_content(unnamed, stated) if unnamed else stated
    assert skeleton is not None
    return skeleton, {path: _ordered(path, poses, skeleton) for path, poses in found.items()}


def _by_content(detections: Mapping[Path, Detections], stated: Skeleton | None) -> Skeleton:
    """For files that do not name their joints: by their number, and where that is not enough, their shape."""
    counts = {path: each.keypoints.shape[1] for path, each in detections.items()}
    first = next(iter(counts))
    expected, source = (len(stated), f"skeleton {stated.name}") if stated else (counts[first], str(first))
    for path, count in counts.items():
        if count != expected:
            raise InputError(
                f"{path}: has {count} keypoints a person, but {source} has {expected}. "
                "Use one model for all cameras, and name its skeleton or none."
            )
    candidates = built_in_with(expected)
    if stated and stated not in candidates:
        return stated
    if not candidates:
        raise InputError(f"{first}: has {expected} keypoints a person, like no built-in skeleton. {_NAME_IT}")
    samples = {path: _confident_px(each) for path, each in detections.items()}
    skeleton = stated or _best_fitting(candidates, np.concatenate(list(samples.values())), first)
    for rival in (candidate for candidate in candidates if candidate != skeleton):
        for path, sample in samples.items():
            if _overrules(rest_pose_m(rival), shape_correlation(rest_pose_m(skeleton), sample), sample):
                raise InputError(
                    f"{path}: its keypoints are in the order of {rival.name}, not {skeleton.name}. "
                    "Use one model for all cameras, and name its skeleton or none."
                )
    return skeleton


def _confident_px(detections: Detections) -> np.ndarray:
    sample = detections.sample(_SAMPLE)
    return np.where(sample[..., 2:] > CONFIDENT * detections.top_score, sample[..., :2], np.nan)


def _overrules(rival_m: np.ndarray, correlation: float, poses_px: np.ndarray) -> bool:
    """Whether the poses correlate clearly better than `correlation` with this rest pose."""
    to_beat = correlation + _CLEAR_LEAD
    return to_beat < 1 and shape_correlation(rival_m, poses_px) > max(to_beat, _PROVING_CORRELATION)


def _best_fitting(candidates: Sequence[Skeleton], poses_px: np.ndarray, path: Path) -> Skeleton:
    """The candidate whose shape fits the poses. The number of joints alone is no evidence."""
    correlation = np.array([shape_correlation(rest_pose_m(each), poses_px) for each in candidates])
    stretched = np.array([bone_stretch(each, poses_px) for each in candidates])
    count, names = len(candidates[0]), " or ".join(each.name for each in candidates)
    # Part of an animal has the bones of a folded person, so its usual layout is ruled out by name.
    if count == len(AP10K_REST_M) and _overrules(AP10K_REST_M, correlation.max(), poses_px):
        raise InputError(f"{path}: its {count} keypoints look like an animal's (AP-10K), not like {names}. {_NAME_IT}")
    plausible = (correlation > _PROVING_CORRELATION) | (stretched < _STRETCHED)
    fits = np.where(plausible, correlation - _STRETCH_WEIGHT * np.log(stretched), np.nan)
    if not np.isnan(fits).all():
        return candidates[int(np.nanargmax(fits))]
    if np.isnan(correlation + stretched).all():
        raise InputError(f"{path}: too few of its {count} keypoints are seen to tell if they are {names}. {_NAME_IT}")
    raise InputError(f"{path}: its {count} keypoints are not in the order of {names}, or not a human's. {_NAME_IT}")


def _ordered(path: Path, poses: Poses2D, skeleton: Skeleton) -> Detections:
    names, detections = tuple(map(joint_name, poses.joints)), poses.detections
    if not names or names == skeleton.joints or not len(detections):
        return detections
    if absent := [joint for joint in skeleton.joints if joint not in names]:
        raise InputError(
            f"{path}: has no joint {absent[0]!r}; it has {', '.join(names)}. "
            "Use one model for all cameras, and a skeleton with its joint names."
        )
    return detections.with_joints(np.array([names.index(joint) for joint in skeleton.joints]))
