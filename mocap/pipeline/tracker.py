"""The online method for live use: one frame's detections in, its people out."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mocap.errors import InputError
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.model.camera import Rig
from mocap.model.detections import Chunk, check_limits
from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton
from mocap.triangulate.online.tracker import ChunkTracker


class Tracker(ChunkTracker):
    """Tracks people through frames as they come. It gives what the method `online` gives.

    `fps` times the frames that come without a time. `subject_scale` is the subjects' size over an adult's.
    """

    def __init__(self, rig: Rig, skeleton: Skeleton | str, fps: float = 30.0, subject_scale: float = 1.0) -> None:
        skeleton = load_skeleton(skeleton) if isinstance(skeleton, str) else skeleton
        check_limits(len(rig), 0, 0)
        if not (fps > 0 and subject_scale > 0):
            raise InputError("fps and subject_scale must be above 0.")
        super().__init__(rig, skeleton, subject_scale)
        self.fps = fps

    def __repr__(self) -> str:
        return f"<Tracker: {len(self.rig)} cameras, skeleton {self.skeleton.name}, next frame {self._next_frame}>"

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

    def _people(self, camera: str, keypoints: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        people = np.asarray(keypoints, np.float32)
        if people.size and people.shape[-2:] != (len(self.skeleton), 3):
            raise InputError(
                f"camera {camera} has keypoints of shape {people.shape}. "
                f"Skeleton {self.skeleton.name} needs (people, {len(self.skeleton)}, 3): u, v and score."
            )
        return np.array([people.size // (3 * len(self.skeleton))]), people
