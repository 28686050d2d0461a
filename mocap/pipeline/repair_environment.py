"""An environment's shared poses: a camera that is off from the first frame is estimated once, from all its scenes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mocap.calib.people.matching import MATCHED, Reference, Sample
from mocap.check import diagnosis
from mocap.check.findings import Diagnosis, Finding
from mocap.check.moves import turn_deg
from mocap.errors import InputError
from mocap.formats.scene.corrections_toml import read_keys
from mocap.formats.scene.environment_corrections import SharedPose, read_shared_poses, write_shared_poses
from mocap.formats.scene.scene_folder import (
    CORRECTIONS_NAME,
    Environment,
    find_calibration,
    find_environment,
    list_poses2d,
)
from mocap.formats.scene.undone import remember, undone
from mocap.load.folder import SceneFiles
from mocap.load.stored_repairs import calibration_digest
from mocap.model.camera import Camera, Rig
from mocap.model.corrections import Correction, Corrections, Move, corrected
from mocap.model.detections import Detections
from mocap.model.scene import Scene
from mocap.model.timeline import Timeline
from mocap.util.arrays import spread
from mocap.util.files import keeping_old, visible_entries
from mocap.util.rotations import rodrigues_from_matrix

_SAMPLE_S = 10.0  # Of each scene: several crossings of a room.
_SAMPLE_FPS = 30.0  # Faster recordings are thinned: detectors' errors hardly change from frame to frame.
_MOST_JOINED = 12  # Scenes, so that the joint check takes no longer than that of two minutes.
_GAP_S = 2.0  # Between joined scenes, so that nobody is tracked from one into the next.
_CHECKED_FRAMES = 5400  # Of a scene that has yet to be checked: three minutes at 30 fps.
_HELPS = 1.02  # A ratio of agreements, under that of the least move that the check repairs.
_AS_GOOD = 0.9  # Of the agreement under a scene's own estimate, which is fitted to that scene's noise too.


@dataclass(frozen=True, eq=False)
class PoseEvidence:
    """From a scene's check: its corrections, and the cameras that are or may be off from its first frame.

    asked: the user wants even the repairs that they once undid.
    """

    corrections: Corrections = field(default_factory=dict)
    cameras: frozenset[str] = frozenset()
    asked: bool = False


@dataclass(frozen=True, eq=False)
class SharedPoseReport:
    """The findings, by scene name. `written` is the file if it changed, and any copy of the old one."""

    findings: dict[str, list[Finding]] = field(default_factory=dict)
    written: list[Path] = field(default_factory=list)

    def merged_with(self, scene: str, checkup: Diagnosis) -> Diagnosis:
        """With the scene's own check, which ran later and so found nothing wrong with these poses."""
        findings = sorted([*self.findings.get(scene, ()), *checkup.findings], key=lambda each: each.camera)
        return replace(checkup, findings=findings)


@dataclass(frozen=True, eq=False)
class _Excerpt:
    """A sample of a scene, from frame 0, in calibrated pixels, under the names of the cameras that took it.

    scene: its cameras have the poses that its own check found. off: those whose pose is not the calibrated one.
    files: by camera, the name of its 2D poses and the digest of its recording; none where the user has decided.
    """

    scene: Scene
    calibrated: Rig
    off: frozenset[str]
    files: dict[str, tuple[str, str]]
    first_frame: int


def scenes_of(environment: Environment) -> list[Path]:
    """Those with 2D poses that use its calibration. Where `run --output` has a mirror of one, that stands for it."""
    scenes = []
    for source in visible_entries(environment.folder):
        for folder in (environment.corrections.parent / source.name, source):
            with suppress(InputError):
                found = find_environment(folder, find_calibration(folder)) if list_poses2d(folder) else None
                if found and found.folder.resolve() == environment.folder.resolve():
                    scenes.append(folder)
                    break
    return scenes


def undone_poses(environment: Environment, rig: Rig) -> dict[str, list[str]]:
    return undone(environment.corrections, _stored_keys(read_shared_poses(environment.corrections, rig)))


