"""One radar's raw capture, whatever its format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocap import InputError
from mocap.formats.scene.timestamps import SUFFIX as TIMESTAMPS
from mocap.formats.scene.timestamps import read_timestamps
from mocap.model.timeline import Clock
from mocap.util.files import reading
from radar_pose.formats.cubes import Cubes, open_npy
from radar_pose.formats.dca1000 import Dca1000
from radar_pose.formats.xpective import open_xpective
from radar_pose.model.frames import Frames
from radar_pose.model.radar import Radar

_PART = re.compile(r"(.*?)(?:_raw)?_(\d{1,9})$", re.IGNORECASE)
_OTHER_FILES = {b"PK\x03\x04": "an archive", b"\x89HDF": "HDF5", b"MATL": "MATLAB's", b"\x89PNG": "a picture"}
_UART_MARK = bytes([2, 1, 4, 3, 6, 5, 8, 7])
_NAMED_FRAMES = 5  # Damaged frames that a warning lists.


def split_name(path: Path) -> tuple[str, int | None]:
    """A file's name without the number that TI's tools give each part of a capture, and that number."""
    found = _PART.match(path.stem)
    return (found[1], int(found[2])) if found else (path.stem, None)


class Capture:
    """Iterate to get its `Frames` in blocks. `frames` and `warnings` are then complete.

    Times come from <name>.timestamps.csv beside it, else from the file itself, else from the frame period.
    """

    def __init__(self, paths: Sequence[Path], radar: Radar, unit: str = "azimuth") -> None:
        self.paths, self.radar = list(paths), radar
        self.name = str(paths[0]) if len(paths) == 1 else f"{paths[0]} to {paths[-1].name}"
        with reading(self.name):
            self._reader = _reader(self.paths, radar, unit)
        names = (name + TIMESTAMPS for name in (paths[0].stem, split_name(paths[0])[0]))
        self.timestamps = next(filter(Path.is_file, map(paths[0].with_name, names)), None)
        self._clock = read_timestamps(self.timestamps) if self.timestamps else None
        self.expected_frames = self._reader.expected_frames
        self.frames, self.warnings = 0, list[str]()

    def __iter__(self) -> Iterator[Frames]:
        self.frames, damaged, unusable, named = 0, 0, 0, list[int]()
        anchor = 0, 0.0  # The last frame whose time is known, and that time.
        with reading(self.name):
            for block in self._reader:
                times_s = _times_s(self._clock, block.frame) if self._clock else block.time_s.copy()
                for row, frame in enumerate(block.frame.tolist()):
                    if np.isfinite(times_s[row]):
                        anchor = frame, times_s[row]
                    elif not self.frames and not row and np.isfinite(times_s).any():
                        known = np.isfinite(times_s).argmax()
                        anchor = block.frame[known], times_s[known]
                    times_s[row] = anchor[1] + (frame - anchor[0]) * self.radar.frame_period_s
                self.frames, last = self.frames + len(block), int(block.frame[-1])
                damaged, unusable = damaged + int((block.lost > 0).sum()), unusable + int((~block.usable).sum())
                named += block.frame[block.lost > 0][: _NAMED_FRAMES - len(named)].tolist()
                yield replace(block, time_s=times_s)
            if not self.frames:
                raise InputError(f"holds no whole frame of {self.radar.described}. Check the settings.")
            self.warnings = [f"{self.name}: {each}" for each in self._remarks(last, damaged, unusable, named)]

    def _remarks(self, last: int, damaged: int, unusable: int, named: list[int]) -> Iterator[str]:
        yield from self._reader.doubts
        if damaged:
            yield (
                f"packets were lost in {damaged} of {self.frames} frames ({', '.join(map(str, named))}"
                f"{', ...' if damaged > len(named) else ''}). Their broken loops are left out"
                + (f", and {unusable} frames with too little left are NaN." if unusable else ".")
            )
        if cut_off := self._reader.cut_off_bytes:
            size = self._reader.frame_bytes
            yield (
                f"the last frame is cut off, {size - cut_off:,} bytes short of {size:,}, and is left out. "
                "If the recording ran to its end, check the settings."
            )
        if self._clock and abs(self._clock.frames[-1] - last) > 2 + 0.02 * last:
            yield f"its last frame is {last}, and that of its timestamps {self._clock.frames[-1]}. Check the loops."


def _reader(paths: list[Path], radar: Radar, unit: str) -> Cubes | Dca1000:
    with paths[0].open("rb") as file:
        head = file.read(4096)
    if head.startswith(b"\x93NUMPY") or paths[0].suffix.lower() == ".npy":
        return Cubes([open_npy(path) for path in paths], radar)
    if paths[0].suffix.lower() == ".json":
        return Cubes([array for path in paths for array in open_xpective(path, radar, unit)], radar)
    kind = _OTHER_FILES.get(head[:4]) or (_UART_MARK in head and "the demo's serial output, of detected points")
    if kind or (head and not head.translate(None, bytes([9, 10, 13, *range(32, 127)]))):
        raise InputError(
            f"is {kind or 'text'}. Give raw samples: a DCA1000's .bin or pcap, a .npy cube, or JSON cubes."
        )
    return Dca1000(paths, radar)


def _times_s(clock: Clock, frames: np.ndarray) -> np.ndarray:
    """Beyond the first and last rows, at their usual rate."""
    inside = frames.clip(clock.frames[0], clock.frames[-1])
    beyond_s = (frames - inside) * clock.period_s if (frames != inside).any() else 0
    return np.interp(inside, clock.frames, clock.times_s) + beyond_s
