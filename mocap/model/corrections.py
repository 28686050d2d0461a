"""Corrections to a scene's cameras (swaps, image size, sync, extrinsics), applied without changing the inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocap.model.camera import Camera, Rig
from mocap.model.detections import Detections
from mocap.model.scene import Scene
from mocap.util.rotations import rodrigues_from_matrix


@dataclass(frozen=True, eq=False)
class Move:
    """camera_from_world, from a frame on."""

    frame: int
    rotation: np.ndarray
    translation_m: np.ndarray

    @classmethod
    def of(cls, frame: int, camera: Camera) -> "Move":
        return cls(frame, camera.rotation, camera.translation_m)

    def entries(self) -> dict[str, Any]:
        rotation = rodrigues_from_matrix(self.rotation).tolist()
        return {"frame": int(self.frame), "rotation": rotation, "translation_m": self.translation_m.tolist()}


@dataclass(frozen=True, eq=False)
class Correction:
    """For the 2D poses that bear one camera's name.

    belongs_to: the camera that really took them.
    image_size, quarter_turns: the size of their images, and how often those are turned clockwise from the calibrated.
    offset_s, drift: how much later they show an event at the scene's start, and how much more each second.
    """

    belongs_to: str | None = None
    image_size: tuple[int, int] | None = None
    quarter_turns: int = 0
    offset_s: float = 0.0
    drift: float = 0.0
    moves: tuple[Move, ...] = ()

    @property
    def changes_pixels(self) -> bool:
        return bool(self.image_size or self.quarter_turns)

    @property
    def changes_time(self) -> bool:
        return bool(self.offset_s or self.drift)

    def __bool__(self) -> bool:
        return bool(self.belongs_to or self.changes_pixels or self.changes_time or self.moves)

    def pose_at(self, frame: int) -> Move | None:
        return next((move for move in reversed(self.moves) if move.frame <= frame), None)

    def after(self, frame: int) -> "Correction":
        """Without the moves up to this frame."""
        return replace(self, moves=tuple(move for move in self.moves if move.frame > frame))

    def entries(self) -> dict[str, Any]:
        """As corrections.toml and the poses' provenance have it."""
        table = {
            "belongs_to": self.belongs_to,
            "image_size": self.image_size and list(self.image_size),
            "turn_deg": 90 * self.quarter_turns,
            "offset_s": round(float(self.offset_s), 6),
            "drift": round(float(self.drift), 10),
            "moves": [move.entries() for move in self.moves],
        }
        return {key: value for key, value in table.items() if value}

    def camera(self, scene: Scene, name: str) -> Camera:
        """As calibrated, under the name of the 2D poses."""
        return replace(scene.whole_rig[self.belongs_to or name], name=name)

    def size_px(self, calibrated_px: tuple[int, int]) -> tuple[int, int]:
        return self.image_size or (calibrated_px[::-1] if self.quarter_turns % 2 else calibrated_px)

    def pixels(self, keypoints: np.ndarray, calibrated_px: tuple[int, int]) -> np.ndarray:
        """Keypoints (..., 2 or more) where they would lie in the calibrated image."""
        x, y = np.moveaxis((keypoints[..., :2] + 0.5) / self.size_px(calibrated_px), -1, 0)
        for _ in range(self.quarter_turns):
            x, y = y, 1 - x
        return np.concatenate([np.stack([x, y], -1) * calibrated_px - 0.5, keypoints[..., 2:]], -1)

    def own_pixels(self, pixels: np.ndarray, calibrated_px: tuple[int, int]) -> np.ndarray:
        """The inverse of `pixels`, for points (..., 2)."""
        x, y = np.moveaxis((pixels + 0.5) / calibrated_px, -1, 0)
        for _ in range(self.quarter_turns):
            x, y = 1 - y, x
        return np.stack([x, y], -1) * self.size_px(calibrated_px) - 0.5


Corrections = Mapping[str, Correction]


def corrected(scene: Scene, corrections: Corrections) -> Scene:
    """On top of any that the scene has had."""
    made = tuple((name, corrections[name]) for name in scene.rig.names if corrections.get(name))
    return replace(_with_moves(without_moves(scene, corrections), corrections), repairs=scene.repairs + made)


def without_moves(scene: Scene, corrections: Corrections) -> Scene:
    """With only the corrections that do not depend on the calibration's extrinsics and unit."""
    return _with_pictures(with_clocks(scene, corrections), corrections)


def with_clocks(scene: Scene, corrections: Corrections) -> Scene:
    """The scene's frames stay, and each camera is sampled when it shows them."""
    timeline = scene.timeline
    for name, each in corrections.items():
        if name in scene.rig.names and each.changes_time:
            timeline = timeline.delayed(name, each.offset_s + each.drift * (timeline.times_s - timeline.times_s[0]))
    return replace(scene, timeline=timeline)


def _with_pictures(scene: Scene, corrections: Corrections) -> Scene:
    """Each camera's 2D poses with the camera that took them, in its calibrated pixels."""
    rig = Rig(tuple(corrections.get(name, Correction()).camera(scene, name) for name in scene.rig.names))
    detections, sizes_px = dict(scene.detections), dict(scene.stated_sizes_px)
    for camera in rig:
        if (each := corrections.get(camera.name)) and each.changes_pixels:
            found = detections[camera.name]
            blocks = ((frame, each.pixels(keypoints, camera.lens.size_px)) for frame, keypoints in found.blocks())
            detections[camera.name] = Detections.gather(blocks, found.frames)
            if camera.name in sizes_px:
                sizes_px[camera.name] = camera.lens.size_px
    return replace(scene, rig=rig, detections=detections, stated_sizes_px=sizes_px)


def _with_moves(scene: Scene, corrections: Corrections) -> Scene:
    own = {name: corrections.get(name, Correction()) for name in scene.rig.names}

    def camera_at(name: str, frame: int) -> Camera:
        if move := own[name].pose_at(frame):
            return replace(scene.rig[name], rotation=move.rotation, translation_m=move.translation_m)
        return (scene.rig if own[name].belongs_to else scene.rig_at(frame))[name]

    frames = {frame for frame, _ in scene.moves} | {move.frame for each in own.values() for move in each.moves}
    return replace(scene, moves=tuple((f, Rig(tuple(camera_at(name, f) for name in own))) for f in sorted(frames)))
