"""The recordings that are timed."""

from pathlib import Path

import msgspec
import numpy as np

import mocap
from mocap.calib.calibration import Calibration, rms
from mocap.calib.targets.clicks import Targets
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.calibration.targets_csv import write_targets
from mocap.formats.poses2d import openpose
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene, write_scene


def looped(scene: mocap.Scene, frames: int) -> mocap.Scene:
    """A scene played forwards and backwards until it has this many frames."""
    numbers = np.arange(frames)
    sources = np.resize(np.r_[scene.timeline.frames, scene.timeline.frames[::-1]], frames)

    def loop(detections: mocap.Detections) -> mocap.Detections:
        counts, keypoints = detections.take(sources)
        return mocap.Detections.gather([(np.repeat(numbers, counts), keypoints)], numbers)

    detections = {name: loop(scene.detections[name]) for name in scene.rig.names}
    return mocap.Scene.from_detections(scene.rig, scene.skeleton, detections, scene.timeline.fps, scene.name)


def crowd(cameras: int, people: int, seconds: float) -> tuple[mocap.Scene, mocap.Poses]:
    """A simulated scene and its truth, in a room that grows with the crowd."""
    radius_m, seed = max(2.0, 0.8 * people**0.5), 1000 + cameras + people
    truth = walking_people(mocap.load_skeleton("coco17"), people, seconds, radius_m=radius_m, seed=seed)
    return simulate_scene(truth, ring_rig(cameras, radius_m + 2.5, seed=seed), seed=seed), truth


def as_alphapose(scene: mocap.Scene, folder: Path) -> Path:
    write_scene(folder, scene)
    return folder


def as_openpose(scene: mocap.Scene, folder: Path) -> Path:
    write_scene(folder, scene)
    for name in scene.rig.names:
        (folder / "poses2d" / f"{name}.json").unlink()
        write_openpose(
            folder / "poses2d" / name, scene.timeline.frames, *scene.detections[name].take(scene.timeline.frames)
        )
    return folder


def write_openpose(folder: Path, frames: np.ndarray, counts: np.ndarray, keypoints: np.ndarray) -> None:
    people = np.split(np.nan_to_num(keypoints.astype(float)).round(3), np.cumsum(counts)[:-1])
    openpose.write_openpose(folder, zip(frames.tolist(), (each.tolist() for each in people), strict=True))


def write_gopro15(data: Path, folder: Path) -> Path:
    """pycalib's 15 GoPros as a targets.csv: unmeasured points, and the corners of a floor marker of 150 mm."""
    source = data / "calib" / "pycalib_gopro15"
    known = msgspec.json.decode((source / "gopro10-wide5.3k.json").read_bytes())
    lens = mocap.Lens((5312, 2988), known["K"][0], known["d"][0])
    save_lenses({f"cam{index:02}": lens for index in range(15)}, folder / "intrinsics.toml")
    clicks_px = {}
    for name in ("floor", "kp"):
        count = int((source / f"{name}.txt").read_text().split()[2])
        for camera, point, u, v in np.loadtxt(source / f"{name}.txt", skiprows=1, max_rows=count).tolist():
            clicks_px[f"cam{camera:02.0f}", f"{name}{point:.0f}"] = u, v
    floor_m = {
        f"floor{index}": (x, y, 0.0) for index, (x, y) in enumerate([(0, 0), (0, 0.15), (0.15, 0.15), (0.15, 0)])
    }
    write_targets(folder / "targets.csv", Targets({target: floor_m.get(target) for _, target in clicks_px}, clicks_px))
    return folder / "targets.csv"


def gopro_points_rms_px(calibration: Calibration) -> float:
    """Over every sighting of the unmeasured points, whose names sort after the marker's four."""
    return rms(calibration.residuals_px[calibration.seen.body >= 4])
