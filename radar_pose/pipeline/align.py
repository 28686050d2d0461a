"""From an environment's files to the placement in its radar.toml."""

from dataclasses import replace
from pathlib import Path

from mocap.errors import located
from mocap.model.upright import z_up_from_world
from mocap.util.progress import Progress, unreported
from radar_pose.align.echoes import Walk, find_echoes
from radar_pose.align.solve import Alignment, solve
from radar_pose.formats.radar_toml import load_placement, save_placement, save_radar
from radar_pose.load.placement_record import record_placement
from radar_pose.load.scenes import RadarScene

_FRAMES = 2400  # About the most that are used of each capture, to bound the time; chosen.


def align_scenes(scenes: list[RadarScene], progress: Progress = unreported) -> Alignment:
    """One placement for all the scenes, and each one's clock offsets."""
    walks = list[Walk]()
    total = sum(len(scene.recording.captures) for scene in scenes)
    for scene in scenes:
        for unit, capture in scene.recording.captures.items():
            progress(len(walks), total + 1)
            echoes = find_echoes(capture, capture.radar, 1 + capture.expected_frames // _FRAMES)
            walks.append(Walk(scene.name, unit, capture.radar, echoes, scene.motion))
    with located(scenes[0].folder if len(scenes) == 1 else scenes[0].folder.parent):
        found = solve(walks, z_up_from_world(scenes[0].motion.poses))
    return replace(found, warnings=[*(each for scene in scenes for each in scene.recording.warnings), *found.warnings])


def store_alignment(alignment: Alignment, scenes: list[RadarScene], path: Path) -> None:
    """Other scenes keep their clocks. A new file gets the radar's settings too."""
    old = load_placement(path) if path.exists() else None
    if not path.exists():
        save_radar(scenes[0].recording.radar, path)
    names = {scene.name for scene in scenes}
    kept = {name: each for name, each in old.offsets_s.items() if name not in names} if old else {}
    save_placement(replace(alignment.placement, offsets_s=kept | dict(alignment.placement.offsets_s)), path)
    record_placement(path, [scene.folder for scene in scenes if scene.name in alignment.placement.offsets_s])
