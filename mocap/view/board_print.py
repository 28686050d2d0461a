"""A board to print at true scale."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from mocap.calib.board.charuco import marker_bits
from mocap.calib.board.pattern import Board
from mocap.util.files import check_picture_suffix, save_figure

_PAPERS_M = {"A4": (0.21, 0.297), "A3": (0.297, 0.42), "A2": (0.42, 0.594), "A1": (0.594, 0.841), "A0": (0.841, 1.189)}
_MARGIN_M = 0.008  # Left blank for the printer. Chosen.
_INCH_M = 0.0254
_DPI = 300
_MAX_PIXELS = 8000  # Along a PNG's long side.


def save_board(path: Path, board: Board, inverted: bool = False, mirrored: bool = False) -> str:
    """Write a PDF, SVG or PNG, and return the paper that it needs."""
    check_picture_suffix(path)
    size_m = board.square_m * np.array([board.columns + 1, board.rows + 1])
    needed_m = size_m + 2 * _MARGIN_M
    paper = next((name for name, sides in _PAPERS_M.items() if (np.sort(needed_m) <= sides).all()), None)
    landscape = bool(size_m[0] > size_m[1])
    page_m = np.array(sorted(_PAPERS_M[paper], reverse=landscape)) if paper else size_m + 2 * board.square_m
    dark, light = ("white", "black") if inverted else ("black", "white")
    figure = Figure(tuple(page_m / _INCH_M), facecolor=light)
    axes = figure.add_axes((0, 0, 1, 1))
    left_m, top_m = (size_m - page_m) / 2
    right_m, bottom_m = (size_m + page_m) / 2
    axes.set(xlim=(right_m, left_m) if mirrored else (left_m, right_m), ylim=(bottom_m, top_m))
    axes.set_axis_off()
    # One outline, so that no seam shows between neighbouring cells.
    outline = Outline.make_compound_path_from_polys(_dark_cells(board))
    axes.add_artist(PathPatch(outline, facecolor=dark, linewidth=0, snap=False))
    title = f"{board}, back" if mirrored else board
    label = f"{title}. Print at 100 %, and check: the pattern is {1000 * size_m[0]:g} x {1000 * size_m[1]:g} mm."
    figure.text(0.5, 0.004 / page_m[1], label, ha="center", size=6, color="0.5")
    save_figure(figure, path, dpi=min(_DPI, int(_MAX_PIXELS * _INCH_M / page_m.max())))
    return paper or f"{1000 * page_m[0]:.0f} x {1000 * page_m[1]:.0f} mm"


def _dark_cells(board: Board) -> np.ndarray:
    """(cell, 4, 2) in metres from the top left."""
    unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    squares = np.argwhere(np.indices((board.columns + 1, board.rows + 1)).sum(0) % 2 == 0)
    cells = [board.square_m * (squares[:, None] + unit)]
    if board.dictionary:
        for square, bits in zip(board.light_squares(), marker_bits(board.dictionary, board.markers), strict=True):
            bordered = np.pad(bits, 1)
            corner_m = board.square_m * square + (board.square_m - board.marker_m) / 2
            cells.append(corner_m + board.marker_m / len(bordered) * (np.argwhere(bordered.T == 0)[:, None] + unit))
    return np.concatenate(cells)
