"""A simulated environment in the thesis's layout: cameras' 2D poses and raw radar captures, scene by scene."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import mocap
from mocap import InputError
from mocap.formats.scene.scene_folder import CALIBRATION_NAME, EMPTY_ROOM, RADAR_FOLDER
from mocap.formats.scene.timestamps import SUFFIX as TIMESTAMPS
from mocap.formats.scene.timestamps import write_timestamps
from mocap.model.choices import chosen
from mocap.model.timeline import Clock
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene, write_scene
from mocap.util.files import free_bytes, replacing, visible_entries
from mocap.util.progress import Progress, unreported
from radar_pose.formats import dca1000
from radar_pose.formats.boards import board_table
from radar_pose.formats.cubes import write_npy
from radar_pose.formats.lanes import frame_bytes
from radar_pose.formats.radar_toml import NAME, load_radar, radar_from_table, save_placement, save_radar
from radar_pose.formats.xpective import write_xpective
from radar_pose.model.choices import RawFormat
from radar_pose.model.frames import Frames
from radar_pose.model.keypoints import thesis_keypoints
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement
from radar_pose.model.radar import Radar
from radar_pose.simulate.performances import FPS, Performance, floor_of
from radar_pose.simulate.room import Room

TRUTH_NAME = "truth.toml"

_CAMERAS = 5  # In a ring; chosen.
_EMPTY_S = 2.0  # Of the empty room's capture; chosen.
_WRITERS = {
    RawFormat.BIN: (".bin", dca1000.write_bin),
    RawFormat.PACKETS: (".bin", dca1000.write_packets),
    RawFormat.PCAP: (".pcap", dca1000.write_pcap),
    RawFormat.JSON: (".json", write_xpective),
}


def simulated_radar(config: Path | None = None, board: str | None = None) -> Radar:
    """The thesis's pair by default. Another board without settings sends the thesis's chirps, as a single radar."""
    if config or not board:
        return load_radar(config, board or (None if config else "xpective"))
    chirps = {key: value for key, value in board_table("xpective").items() if key != "crossed"}
    if "spacing_mm" not in board_table(board)["antennas"]:
        chirps["start_ghz"] = 77
    return radar_from_table(chirps | {"chirp_period_us": 100, "loops": 32} | board_table(board))


def room_for(performances: Sequence[Performance], seed: int) -> Room:
    return Room.around(*floor_of(performances), seed)


def record_scene(
    room: Room, radar: Radar, performance: Performance | None, index: int, seed: int
) -> dict[str, tuple[np.ndarray, Iterator[Frames]]]:
    """Each radar's times and frames, of a performance or of the empty room."""
    motion = Motion(thesis_keypoints(performance.poses)) if performance else None
    times_s = performance.radar_times_s(radar) if performance else np.arange(0, _EMPTY_S, radar.frame_period_s)
    people_seed = 1000 * seed + (index if not performance or performance.subject is None else performance.subject)
    # The radars of a pair run freely.
    starts_s = 0.2 + np.random.default_rng([seed, 3, index]).uniform(0, radar.frame_period_s, len(radar.units))
    return {
        name: (times_s + start_s, room.record(unit, motion, times_s + start_s, people_seed, seed, index, number))
        for number, ((name, unit), start_s) in enumerate(zip(radar.units.items(), starts_s, strict=True))
    }


def simulate_environment(
    folder: Path | str,
    performances: Sequence[Performance],
    radar: Radar | None = None,
    raw_format: str = RawFormat.BIN,
    seed: int = 0,
    progress: Progress = unreported,
) -> Placement:
    """Writes a new folder, and returns the radar's true placement, which is also in its truth.toml."""
    folder, raw = Path(folder), chosen(RawFormat, raw_format)
    radar = replace(radar or simulated_radar(), simulated=True, frames=None, axes=None)
    frames = len(radar.units) * sum(len(each.radar_times_s(radar)) for each in performances)
    _check_room_on_disk(folder, frames * frame_bytes(radar) * {RawFormat.JSON: 2.7, RawFormat.NPY: 2}.get(raw, 1.05))
    rng = np.random.default_rng([seed, 2])
    centre_m, radius_m = floor_of(performances)
    room = Room.around(centre_m, radius_m, seed)
    ring = ring_rig(_CAMERAS, radius_m + 2.3, seed=seed)
    rig = mocap.Rig(tuple(replace(each, translation_m=each.translation_m - each.rotation @ centre_m) for each in ring))
    offsets_s = {unit: rng.uniform(-0.2, 0.2) for unit in radar.units}
    truth = replace(room.placement, offsets_s={each.name: offsets_s for each in performances})
    done = 0

    def counted(blocks: Iterable[Frames], offset_s: float) -> Iterator[Frames]:
        nonlocal done
        for block in blocks:
            progress(done := done + len(block), frames)
            yield replace(block, time_s=block.time_s - offset_s)

    with replacing(folder / TRUTH_NAME):  # Marks the folder as ours from the start.
        pass
    save_radar(radar, folder / NAME)
    mocap.save_rig(rig, folder / CALIBRATION_NAME)
    for index, each in enumerate([*performances, None]):
        scene = folder / (each.name if each else EMPTY_ROOM)
        if each:
            filmed = simulate_scene(each.poses, rig, FPS, seed=1000 * seed + index)
            write_scene(scene, filmed, each.poses, each.subject_name)
            (scene / CALIBRATION_NAME).unlink()
        save_radar(radar, scene / RADAR_FOLDER / NAME)
        for name, (times_s, blocks) in record_scene(room, radar, each, index, seed).items():
            late_s = offsets_s[name]
            _write_capture(scene / RADAR_FOLDER / name, counted(blocks, late_s), radar, raw, times_s - late_s)
    save_placement(truth, folder / TRUTH_NAME)
    return truth


def _check_room_on_disk(folder: Path, needed: float) -> None:
    if visible_entries(folder):
        raise InputError(f"{folder}: is not empty. Remove it, or choose another --output.")
    if needed > 0.9 * (free := free_bytes(folder)):
        sizes = f"would take {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free"
        raise InputError(f"{folder}: the captures {sizes}. Simulate fewer or shorter scenes.")


def _write_capture(stem: Path, blocks: Iterable[Frames], radar: Radar, raw: RawFormat, times_s: np.ndarray) -> None:
    suffix, write = _WRITERS.get(raw, (".npy", partial(write_npy, frames=len(times_s))))
    with replacing(stem.with_suffix(suffix)) as temporary, temporary.open("wb") as file:
        write(file, blocks, radar)
    write_timestamps(stem.with_name(stem.name + TIMESTAMPS), Clock(np.arange(len(times_s)), times_s))
