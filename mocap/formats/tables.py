"""CSV as people and spreadsheets save it: any separator, decimal commas, titles and empty rows.

Detectors write millions of cells, so rows and numbers each have a fast path for plain text. It falls back to the
tolerant one, and gives the same values. Either makes reading 1.5 to 4 times as fast.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TextIO, cast

import msgspec
import numpy as np
import simdjson

from mocap.errors import InputError
from mocap.util.units import METRES_PER_UNIT

_TITLE_ROWS = 50  # Searched for the header.
_BLOCK_CELLS = 100_000  # Handled at once, to bound the memory used.
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}


def column_name(text: str) -> str:
    """ "Time (s)" and "time_s" are one name."""
    return re.sub(r"[\W_]+", "_", text).strip("_").lower()


def length_column(header: Sequence[str], name: str) -> tuple[int, float] | None:
    """The place of a column such as x_mm, and metres for each of its units. A bare x is in metres."""
    endings = {f"_{unit}": factor for unit, factor in METRES_PER_UNIT.items()} | {"": 1.0}
    return next(((header.index(name + end), factor) for end, factor in endings.items() if name + end in header), None)


@dataclass(frozen=True)
class Block:
    """Some rows, as columns of text, with the line that each row stands on."""

    header: Sequence[str]
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]

    def numbers(self, column: int) -> np.ndarray:
        """NaN where a cell is empty. Parsed by simdjson if all are JSON numbers, else by NumPy, else cell by cell."""
        cells = self.columns[column]
        with suppress(ValueError, TypeError, RuntimeError):
            plain = cast(simdjson.Array, simdjson.Parser().parse(f"[{','.join(cells)}]"))
            if len(plain) == len(cells) == len(values := np.frombuffer(plain.as_buffer(of_type="d"))):
                return values.copy()
        try:
            return np.array([cell or "nan" for cell in cells], float)
        except ValueError:
            has_points = any(re.search(r"\.\d+\D*$", cell) for cell in cells)
            return np.array([self._number(column, row, has_points) for row in range(len(cells))])

    def integers(self, column: int) -> np.ndarray:
        values = self.numbers(column)
        self.require((values == np.round(values)) & (np.abs(values) < 2**53), column, "a whole number")
        return values.astype(np.int64)

    def require(self, good: np.ndarray, column: int, kind: str) -> None:
        if not good.all():
            raise self._wrong(column, int(np.argmin(good)), kind)

    def _number(self, column: int, row: int, has_points: bool) -> float:
        """A cell may repeat its column's unit, and group its thousands. `has_points`: others have a decimal point."""
        cell = unicodedata.normalize("NFKC", self.columns[column][row]).strip().replace("\N{MINUS SIGN}", "-")
        if cell.lower() in _MISSING:
            return np.nan
        cell = cell.removesuffix(self.header[column].partition("_")[2]).strip()
        if has_points and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
            raise self._wrong(column, row, "written without its comma, which may mean thousands or decimals")
        if grouped := re.fullmatch(r"-?\d{1,3}(?:( )\d{3})+(?:[.,]\d+)?|-?\d{1,3}(?:([.,])\d{3})+(?!\2)[.,]\d+", cell):
            cell = cell.replace(grouped[1] or grouped[2], "")
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise self._wrong(column, row, "a number") from None

    def _wrong(self, column: int, row: int, kind: str) -> InputError:
        return InputError(
            f"line {self.lines[row]}, column {column + 1} ({self.header[column]}): "
            f"{self.columns[column][row]!r} must be {kind}. Correct that cell."
        )


class Table:
    """The rows under a header."""

    def __init__(self, file: TextIO, separator: str, header: list[str], header_line: int) -> None:
        self.header = header
        self.header_line = header_line
        self.separator = separator
        self._file = file
        self._read_on(file, header_line)

    def _read_on(self, lines: Iterable[str], lines_before: int) -> None:
        self._reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        self._lines_before = lines_before

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells, as wide as the header. Empty rows and comments are passed over."""
        width = len(self.header)
        for row in self._reader:
            line = self._lines_before + self._reader.line_num
            if not "".join(row).strip() or row[0].startswith("# "):
                continue
            if len(row) < width or "".join(row[width:]).strip():
                raise InputError(
                    f"line {line} has {len(row)} cells under a header of {width}. "
                    "If the file is cut off, copy it again; if not, mend or remove that line."
                )
            yield line, row

    def blocks(self) -> Iterator[Block]:
        """By `str.split` while the lines are plain, and from then on by the csv module."""
        size = max(_BLOCK_CELLS // len(self.header), 200)
        done = self._lines_before + self._reader.line_num
        while (texts := list(islice(self._file, size))) and (columns := self._split_plain(texts)):
            yield Block(self.header, columns, range(done + 1, done + 1 + len(texts)))
            done += len(texts)
        self._read_on(chain(texts, self._file), done)
        rows = self.rows()
        while batch := list(islice(rows, size)):
            lines, cells = zip(*batch, strict=True)
            yield Block(self.header, list(zip(*cells, strict=False)), lines)

    def _split_plain(self, lines: list[str]) -> list[list[str]] | None:
        """The columns, or None if the lines have quotes, spaces, comments, empty rows or another width."""
        mark = self.separator
        width = len(self.header)
        text = "\n" + "".join(lines).replace("\r\n", "\n")
        untidy = any(each in text for each in ('"', " ", "\r", "\n" + mark))
        if untidy or set(map(str.count, lines, repeat(mark))) != {width - 1}:
            return None
        cells = text[1:].removesuffix("\n").replace("\n", mark).split(mark)
        return [cells[column::width] for column in range(width)]


@contextmanager
def open_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Iterator[Table]:
    with open_text(path) as file, table_in(file, is_header, expected) as table:
        yield table


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


@contextmanager
def table_in(file: TextIO, is_header: Callable[[list[str]], bool], expected: str) -> Iterator[Table]:
    """The header is the first row that satisfies `is_header` under some separator."""
    try:
        yield _find_table(file, is_header, expected)
    except csv.Error as error:
        raise InputError(f"is not CSV ({error}). Save it as CSV in UTF-8.") from None


def _find_table(file: TextIO, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    for number, line in enumerate(islice(file, _TITLE_ROWS), 1):
        for separator in ",;\t| ":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = list(map(column_name, cells))
            while header and not header[-1]:
                header.pop()
            if len(header) > 1 and is_header(header):
                return Table(file, separator, header, number)
    raise InputError(f"has no header row. It needs {expected}.")


def delimited_lines(columns: Sequence[list], separator: str) -> bytes:
    """For cells that need no quoting; NaN becomes null. msgspec formats floats 7 times as fast as the csv module."""
    json_arrays = msgspec.json.Encoder().encode_lines(zip(*columns, strict=True))
    return json_arrays.translate(bytes.maketrans(b",", separator.encode()), b'[]"')


def numbers_as_text(tables: Sequence[np.ndarray], separator: str) -> Iterator[bytes]:
    """The rows of some tables side by side, in blocks of lines."""
    step = 1 + _BLOCK_CELLS // tables[-1].shape[1]
    for first in range(0, len(tables[0]), step):
        rows = [table[first : first + step].tolist() for table in tables]
        yield delimited_lines(rows, separator).replace(b"null", b"NaN")