def place_cameras(
    environment: Environment,
    read: Callable[[Path], SceneFiles],
    evidence: Mapping[str, PoseEvidence],
    tick: Callable[[], None] = lambda: None,
) -> SharedPoseReport:
    """Estimate and store the poses of the cameras that `evidence` names, by checking samples of the scenes joined.

    Scenes that are not in `evidence` are checked here first. A camera that is off in a single scene, or whose pose the
    joined scenes do not prove, is left to each scene.
    """
    excerpts = []
    for folder in scenes_of(environment):
        with suppress(InputError):  # Its own run says what is wrong with it.
            if excerpt := _excerpt(read(folder), evidence.get(folder.resolve().name), tick):
                excerpts.append(excerpt)
    if not excerpts:
        return SharedPoseReport()
    path, calibrated = environment.corrections, excerpts[0].calibrated
    old, was_undone = read_shared_poses(path, calibrated), undone_poses(environment, calibrated)
    names = {name for each in evidence.values() for name in each.cameras if each.asked or name not in was_undone}
    names -= {each.camera for each in old if not each.calibration}
    poses = [each for each in old if each.camera not in names]
    findings: dict[str, list[Finding]] = {}
    for name in sorted(names):
        for camera, finding, supporting in _poses(name, excerpts, tick):
            scenes = {excerpt.scene.name: excerpt.files[name][1] for excerpt in supporting}
            everywhere = len(supporting) == sum(name in excerpt.scene.rig.names for excerpt in excerpts)
            pose = tuple(rodrigues_from_matrix(camera.rotation).tolist()), tuple(camera.translation_m.tolist())
            poses.append(SharedPose(name, *pose, calibration_digest(calibrated[name]), everywhere, scenes))
            for excerpt in supporting:
                findings.setdefault(excerpt.scene.name, []).append(
                    _described(finding, camera, excerpt, list(scenes), path)
                )
    poses.sort(key=lambda each: each.camera)
    written = []
    if poses != old:
        with keeping_old(path) as backups:
            write_shared_poses(path, poses)
        written = [path, *backups]
    remember(path, _stored_keys(poses), was_undone, names)
    return SharedPoseReport(findings if written else {}, written)


def _stored_keys(poses: Sequence[SharedPose]) -> dict[str, list[str]]:
    return {each.camera: ["poses"] for each in poses}


def _excerpt(files: SceneFiles, evidence: PoseEvidence | None, tick: Callable[[], None]) -> _Excerpt | None:
    """None if the calibration does not fit the scene at all."""
    base, repairs, path = files.scene, files.repairs, files.folder / CORRECTIONS_NAME
    if evidence:
        corrections = {**repairs.known, **evidence.corrections}
    elif (checkup := diagnosis.check_scene(base.clip(slice(_CHECKED_FRAMES)), repairs.known, tick)).misfit:
        return None
    else:
        corrections = checkup.corrections
    scene, first = corrected(base, corrections), int(base.timeline.frames[0])
    refused = {} if evidence and evidence.asked else undone(path, read_keys(path, repairs.calibrated))
    step = max(round(scene.timeline.fps / _SAMPLE_FPS), 1)
    instants = _fullest_stretch(scene)[::step]
    cameras, detections, off, named = {}, {}, set(), {}
    for name in scene.rig.names:
        correction, seen = corrections.get(name, Correction()), scene.rig_at(first)[name]
        owner = repairs.calibrated[correction.belongs_to or name]
        chunk = scene.select([name]).chunk(instants)
        keypoints = chunk.keypoints
        if not np.array_equal(seen.lens.matrix, owner.lens.matrix):  # Scenes may differ in crop and size.
            keypoints[..., :2] = owner.lens.project(seen.lens.unproject(keypoints[..., :2]))
        frames = np.arange(len(instants))
        detections[owner.name] = Detections.gather([(np.repeat(frames, chunk.counts[0]), keypoints)], frames)
        cameras[owner.name] = replace(owner, rotation=seen.rotation, translation_m=seen.translation_m)
        if correction.pose_at(first):
            off.add(owner.name)
        if name not in refused and not (repairs.is_users(name) and repairs.own[name].pose_at(first)):
            named[owner.name] = name, repairs.recorded[name].digest
    rig, fps = Rig(tuple(cameras.values())), scene.timeline.fps / step
    sample = Scene.from_detections(rig, scene.skeleton, detections, fps, scene.name)
    return _Excerpt(
        replace(sample, subject_scale=scene.subject_scale), repairs.calibrated, frozenset(off), named, first
    )


def _fullest_stretch(scene: Scene) -> np.ndarray:
    """The instants, before any camera is bumped, in which the most cameras see somebody."""
    frames = scene.timeline.frames
    end = np.searchsorted(frames, next((frame for frame, _ in scene.moves if frame > frames[0]), np.inf))
    length = min(max(round(_SAMPLE_S * scene.timeline.fps), 1), int(end))
    sums = np.append(0, np.cumsum((scene.counts[:, :end] > 0).sum(0)))
    return np.arange(length) + (sums[length:] - sums[:-length]).argmax()


