"""Accuracy without truth: the reprojection error in each camera of poses triangulated from the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mocap.errors import InputError
from mocap.evaluate.metrics import PAIRING_M
from mocap.model.detections import CONFIDENT
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.pipeline.reconstruction import Reconstruction
from mocap.util.arrays import finite_mean, median, pair_within


@dataclass(frozen=True)
class LeaveOneOutScore:
    """miss_px: the median error, over the keypoints that every compared method predicts.

    coverage: the share of all confident keypoints that this method predicts.
    """

    miss_px: float
    coverage: float


def leave_one_camera_out(scene: Scene, methods: Sequence[str]) -> dict[str, LeaveOneOutScore]:
    """Reconstruct without each camera in turn, and project into it."""
    if len(scene.rig) < 3:
        raise InputError(f"{scene.name}: leaving a camera out takes at least three cameras.")
    errors_px = np.array(
        [np.concatenate([m for name in scene.rig.names for m in _errors_px(scene, name, method)]) for method in methods]
    )
    predicted = np.isfinite(errors_px)
    return {
        method: LeaveOneOutScore(median(errors_px[index, predicted.all(0)]), float(predicted[index].mean()))
        for index, method in enumerate(methods)
    }


def _errors_px(scene: Scene, name: str, method: str) -> Iterator[np.ndarray]:
    """Frame by frame, the error at each of the camera's confident keypoints, or NaN."""
    poses = Poses.concatenate(list(Reconstruction(scene.select(n for n in scene.rig.names if n != name), method)))
    for chunk in scene.select([name]).chunks():
        camera = scene.rig_at(chunk.frames[0])[name]
        part = poses[poses.in_frame(chunk.frames[0]).start : poses.in_frame(chunk.frames[-1]).stop]
        pixels = camera.project(part.points_m)
        metres_per_px = np.linalg.norm(part.points_m - camera.centre_m, axis=-1) / camera.lens.focal_px
        for frame, keypoints in zip(chunk.frames, np.split(chunk.keypoints, chunk.starts[0, 1:-1]), strict=True):
            rows = part.in_frame(frame)
            confident = keypoints[..., 2] > CONFIDENT * scene.detections[name].top_score
            apart_px = np.linalg.norm(keypoints[:, None, :, :2] - pixels[rows], axis=-1)
            errors_px = np.full(confident.shape, np.nan)
            distances_m = finite_mean(apart_px * metres_per_px[rows])
            for seen, found in pair_within(distances_m, PAIRING_M * scene.subject_scale):
                errors_px[seen] = apart_px[seen, found]
            yield errors_px[confident]
