"""A 2D detector's faults, without images: bias, drifting noise, occlusion, swapped sides, misses, false positives."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtri

from mocap.model.anatomy import TRUNK, detector_bias_m
from mocap.model.camera import Camera, Rig
from mocap.model.detections import Detections
from mocap.model.poses import Poses

_SCORES = 0.1, 0.6, 0.75, 0.95
_MEDIAN_ERROR_M = 0.090, 0.055, 0.030, 0.016  # OpenPose's at the subject at those scores, on real recordings.
_TORSO_RADIUS_M = 0.2  # Of the cylinder that occludes others. Chosen.
_DRIFT_S = 0.5  # The correlation time of a keypoint's error. Chosen to resemble real detectors'.


@dataclass(frozen=True)
class DetectorFaults:
    """`noise` multiplies OpenPose's, and `bias` the error that all views share, in where a joint is put.

    The others are shares: of keypoints for outliers, else of people or frames.
    """

    noise: float = 1.0
    outliers: float = 0.02
    swaps: float = 0.02
    misses: float = 0.02
    ghosts: float = 0.03
    occlusion: bool = True
    bias: float = 1.0


TYPICAL = DetectorFaults()
FLAWLESS = DetectorFaults(0, 0, 0, 0, 0, False, 0)


def simulate_detections(
    truth: Poses, rig: Rig, faults: DetectorFaults = TYPICAL, seed: int = 0
) -> dict[str, Detections]:
    """What each camera would report. A camera's faults depend on its name and the seed alone."""
    truth = _biased(truth, faults.bias, np.random.default_rng(seed))
    return {
        camera.name: _detect(truth, camera, faults, np.random.default_rng([seed, zlib.crc32(camera.name.encode())]))
        for camera in rig
    }


def _biased(truth: Poses, bias: float, rng: np.random.Generator) -> Poses:
    """Each joint moved by an offset that turns with the shoulders, alike for everybody and mirrored between sides."""
    skeleton = truth.skeleton
    offsets_m = bias * detector_bias_m(skeleton)[:, None] * rng.standard_normal((len(skeleton), 3)) / np.sqrt(3)
    second = skeleton.mirrored < np.arange(len(skeleton))
    offsets_m[second] = offsets_m[skeleton.mirrored[second]] * [1, -1, 1]  # x is forward, y to the left and z up.
    headings = np.ones(len(truth), complex)
    if set(TRUNK[:2]) <= set(skeleton.joints):
        left_m = np.nan_to_num(truth.joint(TRUNK[0]) - truth.joint(TRUNK[1]))
        headings = np.exp(1j * np.arctan2(-left_m[:, 0], left_m[:, 1]))
    level_m = headings[:, None] * (offsets_m[:, 0] + 1j * offsets_m[:, 1])
    turned_m = np.stack(np.broadcast_arrays(level_m.real, level_m.imag, offsets_m[:, 2]), -1)
    return replace(truth, points_m=truth.points_m + turned_m)


def _detect(truth: Poses, camera: Camera, faults: DetectorFaults, rng: np.random.Generator) -> Detections:
    joints = len(truth.skeleton)
    step_s = np.ptp(truth.time_s) / max(np.ptp(truth.frame), 1)
    correlation = np.exp(-(step_s if step_s > 0 else 1 / 30) / _DRIFT_S)

    def drifting(*shape: int) -> np.ndarray:
        """(row, *shape): an AR(1) process of unit variance for each person."""
        values = rng.standard_normal((len(truth), *shape))
        for person in truth.people:
            fresh = values[truth.person == person]
            fresh[1:] *= np.sqrt(1 - correlation**2)
            values[truth.person == person] = lfilter([1], [1, -correlation], fresh, axis=0)
        return values

    pixels = camera.project(truth.points_m)
    px_per_m = camera.lens.focal_px / np.linalg.norm(truth.points_m - camera.centre_m, axis=-1)
    occluded = _occluded(truth, camera) if faults.occlusion else np.zeros(px_per_m.shape, bool)
    scores = expit(1.6 + 0.8 * drifting(joints) - 2.0 * occluded)
    sigma_m = faults.noise * np.interp(scores, _SCORES, _MEDIAN_ERROR_M) / np.sqrt(2 * np.log(2))
    errors_m = sigma_m[..., None] * (0.9 * drifting(joints, 2) + 0.44 * rng.standard_normal(pixels.shape))
    errors_m += (drifting(joints) < ndtri(faults.outliers))[..., None] * 0.25 * drifting(joints, 2)
    keypoints = np.dstack([pixels + errors_m * px_per_m[..., None], scores])
    keypoints[~camera.lens.contains(pixels) | (occluded & (drifting(joints) < 0))] = np.nan

    for limb in (("elbow", "wrist"), ("hip", "knee", "ankle", "toe", "heel")):
        swapped = (drifting(1) < ndtri(faults.swaps)) & [name.endswith(limb) for name in truth.skeleton.joints]
        keypoints = np.where(swapped[..., None], keypoints[:, truth.skeleton.mirrored], keypoints)

    found = (np.isfinite(keypoints[..., 0]).sum(1) >= min(4, joints)) & (rng.random(len(truth)) >= faults.misses)
    frame, keypoints = truth.frame[found], keypoints[found]
    ghost_frame, ghosts = _false_positives(truth, camera, keypoints, faults.ghosts, rng)
    frame, keypoints = np.r_[frame, ghost_frame], np.concatenate([keypoints, ghosts])
    order = rng.permutation(len(frame))
    return Detections.gather([(frame[order], keypoints[order])], truth.frame)


def _occluded(truth: Poses, camera: Camera) -> np.ndarray:
    """(row, joint): which joints lie behind somebody else, taken as an upright cylinder."""
    points_m = truth.points_m - camera.centre_m
    middle_m = np.nansum(points_m[..., :2], 1) / np.maximum(truth.present.sum(1), 1)[:, None]
    top_m = np.fmax.reduce(points_m[..., 2], 1)
    occluded = np.zeros(points_m.shape[:2], bool)
    for shift in range(1, len(truth)):
        rows = np.flatnonzero(truth.frame[shift:] == truth.frame[:-shift])
        if not len(rows):
            break
        for behind, before in ((rows, rows + shift), (rows + shift, rows)):
            ground_m = points_m[behind, :, :2]
            along = (ground_m * middle_m[before, None]).sum(-1) / (ground_m**2).sum(-1)
            close = np.linalg.norm(along[..., None] * ground_m - middle_m[before, None], axis=-1) < _TORSO_RADIUS_M
            occluded[behind] |= (
                close & (along > 0) & (along < 1) & (along * points_m[behind, :, 2] < top_m[before, None])
            )
    return occluded


def _false_positives(
    truth: Poses, camera: Camera, keypoints: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Parts of real poses, at random places and with lower scores."""
    frames = np.unique(truth.frame)
    frames = frames[(rng.random(len(frames)) < share) & (len(keypoints) > 0)]
    ghosts = keypoints[rng.integers(max(len(keypoints), 1), size=len(frames))]
    places_px = rng.random((len(frames), 1, 2)) * camera.lens.size_px
    ghosts[..., :2] += places_px - np.nanmean(ghosts[..., :2], 1, keepdims=True)
    ghosts[..., 2] *= 0.6
    ghosts[(rng.random(ghosts.shape[:2]) < 0.4) | ~camera.lens.contains(ghosts)] = np.nan
    return frames, ghosts