def _poses(
    name: str, excerpts: list[_Excerpt], tick: Callable[[], None]
) -> list[tuple[Camera, Finding, list[_Excerpt]]]:
    """Each pose of a camera that holds in several scenes, with the joint check's finding and those scenes."""
    excerpts = [each for each in excerpts if name in each.files]
    if len(excerpts) < 2:
        return []
    calibrated, fits = excerpts[0].calibrated[name], {each: _fit(each, name) for each in excerpts}
    own = [each.scene.rig[name] for each in excerpts if name in each.off]
    own = [own[index] for index in spread(len(own), _MOST_JOINED)]

    def helps(camera: Camera, excerpt: _Excerpt) -> bool:
        return fits[excerpt](camera) > max(_HELPS * fits[excerpt](calibrated), MATCHED)

    # Scenes from before a bump would only pull the pose back. Mere suspicions do not tell which those are.
    off = [each for each in excerpts if not own or any(helps(camera, each) for camera in (each.scene.rig[name], *own))]
    off = [each for each in off if each.scene.skeleton.joints == off[0].scene.skeleton.joints]
    if len(off) < 2:
        return []
    joined, known, middles = _joined([off[index] for index in spread(len(off), _MOST_JOINED)], name)
    checkup = diagnosis.check_scene(joined, known, tick)
    finding = next((each for each in checkup.findings if each.camera == name), None)
    if checkup.misfit or not finding or not finding.repaired or finding.cause != "moved":
        return []
    moves = dict.fromkeys(checkup.corrections[name].pose_at(frame) for frame in middles)
    supporting: dict[Camera, list[_Excerpt]] = {
        replace(calibrated, rotation=move.rotation, translation_m=move.translation_m): [] for move in moves if move
    }
    if not supporting:
        return []
    for excerpt in excerpts:
        best = max(supporting, key=fits[excerpt])
        if helps(best, excerpt) and fits[excerpt](best) >= _AS_GOOD * fits[excerpt](excerpt.scene.rig[name]):
            supporting[best].append(excerpt)
    return [(camera, finding, scenes) for camera, scenes in supporting.items() if len(scenes) > 1]


def _fit(excerpt: _Excerpt, name: str) -> Callable[[Camera], float]:
    """A camera's agreement with the others, as a function of its pose."""
    scene = excerpt.scene
    others = [each for each in scene.rig.names if each != name]
    reference = Reference.of_people(scene.select(others)) if len(others) > 1 else Reference.of_camera(scene, others[0])
    sample = Sample.at(scene, name, np.arange(len(scene)))
    return lambda camera: reference.agreement(sample.rays(camera))


def _joined(excerpts: list[_Excerpt], name: str) -> tuple[Scene, dict[str, Correction], list[int]]:
    """The excerpts one after the other, the other cameras' poses in them, and the middle frame of each."""
    first = excerpts[0].scene
    starts = np.cumsum([0, *(len(each.scene) + round(_GAP_S * first.timeline.fps) for each in excerpts)]).tolist()
    rig = excerpts[0].calibrated.select(sorted({camera for each in excerpts for camera in each.scene.rig.names}))
    frames, detections, known = np.arange(starts[-2] + len(excerpts[-1].scene)), {}, {}
    for camera in rig.names:
        seen = [(start, each) for start, each in zip(starts, excerpts, strict=False) if camera in each.scene.rig.names]
        blocks = ((start + f, k) for start, each in seen for f, k in each.scene.detections[camera].blocks())
        detections[camera] = Detections.gather(blocks, frames)
        if camera != name and any(camera in each.off for each in excerpts):
            known[camera] = Correction(moves=tuple(Move.of(start, each.scene.rig[camera]) for start, each in seen))
    scene = Scene(
        ", ".join(each.scene.name for each in excerpts),
        rig,
        first.skeleton,
        detections,
        Timeline.by_number(dict.fromkeys(rig.names, frames), first.timeline.fps),
        first.subject_scale,
        stated_sizes_px={camera.name: camera.lens.size_px for camera in rig},  # Each scene has settled these.
        stated_clocks=frozenset(rig.names),
    )
    return scene, known, [start + len(each.scene) // 2 for start, each in zip(starts, excerpts, strict=False)]


def _described(joint: Finding, camera: Camera, excerpt: _Excerpt, scenes: list[str], path: Path) -> Finding:
    """As one scene's finding: the joint check's own counts the frames of the joined scenes."""
    calibrated = excerpt.calibrated[camera.name]
    angle_deg = turn_deg(calibrated, camera)
    shift_mm = 1000 * float(np.linalg.norm(camera.centre_m - calibrated.centre_m))
    move = {"frame": excerpt.first_frame, "angle_deg": angle_deg, "shift_mm": shift_mm}
    message = (
        f"It stands turned by {angle_deg:.1f} degrees and shifted by {shift_mm:.0f} mm from its calibration, in "
        f"{len(scenes)} scenes of the environment. They share one pose, in {path}."
    )
    details = move | {"moves": [move], "scenes": scenes}
    return replace(joint, camera=excerpt.files[camera.name][0], message=message, details=details)
