"""A training set from its scenes' parts. Those that it already holds, unchanged, are not made again."""

import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import h5py
import msgspec
import numpy as np

from mocap import InputError
from mocap.errors import WriteError
from mocap.formats.scene.scene_folder import EMPTY_ROOM, RESULT_NAME
from mocap.learn.splits import Take, split_takes
from mocap.util.digests import digest
from mocap.util.files import backup_path, refuse_overwrite
from mocap.util.progress import Progress
from mocap.util.provenance import Provenance, located_from, read_record, write_record
from mocap.util.workers import Workers
from radar_pose.dataset.contents import Contents
from radar_pose.dataset.file import Dataset, open_dataset, require_replaceable, writing
from radar_pose.dataset.labelled import Misaligned
from radar_pose.dataset.parts import Part, PartRecord, copy_rows
from radar_pose.dataset.survey import Survey, SurveyedScene
from radar_pose.formats import radar_toml
from radar_pose.model.keypoints import SKELETON

HeldOut = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Built:
    """`agreement` is each scene's share of frames with fast motion whose strongest moving echo lies on a label.

    `failures` say by folder why a scene is left out, and `up_to_date` names those that were not made again.
    """

    dataset: Dataset
    agreement: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    failures: dict[Path, str] = field(default_factory=dict)
    up_to_date: list[str] = field(default_factory=list)


def assemble(found: Survey, path: Path, held_out: HeldOut, workers: Workers, progress: Progress) -> Built:
    refuse_overwrite(path, [each for scene in found.scenes for each in scene.recording.sources])
    require_replaceable(path)
    _check_names(found, held_out)  # Before the long work.
    old = _read_existing(path)
    scratch = workers.path(path.with_name(f".{path.stem}.parts"))
    parts, provenances = {}, {}
    for scene in found.scenes:
        provenances[scene.name] = scene.part.provenance(scene.recording)
        state = provenances[scene.name].key
        part = replace(scene.part, folder=workers.path(scene.part.folder))
        if scene.name not in old.made or old.made[scene.name].state != state:
            parts[scene.name] = part.into(scratch, state)
    misaligned = _make(found, parts, workers, progress)
    origins = {s.name: _origin(parts[s.name]) if s.name in parts else old.origin(s.name) for s in found.scenes}
    agreeing = Counter(each.environment for each in found.scenes if origins[each.name].made.agreement is not None)
    for scene in list(found.scenes):  # The others then passed by chance, or could not be judged.
        if misaligned[scene.environment] > agreeing[scene.environment]:
            found.leave_out(scene, f"{scene.environment}: most scenes miss their echoes, so none is trusted.")
            del origins[scene.name]
    if not (scenes := found.scenes):
        shutil.rmtree(scratch, ignore_errors=True)
        raise found.refusal()
    _check_names(found, held_out)

    made, warnings = {name: each.made for name, each in origins.items()}, []
    contents = _contents(found, origins, held_out)
    if (made, msgspec.json.decode(msgspec.json.encode(contents), type=Contents)) != (old.made, old.contents):
        if old.takes.keys() - made.keys():  # Their captures may be gone.
            old.path = path.rename(backup_path(path))
            origins |= {name: old.origin(name) for name in origins.keys() - parts.keys()}
            warnings.append(f"The old set, which has scenes that this one lacks, is kept as {old.path}.")
        try:
            _write(path, scenes, origins, contents)
        except BaseException:
            if old.path != path:
                old.path.rename(path)
            raise
    shutil.rmtree(scratch, ignore_errors=True)
    _record(path, scenes, provenances)
    return Built(
        open_dataset(path),
        {name: np.nan if each.agreement is None else each.agreement for name, each in made.items()},
        warnings + [warning for each in made.values() for warning in each.warnings],
        found.failures,
        [name for name in made if name not in parts],
    )


