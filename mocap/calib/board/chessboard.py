"""Chessboard corner detection."""

from dataclasses import replace

import cv2
import numpy as np

from mocap.calib.board.pattern import Board, View

_SEARCH_PX = 1000  # The long side at which the board is sought first.
_STOP = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 30, 0.005)  # Iterations, and pixels.


def refine_corners(image: np.ndarray, corners: np.ndarray, half_window_px: float) -> tuple[np.ndarray, float]:
    """Sub-pixel corners, and their sharpness: the steepest gradient over the contrast."""
    half = max(round(half_window_px), 2)
    inside = np.clip(corners, 0, np.subtract(image.shape[::-1], 1)).astype(np.float32)
    corners = cv2.cornerSubPix(image, inside, (half, half), (-1, -1), _STOP).reshape(-1, 2)
    sampled = corners[:: len(corners) // 6 + 1].tolist()
    patches = np.array([cv2.getRectSubPix(image, (11, 11), tuple(corner)) for corner in sampled], float)
    slopes = np.minimum(*(np.abs(np.diff(patches, axis=axis)).max((1, 2)) for axis in (1, 2)))
    return corners.astype(float), float(np.mean(slopes / (np.ptp(patches, axis=(1, 2)) + 1)))


class ChessboardDetector:
    def __init__(self, board: Board) -> None:
        self.board = board

    def find(self, frame: int, image: np.ndarray, thorough: bool = False) -> View | None:
        """`thorough` also searches at a higher resolution, and with other thresholds."""
        size = self.board.columns, self.board.rows
        small = _shrunk(image, _SEARCH_PX)
        found, corners = cv2.findChessboardCorners(small, size)
        if not found and thorough and small is not image:
            small = _shrunk(image, 2 * _SEARCH_PX)
            found, corners = cv2.findChessboardCorners(small, size)
        if not found and thorough:
            found, corners = cv2.findChessboardCorners(small, size, flags=cv2.CALIB_CB_ADAPTIVE_THRESH)
        if not found:
            return None
        grid = (corners.reshape(size[1], size[0], 2) + 0.5) * image.shape[1] / small.shape[1] - 0.5
        spacing_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=-1).min() for axis in (0, 1))
        pixels, sharpness = refine_corners(image, grid.reshape(-1, 2), min(0.33 * spacing_px, 15))
        return View(frame, np.arange(len(pixels)), pixels, sharpness)

    def identify(self, image: np.ndarray) -> Board | None:
        """The largest board that the image shows.

        OpenCV's other detector can tell a size unasked, but may add a row or lose one, so each guess is tried.
        """
        # A common slip is to count squares for corners.
        sizes = {(self.board.columns + more, self.board.rows + more) for more in (-1, 1)}
        for flags in (cv2.CALIB_CB_LARGER, cv2.CALIB_CB_LARGER | cv2.CALIB_CB_NORMALIZE_IMAGE):
            found, _, grid = cv2.findChessboardCornersSBWithMeta(_shrunk(image, _SEARCH_PX), (3, 3), flags)
            if found:
                columns, rows = sorted(grid.shape[:2], reverse=self.board.columns >= self.board.rows)
                sizes |= {(columns, rows), (columns - 1, rows), (columns, rows - 1)}
        for columns, rows in sorted(sizes, key=lambda size: (-size[0] * size[1], size)):
            board = replace(self.board, columns=columns, rows=rows)
            if min(columns, rows) > 2 and ChessboardDetector(board).find(0, image):
                return board
        return None


def _shrunk(image: np.ndarray, side_px: int) -> np.ndarray:
    factor = int(np.ceil(max(image.shape) / side_px))
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA) if factor > 1 else image
