"""3D poses of tracked people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mocap.model.skeleton import Skeleton
from mocap.util.arrays import distinct

ROW_FIELDS = ("frame", "time_s", "person", "points_m", "sigma_m", "views", "inferred")


@dataclass(frozen=True, eq=False)
class Poses:
    """A row for each person in each frame, sorted by frame and then by person.

    frame, time_s, person: (row,).
    points_m: (row, joint, 3), NaN where a joint is missing.
    sigma_m: (row, joint), the expected RMS 3D error; NaN if missing or unknown.
    views: (row, joint), how many cameras agree on the joint.
    inferred: (row, joint), true where the joint was not measured by two cameras.
    provenance: how the poses were made, as JSON-compatible values.
    """

    skeleton: Skeleton
    frame: np.ndarray
    time_s: np.ndarray
    person: np.ndarray
    points_m: np.ndarray
    sigma_m: np.ndarray
    views: np.ndarray
    inferred: np.ndarray
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_points(
        cls, skeleton: Skeleton, frame: np.ndarray, time_s: np.ndarray, person: np.ndarray, points_m: np.ndarray
    ) -> "Poses":
        """Poses that no camera measured, such as truth. Rows may come in any order."""
        shape = points_m.shape[:2]
        unknown = np.full(shape, np.nan), np.zeros(shape, np.uint8), np.zeros(shape, bool)
        return cls(skeleton, frame, time_s, person, points_m, *unknown).in_order()

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "Poses":
        none = np.zeros(0, np.int64)
        return cls.from_points(skeleton, none, np.zeros(0), none, np.zeros((0, len(skeleton), 3)))

    @classmethod
    def concatenate(cls, parts: Sequence["Poses"]) -> "Poses":
        """Consecutive parts of one result."""
        if len(parts) == 1:
            return parts[0]
        joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in ROW_FIELDS}
        return replace(parts[0], **joined)

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        frames = f" in frames {self.frame.min()} to {self.frame.max()}" if len(self) else ""
        return f"<Poses: {len(self):,} rows of {len(self.people)} people{frames}, skeleton {self.skeleton.name}>"

    def __getitem__(self, rows: slice | np.ndarray) -> "Poses":
        """Some of the rows, as in `poses[poses.person == 0]`."""
        return replace(self, **{name: getattr(self, name)[rows] for name in ROW_FIELDS})

    @property
    def people(self) -> np.ndarray:
        return distinct(self.person)

    @property
    def present(self) -> np.ndarray:
        """(row, joint): which joints have a position."""
        return np.isfinite(self.points_m[..., 0])

    def in_order(self) -> "Poses":
        return self[np.lexsort((self.person, self.frame))]

    def in_frame(self, frame: int) -> slice:
        """The rows of one frame."""
        return slice(*np.searchsorted(self.frame, [frame, frame + 1]))

    def joint(self, name: str) -> np.ndarray:
        """One joint's positions, (row, 3). "right_wrist" and "RWrist" are the same joint."""
        return self.points_m[:, self.skeleton.index([name])[0]]

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """The frames that hold anybody, and points_m as (frame, person, joint, 3) in the order of `people`."""
        frames, people = distinct(self.frame), self.people
        points_m = np.full((len(frames), len(people), len(self.skeleton), 3), np.nan)
        points_m[np.searchsorted(frames, self.frame), np.searchsorted(people, self.person)] = self.points_m
        return frames, points_m
