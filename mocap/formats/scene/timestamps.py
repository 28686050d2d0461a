"""<camera>.timestamps.csv: the time of each frame."""

from pathlib import Path

import numpy as np

from mocap.errors import InputError
from mocap.formats.tables import open_table
from mocap.model.timeline import Clock
from mocap.util.files import reading, replacing

SUFFIX = ".timestamps.csv"
HEADER = "frame,time_s\n"

_SECONDS_PER_UNIT = {"time_s": 1.0, "time_ms": 1e-3, "time_us": 1e-6, "time_ns": 1e-9}
_LEAST_STEP_S = 1e-10  # Under the finest unit. Less is the same time.
_LARGEST = 1e20  # Above any clock's count of nanoseconds since 1970.
_RATES = (0.1, 2000.0)  # Frames a second.


def read_timestamps(path: Path) -> Clock:
    def is_header(header: list[str]) -> bool:
        return "frame" in header and any(name in _SECONDS_PER_UNIT for name in header)

    with reading(path), open_table(path, is_header, "the columns frame and time_s") as table:
        name = next(name for name in _SECONDS_PER_UNIT if name in table.header)
        frame_column, time_column = table.header.index("frame"), table.header.index(name)
        parts = []
        for block in table.blocks():
            times = block.numbers(time_column)
            block.require(np.abs(times) < _LARGEST, time_column, "a time")
            parts.append((block.integers(frame_column), times * _SECONDS_PER_UNIT[name], block.lines))
        if sum(len(lines) for *_, lines in parts) < 2:
            raise InputError("has fewer than two frames. Give a row for each frame, or remove the file.")
        frames, times_s, lines = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(frames, kind="stable")
        clock = Clock(frames[order], times_s[order])
        rising = (np.diff(clock.frames) > 0) & (np.diff(clock.times_s) >= _LEAST_STEP_S)
        if not rising.all():
            at = np.argmin(rising) + 1
            raise InputError(
                f"line {lines[order][at]}: frame {clock.frames[at]} at {clock.times_s[at]} s does not come after frame "
                f"{clock.frames[at - 1]} at {clock.times_s[at - 1]} s. Give each frame one row, with rising times."
            )
        if not _RATES[0] <= 1 / clock.period_s <= _RATES[1]:
            raise InputError(
                f"has {clock.period_s:.3g} s between frames. If the times have another unit, "
                f"name the column one of {', '.join(_SECONDS_PER_UNIT)}."
            )
        return clock


def row(frame: int, time_s: float) -> str:
    return f"{frame},{time_s:.6f}\n"


def write_timestamps(path: Path, clock: Clock) -> None:
    with replacing(path) as temporary:
        temporary.write_text(HEADER + "".join(map(row, clock.frames, clock.times_s)), "utf-8")
