"""From an environment, MARS, or nothing at all, to a training set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mocap import InputError
from mocap.kit import Progress, chosen, located, unreported
from mocap.kit.files import refuse_overwrite
from radar_pose.choices import Clutter
from radar_pose.dataset.contents import Contents, Sensing
from radar_pose.dataset.file import NAME, Dataset, open_dataset, writing
from radar_pose.dataset.labelled import Source, processing_for, write_labelled
from radar_pose.formats import mars, radar_toml
from radar_pose.keypoints import SKELETON, thesis_keypoints
from radar_pose.motion import Motion
from radar_pose.radar import Radar
from radar_pose.recording import in_step
from radar_pose.scenes import offsets_for, open_scenes
from radar_pose.signal.processor import Processor
from radar_pose.signal.spectra import mean_loop
from radar_pose.simulate.environment import record_scene, room_for, simulated_radar
from radar_pose.simulate.performances import built_in_performances


@dataclass(frozen=True, eq=False)
class Built:
    """`agreement` is each scene's share of frames with brisk motion whose strongest moving echo lies on a label."""

    dataset: Dataset
    agreement: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def build_dataset(
    source: Path | str,
    output: Path | str | None = None,
    test: Sequence[str] = (),
    validate: Sequence[str] = (),
    clutter: str | None = None,
    progress: Progress = unreported,
    like: Sensing | None = None,
) -> Built:
    """Of an aligned environment, by default into its dataset.h5; or of MARS, by default into mars.h5.

    `like` is the sensing of another set, whose grid and levels this one then has.
    """
    if subjects := mars.find_subjects(Path(source)):
        return _of_mars(subjects, Path(output or mars.BUILT_NAME), test, validate)
    environment, scenes = open_scenes(source)
    path, settings, radar = Path(output or environment / NAME), environment / radar_toml.NAME, scenes[0].recording.radar
    refuse_overwrite(path, [each for scene in scenes for each in scene.recording.sources])
    if not (placement := radar_toml.load_placement(settings) if settings.exists() else None):
        raise InputError(f"{environment}: the radar's place is not known. First run: radar-pose align {environment}")
    sources = []
    for scene in scenes:
        recording = scene.recording
        if recording.radar.sensed != radar.sensed:
            raise InputError(f"{scene.folder}: its radars or settings differ from {scenes[0].name}'s. Keep them apart.")
        if not (offsets_s := offsets_for(placement, scene.name, recording)):
            raise InputError(
                f"{scene.folder}: its radar's clock is not known. Run `radar-pose align {environment}`; if nobody "
                f"walks in it, give its offsets in {settings}."
            )
        blocks, offset_s = in_step(recording.captures, radar, offsets_s), offsets_s[next(iter(recording.captures))]
        sources.append(Source(scene.name, scene.subject, blocks, recording.expected_frames, scene.motion, offset_s))
    given = like and like.processing
    removal = given.clutter if given else chosen(Clutter, clutter) if clutter else None
    room = scenes[0].recording.empty_room() if removal in (None, Clutter.EMPTY_ROOM) else None
    still = room.mean_loops() if room else {}
    removal = removal or (Clutter.EMPTY_ROOM if room else Clutter.MEAN)
    with located(environment):
        processor = Processor(radar, given or processing_for(radar, sources, placement, removal), still)
    simulated, held_out = any(scene.simulated for scene in scenes), (tuple(test), tuple(validate))
    described = Contents(environment.resolve().name, simulated, SKELETON, like or Sensing(0.0), (), held_out)
    agreement = write_labelled(path, sources, processor, placement, described, progress)
    return Built(open_dataset(path), agreement, [each for scene in scenes for each in scene.recording.warnings])


def simulate_dataset(
    path: Path, scenes: int, seconds: float, seed: int = 0, radar: Radar | None = None, progress: Progress = unreported
) -> Dataset:
    """Straight from the simulator, without raw files or cameras: its labels are the true joints."""
    radar, performances = (
        replace(radar or simulated_radar(), simulated=True),
        built_in_performances(scenes, seconds, seed),
    )
    room, sources = room_for(performances, seed), []
    for index, each in enumerate(performances):
        captures = record_scene(room, radar, each, index, seed)
        blocks = in_step({name: frames for name, (_, frames) in captures.items()}, radar)
        motion = Motion(thesis_keypoints(each.poses))
        sources.append(Source(each.name, each.subject_name or "", blocks, len(each.radar_times_s(radar)), motion))
    still = {name: mean_loop(frames) for name, (_, frames) in record_scene(room, radar, None, scenes, seed).items()}
    processor = Processor(radar, processing_for(radar, sources, room.placement, Clutter.EMPTY_ROOM), still)
    write_labelled(
        path,
        sources,
        processor,
        room.placement,
        Contents("built-in motion", True, SKELETON, Sensing(0.0), ()),
        progress,
    )
    return open_dataset(path)


def _of_mars(subjects: list[Path], path: Path, test: Sequence[str], validate: Sequence[str]) -> Built:
    with writing(path) as writer:
        for movement in (each for subject in subjects for each in mars.read_subject(subject)):
            count = len(movement.frame)
            with writer.take(movement.part, movement.subject) as append:
                append(
                    {
                        "frame": movement.frame,
                        "time_s": movement.frame * mars.PERIOD_S,
                        "lost": np.zeros(count, "f4"),
                        "points": movement.points.astype("f2"),
                        "labels_m": movement.labels_m[:, None].astype("f4"),
                        "sigma_m": np.full((count, 1, len(mars.SKELETON)), np.nan, "f4"),
                        "person": np.zeros((count, 1), np.int64),
                    }
                )
        takes, held_out = tuple(writer.takes), (tuple(test), tuple(validate))
        writer.finish(Contents("MARS", False, mars.SKELETON, Sensing(mars.PERIOD_S), takes, held_out), {})
    return Built(open_dataset(path))
