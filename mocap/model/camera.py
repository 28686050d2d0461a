"""Cameras placed in a world: x_camera = rotation @ x_world + translation_m, with OpenCV's axes."""

import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mocap.errors import InputError
from mocap.model.lens import LARGEST, Lens


@dataclass(frozen=True, eq=False)
class Camera:
    """Intrinsics (`lens`) and extrinsics: `rotation` (3, 3) and `translation_m` (3,) make up camera_from_world."""

    name: str
    lens: Lens
    rotation: np.ndarray
    translation_m: np.ndarray

    def __post_init__(self) -> None:
        rotation, translation_m = np.array(self.rotation, float), np.array(self.translation_m, float).ravel()
        if (
            rotation.shape != (3, 3)
            or not (np.abs(rotation) < 2).all()
            or not np.abs(rotation @ rotation.T - np.eye(3)).max() < 1e-3
            or np.linalg.det(rotation) < 0
        ):
            raise InputError("rotation must be a Rodrigues vector or a right-handed 3x3 rotation matrix.")
        if translation_m.shape != (3,) or not (np.abs(translation_m) < LARGEST).all():
            raise InputError("translation must be 3 finite numbers.")
        left, _, right = np.linalg.svd(rotation)  # Files round their matrices; rays need unit length.
        rotation = left @ right
        rotation.flags.writeable = translation_m.flags.writeable = False
        object.__setattr__(self, "rotation", rotation)
        object.__setattr__(self, "translation_m", translation_m)

    def __repr__(self) -> str:
        return f"<Camera {self.name!r}: at {self.centre_m.round(2).tolist()} m, {self.lens}>"

    @cached_property
    def centre_m(self) -> np.ndarray:
        return -self.rotation.T @ self.translation_m

    def from_world(self, points_m: ArrayLike) -> np.ndarray:
        """World points (..., 3) in the camera's own frame."""
        return np.asarray(points_m) @ self.rotation.T + self.translation_m

    def to_world(self, points_m: ArrayLike) -> np.ndarray:
        return (np.asarray(points_m) - self.translation_m) @ self.rotation

    def corners_m(self, depth_m: float) -> np.ndarray:
        """(4, 3): the corners of its frustum at this depth, from the top left, clockwise."""
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * self.lens.size_px / (2 * self.lens.focal_px)
        return self.to_world(depth_m * np.column_stack([corners, np.ones(4)]))

    def project(self, points_m: ArrayLike) -> np.ndarray:
        """World points (..., 3) to pixels (..., 2), NaN where the lens cannot see."""
        return self.lens.project(self.from_world(points_m))

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) to unit directions (..., 3) in the world, NaN where undistortion fails."""
        return self.lens.unproject(pixels) @ self.rotation


@dataclass(frozen=True, eq=False)
class Rig:
    """Cameras that share a world. Arrays with a camera axis follow the order of `names`."""

    cameras: tuple[Camera, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "cameras", tuple(self.cameras))
        for name in self.names:
            if self.names.count(name) > 1:
                raise InputError(f"two cameras are named {name!r}. Give each its own name.")

    def __repr__(self) -> str:
        return f"<Rig: {len(self)} cameras {reprlib.repr(self.names)}>"

    def __len__(self) -> int:
        return len(self.cameras)

    def __iter__(self) -> Iterator[Camera]:
        return iter(self.cameras)

    def __getitem__(self, name: str) -> Camera:
        if name not in self.names:
            raise InputError(f"there is no camera {name!r}. Choose from {', '.join(self.names)}.")
        return self.cameras[self.names.index(name)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(camera.name for camera in self)

    @cached_property
    def centres_m(self) -> np.ndarray:
        """(camera, 3)."""
        return np.array([camera.centre_m for camera in self])

    @property
    def span_m(self) -> float:
        """The distance between the two cameras that are furthest apart."""
        return float(np.linalg.norm(self.centres_m[:, None] - self.centres_m, axis=-1).max())

    @property
    def spread_m(self) -> float:
        """The cameras' RMS distance from their middle."""
        return float(np.sqrt(self.centres_m.var(0).sum()))

    @cached_property
    def packed_lenses(self) -> np.ndarray:
        """One PACKED_LENS a camera, for kernels."""
        lenses = np.concatenate([camera.lens.packed for camera in self])
        lenses["world_from_camera"] = [camera.rotation.T for camera in self]
        return lenses

    def select(self, names: Iterable[str]) -> "Rig":
        return Rig(tuple(self[name] for name in names))

    def scaled(self, factor: float) -> "Rig":
        """The same rig with every length multiplied by `factor`."""
        return Rig(tuple(replace(camera, translation_m=camera.translation_m * factor) for camera in self))

    def project(self, points_m: ArrayLike) -> np.ndarray:
        """World points (..., 3) to pixels (camera, ..., 2)."""
        return np.stack([camera.project(points_m) for camera in self])
