"""The arrays that the online method works in."""

from typing import NamedTuple

import numpy as np

from mocap.compiled.simd import padded
from mocap.compiled.vectors import Rows, SymmetricRows, VectorRows
from mocap.model.anatomy import least_joints, long_bones, reach_m
from mocap.model.camera import Rig
from mocap.model.skeleton import Skeleton

MAX_TRACKS = 256
NOBODY = -1

# Rows of Tracks.motion and Tracks.fit. Both begin like rays, with XYZ and VARIANCE.
VELOCITY: Rows = VectorRows(4)  # Of `motion`. The others are of `fit`.
INLIERS = 4
DROP_RANK = 5  # Of two joints that are too far apart, the higher is dropped.
COVARIANCE: Rows = SymmetricRows(6)

TRACK = np.dtype(
    [
        ("person", "i8"),  # -1 while the track is tentative.
        ("serial", "i8"),  # Unique, unlike its slot.
        ("views", "i8"),
        ("evidence", "f8"),  # That this is a person. See evidence.py.
        ("score_now", "f8"),  # The rate at which this frame adds to the evidence.
        ("score", "f8"),  # Its recent mean, by which tracks compete for a detection.
        ("scored_s", "f8"),  # For how long it has been scored.
        ("mean_views", "f8"),
        ("size", "f8"),  # Over the reference body's; 0 if unknown.
        ("size_now", "f8"),
        ("seen_s", "f8"),  # When any camera last saw it.
        ("measured_s", "f8"),  # When two or more last did.
        ("centre", "f8", (3,)),  # Where it was last seen.
        ("centre_now", "f8", (3,)),  # Of this frame's fit.
        ("joints_now", "f8"),  # How many of the body's joints that fit has.
        ("velocity", "f8", (3,)),
        ("alive", "?"),
        ("measured", "?"),  # By two cameras or more, in this frame.
        ("owns", "?"),  # Its detections are assigned to it, and to no other track.
    ],
    align=True,
)
COUNTERS = np.dtype(
    [
        ("slots", "i8"),
        ("people", "i8"),
        ("born", "i8"),
        ("full_frames", "i8"),  # In which somebody found no free slot.
        ("time_s", "f8"),
        ("previous_s", "f8"),
        ("challenged_s", "f8"),  # When rival pairings were last looked for.
    ]
)


class PackedRig(NamedTuple):
    lenses: np.ndarray
    centres: np.ndarray
    half_views: np.ndarray  # (camera, 2): the tangents of half its field of view, a little inside the border.
    scale: float  # The subjects' size over an adult's, by which `centres` are divided.

    @classmethod
    def of(cls, rig: Rig, scale: float) -> "PackedRig":
        half_views = [0.45 / camera.lens.focal_px * np.array(camera.lens.size_px) for camera in rig]
        return cls(rig.packed_lenses, rig.centres_m / scale, np.array(half_views), scale)


class BodyModel(NamedTuple):
    """What association knows of the skeleton."""

    joints: int
    least_joints: int
    long_bones: np.ndarray
    long_bone_lengths: np.ndarray
    reach2: np.ndarray  # (joint, padded joint): the square of the furthest that two joints can be apart.
    mirrored: np.ndarray

    @classmethod
    def of(cls, skeleton: Skeleton) -> "BodyModel":
        reach2 = np.full((len(skeleton), padded(len(skeleton))), np.inf)
        reach2[:, : len(skeleton)] = reach_m(skeleton) ** 2
        return cls(skeleton.body_joints, least_joints(skeleton), *long_bones(skeleton), reach2, skeleton.mirrored)


class FrameRays(NamedTuple):
    """One instant's detections, a row each, and room to associate them."""

    first: np.ndarray  # (camera + 1,): where each camera's rows begin.
    camera: np.ndarray
    owner: np.ndarray  # The slot of the track that owns the detection, or NOBODY.
    pooled: np.ndarray  # Its index in `pool`, or -1.
    pool: np.ndarray  # The rows being clustered.
    cluster: np.ndarray  # Of each of those. A cluster's number is the index of its first member.
    partner: np.ndarray  # By cluster: its best match, or -1 if that is to be found again.
    members: np.ndarray  # By cluster: their number, or 0 once it is merged or has started a track.
    linkage: np.ndarray  # By cluster: the affinity of its last merge.
    origins: np.ndarray
    rays: np.ndarray
    bins: np.ndarray  # (row, joint): the score's bin.
    affinity: np.ndarray
    mirrored: np.ndarray  # A track's joints with left and right swapped.

    @classmethod
    def allocate(cls, cameras: int, rows: int, joints: int) -> "FrameRays":
        return cls._make(
            [
                np.zeros(cameras + 1, np.int64),
                *np.zeros((7, rows), np.int64),
                np.zeros(rows),
                np.zeros((rows, 3)),
                np.zeros((rows, 4, padded(joints))),
                np.zeros((rows, padded(joints)), np.uint8),
                np.zeros((max(rows, MAX_TRACKS), rows), np.float32),
                np.tile([[0.0], [0.0], [0.0], [np.inf]], padded(joints)),
            ]
        )


class Tracks(NamedTuple):
    """Everybody who is in view or was lately. Slots from `counters.slots` on are unused."""

    counters: np.ndarray
    info: np.ndarray
    views: np.ndarray  # (track, camera): its first `info.views` entries are rows of the frame.
    motion: np.ndarray  # Predicted joints and their velocities.
    fit: np.ndarray  # This frame's joints. The variance is infinite where one was not measured.

    @classmethod
    def allocate(cls, cameras: int, joints: int) -> "Tracks":
        return cls(
            np.array([(0, 0, 0, 0, -np.inf, -np.inf, -np.inf)], COUNTERS),
            np.zeros(MAX_TRACKS, TRACK),
            np.zeros((MAX_TRACKS, cameras), np.int64),
            np.zeros((MAX_TRACKS, VELOCITY.first + 3, padded(joints))),
            np.zeros((MAX_TRACKS, COVARIANCE.first + 6, padded(joints))),
        )
