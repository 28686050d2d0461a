"""An environment's scenes, each with its radar recording and the cameras' poses."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mocap import InputError
from mocap.errors import located
from mocap.formats.poses3d.files import load_current_poses
from mocap.formats.scene.scene_folder import JOURNAL_NAME, RESULT_NAME, SETTINGS_NAME
from mocap.formats.scene.scene_toml import read_scene_settings
from radar_pose.formats.folders import environment_of, find_scenes, scene_of
from radar_pose.load.recording import Recording, open_recording
from radar_pose.model.keypoints import thesis_keypoints
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement


@dataclass(frozen=True, eq=False)
class RadarScene:
    folder: Path
    recording: Recording

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @cached_property
    def motion(self) -> Motion:
        """Of the thesis's keypoints."""
        poses = load_current_poses(self.folder)
        with located(self.folder / RESULT_NAME):
            return Motion(thesis_keypoints(poses))

    @property
    def subject(self) -> str:
        return read_scene_settings(self.folder / SETTINGS_NAME).subject or ""

    @property
    def simulated(self) -> bool:
        return self.recording.radar.simulated or bool(self.motion.poses.provenance.get("simulated"))


def open_scene(folder: Path, config: Path | None = None, board: str | None = None) -> RadarScene:
    if not (folder / RESULT_NAME).is_file():
        raise InputError(f"{folder}: has no {RESULT_NAME}. First run: mocap triangulate {environment_of(folder)}")
    return RadarScene(folder, open_recording(folder, config, board))


def open_scenes(
    path: Path | str, config: Path | None = None, board: str | None = None
) -> tuple[Path, list[RadarScene]]:
    """The environment, and its scenes or the one given."""
    environment, folders = find_scenes(Path(path))
    return environment, [open_scene(folder, config, board) for folder in folders]


def offsets_for(placement: Placement, scene: str, recording: Recording) -> Mapping[str, float] | None:
    """The scene's own; or, for captures with timestamps, those of the aligned scenes if they agree to 50 ms.

    A scene that `mocap record` made has the cameras' clock, so it takes only offsets under a second, or else 0.
    """
    units = recording.captures.keys()
    if units <= placement.offsets_s.get(scene, {}).keys():
        return placement.offsets_s[scene]
    recorded = (scene_of(recording.path) / JOURNAL_NAME).is_file()
    offsets_s = list(placement.offsets_s.values())
    if recorded:
        offsets_s = [each for each in offsets_s if max(map(abs, each.values()), default=0) < 1]
    known = [sorted(each[unit] for each in offsets_s if unit in each) for unit in units]
    if not all(each.timestamps for each in recording.captures.values()):
        return None
    if all(each and each[-1] - each[0] < 0.05 for each in known):
        return {unit: each[len(each) // 2] for unit, each in zip(units, known, strict=True)}
    return dict.fromkeys(units, 0.0) if recorded and not any(known) else None
