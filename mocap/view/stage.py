"""What there is to look at, as coloured lines and dots in the world. Every viewer draws these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mocap.model.camera import Camera
from mocap.model.corrections import Corrections
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.model.timeline import frame_period_s
from mocap.model.upright import z_up_from_world
from mocap.util.arrays import spread
from mocap.util.palette import colours_of

_FLOOR_RGB = (215, 215, 215)
_CAMERA_RGB = (90, 90, 90)
_TRUTH_RGB = (20, 20, 20)
_BAR_RGB = (120, 120, 120)
_DASHES = np.linspace(0, 1, 8).reshape(-1, 2)
_FRUSTUM = 0.14  # Of the stage's radius.


class Primitives(NamedTuple):
    """Lines (line, 2, 3), or dots (dot, 1, 3); their RGB colours (line, 3); and their width in metres."""

    ends_m: np.ndarray
    colours: np.ndarray
    width_m: float

    @classmethod
    def of(cls, ends_m: np.ndarray, colours: np.ndarray | tuple[int, int, int], width_m: float) -> "Primitives":
        """From any leading axes, to which the colours broadcast. What is missing is left out."""
        whole = np.isfinite(ends_m).all((-1, -2))
        return cls(ends_m[whole], np.broadcast_to(np.array(colours, np.uint8), (*whole.shape, 3))[whole], width_m)


@dataclass(frozen=True, eq=False)
class ViewerStage:
    """Poses, with their scene, its videos by camera, and the truth, where there are any."""

    name: str
    poses: Poses
    scene: Scene | None = None
    videos: Mapping[str, Path] = field(default_factory=dict)
    corrections: Corrections = field(default_factory=dict)
    truth: Poses | None = None

    @cached_property
    def frames(self) -> np.ndarray:
        return self.scene.timeline.frames if self.scene else np.unique(self.poses.frame)

    @cached_property
    def times_s(self) -> np.ndarray:
        """Since the first frame."""
        first_rows = np.searchsorted(self.poses.frame, self.frames)
        times_s = self.scene.timeline.times_s if self.scene else self.poses.time_s[first_rows]
        return times_s - times_s[0] if np.isfinite(times_s).all() else (self.frames - self.frames[0]) / 30

    @cached_property
    def fps(self) -> float:
        return 1 / frame_period_s(np.diff(self.times_s)) if len(self.frames) > 1 else 30.0

    def instant_at(self, time_s: float) -> int:
        return max(int(np.searchsorted(self.times_s, time_s + 1e-6)) - 1, 0)

    def caption(self, instant: int) -> str:
        simulated = ", simulated" if self.poses.provenance.get("simulated") else ""
        return f"frame {self.frames[instant]}, {self.times_s[instant]:.2f} s{simulated}"

    @cached_property
    def axes(self) -> np.ndarray:
        """Rows: two level directions, and up."""
        return z_up_from_world(self.poses)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, float, float]:
        """The place on the floor under the people's middle, a radius that holds them, and their height."""
        points_m = self.poses.points_m[spread(len(self.poses), 2000)].reshape(-1, 3) @ self.axes.T
        low_m, high_m = np.nanquantile(points_m, [0.01, 0.99], 0)
        height_m = max(float(high_m[2] - low_m[2]), 1e-3)
        floor_m = 0.0 if abs(low_m[2]) < 0.4 * height_m else low_m[2]
        radius_m = max(float(np.linalg.norm((high_m - low_m)[:2])) / 2, 0.8 * height_m)
        return np.append((low_m + high_m)[:2] / 2, floor_m) @ self.axes, radius_m, height_m

    def viewpoint(self) -> tuple[np.ndarray, np.ndarray]:
        """Where to stand, which is in the widest gap between the cameras, and what to look at."""
        middle_m, radius_m, height_m = self.bounds
        target_m = middle_m + 0.55 * height_m * self.axes[2]
        x, y, _ = self.axes @ np.array([camera.centre_m - middle_m for camera in self.cameras(0)] or [self.axes[1]]).T
        bearings = np.sort(np.arctan2(y, x))
        gaps = np.diff(bearings, append=bearings[0] + 2 * np.pi)
        bearing = (bearings + gaps / 2)[gaps.argmax()]
        return target_m + 3.1 * radius_m * np.array([np.cos(bearing), np.sin(bearing), 0.4]) @ self.axes, target_m

    def cameras(self, instant: int) -> tuple[Camera, ...]:
        return self.scene.rig_at(self.frames[instant]).cameras if self.scene else ()

    def corners_m(self, camera: Camera) -> np.ndarray:
        return camera.corners_m(_FRUSTUM * self.bounds[1])

    def room(self, instant: int) -> dict[str, Primitives]:
        middle_m, radius_m, height_m = self.bounds
        step_m = 10 ** np.floor(np.log10(radius_m)) / 2
        ticks_m = np.arange(-np.ceil(1.3 * radius_m / step_m), np.ceil(1.3 * radius_m / step_m) + 1) * step_m
        along_m = np.stack(np.broadcast_arrays(ticks_m[:, None], ticks_m[[0, -1]]), -1)
        floor_m = np.concatenate([along_m, along_m[..., ::-1]]) @ self.axes[:2] + middle_m
        edges_m = np.zeros((0, 2, 3))
        for camera in self.cameras(instant):
            corners_m = self.corners_m(camera)
            others_m = np.concatenate([np.roll(corners_m, 1, 0), np.tile(camera.centre_m, (4, 1))])
            edges_m = np.concatenate([edges_m, np.stack([np.tile(corners_m, (2, 1)), others_m], 1)])
        return {
            "floor": Primitives.of(floor_m, _FLOOR_RGB, 0.003 * height_m),
            "cameras": Primitives.of(edges_m, _CAMERA_RGB, 0.005 * height_m),
        }

    def people(self, instant: int) -> dict[str, Primitives]:
        """An inferred joint is pale, and its bones are dashed. Error bars reach `sigma_m` along each axis."""
        now = self.poses[self.poses.in_frame(self.frames[instant])]
        width_m = 0.012 * self.bounds[2]
        colours = colours_of(now.person)[:, None]
        bones = now.skeleton.bone_pairs
        ends_m = now.points_m[:, bones]
        inferred = (now.inferred[:, bones[:, 0]] | now.inferred[:, bones[:, 1]])[..., None, None]
        pale = np.where(now.inferred[..., None], 255 - (255 - colours) // 3, colours)
        both_ways = self.axes[:, None] * [[-1], [1]]
        bars_m = now.points_m[:, :, None, None] + now.sigma_m[..., None, None, None] * both_ways
        shapes = {
            "bones": Primitives.of(np.where(inferred, np.nan, ends_m), colours, width_m),
            "inferred": Primitives.of(_dashed(np.where(inferred, ends_m, np.nan)), colours[:, None], width_m),
            "joints": Primitives.of(now.points_m[:, :, None], pale, 2 * width_m),
            "error bars": Primitives.of(bars_m, _BAR_RGB, 0.3 * width_m),
        }
        if truth := self.truth:
            true_m = truth.points_m[truth.in_frame(self.frames[instant])][:, truth.skeleton.bone_pairs]
            shapes["truth"] = Primitives.of(true_m, _TRUTH_RGB, 0.35 * width_m)
        return shapes


def _dashed(ends_m: np.ndarray) -> np.ndarray:
    """(..., dash, 2, 3) from (..., 2, 3)."""
    start_m, end_m = ends_m[..., None, :1, :], ends_m[..., None, 1:, :]
    return start_m + (end_m - start_m) * _DASHES[..., None]
