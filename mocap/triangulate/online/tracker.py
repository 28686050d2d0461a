"""The online method as an object: chunks of frames in, people out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mocap.errors import InputError
from mocap.model.anatomy import with_detector_bias
from mocap.model.camera import Rig
from mocap.model.detections import Chunk, check_limits
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.model.skeleton import Skeleton
from mocap.triangulate.continuity import MotionClock
from mocap.triangulate.online.noise import NoiseModel
from mocap.triangulate.online.state import BodyModel, FrameRays, PackedRig, Tracks
from mocap.triangulate.online.step import ROWS_PER_DETECTION, TrackRows, track_chunk


@dataclass(frozen=True, eq=False)
class ChunkPoses:
    """The people in a chunk, and for each (row, camera) the chunk's detection that it came from, or -1."""

    chunk: Chunk
    poses: Poses
    detections: np.ndarray


@dataclass(frozen=True, eq=False)
class ChunkTracks(ChunkPoses):
    """With what the refined method needs: all tracks, tentative ones too, and the noise that has been learned."""

    tracks: TrackRows
    noise: NoiseModel
    motion_times_s: np.ndarray
    full_frames: int  # So far, in which there were more people than MAX_TRACKS.


def track_scene(scene: Scene, clock: MotionClock | None = None) -> Iterator[ChunkTracks]:
    """The online method over a scene, chunk by chunk: on the stated times, or on a clock's."""
    tracker = ChunkTracker(scene.rig, scene.skeleton, scene.subject_scale)
    for chunk in scene.chunks():
        tracker.use(scene.rig_at(chunk.frames[0]))
        yield tracker.advance(chunk, clock.times_s(chunk) if clock else None)


class ChunkTracker:
    def __init__(self, rig: Rig, skeleton: Skeleton, subject_scale: float) -> None:
        self.skeleton, self.subject_scale = skeleton, float(subject_scale)
        self.use(rig)
        self._body = BodyModel.of(skeleton)
        self._frame = FrameRays.allocate(len(rig), 0, len(skeleton))
        self._tracks = Tracks.allocate(len(rig), len(skeleton))
        self._noise = NoiseModel.initial(len(rig), len(skeleton))
        self._next_frame = 0
        self._time_s = -np.inf

    def use(self, rig: Rig) -> None:
        """Go on with the same cameras at these extrinsics."""
        self.rig, self._packed = rig, PackedRig.of(rig, self.subject_scale)

    def advance(self, chunk: Chunk, motion_times_s: np.ndarray | None = None) -> ChunkTracks:
        """The people in the next frames."""
        times_s = chunk.times_s if motion_times_s is None else motion_times_s
        if len(chunk.frames):
            if not self._time_s < chunk.times_s[0] < np.inf:
                raise InputError(f"time {chunk.times_s[0]} s does not follow {self._time_s} s. Give frames in order.")
            self._make_room(chunk)
            self._next_frame, self._time_s = int(chunk.frames[-1]) + 1, chunk.times_s[-1]
        output = TrackRows.allocate(ROWS_PER_DETECTION * len(chunk.keypoints), len(self.rig), len(self.skeleton))
        state = self._frame, self._tracks, self._noise
        count = track_chunk(self._packed, self._body, times_s, chunk.starts, chunk.keypoints, *state, output)
        output = TrackRows(*(each[:count] for each in output))
        order = np.lexsort((output.person, output.instant))
        found = output.take(order[output.reported[order]])
        sigma_m = with_detector_bias(found.sigma_m, self.skeleton, found.size, self.subject_scale)
        measured = found.points_m, sigma_m, found.views, np.zeros(sigma_m.shape, bool)
        poses = Poses(self.skeleton, chunk.frames[found.instant], chunk.times_s[found.instant], found.person, *measured)
        full_frames = int(self._tracks.counters[0]["full_frames"])
        return ChunkTracks(chunk, poses, found.detections, output, self._noise.averaged(), times_s, full_frames)

    def _make_room(self, chunk: Chunk) -> None:
        counts = chunk.counts.sum(0)
        busiest = counts.argmax()
        if counts[busiest] > len(self._frame.camera):
            check_limits(len(self.rig), counts[busiest], chunk.frames[busiest])
            self._frame = FrameRays.allocate(len(self.rig), counts[busiest], len(self.skeleton))