def _record(path: Path, scenes: Sequence[SurveyedScene], provenances: dict[str, Provenance]) -> None:
    """A set depends on its scenes' poses and captures, on the poses' own inputs, and on the radar's settings."""
    digests: dict[Path, str] = {}
    for scene in scenes:
        poses, settings = scene.part.folder / RESULT_NAME, scene.environment / radar_toml.NAME
        for each in filter(None, [read_record(poses), provenances[scene.name]]):
            digests |= {located_from(name, poses): value for name, value in each.inputs.items()}
        others = settings, scene.recording.settings, scene.environment / EMPTY_ROOM
        digests |= {each: digest(each) for each in others if each}
    write_record(path, Provenance.of_digests(path, digests))


@dataclass(frozen=True)
class _Origin:
    """Where a scene's rows are."""

    path: Path
    rows: range
    made: PartRecord


@dataclass
class _ExistingSet:
    path: Path
    contents: Contents | None = None
    made: dict[str, PartRecord] = field(default_factory=dict)

    @property
    def takes(self) -> dict[str, Take]:
        return {each.scene: each for each in self.contents.takes} if self.contents else {}

    def origin(self, name: str) -> _Origin:
        return _Origin(self.path, range(self.takes[name].first, self.takes[name].end), self.made[name])


def _read_existing(path: Path) -> _ExistingSet:
    old = _ExistingSet(path)
    if path.exists():
        with (dataset := open_dataset(path)).file as file, suppress(KeyError, msgspec.DecodeError):
            old.contents = dataset.contents
            old.made = msgspec.json.decode(file.attrs["made"], type=dict[str, PartRecord])
    return old


def _origin(part: Part) -> _Origin:
    with h5py.File(part.path) as file:
        return _Origin(part.path, range(len(file["frame"])), msgspec.json.decode(file.attrs["made"], type=PartRecord))


def _make(found: Survey, parts: dict[str, Part], workers: Workers, progress: Progress) -> Counter[Path]:
    """Parts that an interrupted run left are used. Returns how many scenes of each environment miss their echoes."""
    due = [each for each in found.scenes if each.name in parts and not parts[each.name].path.exists()]
    frames, done = [each.recording.expected_frames for each in due], 0
    misaligned = Counter[Path]()

    def within(own: int, _: int | None) -> None:
        progress(done + own, sum(frames))

    work = partial(Part.make, progress=within) if workers.in_process(len(due)) else Part.make
    outcomes = workers.map(work, [parts[each.name] for each in due]) if due else ()
    for scene, count, outcome in zip(due, frames, outcomes, strict=True):
        progress(done := done + count, sum(frames))
        if isinstance(outcome, WriteError):  # The old set must not give way to one that lacks a good scene.
            raise outcome
        if isinstance(outcome, InputError):
            misaligned[scene.environment] += isinstance(outcome, Misaligned)
            found.leave_out(scene, str(outcome))
    return misaligned


def _check_names(found: Survey, held_out: HeldOut) -> None:
    try:
        split_takes([Take(each.name, each.subject, 0, 1) for each in found.scenes], *held_out, 1.0)
    except InputError as error:
        raise InputError(f"{found.refusal()}\nWithout those, {error}" if found.failures else str(error)) from None


def _contents(found: Survey, origins: dict[str, _Origin], held_out: HeldOut) -> Contents:
    scenes = found.scenes
    ends = np.cumsum([len(each.rows) for each in origins.values()]).tolist()
    spans = zip(scenes, [0, *ends], ends, strict=False)
    takes = tuple(Take(each.name, each.subject, first, end) for each, first, end in spans)
    source = " + ".join(each.resolve().name for each in found.environments)
    part = scenes[0].part
    contents = Contents(source, any(each.simulated for each in scenes), SKELETON, part.sensing, takes, held_out)
    return contents.placed(part.placement) if len(found.environments) == 1 else contents


def _write(path: Path, scenes: Sequence[SurveyedScene], origins: dict[str, _Origin], contents: Contents) -> None:
    with writing(path) as writer:
        for scene in scenes:
            with h5py.File(origins[scene.name].path) as file, writer.take(scene.name, scene.subject) as append:
                copy_rows(file, origins[scene.name].rows, max(each.people for each in scenes), append)
        writer.finish(contents, scenes[0].part.processor.axes, {name: each.made for name, each in origins.items()})
