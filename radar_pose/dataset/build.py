"""From an environment, MARS, or nothing at all, to a training set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocap import InputError
from mocap.model.choices import chosen
from mocap.util.progress import Progress, unreported
from mocap.util.workers import IN_PROCESS, Workers
from radar_pose.dataset.assemble import Built, assemble
from radar_pose.dataset.contents import Contents, Sensing
from radar_pose.dataset.file import NAME, Dataset, open_dataset, writing
from radar_pose.dataset.labelled import LabelledScene, append_labelled, furthest_range_m, processing_for, sensing_for
from radar_pose.dataset.survey import survey
from radar_pose.formats import mars
from radar_pose.load.recording import in_step
from radar_pose.model.choices import Clutter
from radar_pose.model.frames import Frames
from radar_pose.model.keypoints import SKELETON, thesis_keypoints
from radar_pose.model.motion import Motion
from radar_pose.model.radar import Radar
from radar_pose.signal.processor import Processor
from radar_pose.signal.spectra import mean_loop
from radar_pose.simulate.environment import record_scene, room_for, simulated_radar
from radar_pose.simulate.performances import built_in_performances


def build_dataset(
    source: Path | str | Sequence[Path | str],
    output: Path | str | None = None,
    test: Sequence[str] = (),
    validate: Sequence[str] = (),
    clutter: str | None = None,
    progress: Progress = unreported,
    like: Sensing | None = None,
    workers: Workers = IN_PROCESS,
    strict: bool = True,
) -> Built:
    """Of an aligned environment, by default into its dataset.h5; of several, joined; or of MARS, into mars.h5.

    `like` is the sensing of another set, whose grid and levels this one then has.
    Scenes that fail are left out. If `strict`, InputError then names them.
    """
    sources = [Path(source)] if isinstance(source, Path | str) else list(map(Path, source))
    if len(sources) == 1 and (subjects := mars.find_subjects(sources[0])):
        return _of_mars(subjects, Path(output or mars.BUILT_NAME), test, validate)
    found = survey(sources, chosen(Clutter, clutter) if clutter else None, like)
    if not output and len(found.environments) > 1:
        raise InputError("a set of several environments needs an --output.")
    path = Path(output or found.environments[0] / NAME)
    built = assemble(found, path, (tuple(test), tuple(validate)), workers, progress)
    if strict and built.failures:
        built.dataset.file.close()
        raise found.refusal()
    return built


def simulate_dataset(
    path: Path, scenes: int, seconds: float, seed: int = 0, radar: Radar | None = None, progress: Progress = unreported
) -> Dataset:
    """Straight from the simulator, without raw files or cameras: its labels are the true joints."""
    radar = replace(radar or simulated_radar(), simulated=True)
    performances = built_in_performances(scenes, seconds, seed)
    room = room_for(performances, seed)
    motions = [Motion(thesis_keypoints(each.poses)) for each in performances]

    def blocks(index: int) -> Iterator[dict[str, Frames]]:
        captures = record_scene(room, radar, performances[index], index, seed)
        return in_step({name: frames for name, (_, frames) in captures.items()}, radar)

    still = {name: mean_loop(frames) for name, (_, frames) in record_scene(room, radar, None, scenes, seed).items()}
    furthest_m = max(furthest_range_m(each, room.placement) for each in motions)
    processor = Processor(radar, processing_for(radar, furthest_m, Clutter.EMPTY_ROOM), still)
    sensing = sensing_for(processor, next(blocks(0)))
    with writing(path) as writer:
        for index, (each, motion) in enumerate(zip(performances, motions, strict=True)):
            with writer.take(each.name, each.subject_name or "") as append:
                scene = LabelledScene(each.name, blocks(index), motion)
                append_labelled(append, scene, processor, sensing, room.placement)
            progress(index + 1, scenes)
        contents = Contents("built-in motion", True, SKELETON, sensing, tuple(writer.takes))
        writer.finish(contents.placed(room.placement), processor.axes)
    return open_dataset(path)


def _of_mars(subjects: list[Path], path: Path, test: Sequence[str], validate: Sequence[str]) -> Built:
    with writing(path) as writer:
        for movement in (each for subject in subjects for each in mars.read_subject(subject)):
            count = len(movement.frame)
            rows = {
                "frame": movement.frame,
                "time_s": movement.frame * mars.PERIOD_S,
                "lost": np.zeros(count, "f4"),
                "points": movement.points.astype("f2"),
                "labels_m": movement.labels_m[:, None].astype("f4"),
                "sigma_m": np.full((count, 1, len(mars.SKELETON)), np.nan, "f4"),
                "person": np.zeros((count, 1), np.int64),
            }
            with writer.take(movement.part, movement.subject) as append:
                append(rows)
        takes, held_out = tuple(writer.takes), (tuple(test), tuple(validate))
        writer.finish(Contents("MARS", False, mars.SKELETON, Sensing(mars.PERIOD_S), takes, held_out), {})
    return Built(open_dataset(path))
