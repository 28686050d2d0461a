"""Fault injection for any scene, real ones too: time offsets, bumped or swapped cameras, resized images."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mocap.model.detections import Detections
from mocap.model.scene import Scene
from mocap.util.rotations import matrix_from_rodrigues

Block = tuple[np.ndarray, np.ndarray]


def edited(
    scene: Scene, edit: Callable[[np.ndarray, np.ndarray], Block | None], cameras: Iterable[str] | None = None
) -> Scene:
    """With `edit(frame, keypoints)` applied to copies of the cameras' detections. It may return new ones."""
    detections = dict(scene.detections)
    for name in cameras or scene.rig.names:
        old = detections[name]
        block = old.frame.copy(), np.array(old.keypoints[:])
        detections[name] = Detections.gather([edit(*block) or block], old.frames)
    return replace(scene, detections=detections)


def renumbered(scene: Scene, name: str, frames: int) -> Scene:
    """With a camera that shows everything whole frames later."""

    def delay(frame: np.ndarray, keypoints: np.ndarray) -> Block:
        kept = np.isin(frame + frames, scene.detections[name].frames)
        return frame[kept] + frames, keypoints[kept]

    return edited(scene, delay, [name])


def bumped(scene: Scene, name: str, degrees: ArrayLike, first: int) -> Scene:
    """With a camera that turns on the spot in frame `first`, about its own axes."""
    lens, turn = scene.rig[name].lens, matrix_from_rodrigues(np.radians(degrees))

    def bump(frame: np.ndarray, keypoints: np.ndarray) -> None:
        keypoints[frame >= first, :, :2] = lens.project(lens.unproject(keypoints[frame >= first, :, :2]) @ turn.T)

    return edited(scene, bump, [name])


def exchanged(scene: Scene, *names: str) -> Scene:
    """With each camera's file under the next one's name."""
    moved = {new: scene.detections[old] for old, new in zip(names, [*names[1:], names[0]], strict=True)}
    return replace(scene, detections={**scene.detections, **moved})


def pictured(scene: Scene, names: Iterable[str], scale: float = 1.0, quarter_turns: int = 0) -> Scene:
    """As a detector reports images that were scaled, and turned clockwise."""

    def picture(size_px: tuple[int, int], frame: np.ndarray, keypoints: np.ndarray) -> Block:
        (width, height), u, v = size_px, keypoints[..., 0], keypoints[..., 1]
        for _ in range(quarter_turns):
            width, height, u, v = height, width, height - 1 - v, u
        return frame, np.dstack([(u + 0.5) * scale - 0.5, (v + 0.5) * scale - 0.5, keypoints[..., 2]])

    for name in names:
        scene = edited(scene, partial(picture, scene.rig[name].lens.size_px), [name])
    return scene
