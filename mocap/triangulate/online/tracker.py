"""The online method as an object: frames in, people out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mocap.camera import Rig
from mocap.detections import Chunk, check_limits
from mocap.errors import InputError
from mocap.poses import Poses
from mocap.recording import Scene
from mocap.skeleton import Skeleton
from mocap.triangulate.bias import with_detector_bias
from mocap.triangulate.continuity import MotionClock
from mocap.triangulate.online.noise import Noise
from mocap.triangulate.online.state import Body, Cameras, Frame, Tracks
from mocap.triangulate.online.step import ROWS_PER_DETECTION, Output, track_chunk


@dataclass(frozen=True, eq=False)
class Found:
    """The people in a chunk, and for each (row, camera) the chunk's detection that it came from, or -1."""

    chunk: Chunk
    poses: Poses
    detections: np.ndarray


@dataclass(frozen=True, eq=False)
class Followed(Found):
    """With what hindsight needs: all tracks, those in doubt too, and the noise that has been learned."""

    tracks: Output
    noise: Noise
    motion_times_s: np.ndarray
    full_frames: int  # So far, in which there were more people than MAX_TRACKS.


def follow(scene: Scene, clock: MotionClock | None = None) -> Iterator[Followed]:
    """The online method over a scene, chunk by chunk: on the stated times, or on a clock's."""
    tracker = Tracker(scene.rig, scene.skeleton, subject_scale=scene.subject_scale)
    for chunk in scene.chunks():
        tracker.use(scene.rig_at(chunk.frames[0]))
        yield tracker.advance(chunk, clock.times_s(chunk) if clock else None)


class Tracker:
    """Follows people through frames as they come, for live use. It gives what the method `online` gives.

    `fps` times the frames that come without a time. `subject_scale` is the subjects' size beside an adult's.
    """

    def __init__(self, rig: Rig, skeleton: Skeleton | str, fps: float = 30.0, subject_scale: float = 1.0) -> None:
        if isinstance(skeleton, str):
            from mocap import load_skeleton

            skeleton = load_skeleton(skeleton)
        check_limits(len(rig), 0, 0)
        if not (fps > 0 and subject_scale > 0):
            raise InputError("fps and subject_scale must be above 0.")
        self.skeleton, self.fps, self.subject_scale = skeleton, fps, float(subject_scale)
        self.use(rig)
        self._body = Body.of(skeleton)
        self._frame = Frame.allocate(len(rig), 0, len(skeleton))
        self._tracks = Tracks.allocate(len(rig), len(skeleton))
        self._noise = Noise.start(len(rig), len(skeleton))
        self._next_frame, self._time_s = 0, -np.inf

    def use(self, rig: Rig) -> None:
        """Go on with the same cameras in these poses."""
        self.rig, self._cameras = rig, Cameras.of(rig, self.subject_scale)

    def update(
        self,
        detections: Mapping[str, ArrayLike] | Sequence[ArrayLike] | np.ndarray,
        time_s: float | None = None,
        frame: int | None = None,
    ) -> Poses:
        """The people in the next frame.

        `detections` holds an array (person, joint, 3) of u, v and score for each camera, by name or in the
        rig's order. A camera may be left out of a mapping. Missing keypoints are NaN or score 0.
        """
        if isinstance(detections, Mapping):
            for name in detections.keys() - self.rig.names:
                self.rig[name]  # Raises, with the names there are.
            detections = [detections.get(name, ()) for name in self.rig.names]
        if len(detections) != len(self.rig):
            raise InputError(f"there are detections of {len(detections)} cameras. This rig needs {len(self.rig)}.")
        cameras = [self._people(name, each) for name, each in zip(self.rig.names, detections, strict=True)]
        frame = self._next_frame if frame is None else frame
        times_s = np.array([frame / self.fps if time_s is None else time_s], float)
        return self.advance(Chunk.join(np.array([frame]), times_s, cameras, len(self.skeleton))).poses

    def advance(self, chunk: Chunk, motion_times_s: np.ndarray | None = None) -> Followed:
        """The people in several frames."""
        times_s = chunk.times_s if motion_times_s is None else motion_times_s
        if len(chunk.frames):
            if not self._time_s < chunk.times_s[0] < np.inf:
                raise InputError(f"time {chunk.times_s[0]} s does not follow {self._time_s} s. Give frames in order.")
            self._make_room(chunk)
            self._next_frame, self._time_s = int(chunk.frames[-1]) + 1, chunk.times_s[-1]
        output = Output.allocate(ROWS_PER_DETECTION * len(chunk.keypoints), len(self.rig), len(self.skeleton))
        room = self._frame, self._tracks, self._noise
        count = track_chunk(
            self._cameras, self.subject_scale, self._body, times_s, chunk.starts, chunk.keypoints, *room, output
        )
        output = Output(*(each[:count] for each in output))
        order = np.lexsort((output.person, output.instant))
        found = output.take(order[output.believed[order]])
        sigma_m = with_detector_bias(found.sigma_m, self.skeleton, found.size, self.subject_scale)
        measured = found.points_m, sigma_m, found.views, np.zeros(sigma_m.shape, bool)
        poses = Poses(self.skeleton, chunk.frames[found.instant], chunk.times_s[found.instant], found.person, *measured)
        full_frames = int(self._tracks.counters[0]["full_frames"])
        return Followed(chunk, poses, found.detections, output, self._noise.settled(), times_s, full_frames)

    def _make_room(self, chunk: Chunk) -> None:
        counts = chunk.counts.sum(0)
        busiest = counts.argmax()
        if counts[busiest] > len(self._frame.camera):
            check_limits(len(self.rig), counts[busiest], chunk.frames[busiest])
            self._frame = Frame.allocate(len(self.rig), counts[busiest], len(self.skeleton))

    def _people(self, camera: str, keypoints: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        people = np.asarray(keypoints, np.float32)
        if people.size and people.shape[-2:] != (len(self.skeleton), 3):
            raise InputError(
                f"camera {camera} has keypoints of shape {people.shape}. "
                f"Skeleton {self.skeleton.name} needs (people, {len(self.skeleton)}, 3): u, v and score."
            )
        return np.array([people.size // (3 * len(self.skeleton))]), people
