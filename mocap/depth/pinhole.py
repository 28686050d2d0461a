"""The virtual camera that the networks see: a pinhole with ITOP's focal length, to which all others are resampled.

A size in pixels so means the same on all cameras. `uvd` is (u_px, v_px, depth_m) in such an image.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mocap.model.lens import Lens

FOCAL_PX = 1 / 0.0035  # ITOP's.
_WIDEST = 1.75  # The field of view is cut at this tangent, 60 degrees off the axis; chosen.


@dataclass(frozen=True)
class Pinhole:
    size_px: tuple[int, int] = (320, 240)
    centre_px: tuple[float, float] = (160.0, 120.0)

    def project(self, points_m: np.ndarray) -> np.ndarray:
        """(..., 3), from points in the camera's frame. NaN behind it."""
        depth_m = np.where(points_m[..., 2:] > 0, points_m[..., 2:], np.nan)
        return np.concatenate([FOCAL_PX * points_m[..., :2] / depth_m + self.centre_px, depth_m], -1)

    def unproject(self, uvd: np.ndarray) -> np.ndarray:
        return np.concatenate([(uvd[..., :2] - self.centre_px) * uvd[..., 2:] / FOCAL_PX, uvd[..., 2:]], -1)

    @property
    def box_px(self) -> np.ndarray:
        """The whole image, as left, top, right and bottom. Pixels' centres have whole coordinates."""
        return np.array([0, 0, *self.size_px]) - 0.5

    def clipped(self, boxes_px: np.ndarray) -> np.ndarray:
        return boxes_px.clip(np.tile(self.box_px[:2], 2), np.tile(self.box_px[2:], 2))

    def shows(self, uvd: np.ndarray) -> np.ndarray:
        return np.asarray(((uvd[..., :2] > self.box_px[:2]) & (uvd[..., :2] < self.box_px[2:])).all(-1))

    @property
    def lens(self) -> Lens:
        matrix = np.array([[FOCAL_PX, 0, self.centre_px[0]], [0, FOCAL_PX, self.centre_px[1]], [0, 0, 1]])
        return Lens(self.size_px, matrix, np.zeros(5))


@dataclass(frozen=True, eq=False)
class Resampler:
    """From a real camera's frames to the pinhole that has its field of view."""

    lens: Lens

    @cached_property
    def pinhole(self) -> Pinhole:
        (width, height), (u, v) = self.lens.size_px, self.lens.matrix[:2, 2]
        rays = self.lens.unproject([[0, v], [u, 0], [width - 1, v], [u, height - 1]])
        tangents = np.abs(rays[np.arange(4), [0, 1, 0, 1]]) / rays[:, 2].clip(1e-6)
        left, top, right, bottom = (round(FOCAL_PX * each) for each in np.fmin(tangents, _WIDEST))
        return Pinhole((left + right + 1, top + bottom + 1), (float(left), float(top)))

    @cached_property
    def _sources_px(self) -> np.ndarray:
        u, v = np.meshgrid(*map(np.arange, self.pinhole.size_px))
        pixels = self.lens.project(self.pinhole.unproject(np.stack([u, v, np.ones(u.shape)], -1)))
        return np.nan_to_num(pixels, nan=-1).round().clip(-1, 32767).astype(np.int16)

    def __call__(self, depth: np.ndarray) -> np.ndarray:
        """By the nearest pixel, since a mean across an edge lies in empty space."""
        return cv2.remap(depth, self._sources_px, None, cv2.INTER_NEAREST)
