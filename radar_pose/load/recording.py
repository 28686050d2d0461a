"""A radar's capture, or a crossed pair's two, with their settings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mocap import InputError
from mocap.formats.scene.scene_folder import EMPTY_ROOM
from mocap.util.files import read_toml, reading
from radar_pose.formats.capture import Capture
from radar_pose.formats.folders import UNITS, environment_of, find_captures, find_settings, radar_folder
from radar_pose.formats.lanes import frame_bytes
from radar_pose.formats.radar_toml import NAME, load_radar
from radar_pose.model.frames import Frames, paired
from radar_pose.model.radar import Radar
from radar_pose.signal.spectra import mean_loop


@dataclass(frozen=True, eq=False)
class Recording:
    """`captures` are named azimuth and, for a crossed pair, elevation."""

    path: Path
    radar: Radar
    captures: Mapping[str, Capture]
    settings: Path | None = None

    @property
    def sources(self) -> list[Path]:
        named = [path for each in self.captures.values() for path in (*each.paths, each.timestamps)]
        return [path for path in (*named, self.settings) if path]

    @property
    def expected_frames(self) -> int:
        """A little too many for files of packets."""
        return next(iter(self.captures.values())).expected_frames

    @property
    def warnings(self) -> list[str]:
        return [warning for capture in self.captures.values() for warning in capture.warnings]

    def __iter__(self) -> Iterator[dict[str, Frames]]:
        return in_step(self.captures, self.radar)

    def mean_loops(self) -> dict[str, np.ndarray]:
        """What does not move, in each capture."""
        return {name: mean_loop(capture) for name, capture in self.captures.items()}

    def empty_room(self) -> "Recording | None":
        """That of the environment it lies in."""
        environment = environment_of(self.path)
        if not environment or not (environment / EMPTY_ROOM).is_dir():
            return None
        return open_recording(environment / EMPTY_ROOM, self.radar)


def in_step(
    captures: Mapping[str, Iterable[Frames]], radar: Radar, offsets_s: Mapping[str, float] | None = None
) -> Iterator[dict[str, Frames]]:
    """Blocks of the first capture, with the other's frames of the same moments."""
    (first, leading), *others = captures.items()
    if not others:
        yield from ({first: block} for block in leading)
        return
    second, other = others[0]
    lag_s = offsets_s[second] - offsets_s[first] if offsets_s else 0.0
    rest = iter(other)
    for block, match in paired(leading, rest, radar.frame_period_s, lag_s):
        yield {first: block, second: match}
    for _ in rest:  # So that its warnings are complete.
        pass


def open_recording(
    capture: Path | str | Sequence[Path | str], config: Path | str | Radar | None = None, board: str | None = None
) -> Recording:
    """`capture` is a file, the parts of one in order, a folder, or a scene. Without `config`, the nearest is used."""
    paths = [Path(capture)] if isinstance(capture, Path | str) else list(map(Path, capture))
    for path in paths:
        with reading(path):
            path.stat()
    if isinstance(config, Radar):
        radar, settings = config, None
    else:
        settings = Path(config) if config else find_settings(paths[0])
        if not settings and not board:
            raise InputError(
                f"{paths[0]}: has no {NAME} or .cfg file near it. Give the radar's settings with --config."
            )
        environment = None if config else environment_of(paths[0])
        mounted = environment / NAME if environment and (environment / NAME).is_file() else None
        radar = load_radar(settings, board, mounted)
    words = frame_bytes(radar) if paths[0].suffix.lower() == ".bin" else 1
    files = find_captures(paths[0], words) if len(paths) == 1 else {UNITS[0]: paths}
    crossed = (radar.crossed or "clockwise") if UNITS[1] in files else None
    radar = replace(radar, crossed=crossed, simulated=radar.simulated or _marked_simulated(paths[0]))
    captures = {unit: Capture(parts, radar.units[unit], unit) for unit, parts in files.items()}
    return Recording(paths[0], radar, captures, settings)


def _marked_simulated(path: Path) -> bool:
    """Whatever settings are given, those beside a simulated capture say what it is."""
    beside = radar_folder(path) / NAME
    with reading(beside):
        return beside.is_file() and read_toml(beside).get("simulated") is True
