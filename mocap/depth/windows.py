"""Each stage's input: a crop of the frame, with its depths normalised."""

import math

import cv2
import numpy as np

from mocap.depth.pinhole import Pinhole
from mocap.depth.recipes import Crop

_PADDING_PX = 20  # Round a person's box, from the depth paper.
_USUAL_WIDTH_PX = 320  # ITOP's.
_COARSEST_STRIDE = 32  # YOLOv3's, of which an input's sides must be multiples.
_MIDDLE_M = 3.0  # The depth that the person stage sees as 0; chosen.
_FURTHEST_M = 9.0  # Its far clipping depth; chosen.
_BODY_M = 0.35  # About a body's depth, which the joint stage sees as 1; chosen.
_AROUND_M = 0.9  # It clips depths this far from the body's front; chosen.


def whole_window(pinhole: Pinhole, input_px: tuple[int, int]) -> tuple[np.ndarray, tuple[int, int]]:
    """The box that the person stage sees, and its input's size, which grows with a wider camera than the usual."""
    scale = input_px[0] / _USUAL_WIDTH_PX
    width, height = (
        max(least, _COARSEST_STRIDE * math.ceil(side * scale / _COARSEST_STRIDE))
        for side, least in zip(pinhole.size_px, input_px, strict=True)
    )
    middle_px, half_px = (np.array(pinhole.size_px) - 1) / 2, np.array([width, height]) / scale / 2
    return np.concatenate([middle_px - half_px, middle_px + half_px]), (width, height)


def joint_windows(boxes_px: np.ndarray, crop: Crop, pinhole: Pinhole) -> np.ndarray:
    """The boxes (person, 4) that the joint stage sees. As in Darknet, each is stretched to fill the input."""
    if crop is Crop.IMAGE:
        return np.tile(pinhole.box_px, (len(boxes_px), 1))
    return boxes_px + np.array([-1, -1, 1, 1]) * (_PADDING_PX if crop is Crop.PADDED else 1)


def steps_px(windows_px: np.ndarray, input_px: tuple[int, int]) -> np.ndarray:
    """(..., 2): the frame's pixels to one of the input's."""
    return (windows_px[..., 2:] - windows_px[..., :2]) / input_px


def cut(depth_mm: np.ndarray, window_px: np.ndarray, input_px: tuple[int, int]) -> np.ndarray:
    """A window of a frame in metres, with 0 where there is no depth."""
    step = steps_px(window_px, input_px)
    frame_from_input = np.column_stack([np.diag(step), window_px[:2] + step / 2])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(depth_mm, frame_from_input, input_px, flags=flags) * np.float32(1e-3)


def encode_scene_depth(depth_m: np.ndarray) -> np.ndarray:
    """For the person stage. A logarithm keeps a person's contrast at any distance. No depth counts as far."""
    return 2 * np.log(_MIDDLE_M / np.where(depth_m > 0, depth_m, _FURTHEST_M).clip(0.3, _FURTHEST_M))


def decode_scene_depth_m(code: np.ndarray) -> np.ndarray:
    return _MIDDLE_M * np.exp(-code / 2)


def surface_m(windows_m: np.ndarray, guess_m: np.ndarray) -> np.ndarray:
    """The depth of each person's front: two steps of mean shift from the guess, in windows (person, v, u)."""
    depths_m = windows_m[:, ::2, ::2].reshape(len(windows_m), -1)
    for _ in range(2):
        near = np.abs(depths_m - guess_m[:, None].astype("f4")) < _BODY_M
        guess_m = ((depths_m * near).sum(1) + guess_m) / (near.sum(1) + 1)
    return guess_m


def encode_body_depth(depth_m: np.ndarray, front_m: np.ndarray) -> np.ndarray:
    """For the joint stage: how far behind the person's front. What is far from them is all alike."""
    front_m = front_m.astype("f4").reshape(-1, *[1] * (depth_m.ndim - 1))
    behind_m = np.where(depth_m > 0, depth_m - front_m, _AROUND_M).clip(-_AROUND_M, _AROUND_M)
    return behind_m / _BODY_M


def decode_body_depth_m(code: np.ndarray, front_m: np.ndarray) -> np.ndarray:
    return front_m[:, None] + code * _BODY_M
