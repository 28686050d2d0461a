"""2D poses. A keypoint is (u_px, v_px, score), all NaN where it is missing."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mocap.errors import InputError, WriteError
from mocap.util.arrays import distinct, spread

MAX_CAMERAS = 128
MAX_DETECTIONS = 4096  # In one frame, over all cameras.
CONFIDENT = 0.6  # Share of a detector's top score, from which a keypoint counts as confident.

_SPILL_BYTES = 8 << 20  # A camera's keypoints beyond this size go to a temporary file.
_BLOCK_ROWS = 10_000


class SpilledKeypoints:
    """Keypoints (detection, joint, 3) in a temporary file, so that memory does not grow with a recording."""

    def __init__(self) -> None:
        self.shape = (0, 0, 3)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)  # Without a second try at what could not be written.

    def extend(self, blocks: list[np.ndarray]) -> None:
        try:
            self._file.writelines(block.data for block in blocks)
            self._file.flush()
        except OSError as error:
            raise WriteError(
                f"a temporary file in {tempfile.gettempdir()} cannot be written ({error.strerror}). "
                "Free some space there, or set TMPDIR to another folder."
            ) from None
        self.shape = (self.shape[0] + sum(map(len, blocks)), blocks[0].shape[1], 3)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        # A fresh mapping each time: a lasting one would keep every page it had read resident.
        return np.asarray(np.memmap(self._file, np.float32, "r", shape=self.shape)[rows])


@dataclass(frozen=True, eq=False)
class Detections:
    """All that one camera saw, a row for each person in each frame, in any order.

    frame: (detection,) frame numbers. keypoints: (detection, joint, 3).
    frames: every frame the detector looked at, sorted, empty ones included.
    """

    frame: np.ndarray
    keypoints: np.ndarray | SpilledKeypoints
    frames: np.ndarray

    @classmethod
    def gather(cls, blocks: Iterable[tuple[np.ndarray, np.ndarray]], frames: Iterable[int] = ()) -> "Detections":
        """From blocks of (frame, keypoints) as detectors write them: a score of 0 or a point at (0, 0) is missing."""
        numbers, held, spilled = [np.zeros(0, np.int64)], [], None
        listed = [np.fromiter(frames, np.int64)]
        for frame, block in blocks:
            listed.append(frame)
            keypoints, anybody = _without_sentinels(block)
            if not anybody.all():
                frame, keypoints = frame[anybody], keypoints[anybody]
            numbers.append(frame)
            held.append(keypoints)
            if spilled is not None or sum(each.nbytes for each in held) > _SPILL_BYTES:
                spilled = spilled or SpilledKeypoints()
                spilled.extend(held)
                held = []
        stored = spilled or np.concatenate(held or [np.zeros((0, 0, 3), np.float32)])
        return cls(np.concatenate(numbers), stored, distinct(np.concatenate(listed)))

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"<Detections: {len(self):,} of {self.keypoints.shape[1]} keypoints in {len(self.frames):,} frames>"

    def counts(self, frames: np.ndarray) -> np.ndarray:
        """How many people each of these frames holds."""
        return np.searchsorted(self._sorted, frames, "right") - np.searchsorted(self._sorted, frames)

    def take(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `counts` of these frames, and their keypoints one frame after the other."""
        counts = self.counts(frames)
        offsets = np.searchsorted(self._sorted, frames) - (np.cumsum(counts) - counts)
        return counts, self.keypoints[self._order[np.repeat(offsets, counts) + np.arange(counts.sum())]]

    def sample(self, most: int) -> np.ndarray:
        """The keypoints of at most `most` detections, spread over the recording."""
        return self.keypoints[self._order[spread(len(self), most)]]

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(frame, keypoints) of all rows, some thousands at a time."""
        for first in range(0, len(self), _BLOCK_ROWS):
            yield self.frame[first : first + _BLOCK_ROWS], self.keypoints[first : first + _BLOCK_ROWS]

    def with_joints(self, joints: np.ndarray) -> "Detections":
        """Only the joints at these indices, in this order."""
        return Detections.gather(((frame, keypoints[:, joints]) for frame, keypoints in self.blocks()), self.frames)

    @cached_property
    def top_score(self) -> float:
        """The full scale of this detector's scores, whatever it is: a score that one in 500 exceeds."""
        scores = self.sample(500)[..., 2]
        scores = np.sort(scores[scores > 0])
        return float(scores[-1 - len(scores) // 500]) if len(scores) else 1.0

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.frame, kind="stable")

    @cached_property
    def _sorted(self) -> np.ndarray:
        return self.frame[self._order]


class Poses2D(NamedTuple):
    """One camera's detections, and the joints and bones where its file names them.

    times_s: by frame number, if its images are named by date and time.
    digest: the content hash of a folder of one file a frame, taken while reading so as not to open each file twice.
    """

    detections: Detections
    joints: tuple[str, ...] = ()
    bones: tuple[tuple[str, str], ...] = ()
    times_s: np.ndarray | None = None
    digest: str = ""


@dataclass(frozen=True, eq=False)
class Chunk:
    """What all cameras saw at some consecutive instants.

    Camera c's people in the f-th frame are `keypoints[starts[c, f]:starts[c, f + 1]]`.
    """

    frames: np.ndarray
    times_s: np.ndarray
    starts: np.ndarray
    keypoints: np.ndarray

    @classmethod
    def join(
        cls, frames: np.ndarray, times_s: np.ndarray, cameras: Sequence[tuple[np.ndarray, np.ndarray]], joints: int
    ) -> "Chunk":
        """From each camera's (counts, keypoints)."""
        counts = np.zeros((len(cameras), len(frames) + 1), np.int64)
        counts[:, 1:] = [each for each, _ in cameras]
        keypoints = np.concatenate([each.reshape(-1, joints, 3) for _, each in cameras], dtype=np.float32)
        return cls(frames, times_s, counts.cumsum().reshape(counts.shape), keypoints)

    @cached_property
    def counts(self) -> np.ndarray:
        """(camera, frame)."""
        return self.starts[:, 1:] - self.starts[:, :-1]

    def rows(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `keypoints` in one frame, and the camera of each."""
        rows = np.concatenate([np.arange(first, end) for first, end in self.starts[:, index : index + 2]])
        return rows, np.repeat(np.arange(len(self.starts)), self.counts[:, index])


def check_limits(cameras: int, detections: int, frame: int) -> None:
    if not 2 <= cameras <= MAX_CAMERAS:
        raise InputError(f"triangulating takes 2 to {MAX_CAMERAS} cameras, and this rig has {cameras}.")
    if detections > MAX_DETECTIONS:
        raise InputError(
            f"frame {frame} has {detections} detections, and the limit is {MAX_DETECTIONS}. "
            "Check the frame numbers, or raise the detector's threshold."
        )


def _without_sentinels(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(over="ignore", invalid="ignore"):
        keypoints = np.array(block, np.float32, order="C")
        u, v, score = np.moveaxis(keypoints, -1, 0)
        seen = (score > 0) & np.isfinite(u + v + score) & ((u != 0) | (v != 0))
    keypoints[~seen] = np.nan
    return keypoints, seen.any(1)
