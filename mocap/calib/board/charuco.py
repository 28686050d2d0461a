"""ChArUco corner detection: in either layout, printed plain or inverted, seen from the front or mirrored.

The markers are sought once, in a dictionary that holds their mirror images too. A corner counts
where both markers beside it put it in the same place, which also tells the layout.
"""

import functools
from dataclasses import replace

import cv2
import numpy as np

from mocap.calib.board.chessboard import refine_corners
from mocap.calib.board.pattern import DICTIONARIES, Board, View

_GATE = 0.3  # How far two estimates of a corner may differ, in sides of a square.
_MIN_AGREEING = 0.75  # Share of neighbouring markers. Some agree by chance on a board of another size.
_MIRRORED = [1, 0, 3, 2]  # A marker's corners, seen from behind.


def _dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name.upper()}"))


def marker_bits(dictionary: str, count: int) -> np.ndarray:
    """(marker, row, column): 1 where a marker is light, without its dark border."""
    known = _dictionary(dictionary)
    side = known.markerSize + 2
    return np.array([known.generateImageMarker(index, side)[1:-1, 1:-1] // 255 for index in range(count)])


class CharucoDetector:
    """For one camera's frames in order: it looks first where the board just was."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self._dictionary_size = int(board.dictionary.split("_")[1])
        self._count = min(board.markers + 1, self._dictionary_size)  # The legacy layout may have one more.
        self._back = False
        self._inverted: tuple[bool, ...] = (False, True)
        self._last: View | None = None

    def find(self, frame: int, image: np.ndarray, thorough: bool = False) -> View | None:
        """`thorough` tries more thresholds, always on the whole image."""
        found = None
        if self._last and not thorough:
            low, high = self._last.pixels.min(0), self._last.pixels.max(0)
            margin_px = 0.8 * (high - low).max() * np.sqrt(len(self.board.corners_m) / len(self._last.ids))
            left, top = np.maximum(low - margin_px, 0).astype(int)
            right, bottom = (high + margin_px).astype(int)
            if found := self._rough_corners(image[top:bottom, left:right], False):
                found = found[0], found[1] + [left, top], found[2]
        if not found or len(found[0]) < 6:
            found = self._rough_corners(image, thorough)
        self._last = None
        if found:
            ids, corners, square_px = found
            # The window must not reach the markers, which would pull at the corner.
            clear = (1 - self.board.marker_m / self.board.square_m) / 2
            pixels, sharpness = refine_corners(image, corners, min(square_px * clear + 0.5, 10))
            steady = np.linalg.norm(pixels - corners, axis=1) < _GATE * square_px
            self._last = View(frame, ids[steady], pixels[steady], sharpness) if steady.sum() > 1 else None
        return self._last

    def identify(self, image: np.ndarray) -> Board | None:
        """The board that the image shows, whatever its dictionary and size."""
        best, most = None, 3
        for dictionary in (name for name in DICTIONARIES if name.endswith("_1000")):
            for picture in (image, ~image):
                found, ids, _ = cv2.aruco.ArucoDetector(_dictionary(dictionary)).detectMarkers(picture)
                if ids is None or len(ids) < 4:
                    continue
                ids, quads = ids.ravel(), np.reshape(found, (-1, 4, 2))
                for columns in range(2, 40):
                    enough = replace(self.board, columns=columns, rows=2 * 1000 // columns | 1, dictionary=dictionary)
                    corners = max((_from_markers(enough, old, ids, quads)[0] for old in (False, True)), key=len)
                    if len(corners) > most:
                        best, most = replace(enough, rows=int(corners.max()) // columns + 1), len(corners)
        if best and best.dictionary[0] == self.board.dictionary[0] and best.markers <= self._dictionary_size:
            return replace(best, dictionary=self.board.dictionary)  # Dictionaries of one size begin alike.
        return best

    def _rough_corners(self, image: np.ndarray, thorough: bool) -> tuple[np.ndarray, np.ndarray, float] | None:
        """Their ids and rough pixels, and a square's side in pixels."""
        for inverted in self._inverted:
            for _ in range(2):  # A symmetric marker is credited to the face that is sought first.
                detector = _detector(self.board.dictionary, self._count, self._back, thorough)
                found, ids, _ = detector.detectMarkers(~image if inverted else image)
                ids, quads = np.ravel(() if ids is None else ids), np.reshape(found, (-1, 4, 2))
                facing = ids < self._count
                if 2 * facing.sum() >= len(ids):
                    break
                self._back = not self._back
            if facing.sum() < 2:
                continue
            markers = ids[facing], quads[facing][:, _MIRRORED] if self._back else quads[facing]
            layouts = (False, True) if self.board.rows % 2 else (False,)
            found = max((_from_markers(self.board, old, *markers) for old in layouts), key=lambda each: len(each[0]))
            if len(found[0]) > 1:
                self._inverted = (inverted,) if len(found[0]) > 3 else self._inverted
                return found
        return None


def _detector(dictionary: str, count: int, back: bool, thorough: bool) -> cv2.aruco.ArucoDetector:
    settings = cv2.aruco.DetectorParameters()
    if not thorough:
        settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 13
    markers = cv2.aruco.Dictionary(_codes(dictionary, count, back), int(dictionary[0]), 0)
    return cv2.aruco.ArucoDetector(markers, settings)


@functools.cache
def _codes(dictionary: str, count: int, back: bool) -> np.ndarray:
    """One face's markers, then the other's."""
    bits = marker_bits(dictionary, count)[:, :, :: -1 if back else 1].copy()
    both = np.concatenate([bits, bits[:, :, ::-1]])
    return np.concatenate([cv2.aruco.Dictionary.getByteListFromBits(each) for each in both])


def _from_markers(
    board: Board, legacy: bool, ids: np.ndarray, quads: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The corners on which two markers agree, their pixels, and a square's side in pixels."""
    squares = board.light_squares(legacy)
    quads, squares = quads[ids < len(squares)], squares[ids[ids < len(squares)]]
    around = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    u, v = (0.5 + (around - 0.5) * board.square_m / board.marker_m).T
    outer = np.column_stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v]) @ quads
    sides_px = np.linalg.norm(outer - np.roll(outer, 1, 1), axis=-1).min(1)
    column, row = (squares[:, None] + around - 1).reshape(-1, 2).T
    inner = np.flatnonzero((column >= 0) & (column < board.columns) & (row >= 0) & (row < board.rows))
    corner = row * board.columns + column
    inner = inner[np.argsort(corner[inner], kind="stable")]
    first, second, pixels = inner[:-1], inner[1:], outer.reshape(-1, 2)
    same = corner[first] == corner[second]
    agree = same & (np.linalg.norm(pixels[first] - pixels[second], axis=1) < _GATE * sides_px[first // 4])
    agree &= agree.sum() > _MIN_AGREEING * same.sum()
    first, second = first[agree], second[agree]
    once = np.diff(corner[first], prepend=-1) > 0
    square_px = float(np.sort(sides_px)[len(sides_px) // 4]) if len(sides_px) else 0.0
    return corner[first[once]], (pixels[first[once]] + pixels[second[once]]) / 2, square_px
