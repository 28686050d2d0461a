"""A camera's pose from people whom other cameras see: PnP with unknown correspondences.

As in ICP, matching and a robust pose fit alternate under a shrinking gate. That is local; `placed` adds RANSAC.
"""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from mocap.calib.people.matching import GATE_M, Reference, Sample
from mocap.calib.pnp import refine_pose
from mocap.model.camera import Camera
from mocap.util.arrays import median, spread
from mocap.util.rotations import matrix_from_rodrigues, rigid_fit

_WIDE_M = 0.3  # The first gate.
_HYPOTHESES = 80  # Those that are drawn,
_REFINED = 3  # and refined.
_SAMPLED = 250  # Detections.
_MAX_POINTS = 1200  # Joints in a pose fit.
_MIN_JOINTS = 6
_MIN_GAIN = 0.015  # The gain in agreement for which a camera is believed to have translated, not only rotated.


def turned_on_the_spot(camera: Camera, sample: Sample, reference: Reference) -> Camera:
    sample = sample.thinned(_SAMPLED)
    for gate_m in (_WIDE_M, _WIDE_M / 2, GATE_M):
        camera = _fit_rotation(camera, *reference.pairs(sample, sample.rays(camera), gate_m))
    return camera


def adjusted(camera: Camera, sample: Sample, reference: Reference) -> Camera:
    """The best pose near this one: turned on the spot, unless shifting it too is clearly better."""
    camera, sample = turned_on_the_spot(camera, sample, reference), sample.thinned(_SAMPLED)
    shifted = _fit_pose(camera, sample, reference, (_WIDE_M / 2, GATE_M))
    return shifted if _clearly_better(shifted, camera, sample, reference) else camera


def simplest(old: Camera, new: Camera, sample: Sample, reference: Reference) -> Camera:
    """The new pose adjusted, or the old one turned on the spot if that is nearly as good."""
    sample, new = sample.thinned(4 * _SAMPLED), adjusted(new, sample, reference)
    turned = _fit_rotation(old, *reference.pairs(sample, sample.rays(new)))
    return new if _clearly_better(new, turned, sample, reference) else turned


def _clearly_better(shifted: Camera, turned: Camera, sample: Sample, reference: Reference) -> bool:
    return reference.agreement(sample.rays(shifted)) > reference.agreement(sample.rays(turned)) + _MIN_GAIN


def placed(camera: Camera, sample: Sample, reference: Reference) -> Camera:
    """The best pose anywhere. Each RANSAC hypothesis takes one detection for one person, and solves SQPnP."""
    sample, rng = sample.thinned(_SAMPLED), np.random.default_rng(0)
    rays, (first, end) = camera.lens.unproject(sample.pixels), reference.spans(sample.times_s)
    chances = np.isfinite(rays[..., 0]).sum(1) ** 3.0 * (end > first)  # Whole bodies fix a pose best.
    rows: Iterable[int] = rng.choice(len(sample), _HYPOTHESES, p=chances / chances.sum()) if chances.any() else []
    guesses, min_size_m = [camera], _WIDE_M * reference.scene.subject_scale
    for row in rows:
        points_m = reference.vectors[rng.integers(first[row], end[row]), :, : rays.shape[1]].T
        both = np.isfinite(points_m[:, 0]) & (rays[row, :, 2] > 0.1)
        if both.sum() >= _MIN_JOINTS and np.ptp(points_m[both], axis=0).max() > min_size_m:
            ideal = rays[row, both, :2] / rays[row, both, 2:]
            try:
                found, turn, shift_m = cv2.solvePnP(points_m[both], ideal, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
            except cv2.error:  # SQPnP refuses rays that are nearly parallel, as through a long lens.
                continue
            if found and np.isfinite(turn + shift_m).all():
                guesses.append(replace(camera, rotation=matrix_from_rodrigues(turn.ravel()), translation_m=shift_m))
    few = sample.thinned(_SAMPLED // 3)
    guesses.sort(key=lambda each: -reference.agreement(few.rays(each), _WIDE_M))
    tried = (_fit_pose(each, few, reference, (_WIDE_M, _WIDE_M / 2)) for each in guesses[:_REFINED])
    best = max(tried, key=lambda each: reference.agreement(sample.rays(each)))
    return _fit_pose(best, sample, reference, (_WIDE_M / 2, GATE_M))


def _fit_rotation(camera: Camera, points_m: np.ndarray, pixels: np.ndarray) -> Camera:
    """About the camera's centre: Wahba's problem on the rays, with a Cauchy loss by IRLS."""
    towards, rays, rotation = points_m - camera.centre_m, camera.lens.unproject(pixels), camera.rotation
    known = np.isfinite(rays[:, 0])
    if known.sum() < _MIN_JOINTS:
        return camera
    towards, rays = towards[known] / np.linalg.norm(towards[known], axis=1, keepdims=True), rays[known]
    for _ in range(4):
        errors2 = np.sum((towards @ rotation.T - rays) ** 2, 1)
        weighted = towards / (1 + errors2 / (2 * median(errors2) + 1e-12))[:, None]
        rotation = rigid_fit(np.r_[weighted, -weighted], np.r_[rays, -rays])[0]  # Opposites keep the centre fixed.
    return replace(camera, rotation=rotation, translation_m=-rotation @ camera.centre_m)


def _fit_pose(camera: Camera, sample: Sample, reference: Reference, gates_m: tuple[float, ...]) -> Camera:
    for gate_m in gates_m:
        pairs = reference.pairs(sample, sample.rays(camera), gate_m)
        points_m, pixels = (each[spread(len(each), _MAX_POINTS)] for each in pairs)
        if len(points_m) >= 2 * _MIN_JOINTS:
            range_m = median(np.linalg.norm(points_m - camera.centre_m, axis=1)) / reference.scene.subject_scale
            robust_px = gate_m / 2 / range_m * camera.lens.focal_px
            pose = refine_pose(camera.lens, (camera.rotation, camera.translation_m), points_m, pixels, robust_px)
            camera = Camera(camera.name, camera.lens, *pose)
    return camera
