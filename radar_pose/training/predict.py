"""From a raw capture or a training set to poses that mocap's commands take."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import mocap
from mocap import InputError, Poses
from mocap.errors import located
from mocap.formats.poses3d.files import load_current_poses, require_replaceable
from mocap.formats.scene.scene_folder import RESULT_NAME
from mocap.learn.runs import WEIGHTS
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance, recording_result
from mocap.util.threads import in_threads
from radar_pose.dataset.file import Dataset
from radar_pose.formats import radar_toml
from radar_pose.formats.folders import environment_of, find_settings, scene_of
from radar_pose.formats.mars import find_subjects
from radar_pose.load.placement_record import current_placement
from radar_pose.load.recording import Recording, in_step, open_recording
from radar_pose.load.scenes import offsets_for
from radar_pose.model.choices import Clutter
from radar_pose.model.frames import MOST_LOST
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement
from radar_pose.model.radar import NEAREST_M
from radar_pose.pipeline.heatmaps import processor_for
from radar_pose.training.evaluate import held_out, poses_of
from radar_pose.training.examples import estimate, features_of, rows_of
from radar_pose.training.run import Run
from radar_pose.training.sources import dataset_at

_LEAST_SNR_DB = 15.0  # Of an echo that shows a person; chosen.
_MOVING_M_S = 0.15  # Without clutter removal, it must also move; chosen.
_ECHO_WITHIN_S = 2.0  # A frame gets a pose if there are such echoes this near in time; chosen.
_RATE_TOLERANCE = 0.1  # Of the frame period, relative to that in training; chosen.


def predict(
    run: Run, recording: Recording, empty_room: Recording | None = None, progress: Progress = unreported
) -> Poses:
    """One person, wherever there is an echo of one. In an aligned environment, in the cameras' world and frames."""
    sensing = run.settings.sensing
    with located(recording.path):
        _check_3d(run)
        run.check_radar(recording.radar)
    assert sensing.processing
    processor = processor_for(recording, sensing.processing, empty_room)
    scene = scene_of(recording.path)
    placement = _placement(recording)
    offsets_s = offsets_for(placement, scene.name, recording) if placement else None
    facts: list[np.ndarray] = []

    def blocks() -> Iterator[dict[str, np.ndarray]]:
        frames = in_step(recording.captures, recording.radar, offsets_s)
        for rows in in_threads(lambda block: sensing.stored(processor(block)), frames):
            echo = _has_echo(rows["points"].astype("f4"), processor.processing.clutter)
            facts.append(np.column_stack([rows["frame"], rows["time_s"], echo, rows["lost"]]))
            progress(int(rows["frame"][-1]), recording.expected_frames)
            yield rows

    points_m = estimate(run.network, features_of(run.network, blocks()))
    frame, time_s, echo, lost = np.concatenate(facts).T
    if len(frame) > 1 and abs(np.median(np.diff(time_s)) / sensing.frame_period_s - 1) > _RATE_TOLERANCE:
        raise InputError(
            f"{recording.path}: has a frame every {1e3 * np.median(np.diff(time_s)):.1f} ms, and {run.folder} was "
            f"trained on one every {1e3 * sensing.frame_period_s:.1f}. Check its timestamps, or train anew."
        )
    first, end = (np.searchsorted(time_s[echo > 0], time_s + each * _ECHO_WITHIN_S) for each in (-1, 1))
    if not (there := (end - first > 2) & (lost <= MOST_LOST)).any():
        raise InputError(f"{recording.path}: holds no echo of a person. See `radar-pose heatmaps --picture`.")
    time_s = time_s + recording.radar.active_s / 2 + (next(iter(offsets_s.values())) if offsets_s else 0)
    poses = _poses(run, frame.astype(np.int64), time_s, points_m, placement, recording.radar.simulated)[there]
    if offsets_s and (scene / RESULT_NAME).is_file():
        return _at_camera_frames(poses, load_current_poses(scene))
    return poses


def predict_dataset(run: Run, dataset: Dataset) -> Poses:
    """Of the held-out takes, numbered by their rows, in the radar's frame like the labels."""
    _check_3d(run)
    takes = held_out(run, dataset)[1]
    rows = rows_of(takes)
    points_m = np.concatenate([poses_of(run, dataset, take) for take in takes])
    return _poses(run, rows, rows * run.settings.sensing.frame_period_s, points_m, None, dataset.contents.simulated)


def write_prediction(
    run: Run,
    source: Path,
    output: Path | None,
    config: Path | None,
    board: str | None,
    empty_room: Path | None,
    progress: Progress,
) -> tuple[Poses, Path, list[str]]:
    """As `radar-pose predict`. Returns the poses, their file, and warnings."""
    recording, warnings = None, []
    if source.suffix.lower() in (".h5", ".hdf5") or find_subjects(source):
        output, inputs = output or run.folder / "radar_poses.h5", [source]
    else:
        output = output or (source / "radar_poses.h5" if source.is_dir() else source.with_suffix(".poses.h5"))
        if (trained := run.settings.sensing.radar) and not (config or board or find_settings(source)):
            recording = open_recording(source, radar_toml.radar_from_table(trained))
            warnings.append(f"{source}: has no settings near it, so the run's were taken.")
        else:
            recording = open_recording(source, config, board)
        inputs = [*recording.sources, scene_of(source) / RESULT_NAME]
    require_replaceable(output, inputs)
    if recording is None:
        poses = predict_dataset(run, dataset_at(source, run.folder.parent))
    else:
        poses = predict(run, recording, open_recording(empty_room, recording.radar) if empty_room else None, progress)
        warnings += recording.warnings
    with recording_result(output, Provenance.of(output, [run.folder / WEIGHTS, *inputs])):
        mocap.save_poses(poses, output)
    return poses, output, warnings


def _check_3d(run: Run) -> None:
    if not run.network.gives_3d:
        raise InputError(f"{run.folder} gives poses seen from the front, without depth. Train another model.")


def _placement(recording: Recording) -> Placement | None:
    environment = environment_of(recording.path)
    path = environment / radar_toml.NAME if environment else recording.settings
    if path and path.suffix.lower() == ".toml" and path.is_file():
        return current_placement(path, scene_of(recording.path))
    return None


def _has_echo(points: np.ndarray, clutter: Clutter) -> np.ndarray:
    """A network gives a pose whatever it is shown, so an empty room must be told from its echoes."""
    clear = (points[..., 4] > _LEAST_SNR_DB) & (points[..., 1] > NEAREST_M)
    return (clear & ((np.abs(points[..., 3]) > _MOVING_M_S) | (clutter is not Clutter.NONE))).any(1)


def _poses(
    run: Run, frame: np.ndarray, time_s: np.ndarray, points_m: np.ndarray, placement: Placement | None, simulated: bool
) -> Poses:
    design = run.settings.design
    points_m = placement.to_world(points_m) if placement else points_m.astype(float)
    poses = Poses.from_points(design.skeleton, frame, time_s, np.zeros_like(frame), points_m)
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
    found = Poses.from_points(poses.skeleton, frame, time_s, np.zeros_like(frame), moments.points_m[:, 0])
    provenance = {**poses.provenance, "fps": filmed.provenance.get("fps", 1 / np.median(np.diff(time_s)))}
    return replace(found, sigma_m=moments.sigma_m[:, 0], inferred=found.present, provenance=provenance)[there]
