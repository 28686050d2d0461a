"""The two stages on frames in millimetres: people's boxes, and then each one's joints."""

from collections.abc import Sequence

import numpy as np

from mocap.depth import windows
from mocap.depth.network.decode import find_boxes, find_centres
from mocap.depth.network.yolo import Yolo
from mocap.depth.pinhole import Pinhole
from mocap.depth.recipes import Crop

CANDIDATE_SCORE = 0.01  # The least that counts towards average precision; chosen.
PERSON_SCORE = 0.5  # The least of a person whose joints are sought; chosen.
_PIXELS_AT_ONCE = 32 * 128 * 96  # In a batch: 32 inputs of the small person stage.


def _batches(count: int, input_px: tuple[int, int]) -> list[slice]:
    size = max(_PIXELS_AT_ONCE // (input_px[0] * input_px[1]), 1)
    return [slice(first, first + size) for first in range(0, count, size)]


def find_people(yolo: Yolo, frames_mm: Sequence[np.ndarray], pinhole: Pinhole, least_score: float) -> list[np.ndarray]:
    """For each frame (person, 6), the best first: a box, the torso's depth in metres, and a score."""
    window_px, input_px = windows.whole_window(pinhole, yolo.shape.input_px)
    step_px, found = np.tile(windows.steps_px(window_px, input_px), 2), []
    for batch in _batches(len(frames_mm), input_px):
        cuts_m = np.stack([windows.cut(each, window_px, input_px) for each in frames_mm[batch]])
        for people in find_boxes(yolo, windows.encode_scene_depth(cuts_m), least_score):
            boxes_px = people[:, :4] * step_px + np.tile(window_px[:2], 2)
            people[:, :4], people[:, 4] = pinhole.clipped(boxes_px), windows.decode_scene_depth_m(people[:, 4])
            found.append(people[(people[:, 2:4] - people[:, :2] >= 1).all(1)])
    return found


def find_joints(
    yolo: Yolo, crop: Crop, frames_mm: Sequence[np.ndarray], people: np.ndarray, pinhole: Pinhole
) -> np.ndarray:
    """(person, joint, 4), uvd and a score. Each person comes with their frame, and a box and depth as above."""
    input_px, found = yolo.shape.input_px, np.empty((len(people), yolo.classes, 4))
    for batch in _batches(len(people), input_px):
        windows_px = windows.joint_windows(people[batch, :4], crop, pinhole)
        cuts_m = np.stack([windows.cut(*each, input_px) for each in zip(frames_mm[batch], windows_px, strict=True)])
        front_m = windows.surface_m(cuts_m, people[batch, 4])
        found[batch] = joints = find_centres(yolo, windows.encode_body_depth(cuts_m, front_m))
        step_px = windows.steps_px(windows_px, input_px)[:, None]
        found[batch, :, :2] = joints[..., :2] * step_px + windows_px[:, None, :2]
        found[batch, :, 2] = windows.decode_body_depth_m(joints[..., 2], front_m)
    return found
