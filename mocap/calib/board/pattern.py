"""Calibration boards, and the corners that a camera found on one."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mocap.calib.bundle import Observations
from mocap.errors import InputError
from mocap.util.units import parse_length_m

DICTIONARIES = tuple(f"{bits}x{bits}_{count}" for bits in (4, 5, 6, 7) for count in (50, 100, 250, 1000))

_FORMS = "chessboard:9x6:25mm (inner corners) or charuco:8x11:24mm:18.75mm:4x4_1000 (squares, marker, dictionary)"
_LENGTH_RANGE_M = 0.001, 1.0  # Of a square or marker.
_MAX_SIDE = 100  # Corners.


@dataclass(frozen=True)
class Board:
    """`columns` and `rows` count inner corners, for a ChArUco board too. It has markers if it has a `dictionary`."""

    columns: int
    rows: int
    square_m: float
    marker_m: float = 0.0
    dictionary: str = ""

    @classmethod
    def parse(cls, spec: str) -> "Board":
        kind, *parts = re.sub(r"\s", "", spec.lower().replace("\N{MULTIPLICATION SIGN}", "x")).split(":")
        charuco = kind == "charuco"
        size = re.fullmatch(r"(\d{1,3})x(\d{1,3})", parts[0]) if parts else None
        if not size or len(parts) != {"charuco": 4, "chessboard": 2, "checkerboard": 2}.get(kind):
            raise InputError(f"{spec!r} is no board. Write {_FORMS}.")
        border = 1 if charuco else 0  # A ChArUco board's size counts squares, which are one more than its corners.
        columns, rows = int(size[1]) - border, int(size[2]) - border
        board = cls(columns, rows, _length_m(parts[1]), _length_m(parts[2]) if charuco else 0.0)
        if not (3 - border <= min(columns, rows) <= max(columns, rows) <= _MAX_SIDE):
            raise InputError(f"board {spec}: give 3 to {_MAX_SIDE} along each side.")
        if not charuco:
            return board
        board = replace(board, dictionary=parts[3].removeprefix("dict_"))
        if board.dictionary not in DICTIONARIES:
            raise InputError(f"board {spec}: the dictionary must be one of {', '.join(DICTIONARIES)}.")
        if board.marker_m >= board.square_m:
            raise InputError(f"board {spec}: the marker must be smaller than the square. Give the square first.")
        if board.markers > int(board.dictionary.split("_")[1]):
            raise InputError(f"board {spec}: it has {board.markers} markers. Name a dictionary with as many.")
        return board

    def __str__(self) -> str:
        if not self.dictionary:
            return f"chessboard:{self.columns}x{self.rows}:{1000 * self.square_m:g}mm"
        lengths = f"{1000 * self.square_m:g}mm:{1000 * self.marker_m:g}mm"
        return f"charuco:{self.columns + 1}x{self.rows + 1}:{lengths}:{self.dictionary}"

    @property
    def markers(self) -> int:
        return (self.columns + 1) * (self.rows + 1) // 2

    def light_squares(self, legacy: bool = False) -> np.ndarray:
        """(square, 2): the column and row of each light square, in the order of their markers.

        Before version 4.6, OpenCV began a board that has an even number of rows with a light square.
        """
        row, column = np.indices((self.rows + 1, self.columns + 1)).reshape(2, -1)
        return np.column_stack([column, row])[(row + column + (legacy and self.rows % 2)) % 2 == 1]

    @cached_property
    def corners_m(self) -> np.ndarray:
        """(corner, 3), row by row, from the middle of the board. Seen from the front, z points away."""
        row, column = np.indices((self.rows, self.columns)).reshape(2, -1)
        return self.square_m * np.column_stack([column - (self.columns - 1) / 2, row - (self.rows - 1) / 2, 0 * row])

    @cached_property
    def symmetries(self) -> np.ndarray:
        """(symmetry, corner): the renumberings that are a 3D rotation of the board. The first is the identity."""
        grid = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        grids = [grid, grid[::-1, ::-1], grid[:, ::-1], grid[::-1]]
        transposed = [each.T for each in grids] if self.rows == self.columns else []
        return np.array([each.ravel() for each in grids + transposed])


@dataclass(frozen=True, eq=False)
class View:
    """The corners found in one frame."""

    frame: int
    ids: np.ndarray
    pixels: np.ndarray
    sharpness: float = 1.0

    def is_usable(self, board: Board) -> bool:
        """Whether its corners fix a pose: six or more, and not nearly all on one line."""
        if len(self.ids) < 6:
            return False
        row, column = np.divmod(self.ids, board.columns)
        lines = row, column, row + column, row - column + board.columns
        return all(np.bincount(line).max() <= len(self.ids) - 2 for line in lines)


def observe(board: Board, views: list[tuple[int, int, View]]) -> Observations:
    """From (camera, body, view), sorted."""
    counts = [len(view.ids) for *_, view in views]
    camera, body = np.repeat([(camera, body) for camera, body, _ in views], counts, 0).T
    on_body_m = board.corners_m[np.concatenate([view.ids for *_, view in views])]
    bows = 1 - (on_body_m[:, :2] / board.corners_m[-1, :2]) ** 2
    pixels = np.concatenate([view.pixels for *_, view in views])
    return Observations(camera, body, pixels, on_body_m, bows, np.ones(len(bows)))


def _length_m(text: str) -> float:
    length_m = parse_length_m(text)
    if length_m is None:
        raise InputError(f"the board's length {text!r} needs a unit. Write it like 25mm or 2.5cm.")
    if not _LENGTH_RANGE_M[0] <= length_m <= _LENGTH_RANGE_M[1]:
        raise InputError(f"a square or marker of {text} lies outside 1 mm to 1 m. Did you mean another unit?")
    return length_m
