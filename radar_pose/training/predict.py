"""From a raw capture or a training set to poses that mocap's commands take."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import mocap
from mocap import InputError, Poses
from mocap.kit import Progress, located, unreported
from mocap.kit.files import RESULT_NAME
from mocap.kit.provenance import load_current_poses
from radar_pose.choices import Clutter
from radar_pose.dataset.file import Dataset
from radar_pose.formats import radar_toml
from radar_pose.formats.folders import environment_of, scene_of
from radar_pose.frames import MOST_LOST
from radar_pose.heatmaps import processor_for
from radar_pose.motion import Motion
from radar_pose.placement import Placement
from radar_pose.placement_record import current_placement
from radar_pose.radar import NEAREST_M
from radar_pose.recording import Recording, in_step
from radar_pose.scenes import offsets_for
from radar_pose.threads import in_threads
from radar_pose.training.evaluate import held_out, poses_of
from radar_pose.training.examples import estimate, features_of, rows_of
from radar_pose.training.run import Run

_CLEAR_DB, _MOVING_M_S = 15.0, 0.15
_HEARD_WITHIN_S = 2.0
_RATE_SLACK = 0.1


def predict(
    run: Run, recording: Recording, empty_room: Recording | None = None, progress: Progress = unreported
) -> Poses:
    """One person, wherever there is an echo of one. In an aligned environment, in the cameras' world and frames."""
    sensing = run.settings.sensing
    with located(recording.path):
        _check_3d(run)
        run.check_radar(recording.radar)
    assert sensing.processing
    processor, scene = (
        processor_for(recording, sensing.processing, empty_room),
        scene_of(recording.path),
    )
    placement = _placement(recording)
    offsets_s = offsets_for(placement, scene.name, recording) if placement else None
    facts: list[np.ndarray] = []

    def blocks() -> Iterator[dict[str, np.ndarray]]:
        frames = in_step(recording.captures, recording.radar, offsets_s)
        for rows in in_threads(lambda block: sensing.stored(processor(block)), frames):
            heard = _heard(rows["points"].astype("f4"), processor.processing.clutter)
            facts.append(np.column_stack([rows["frame"], rows["time_s"], heard, rows["lost"]]))
            progress(int(rows["frame"][-1]), recording.expected_frames)
            yield rows

    points_m = estimate(run.network, features_of(run.network, blocks()))
    frame, time_s, heard, lost = np.concatenate(facts).T
    if len(frame) > 1 and abs(np.median(np.diff(time_s)) / sensing.frame_period_s - 1) > _RATE_SLACK:
        raise InputError(
            f"{recording.path}: has a frame every {1e3 * np.median(np.diff(time_s)):.1f} ms, and {run.folder} was "
            f"trained on one every {1e3 * sensing.frame_period_s:.1f}. Check its timestamps, or train anew."
        )
    first, end = (np.searchsorted(time_s[heard > 0], time_s + each * _HEARD_WITHIN_S) for each in (-1, 1))
    if not (there := (end - first > 2) & (lost <= MOST_LOST)).any():
        raise InputError(
            f"{recording.path}: holds no echo of a person. Look at it with `radar-pose heatmaps --picture`."
        )
    time_s = time_s + recording.radar.active_s / 2 + (next(iter(offsets_s.values())) if offsets_s else 0)
    poses = _poses(run, frame.astype(np.int64), time_s, points_m, placement, recording.radar.simulated)[there]
    return (
        _at_camera_frames(poses, load_current_poses(scene)) if offsets_s and (scene / RESULT_NAME).is_file() else poses
    )


def predict_dataset(run: Run, dataset: Dataset) -> Poses:
    """Of the held-out takes, numbered by their rows, in the radar's frame like the labels."""
    _check_3d(run)
    takes = held_out(run, dataset)[1]
    rows = rows_of(takes)
    points_m = np.concatenate([poses_of(run, dataset, take) for take in takes])
    return _poses(run, rows, rows * run.settings.sensing.frame_period_s, points_m, None, dataset.contents.simulated)


def _check_3d(run: Run) -> None:
    if not run.network.gives_3d:
        raise InputError(f"{run.folder} gives poses seen from the front, without depth. Train another model.")


def _placement(recording: Recording) -> Placement | None:
    environment = environment_of(recording.path)
    path = environment / radar_toml.NAME if environment else recording.settings
    if path and path.suffix.lower() == ".toml" and path.is_file():
        return current_placement(path, scene_of(recording.path))
    return None


def _heard(points: np.ndarray, clutter: Clutter) -> np.ndarray:
    """A network gives a pose whatever it is shown, so an empty room must be told from its echoes."""
    clear = (points[..., 4] > _CLEAR_DB) & (points[..., 1] > NEAREST_M)
    return (clear & ((np.abs(points[..., 3]) > _MOVING_M_S) | (clutter is not Clutter.NONE))).any(1)


def _poses(
    run: Run, frame: np.ndarray, time_s: np.ndarray, points_m: np.ndarray, placement: Placement | None, simulated: bool
) -> Poses:
    design, points_m = run.settings.design, placement.to_world(points_m) if placement else points_m.astype(float)
    poses = Poses.from_points(design.skeleton, frame, time_s, 0 * frame, points_m)
    provenance = {
        "mocap": mocap.__version__,
        "method": f"radar-pose {design.recipe.model}",
        "fps": 1 / run.settings.sensing.frame_period_s,
        "world": "cameras" if placement else "radar",
        "simulated": simulated or run.settings.simulated,
    }
    return replace(poses, sigma_m=np.tile(run.sigma_m, (len(poses), 1)), inferred=poses.present, provenance=provenance)


def _at_camera_frames(poses: Poses, filmed: Poses) -> Poses:
    """So that frames of one number are one moment, for `mocap view` and `mocap eval`."""
    frame = np.arange(filmed.frame[0], filmed.frame[-1] + 1)
    time_s = np.interp(frame, filmed.frame, filmed.time_s)
    moments = Motion(poses).at(time_s)
    if not (there := moments.person[:, 0] >= 0).any():
        raise InputError("the scene's radar and cameras share no moment. Run `radar-pose align` again.")
    found = Poses.from_points(poses.skeleton, frame, time_s, 0 * frame, moments.points_m[:, 0])
    provenance = {**poses.provenance, "fps": filmed.provenance.get("fps", 1 / np.median(np.diff(time_s)))}
    return replace(found, sigma_m=moments.sigma_m[:, 0], inferred=found.present, provenance=provenance)[there]
