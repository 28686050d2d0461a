"""The arrays that the online method works in.

Its lengths are metres on an adult: the tracker divides the world by the subjects' scale first.
"""

from typing import NamedTuple

import numpy as np

from mocap.anatomy import reach_m, rulers
from mocap.camera import Rig
from mocap.compiled.simd import padded
from mocap.skeleton import Skeleton

MAX_TRACKS = 256

# Rows of Tracks.motion and Tracks.fit. Both begin like rays: x, y, z, and a variance along each axis.
VELOCITY = 4
AGREEING, STRAIN, COVARIANCE = 4, 5, 6

TRACK = np.dtype(
    [
        ("person", "i8"),  # -1 until there is evidence enough that this is somebody.
        ("serial", "i8"),  # Its own from birth, unlike its slot.
        ("views", "i8"),
        ("evidence", "f8"),
        ("score_now", "f8"),  # The rate at which this frame adds to the evidence,
        ("score", "f8"),  # and its recent mean, by which tracks compete for a detection.
        ("scored_s", "f8"),  # For how long it has been scored.
        ("support", "f8"),  # The recent number of views.
        ("size", "f8"),  # Beside the reference body's; 0 if unknown.
        ("size_now", "f8"),
        ("seen_s", "f8"),  # When any camera last saw it.
        ("measured_s", "f8"),  # When two or more last did.
        ("centre", "f8", (3,)),  # Where it was last seen.
        ("centre_now", "f8", (3,)),  # Of this frame's fit,
        ("joints_now", "f8"),  # and how many of the body's joints that has.
        ("velocity", "f8", (3,)),
        ("alive", "?"),
        ("measured", "?"),
        ("owns", "?"),  # Its detections are its own, and no other track's.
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
NOBODY = -1


class Cameras(NamedTuple):
    lenses: np.ndarray
    centres: np.ndarray
    half_views: np.ndarray  # (camera, 2): the tangents of half its width and height, a little inside the border.

    @classmethod
    def of(cls, rig: Rig, scale: float) -> "Cameras":
        half_views = [0.45 / camera.lens.focal_px * np.array(camera.lens.size_px) for camera in rig]
        return cls(rig.packed_lenses, rig.centres_m / scale, np.array(half_views))


def least_joints(skeleton: Skeleton) -> int:
    """Fewer than this make no person."""
    return min(4, -(-skeleton.body_joints // 3))


class Body(NamedTuple):
    """What association knows of the skeleton."""

    joints: int
    least_joints: int
    rulers: np.ndarray
    ruler_lengths: np.ndarray
    reach2: np.ndarray  # (joint, padded joint): the square of the furthest that two joints can be apart.
    mirrored: np.ndarray

    @classmethod
    def of(cls, skeleton: Skeleton) -> "Body":
        reach2 = np.full((len(skeleton), padded(len(skeleton))), np.inf)
        reach2[:, : len(skeleton)] = reach_m(skeleton) ** 2
        return cls(skeleton.body_joints, least_joints(skeleton), *rulers(skeleton), reach2, skeleton.mirrored)


class Frame(NamedTuple):
    """One instant's detections, a row each, and room to associate them."""

    first: np.ndarray  # (camera + 1,): where each camera's rows begin.
    camera: np.ndarray
    origins: np.ndarray
    rays: np.ndarray
    bins: np.ndarray  # (row, joint): the score's bin.
    owner: np.ndarray  # The slot of the track that owns the detection, or NOBODY.
    place: np.ndarray  # Its index in `pool`, or -1.
    pool: np.ndarray  # The rows being clustered,
    cluster: np.ndarray  # the cluster of each,
    partner: np.ndarray  # each cluster's best match,
    weight: np.ndarray  # and its size.
    affinity: np.ndarray
    twin: np.ndarray  # A track's joints with left and right exchanged.

    @classmethod
    def allocate(cls, cameras: int, rows: int, joints: int) -> "Frame":
        camera, owner, place, pool, cluster, partner = np.zeros((6, rows), np.int64)
        return cls(
            np.zeros(cameras + 1, np.int64),
            camera,
            np.zeros((rows, 3)),
            np.zeros((rows, 4, padded(joints))),
            np.zeros((rows, padded(joints)), np.uint8),
            owner,
            place,
            pool,
            cluster,
            partner,
            np.zeros(rows),
            np.zeros((max(rows, MAX_TRACKS), rows), np.float32),
            np.tile([[0.0], [0.0], [0.0], [np.inf]], (1, 1, padded(joints))),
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
            np.zeros((MAX_TRACKS, VELOCITY + 3, padded(joints))),
            np.zeros((MAX_TRACKS, COVARIANCE + 6, padded(joints))),
        )
