"""targets.csv: a row for each sighting of a target. A row may lack the coordinates, or the click."""

import csv
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from mocap.calib.targets.clicks import Point, Targets
from mocap.errors import InputError
from mocap.formats.tables import Block, Table, length_column, open_text, table_in
from mocap.util.files import reading, replacing

HEADER = ("target", "x_m", "y_m", "z_m", "camera", "u_px", "v_px")
MAX_ROWS = 500_000
SAME_PLACE_M = 1e-6  # Coordinates that differ by less were only rounded.

_FORMULA = tuple("=+-@#")

Pixel = tuple[float, float]


class Row(NamedTuple):
    """`line` is its last in the file."""

    line: int
    target: str
    camera: str
    point_m: Point | None
    pixel: Pixel | None


def read_targets(path: Path | str) -> Targets:
    with reading(path), open_text(Path(path)) as file, targets_table(file) as table:
        return gathered(read_rows(table))


def targets_table(file: TextIO) -> AbstractContextManager[Table]:
    def is_header(header: list[str]) -> bool:
        return "target" in header and all(length_column(header, axis) for axis in "xyz")

    return table_in(file, is_header, f"the columns {', '.join(HEADER)}")


def read_rows(table: Table) -> Iterator[Row]:
    spellings: dict[tuple[str, str], str] = {}
    for block in table.blocks():
        if block.lines[-1] > MAX_ROWS:
            raise InputError(f"has over {MAX_ROWS:,} rows. A few thousand well-spread sightings are plenty.")
        targets, cameras = (_names(block, column, spellings) for column in ("target", "camera"))
        points_m = _numbers(block, [length_column(block.header, axis) for axis in "xyz"])
        pixels = _numbers(block, [_pixel_column(block, axis) for axis in "uv"])
        block.require(np.array(targets) != "", block.header.index("target"), "a name")
        yield from map(Row, block.lines, targets, cameras, points_m, pixels)


def gathered(rows: Iterable[Row]) -> Targets:
    positions_m: dict[str, Point | None] = {}
    clicks_px: dict[tuple[str, str], Pixel] = {}
    lines: dict[object, int] = {}
    for line, target, camera, point, pixel in rows:
        if pixel and not camera:
            raise InputError(f"line {line} has a click but no camera. Name the camera on every row.")
        known = positions_m.setdefault(target, point)
        if point and known and point != known and not np.allclose(point, known, rtol=0, atol=SAME_PLACE_M):
            raise InputError(
                f"lines {lines[target]} and {line} give target {target} different coordinates. "
                "Correct the mistyped one."
            )
        if point:
            positions_m[target], lines[target] = point, line
        if pixel and clicks_px.setdefault((camera, target), pixel) != pixel:
            raise InputError(
                f"lines {lines[camera, target]} and {line} both place target {target} in camera "
                f"{camera}. Remove or relabel one."
            )
        lines[camera, target] = line
    return Targets(positions_m, clicks_px)


def write_targets(path: Path, targets: Targets) -> None:
    rows = [(target, camera, pixel) for (camera, target), pixel in targets.clicks_px.items()]
    clicked = {target for target, *_ in rows}
    order = {target: index for index, target in enumerate(targets.positions_m)}
    table = [*rows, *((target, "", ("", "")) for target in order if target not in clicked)]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER)
        for target, camera, pixel in sorted(table, key=lambda row: (order[row[0]], row[1])):
            point_m = targets.positions_m[target]
            coordinates = [round(each, 9) for each in point_m] if point_m else ["", "", ""]
            writer.writerow([spreadsheet_safe(target), *coordinates, spreadsheet_safe(camera), *pixel])


def spreadsheet_safe(name: str) -> str:
    """A name that begins like a formula would be run by a spreadsheet, and one like a comment be skipped."""
    return f"'{name}" if name.startswith(_FORMULA) else name


def _names(block: Block, column: str, spellings: dict[tuple[str, str], str]) -> list[str]:
    """A name in any letter case gets its first spelling."""
    if column not in block.header:
        return [""] * len(block.lines)
    names = (unicodedata.normalize("NFKC", cell).strip() for cell in block.columns[block.header.index(column)])
    names = (name[1:] if name[:1] == "'" and name[1:].startswith(_FORMULA) else name for name in names)
    return [spellings.setdefault((column, name.casefold()), name) for name in names]


def pixel_column(header: Sequence[str], axis: str) -> int | None:
    return next((header.index(name) for name in (f"{axis}_px", axis) if name in header), None)


def _pixel_column(block: Block, axis: str) -> tuple[int, float] | None:
    place = pixel_column(block.header, axis)
    if place is None and "camera" in block.header:
        raise InputError(f"has no column {axis}_px. It needs the columns {', '.join(HEADER)}.")
    return None if place is None else (place, 1.0)


def _numbers(block: Block, columns: list[tuple[int, float] | None]) -> list:
    """For each row, a tuple of all these columns, or None if all are empty."""
    present = [column for column in columns if column]
    values = np.array([block.numbers(place) * factor for place, factor in present]).reshape(-1, len(block.lines))
    blank = np.isnan(values).all(0)
    for (place, _), each in zip(present, values, strict=True):
        block.require(blank | (np.abs(each) < 1e9), place, "a number, as its neighbours are")
    return [None if empty else tuple(row) for empty, row in zip(blank, values.T.tolist(), strict=True)]
