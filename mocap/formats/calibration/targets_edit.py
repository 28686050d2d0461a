"""Changes to a targets.csv that leave all else in it as its owner typed it."""

import csv
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mocap.calib.targets.clicks import Point, Targets
from mocap.errors import InputError
from mocap.formats.calibration.targets_csv import (
    HEADER,
    Pixel,
    gathered,
    pixel_column,
    read_rows,
    spreadsheet_safe,
    targets_table,
)
from mocap.formats.tables import length_column
from mocap.util.files import is_read_only, reading, replacing

_COMMA_DECIMALS = re.compile(r",\d+[^\d.]*$")
_POINT_DECIMALS = re.compile(r"\.\d+[^\d,]*$")
_DECIMALS = 9  # A nanometre, in metres. It drops the noise of a change of unit.


@dataclass(eq=False)
class _Record:
    """A row's cells as they are in the file, with quotes and spaces. It has no `target` if it holds no data."""

    cells: list[str]
    line_end: str
    target: str = ""
    camera: str = ""
    measured: bool = False
    clicked: bool = False


class TargetsEditor:
    """The file as it is now, or a new one. Names count in any letter case."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            text = path.read_bytes().decode() if path.exists() else ",".join(HEADER) + "\n"
            self._byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
            lines = io.StringIO(text.removeprefix(self._byte_order_mark), newline="").readlines()
            with targets_table(io.StringIO("".join(lines), newline="")) as table:
                rows = {row.line: row for row in read_rows(table)}
        self._columns, self._separator = list(table.header), table.separator
        self._title = "".join(lines[: table.header_line - 1])
        self._header = self._split(lines[table.header_line - 1])
        self._line_end = self._header.line_end or "\n"
        self._records: list[_Record] = []
        first = table.header_line
        reader = csv.reader(lines[first:], delimiter=self._separator, skipinitialspace=True)
        for _ in reader:  # A quoted note may span several lines.
            last = table.header_line + reader.line_num
            record = self._split("".join(lines[first:last]))
            first = last
            if row := rows.get(last):
                record.target, record.camera = row.target.casefold(), row.camera.casefold()
                record.measured, record.clicked = bool(row.point_m), bool(row.pixel)
            self._records.append(record)

    def set_position(self, target: str, point_m: Point | None) -> None:
        own = self._records_of(target) or [self._append(target)]
        for record in [each for each in own if each.measured] or own[:1]:
            for index, (place, metres_per_unit) in enumerate(self._coordinates()):
                self._put(record, place, self._number(point_m[index] / metres_per_unit, place) if point_m else "")
            record.measured = bool(point_m)

    def set_click(self, camera: str, target: str, pixel: Pixel) -> None:
        """In the row that has this camera and target, or in a new one at the end."""
        self._add_click_columns()
        own = [each for each in self._records_of(target) if each.camera == camera.casefold()]
        for record in [each for each in own if each.clicked] or own[:1] or [self._append(target, camera)]:
            for place, value in zip(self._pixel_places(), pixel, strict=True):
                self._put(record, place, self._number(value, place))
            record.clicked = True

    def remove_click(self, camera: str, target: str) -> None:
        """Its row goes too, if that says nothing which an earlier one does not."""
        own = self._records_of(target)
        for index, record in enumerate(own):
            if record.camera != camera.casefold() or not record.clicked:
                continue
            for place in self._pixel_places():
                self._put(record, place, "")
            record.clicked = False
            ours = {*self._target_places(), self._columns.index("camera")}
            noted = any(cell.strip(' "') for place, cell in enumerate(record.cells) if place not in ours)
            repeated = any(each.measured or not record.measured for each in own[:index])
            if repeated and not noted:
                self._records.remove(record)

    def targets(self) -> Targets:
        """What the file would hold if it were saved."""
        with reading(self.path), targets_table(io.StringIO(self._text(), newline="")) as table:
            return gathered(read_rows(table))

    def save(self) -> None:
        if is_read_only(self.path):
            raise InputError(f"{self.path}: is read-only. Allow writing to it, or label a copy with --output.")
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            file.write((self._byte_order_mark + self._text()).encode())
            file.flush()
            os.fsync(file.fileno())

    def _text(self) -> str:
        records = [self._header, *self._records]
        ends = [each.line_end or self._line_end for each in records[:-1]] + [records[-1].line_end]
        return self._title + "".join(
            self._separator.join(record.cells) + end for record, end in zip(records, ends, strict=True)
        )

    def _split(self, text: str) -> _Record:
        body, mark = text.removesuffix("\n").removesuffix("\r"), re.escape(self._separator)
        cells = re.findall(rf'( *(?:"(?:[^"]|"")*")?[^{mark}]*){mark}', body + self._separator)
        return _Record(cells, text[len(body) :])

    def _records_of(self, target: str) -> list[_Record]:
        return [each for each in self._records if each.target == target.casefold()]

    def _coordinates(self) -> list[tuple[int, float]]:
        """The places of x, y and z, and the metres in each one's unit."""
        return [column for axis in "xyz" if (column := length_column(self._columns, axis))]

    def _target_places(self) -> list[int]:
        return [self._columns.index("target"), *(place for place, _ in self._coordinates())]

    def _pixel_places(self) -> list[int]:
        return [place for axis in "uv" if (place := pixel_column(self._columns, axis)) is not None]

    def _add_click_columns(self) -> None:
        """To a file that only lists targets."""
        lacking = [] if "camera" in self._columns else ["camera"]
        for name in lacking + [f"{axis}_px" for axis in "uv" if pixel_column(self._columns, axis) is None]:
            self._put(self._header, len(self._columns), name)
            for record in self._records:
                if record.target:
                    self._put(record, len(self._columns), "")
            self._columns.append(name)

    def _append(self, target: str, camera: str = "") -> _Record:
        """Its names and coordinates are spelled as in the rows above."""
        record = _Record([self._quoted("")] * len(self._header.cells), self._line_end, target.casefold())
        if own := self._records_of(target):
            model = next((each for each in own if each.measured), own[0])
            for place in self._target_places():
                record.cells[place] = model.cells[place]
            record.measured = model.measured
        else:
            self._put(record, self._columns.index("target"), spreadsheet_safe(target))
        if camera:
            record.camera, place = camera.casefold(), self._columns.index("camera")
            spellings = (each.cells[place] for each in self._records if each.camera == record.camera)
            record.cells[place] = next(spellings, self._quoted(spreadsheet_safe(camera)))
        self._records.append(record)
        return record

    def _put(self, record: _Record, place: int, text: str) -> None:
        record.cells[place : place + 1] = [self._quoted(text)]

    def _quoted(self, text: str) -> str:
        special = set(text) & {self._separator, '"', "\r", "\n"} or (not text and self._separator == " ")
        return '"' + text.replace('"', '""') + '"' if special else text

    def _number(self, value: float, place: int) -> str:
        text = np.format_float_positional(round(value, _DECIMALS), trim="-")
        return text.replace(".", self._decimal_mark(place))

    def _decimal_mark(self, place: int) -> str:
        """That of its column, or of the other numbers. Spreadsheets that separate by semicolons use a comma."""
        all_places = [*self._target_places()[1:], *self._pixel_places()]
        for places in ([place], all_places):
            cells = [record.cells[each] for record in self._records if record.target for each in places]
            for mark, pattern in ((".", _POINT_DECIMALS), (",", _COMMA_DECIMALS)):
                if any(map(pattern.search, cells)):
                    return mark
        return "," if self._separator == ";" else "."
