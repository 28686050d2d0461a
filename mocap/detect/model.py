"""What the pipeline asks of a pose model. Images are BGR, and pixels count from the first one's centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from mocap.model.skeleton import Skeleton


class Region(NamedTuple):
    """A part of an image: its centre and size, and its clockwise rotation."""

    u_px: float
    v_px: float
    width_px: float
    height_px: float
    lean_rad: float = 0.0

    def image_from_crop(self, crop_px: tuple[int, int]) -> np.ndarray:
        """(2, 3)."""
        cosine, sine = np.cos(self.lean_rad), np.sin(self.lean_rad)
        axes = np.array([[cosine, -sine], [sine, cosine]]) * np.divide((self.width_px, self.height_px), crop_px)
        return np.column_stack([axes, (self.u_px, self.v_px) - axes @ crop_px / 2])

    def crop(self, image: np.ndarray, crop_px: tuple[int, int]) -> np.ndarray:
        """Black outside the image."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, self.image_from_crop(crop_px), crop_px, flags=flags)

    def in_image(self, points_px: np.ndarray, crop_px: tuple[int, int]) -> np.ndarray:
        """Points (..., 2) of the crop."""
        matrix = self.image_from_crop(crop_px)
        return points_px @ matrix[:, :2].T + matrix[:, 2]


@dataclass(frozen=True, eq=False)
class PersonPose:
    """Keypoints (joint, 3) of u, v and score; the person's score; the region to crop in the next frame."""

    keypoints: np.ndarray
    score: float
    region: Region


class PersonDetector(Protocol):
    def find(self, image: np.ndarray) -> list[Region]:
        """Where people may be, the likeliest first."""


class PoseModel(PersonDetector, Protocol):
    """Each thread has its own. A track starts at `start_score`, and goes on down to `keep_score`.

    `batch_size` is how many crops it likes at once. One that is `bottom_up` finds everybody in any region.
    """

    skeleton: Skeleton
    start_score: float
    keep_score: float
    batch_size: int
    bottom_up: bool

    def estimate(self, requests: Sequence[tuple[np.ndarray, Region]]) -> list[PersonPose]:
        """The person in each region of an image."""


def boxed(keypoints: np.ndarray, keep_score: float) -> PersonPose:
    """For models that take upright boxes. Joints lie inside a body's outline, so the box is a little wider."""
    scores = keypoints[:, 2]
    points_px = keypoints[scores >= min(keep_score, np.median(scores)), :2]
    low_px, high_px = points_px.min(0), points_px.max(0)
    size_px = high_px - low_px + 0.15 * (high_px - low_px).max() + 1
    score = float(np.sort(scores)[len(scores) // 2 :].mean())  # A body that is half hidden still counts.
    return PersonPose(keypoints, score, Region(*((low_px + high_px) / 2).tolist(), *size_px.tolist()))
