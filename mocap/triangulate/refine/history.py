"""The online method's tracks, kept until the frames after them are in too."""

from dataclasses import dataclass, fields, replace

import numpy as np

from mocap.triangulate.online.step import TrackRows


@dataclass(frozen=True, eq=False)
class TrackHistory:
    """A row for each track in each frame, in order of time, as in TrackRows.

    `instant` counts from the recording's first frame, and `detections` are rows of `keypoints`.
    """

    keypoints: np.ndarray
    instant: np.ndarray
    person: np.ndarray
    serial: np.ndarray
    score: np.ndarray
    size: np.ndarray
    points_m: np.ndarray
    sigma_m: np.ndarray
    views: np.ndarray
    detections: np.ndarray

    @classmethod
    def of(cls, output: TrackRows, keypoints: np.ndarray, first_instant: int) -> "TrackHistory":
        return cls(keypoints, first_instant + output.instant, *(getattr(output, f.name) for f in fields(cls)[2:]))

    def __len__(self) -> int:
        return len(self.instant)

    def __getitem__(self, rows: np.ndarray | slice) -> "TrackHistory":
        return TrackHistory(self.keypoints, *(getattr(self, each.name)[rows] for each in fields(self)[1:]))

    @property
    def measured(self) -> np.ndarray:
        """Which rows two cameras or more saw. In the others, one camera kept the track alive."""
        return np.isfinite(self.score)

    def then(self, later: "TrackHistory") -> "TrackHistory":
        """Both, without the keypoints that no earlier row uses."""
        used = np.zeros(len(self.keypoints) + 1, bool)  # The last is for -1.
        used[self.detections] = True
        new_rows = np.append(np.cumsum(used[:-1]) - 1, -1)
        mine = replace(self, keypoints=self.keypoints[used[:-1]], detections=new_rows[self.detections])
        later = replace(later, detections=np.where(later.detections >= 0, later.detections + len(mine.keypoints), -1))
        return TrackHistory(*(np.concatenate([getattr(mine, f.name), getattr(later, f.name)]) for f in fields(self)))

    def rows_between(self, first: int, end: int) -> slice:
        return slice(*np.searchsorted(self.instant, [first, end]))

    def between(self, first: int, end: int) -> "TrackHistory":
        return self[self.rows_between(first, end)]


class TrackSums:
    """Sums over stretches of each track, for rows in order of serial and then of time."""

    def __init__(self, serial: np.ndarray, times_s: np.ndarray) -> None:
        track = np.cumsum(np.diff(serial, prepend=serial[:1]) != 0)
        since_s = times_s - times_s.min(initial=np.inf)
        self._keys_s = since_s + track * (since_s.max(initial=0) + 1e3)

    def around(self, values: np.ndarray, before_s: float, after_s: float) -> np.ndarray:
        """For each row, the sum of `values` (..., row) from `before_s` before it to just short of `after_s` after."""
        sums = np.insert(np.cumsum(values, -1), 0, 0, axis=-1)
        first, end = (np.searchsorted(self._keys_s, self._keys_s + by_s) for by_s in (-before_s, after_s))
        return sums[..., end] - sums[..., first]
