"""Simulated scenes, in memory and as folders."""

from dataclasses import replace
from pathlib import Path

from mocap.formats.calibration.calibration_toml import save_rig
from mocap.formats.poses2d.alphapose import write_alphapose
from mocap.formats.poses3d.files import save_poses
from mocap.formats.scene.scene_folder import CALIBRATION_NAME, POSES_FOLDER, SETTINGS_NAME, TRUTH_CSV
from mocap.formats.scene.scene_toml import SceneSettings, write_scene_settings
from mocap.model.camera import Rig
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.simulate.detector import TYPICAL, DetectorFaults, simulate_detections


def simulate_scene(truth: Poses, rig: Rig, fps: float = 30.0, faults: DetectorFaults = TYPICAL, seed: int = 0) -> Scene:
    detections = simulate_detections(truth, rig, faults, seed)
    return replace(Scene.from_detections(rig, truth.skeleton, detections, fps, "simulated"), simulated=True)


def write_scene(folder: Path, scene: Scene, truth: Poses | None = None, subject: str | None = None) -> None:
    """For a scene with a built-in skeleton, whose frames pair by number."""
    settings = SceneSettings(scene.timeline.fps, scene.skeleton.name, None, scene.simulated, subject)
    write_scene_settings(folder / SETTINGS_NAME, settings)
    save_rig(scene.rig, folder / CALIBRATION_NAME)
    for name in scene.rig.names:
        write_alphapose(folder / POSES_FOLDER / f"{name}.json", scene.detections[name])
    if truth is not None:
        save_poses(truth, folder / TRUTH_CSV)
