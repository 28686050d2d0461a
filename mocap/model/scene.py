"""A scene: a rig, what its cameras saw, and when."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mocap.errors import InputError
from mocap.model.camera import Camera, Rig
from mocap.model.detections import Chunk, Detections, check_limits
from mocap.model.skeleton import Skeleton
from mocap.model.timeline import MAX_FRAMES, Timeline

if TYPE_CHECKING:
    from mocap.model.corrections import Correction

_CHUNK_KEYPOINTS = 250_000


@dataclass(frozen=True, eq=False)
class Scene:
    """One recording. `detections` and the timeline have an entry for each camera of the rig.

    subject_scale: the subjects' size relative to an adult's, which scales the gates of association.
    notes: what was assumed in reading the scene.
    sources: the files and folders it was read from, which no output may replace.
    moves: in order, each frame in which a camera's extrinsics change, and the rig from then on.
    spare: the calibration's other cameras, one of which a misnamed file may be from.
    stated_sizes_px: by camera, the size that the images of its `detections` are known to have. No repair changes it.
    stated_clocks: the cameras whose offset in time the user has stated. No repair changes that.
    repairs: the corrections that it has had, in order, each with its camera.
    checked: running the check would tell the user nothing new, so no message advises that.
    """

    name: str
    rig: Rig
    skeleton: Skeleton
    detections: Mapping[str, Detections]
    timeline: Timeline
    subject_scale: float = 1.0
    simulated: bool = False
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    moves: tuple[tuple[int, Rig], ...] = ()
    spare: tuple[Camera, ...] = ()
    stated_sizes_px: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    stated_clocks: frozenset[str] = frozenset()
    repairs: "tuple[tuple[str, Correction], ...]" = ()
    checked: bool = False

    def __post_init__(self) -> None:
        for name in self.rig.names:
            if name not in self.detections:
                raise InputError(f"camera {name} has no detections. Leave it out with rig.select.")
            if len(self.detections[name]) and self.detections[name].keypoints.shape[1:] != (len(self.skeleton), 3):
                raise InputError(
                    f"camera {name} has {self.detections[name].keypoints.shape[1]} keypoints a person, but skeleton "
                    f"{self.skeleton.name} has {len(self.skeleton)}. Name the skeleton that the detector uses."
                )

    @classmethod
    def from_detections(
        cls, rig: Rig, skeleton: Skeleton, detections: Mapping[str, Detections], fps: float, name: str = "scene"
    ) -> "Scene":
        """A scene from cameras whose frames of one number were taken together."""
        timeline = Timeline.by_number({camera: each.frames for camera, each in detections.items()}, fps)
        return cls(name, rig, skeleton, detections, timeline)

    def __len__(self) -> int:
        return len(self.timeline.frames)

    def __repr__(self) -> str:
        frames = f"{len(self):,} frames at {self.timeline.fps:.4g} fps"
        return f"<Scene {self.name!r}: {len(self.rig)} cameras, {frames}, skeleton {self.skeleton.name}>"

    def check_limits(self) -> None:
        """Refuse what is empty, or too large to triangulate."""
        if not 0 < len(self) <= MAX_FRAMES:
            raise InputError(f"has {len(self):,} frames. Give a recording of 1 to {MAX_FRAMES:,}.")
        counts = self.counts.sum(0)
        check_limits(len(self.rig), counts.max(), self.timeline.frames[counts.argmax()])

    def select(self, cameras: Iterable[str]) -> "Scene":
        """The same frames, seen by some of the cameras."""
        rig = self.rig.select(cameras)
        moves = tuple((frame, each.select(rig.names)) for frame, each in self.moves)
        spare = (*self.spare, *(camera for camera in self.rig if camera.name not in rig.names))
        return replace(self, rig=rig, moves=moves, spare=spare)

    @property
    def whole_rig(self) -> Rig:
        return Rig((*self.rig, *self.spare))

    @property
    def rigs(self) -> list[Rig]:
        return [self.rig, *(rig for _, rig in self.moves)]

    def rig_numbers(self, frames: ArrayLike) -> np.ndarray:
        """Which of `rigs` holds in each frame."""
        return np.searchsorted([frame for frame, _ in self.moves], frames, "right")

    def rig_at(self, frame: int) -> Rig:
        return self.rigs[self.rig_numbers(frame)]

    def project(self, camera: str, points_m: ArrayLike, frames: ArrayLike) -> np.ndarray:
        """World points (row, ..., 3) to the pixels (row, ..., 2) of the video and 2D poses that bear a camera's name.

        `frames` are the scene's: one for each row, or one for all. Every repair is taken into account.
        """
        points_m, size_px = np.asarray(points_m, float), self.rig[camera].lens.size_px
        numbers = np.broadcast_to(self.rig_numbers(frames), points_m.shape[:-1][:1])
        pixels = np.full((*points_m.shape[:-1], 2), np.nan)
        for number, rig in enumerate(self.rigs):
            pixels[numbers == number] = rig[camera].project(points_m[numbers == number])
        for name, correction in reversed(self.repairs):
            if name == camera and correction.changes_pixels:
                pixels, size_px = correction.own_pixels(pixels, size_px), correction.size_px(size_px)
        return pixels

    def own_frames(self, camera: str, frames: ArrayLike) -> np.ndarray:
        """The camera's frames that are nearest in time to these of the scene; NaN where it has none."""
        numbers, own = self.timeline.frames, self.timeline.own_frames(self.rig[camera].name)
        instants = np.searchsorted(numbers, frames).clip(max=len(numbers) - 1)
        return np.where(numbers[instants] == frames, own[instants], np.nan)

    def clip(self, instants: slice | np.ndarray) -> "Scene":
        """Some of the recording's frames, by position in the timeline."""
        return replace(self, timeline=self.timeline[instants])

    @cached_property
    def counts(self) -> np.ndarray:
        """(camera, frame): how many people were detected."""
        sampling = self.timeline.sampling
        return np.array([self.detections[name].counts(sampling[name].nearest) for name in self.rig.names])

    @property
    def shared_instants(self) -> np.ndarray:
        """The positions in the timeline at which several cameras see somebody."""
        return np.flatnonzero((self.counts > 0).sum(0) > 1)

    def chunk(self, instants: slice | np.ndarray) -> Chunk:
        """The detections at these positions of the timeline."""
        timeline = self.timeline
        cameras = [timeline.sampling[name].take(self.detections[name], instants) for name in self.rig.names]
        return Chunk.join(timeline.frames[instants], timeline.times_s[instants], cameras, len(self.skeleton))

    def chunks(self, keypoints: int = _CHUNK_KEYPOINTS) -> Iterator[Chunk]:
        """The whole recording in order, about `keypoints` at a time. The rig does not change within a chunk."""
        so_far = np.cumsum(self.counts.sum(0) + 1) * len(self.skeleton)
        part = so_far // keypoints + self.rig_numbers(self.timeline.frames)
        edges = [0, *(np.flatnonzero(np.diff(part)) + 1), len(self)]
        return (self.chunk(slice(first, end)) for first, end in pairwise(edges))
