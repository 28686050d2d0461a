"""A stage from a scene's files, and into a page, a picture or a video."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mocap.errors import InputError, warn
from mocap.formats.panoptic import find_panoptic_truth
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.poses3d.files import load_current_poses, load_truth
from mocap.formats.scene import scene_folder
from mocap.formats.scene.scene_folder import TRUTH_CSV
from mocap.formats.video import decode, read_video_facts, write_video
from mocap.load.folder import read_scene
from mocap.load.joints import settle_skeleton
from mocap.pipeline.reconstruction import reconstruct
from mocap.util.files import as_text, replacing
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import is_ours, read_record, require_current
from mocap.view.browser import as_page
from mocap.view.drawing import Painter, draw_detections
from mocap.view.stage import ViewerStage

SUFFIXES = (".html", ".png", ".mp4")

_PAGE_FPS = 30.0  # Faster recordings are thinned to about this in an HTML page.
_PAGE_FRAMES = 3600  # Bounds the page's size.


def open_stage(
    path: Path,
    poses: Path | None = None,
    truth: Path | None = None,
    calibration: Path | None = None,
    unit: str | None = None,
) -> ViewerStage:
    """`path` is a scene, or a file of poses alone. A scene without current poses is triangulated in memory."""
    if not path.is_dir():
        stage = ViewerStage(as_text(path.name), load_current_poses(path), truth=load_truth(truth) if truth else None)
    else:
        poses = poses or _current_result(path)
        record = read_record(poses) if poses else None
        files = read_scene(path, calibration, unit=unit, fix=bool(record.settings.get("fix", True)) if record else True)
        scene = files.corrected()
        truth = truth or (path if (path / TRUTH_CSV).is_file() or find_panoptic_truth(path) else None)
        found = scene_folder.find_videos(path, scene.whole_rig.names)
        videos = {name: found[name] for name in scene.rig.names if name in found}
        shown = load_current_poses(poses) if poses else reconstruct(scene)
        stage = ViewerStage(scene.name, shown, scene, videos, files.corrections, load_truth(truth) if truth else None)
    if not np.isin(stage.poses.frame[stage.poses.present.any(1)], stage.frames).any():
        raise InputError(f"{poses or path}: has nobody in the scene's frames. Run `mocap triangulate` again.")
    return stage


def _current_result(folder: Path) -> Path | None:
    path = folder / scene_folder.RESULT_NAME
    stale = require_current(path, "The scene is shown as it would be triangulated now.", refuse=False)
    if stale and is_ours(path):
        warn(stale[0])
        return None
    return path if path.is_file() else None


def save_view(stage: ViewerStage, path: Path, instants: np.ndarray, progress: Progress = unreported) -> None:
    """By suffix. A picture is of the middle one of the `instants` that show the most people."""
    suffix = path.suffix.lower()
    if suffix == ".png":
        frames = stage.frames[instants]
        counts = np.searchsorted(stage.poses.frame, frames, "right") - np.searchsorted(stage.poses.frame, frames)
        fullest = instants[counts == counts.max()]
        save_image(path, Painter(stage).sheet(fullest[len(fullest) // 2]))
    elif suffix == ".mp4":
        times_s = np.arange(stage.times_s[instants[0]], stage.times_s[instants[-1]] + 0.5 / stage.fps, 1 / stage.fps)
        painter = Painter(stage)

        def sheets() -> Iterator[np.ndarray]:
            for done, time_s in enumerate(times_s.tolist()):
                progress(done, len(times_s))
                yield painter.sheet(stage.instant_at(time_s + 0.5 / stage.fps))

        write_video(path, sheets(), stage.fps)
    else:
        instants = instants[:: max(round(stage.fps / _PAGE_FPS), 1)]
        if len(instants) > _PAGE_FRAMES:
            raise InputError(
                f"{path}: a page holds {_PAGE_FRAMES / _PAGE_FPS:.0f} s at most. "
                "Choose a part with --frames, or write an .mp4."
            )
        page = as_page(stage, instants)
        with replacing(path) as temporary:
            temporary.write_text(page, "utf-8")


def save_image(path: Path, image: np.ndarray) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(cv2.imencode(".png", image)[1].tobytes())


def save_overlay(video: Path, poses2d: Path, path: Path) -> None:
    """A camera's video with its 2D poses drawn on."""
    found = read_poses2d(poses2d)
    skeleton, detections = settle_skeleton({poses2d: found}, None, poses2d) if len(found.detections) else (None, {})

    def images() -> Iterator[np.ndarray]:
        for frame, image in decode(video, range(1 << 62), colour=True):
            if skeleton:
                image = draw_detections(image.copy(), skeleton, detections[poses2d].take(np.array([frame]))[1])
            yield np.ascontiguousarray(image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2])

    write_video(path, images(), read_video_facts(video).fps)
