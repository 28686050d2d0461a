"""The kernel that advances all tracks, frame by frame, and writes their rows."""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, kernel, routine
from mocap.compiled.vectors import XYZ, as_vector, copy_vector
from mocap.model.lens import cast_rays
from mocap.triangulate.online.associate import cluster, match_confirmed, match_mirrored, match_tentative
from mocap.triangulate.online.duplicates import merge_duplicates
from mocap.triangulate.online.evidence import score_track
from mocap.triangulate.online.fit import fit_track
from mocap.triangulate.online.identity import confirm_tracks, delete_lost_tracks, start_track
from mocap.triangulate.online.motion import coast, correct, predict
from mocap.triangulate.online.noise import NoiseModel, assign_variances, follow_top_score, learn_noise, vote
from mocap.triangulate.online.rivals import settle_rivals
from mocap.triangulate.online.state import INLIERS, MAX_TRACKS, NOBODY, BodyModel, FrameRays, PackedRig, Tracks
from mocap.triangulate.rays import VARIANCE

ROWS_PER_DETECTION = 2  # Of the output, at most: one for its owner, and one for a rival.
_CHALLENGE_EVERY_S = 0.09  # How often rival pairings are looked for.


class TrackRows(NamedTuple):
    """The output: a row for each track in each frame that saw it."""

    instant: np.ndarray  # The frame's place in its chunk.
    person: np.ndarray
    serial: np.ndarray
    reported: np.ndarray  # By the online method. The other rows serve the refined one.
    score: np.ndarray  # NaN where one camera alone saw it.
    size: np.ndarray
    points_m: np.ndarray
    sigma_m: np.ndarray
    views: np.ndarray
    detections: np.ndarray  # (row, camera): rows of the chunk's keypoints, or -1.

    @classmethod
    def allocate(cls, rows: int, cameras: int, joints: int) -> "TrackRows":
        instant, person, serial = np.empty((3, rows), np.int64)
        score, size = np.empty((2, rows))
        by_joint = np.empty((rows, joints, 3)), np.empty((rows, joints)), np.empty((rows, joints), np.uint8)
        detections = np.empty((rows, cameras), np.int64)
        return cls(instant, person, serial, np.empty(rows, bool), score, size, *by_joint, detections)

    def take(self, rows: np.ndarray) -> "TrackRows":
        return TrackRows(*(each.take(rows, 0) for each in self))


@kernel
def track_chunk(
    rig: PackedRig,
    body: BodyModel,
    times_s: np.ndarray,
    starts: np.ndarray,
    keypoints: np.ndarray,
    frame: FrameRays,
    tracks: Tracks,
    noise: NoiseModel,
    output: TrackRows,
) -> int:
    """Advance the tracks through a Chunk's frames. Returns the number of output rows."""
    counters, rows = tracks.counters[0], 0
    for instant in range(len(times_s)):
        for camera in range(len(rig.lenses)):
            _load_camera(rig, camera, keypoints[starts[camera, instant] : starts[camera, instant + 1]], noise, frame)
        counters.previous_s = max(counters.time_s, times_s[instant] - 1e6)  # Finite in the first frame too.
        counters.time_s = times_s[instant]
        delete_lost_tracks(tracks)
        predict(tracks, counters.time_s - counters.previous_s)

        match_confirmed(frame, tracks, body)
        for track in range(counters.slots):
            if tracks.info[track].person >= 0:
                fit_track(frame, tracks, track, body)
        for track in range(counters.slots):
            if tracks.info[track].alive and tracks.info[track].person < 0:
                match_tentative(frame, tracks, track, body)
                fit_track(frame, tracks, track, body)
        challenge = counters.time_s - counters.challenged_s > _CHALLENGE_EVERY_S and counters.slots < MAX_TRACKS // 2
        for rivals in (False, True):
            if challenge or not rivals:
                _start_tracks(frame, tracks, rivals, body)
        if challenge:
            counters.challenged_s = counters.time_s
        merge_duplicates(frame, tracks, body)
        for track in range(counters.slots):
            if tracks.info[track].measured:
                score_track(rig, frame, tracks, track, body)
        settle_rivals(frame, tracks)
        confirm_tracks(tracks)

        rival_rows = 0
        for track in range(counters.slots):
            info = tracks.info[track]
            if not info.alive:
                continue
            # One camera is enough to follow somebody, though not to report them.
            seen = info.measured or (info.views > 0 and frame.owner[tracks.views[track, 0]] == NOBODY)
            if seen:
                correct(tracks, track, body)
            else:
                coast(tracks, track)
            reported = info.measured and info.person >= 0 and info.evidence > 0
            # Until somebody is confirmed, the noise must be learned from whoever there is.
            if reported or (info.owns and counters.people == 0):
                vote(noise, frame, tracks, track)
            if reported:
                match_mirrored(frame, tracks, track, body)
            rival = info.measured and not info.owns and rival_rows < frame.first[-1]
            rival_rows += rival
            if info.owns or rival or (seen and info.person >= 0):
                output.instant[rows], output.reported[rows] = instant, reported
                _write_row(frame, tracks, track, rig.scale, starts[:, instant], output, rows)
                rows += 1
        learn_noise(noise)
    return rows


@inline
def _load_camera(rig: PackedRig, camera: int, keypoints: np.ndarray, noise: NoiseModel, frame: FrameRays) -> None:
    """Append a camera's keypoints (person, joint, 3) to the frame, as rays."""
    frame.first[camera + 1] = frame.first[camera] + len(keypoints)
    follow_top_score(noise, camera, keypoints)
    for person in range(len(keypoints)):
        row = frame.first[camera] + person
        frame.camera[row], frame.owner[row] = camera, NOBODY
        copy_vector(frame.origins[row], as_vector(rig.centres[camera]))
        assign_variances(noise, camera, keypoints[person], frame.rays[row], frame.bins[row])
    for row in range(frame.first[camera], frame.first[camera + 1]):
        cast_rays(rig.lenses[camera], frame.rays, row)


@routine
def _start_tracks(frame: FrameRays, tracks: Tracks, rivals: bool, body: BodyModel) -> None:
    """A tentative track from each cluster of detections."""
    count = cluster(frame, tracks, rivals, body)
    for _ in range(count // 2):
        track = start_track(frame, tracks, count)
        if track == MAX_TRACKS and not rivals:
            tracks.counters[0].full_frames += 1
        if not 0 <= track < MAX_TRACKS:
            return
        fit_track(frame, tracks, track, body)
        tracks.info[track].alive = tracks.info[track].measured


@inline
def _write_row(
    frame: FrameRays, tracks: Tracks, track: int, scale: float, starts: np.ndarray, output: TrackRows, row: int
) -> None:
    info, fit = tracks.info[track], tracks.fit
    output.person[row], output.serial[row], output.size[row] = info.person, info.serial, info.size_now
    output.score[row] = info.score_now if info.measured else np.nan
    for joint in range(output.points_m.shape[1]):
        measured = info.measured and fit[track, VARIANCE, joint] < np.inf
        metres = scale if measured else np.nan
        copy_vector(output.points_m[row, joint], fit[track, XYZ, joint] * metres)
        output.sigma_m[row, joint] = np.sqrt(3.0 * fit[track, VARIANCE, joint]) * metres
        output.views[row, joint] = fit[track, INLIERS, joint] if measured else 0.0
    for camera in range(len(starts)):
        output.detections[row, camera] = -1
    for detection in tracks.views[track, : info.views]:
        camera = frame.camera[detection]
        output.detections[row, camera] = starts[camera] + detection - frame.first[camera]
