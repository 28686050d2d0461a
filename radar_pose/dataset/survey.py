"""The scenes of some environments that can join one training set, and the processing that they then share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from mocap import InputError
from mocap.errors import located
from radar_pose.dataset.contents import Sensing
from radar_pose.dataset.labelled import furthest_range_m, processing_for, sensing_for
from radar_pose.dataset.parts import Part
from radar_pose.formats import radar_toml
from radar_pose.formats.folders import find_scenes
from radar_pose.load.placement_record import current_placement
from radar_pose.load.recording import Recording
from radar_pose.load.scenes import offsets_for, open_scene
from radar_pose.model.choices import Clutter
from radar_pose.signal.processor import Processor

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SurveyedScene:
    """Among several environments, `name` is <environment>/<scene>."""

    environment: Path
    name: str
    subject: str
    simulated: bool
    people: int
    furthest_range_m: float
    recording: Recording
    part: Part


@dataclass
class Survey:
    """`failures` say by folder why a scene is left out."""

    environments: list[Path] = field(default_factory=list)
    scenes: list[SurveyedScene] = field(default_factory=list)
    failures: dict[Path, str] = field(default_factory=dict)

    def attempt(self, folder: Path, step: Callable[[], T]) -> T | None:
        try:
            return step()
        except InputError as error:
            self.failures[folder] = str(error)
            return None

    def leave_out(self, scene: SurveyedScene, why: str) -> None:
        self.scenes.remove(scene)
        self.failures[scene.part.folder] = why

    def refusal(self) -> InputError:
        return InputError("\n".join(dict.fromkeys(self.failures.values())))


def survey(sources: Sequence[Path], clutter: Clutter | None, like: Sensing | None) -> Survey:
    """`sources` are environments or scenes. `like` is another set's sensing, whose grid and levels then hold."""
    found, grouped = Survey(), dict[Path, dict[Path, None]]()
    for environment, folders in map(find_scenes, sources):
        known = next((each for each in grouped if each.resolve() == environment.resolve()), environment)
        grouped.setdefault(known, {}).update(dict.fromkeys(folders))
    found.environments = list(grouped)
    if len({each.resolve().name for each in grouped}) < len(grouped):
        raise InputError("environments of one name cannot join one training set. Rename one.")
    for environment, own in grouped.items():
        prefix = f"{environment.resolve().name}/" if len(grouped) > 1 else ""
        for folder in own:
            if scene := found.attempt(folder, partial(_surveyed, environment, folder, prefix)):
                found.scenes.append(scene)
    # The usual settings count, so that an odd scene does not shut out all the others by coming first.
    kinds = [each.part.radar.sensed for each in found.scenes]
    usual = max(kinds, key=kinds.count, default=None)
    for scene, kind in zip(list(found.scenes), kinds, strict=True):
        if kind != usual:
            found.leave_out(scene, f"{scene.part.folder}: its radar's settings differ from most. Keep it apart.")
    if not found.scenes:
        raise found.refusal()
    _settle_processing(found, clutter, like)
    return found


def _surveyed(environment: Path, folder: Path, prefix: str) -> SurveyedScene:
    settings, scene = environment / radar_toml.NAME, open_scene(folder)
    motion = scene.motion  # Poses that are out of date are the first thing to say.
    if not (placement := current_placement(settings, folder) if settings.exists() else None):
        raise InputError(f"{environment}: the radar's place is not known. First run: radar-pose align {environment}")
    if not (offsets_s := offsets_for(placement, scene.name, scene.recording)):
        raise InputError(
            f"{folder}: its radar's clock is not known. Run `radar-pose align {environment}`; if nobody "
            f"walks in it, give its offsets in {settings}."
        )
    part = Part(folder, scene.recording.radar, Sensing(0.0), replace(placement, offsets_s={}), offsets_s, {})
    facts = scene.subject, scene.simulated, motion.most_people, furthest_range_m(motion, placement)
    return SurveyedScene(environment, prefix + scene.name, *facts, scene.recording, part)


def _settle_processing(found: Survey, clutter: Clutter | None, like: Sensing | None) -> None:
    """Empty rooms are subtracted by default if every environment has one."""
    given, first = like and like.processing, found.scenes[0]
    clutter = given.clutter if given else clutter
    by_environment = {each.environment: each.recording for each in found.scenes}
    wanted = clutter in (None, Clutter.EMPTY_ROOM)
    rooms = {name: room for name, each in by_environment.items() if wanted and (room := each.empty_room())}
    clutter = clutter or (Clutter.EMPTY_ROOM if len(rooms) == len(by_environment) else Clutter.MEAN)
    stills = {name: room.mean_loops() for name, room in rooms.items() if clutter is Clutter.EMPTY_ROOM}
    radar = first.part.radar
    processing = given or processing_for(radar, max(each.furthest_range_m for each in found.scenes), clutter)
    for environment in by_environment:
        with located(environment):
            processor = Processor(radar, processing, stills.get(environment, {}))
    blocks = (found.attempt(each.part.folder, partial(next, iter(each.recording))) for each in found.scenes)
    if not (block := next(filter(None, blocks), None)):
        raise found.refusal()
    sensing = sensing_for(processor, block, like)
    found.scenes = [
        replace(each, part=replace(each.part, sensing=sensing, still=stills.get(each.environment, {})))
        for each in found.scenes
        if each.part.folder not in found.failures
    ]
