"""The online method: each frame from the past alone, all in compiled code."""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, kernel, routine
from mocap.lens import cast_rays
from mocap.triangulate.online.associate import cluster, match, match_mirrored, match_unnamed
from mocap.triangulate.online.duplicates import merge_doubles
from mocap.triangulate.online.evidence import weigh_evidence
from mocap.triangulate.online.fit import fit_track
from mocap.triangulate.online.identity import forget, found_track, name_tracks
from mocap.triangulate.online.motion import coast, correct, predict
from mocap.triangulate.online.noise import Noise, learn, vote, weigh
from mocap.triangulate.online.rivals import settle_rivals
from mocap.triangulate.online.state import AGREEING, MAX_TRACKS, NOBODY, Body, Cameras, Frame, Tracks
from mocap.triangulate.rays import VARIANCE

_CHALLENGE_EVERY_S = 0.09  # How often rival pairings are looked for.
ROWS_PER_DETECTION = 2  # Of the output, at most: one for its owner, and one for a rival.


class Output(NamedTuple):
    """A row for each track in each frame that saw it. Those that are not `believed` serve hindsight alone."""

    instant: np.ndarray  # The frame's place in its chunk.
    person: np.ndarray
    serial: np.ndarray
    believed: np.ndarray
    score: np.ndarray
    size: np.ndarray  # Beside the reference body's; 0 if unknown.
    points_m: np.ndarray
    sigma_m: np.ndarray
    views: np.ndarray
    detections: np.ndarray  # (row, camera): rows of the chunk's keypoints, or -1.

    @classmethod
    def allocate(cls, rows: int, cameras: int, joints: int) -> "Output":
        instant, person, serial = np.empty((3, rows), np.int64)
        return cls(
            instant,
            person,
            serial,
            np.empty(rows, bool),
            np.empty(rows),
            np.empty(rows),
            np.empty((rows, joints, 3)),
            np.empty((rows, joints)),
            np.empty((rows, joints), np.uint8),
            np.empty((rows, cameras), np.int64),
        )

    def take(self, rows: np.ndarray) -> "Output":
        return Output(*(each.take(rows, 0) for each in self))


@kernel
def track_chunk(
    cameras: Cameras,
    scale: float,
    body: Body,
    times_s: np.ndarray,
    starts: np.ndarray,
    keypoints: np.ndarray,
    frame: Frame,
    tracks: Tracks,
    noise: Noise,
    output: Output,
) -> int:
    """Advance the tracks through a Chunk's frames. Returns the number of output rows."""
    counters, rows = tracks.counters[0], 0
    for index in range(len(times_s)):
        for camera in range(len(cameras.lenses)):
            people = keypoints[starts[camera, index] : starts[camera, index + 1]]
            frame.first[camera + 1] = frame.first[camera] + len(people)
            weigh(noise, frame, camera, people)
            for row in range(frame.first[camera], frame.first[camera + 1]):
                frame.camera[row], frame.owner[row] = camera, NOBODY
                for axis in range(3):
                    frame.origins[row, axis] = cameras.centres[camera, axis]
                cast_rays(cameras.lenses[camera], frame.rays, row)

        counters.previous_s, counters.time_s = max(counters.time_s, times_s[index] - 1e6), times_s[index]
        forget(tracks)
        predict(tracks, counters.time_s - counters.previous_s)
        match(frame, tracks, body)
        for track in range(counters.slots):
            if tracks.info[track].person >= 0:
                fit_track(frame, tracks, track, body)
        for track in range(counters.slots):
            if tracks.info[track].alive and tracks.info[track].person < 0:
                match_unnamed(frame, tracks, track, body)
                fit_track(frame, tracks, track, body)
        challenge = counters.time_s - counters.challenged_s > _CHALLENGE_EVERY_S and counters.slots < MAX_TRACKS // 2
        for attempt in range(2 if challenge else 1):
            _found_tracks(frame, tracks, attempt > 0, body)
        if challenge:
            counters.challenged_s = counters.time_s
        merge_doubles(frame, tracks, body)
        for track in range(counters.slots):
            if tracks.info[track].measured:
                weigh_evidence(cameras, frame, tracks, track, body)
        settle_rivals(frame, tracks)
        name_tracks(tracks)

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
            believed = info.measured and info.person >= 0 and info.evidence > 0
            # Until somebody is believed, the noise must be learned from whoever there is.
            if believed or (info.owns and counters.people == 0):
                vote(noise, frame, tracks, track)
            if believed:
                match_mirrored(frame, tracks, track, body)
            rival = info.measured and not info.owns and rival_rows < frame.first[-1]
            rival_rows += rival
            if info.owns or rival or (seen and info.person >= 0):
                output.believed[rows] = believed
                _report(frame, tracks, track, scale, starts, index, output, rows)
                rows += 1
        learn(noise)
    return rows


@routine
def _found_tracks(frame: Frame, tracks: Tracks, rivals: bool, body: Body) -> None:
    """Start a track from each cluster of detections."""
    pooled = cluster(frame, tracks, rivals, body)
    for _ in range(pooled // 2):
        track = found_track(frame, tracks, pooled)
        if track == MAX_TRACKS and not rivals:
            tracks.counters[0].full_frames += 1
        if not 0 <= track < MAX_TRACKS:
            return
        fit_track(frame, tracks, track, body)
        tracks.info[track].alive = tracks.info[track].measured


@inline
def _report(
    frame: Frame, tracks: Tracks, track: int, scale: float, starts: np.ndarray, index: int, output: Output, row: int
) -> None:
    fit = tracks.fit
    output.instant[row], output.person[row] = index, tracks.info[track].person
    output.serial[row], output.size[row] = tracks.info[track].serial, tracks.info[track].size_now
    output.score[row] = tracks.info[track].score_now if tracks.info[track].measured else np.nan
    for joint in range(output.points_m.shape[1]):
        measured = tracks.info[track].measured and fit[track, VARIANCE, joint] < np.inf
        metres = scale if measured else np.nan
        for axis in range(3):
            output.points_m[row, joint, axis] = fit[track, axis, joint] * metres
        output.sigma_m[row, joint] = np.sqrt(3.0 * fit[track, VARIANCE, joint]) * metres
        output.views[row, joint] = fit[track, AGREEING, joint] if measured else 0.0
    for camera in range(output.detections.shape[1]):
        output.detections[row, camera] = -1
    for view in range(tracks.info[track].views):
        detection = tracks.views[track, view]
        camera = frame.camera[detection]
        output.detections[row, camera] = starts[camera, index] + detection - frame.first[camera]
