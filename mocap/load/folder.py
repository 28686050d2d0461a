"""Reads a scene's folder, and refuses what would give a wrong result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from numpy.typing import ArrayLike

from mocap.errors import InputError, located
from mocap.formats.calibration.calibration_toml import has_no_pose
from mocap.formats.calibration.read import in_metres, read_calibration
from mocap.formats.panoptic import HD_FPS, TRUTH_NAME
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.scene import scene_folder
from mocap.formats.scene.scene_folder import CORRECTIONS_NAME, SETTINGS_NAME, TRUTH_CSV
from mocap.formats.scene.scene_toml import SceneSettings, read_scene_settings
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.formats.scene.timestamps import read_timestamps
from mocap.formats.video import VideoFacts, read_video_facts
from mocap.load.clocks import make_timeline, with_stated_offsets
from mocap.load.image_size import alike, as_stated, require_pixels, require_size, with_size
from mocap.load.joints import settle_skeleton
from mocap.load.stored_repairs import Recorded, Repairs
from mocap.load.unit import settle_scale
from mocap.model.camera import Camera, Rig
from mocap.model.corrections import Correction, corrected
from mocap.model.detections import Poses2D
from mocap.model.scene import Scene
from mocap.util.files import as_text

T = TypeVar("T")

_FOLDERS = (scene_folder.POSES_FOLDER, *scene_folder.VIDEO_FOLDERS)
_INPUTS = (*_FOLDERS, SETTINGS_NAME, TRUTH_CSV, TRUTH_NAME, CORRECTIONS_NAME)


@dataclass(frozen=True, eq=False)
class SceneFiles:
    """A scene as its inputs have it, in metres, and the repairs that are stored for it.

    videos: those of the cameras whose image size is not stated.
    digests: of the folders of 2D poses, where reading them gave one.
    """

    folder: Path
    scene: Scene
    repairs: Repairs
    videos: dict[str, VideoFacts]
    digests: dict[Path, str]

    @property
    def corrections(self) -> dict[str, Correction]:
        return self.repairs.corrections

    def corrected(self) -> Scene:
        scene, repairs = corrected(self.scene, self.corrections), self.repairs
        if outdated := [name for name in repairs.outdated if name in scene.rig.names]:
            raise InputError(
                f"{scene.name}: its {CORRECTIONS_NAME} corrects camera {', '.join(outdated)} in another calibration. "
                "Run `mocap check --fix` again, or remove the file."
            )
        self.require_video_sizes()
        notes = [*scene.notes, *repairs.notes]
        if changed := [name for name in scene.rig.names if repairs.own.get(name)]:
            notes.append(f"{CORRECTIONS_NAME} corrects {', '.join(changed)}.")
        if repairs.environment and repairs.shared:
            notes.append(f"{repairs.environment.corrections} corrects {', '.join(repairs.shared)}.")
        if twice := sorted(name for name in scene.stated_clocks if repairs.own.get(name, Correction()).offset_s):
            notes.append(
                f"The offset of {', '.join(twice)} is that in {SETTINGS_NAME} plus that in {CORRECTIONS_NAME}."
            )
        return replace(scene, notes=tuple(notes))

    def require_video_sizes(self) -> None:
        for name, video in self.videos.items():
            correction = self.corrections.get(name, Correction())
            if not correction.changes_pixels and not correction.belongs_to:
                require_size(self.scene.rig[name], video.size_px, self.scene.checked)


def load_scene(
    folder: Path | str,
    calibration: Path | str | None = None,
    *,
    cameras: Iterable[str] | None = None,
    skeleton: str | Path | None = None,
    fps: float | None = None,
    unit: str | None = None,
    fix: bool = True,
) -> Scene:
    """The scene in a folder, with its cameras in order of name and its stored corrections applied.

    The arguments override the scene's own files; `unit` is that of the calibration's lengths. Without `fix`, no stored
    correction is used. Every file is read and checked here. Long recordings are then kept on disk, not in memory.
    """
    return read_scene(folder, calibration, cameras=cameras, skeleton=skeleton, fps=fps, unit=unit, fix=fix).corrected()


def read_scene(
    folder: Path | str,
    calibration: Path | str | None = None,
    *,
    cameras: Iterable[str] | None = None,
    skeleton: str | Path | None = None,
    fps: float | None = None,
    unit: str | None = None,
    read: Callable[[Path], Poses2D] = read_poses2d,
    fix: bool = True,
    checked: bool = False,
) -> SceneFiles:
    """As `load_scene`, but without applying corrections or refusing what they could mend. See `Scene.checked`."""
    folder = _scene_folder(folder)
    calibration = Path(calibration) if calibration else scene_folder.find_calibration(folder)
    file = read_calibration(calibration)
    with located(calibration):
        whole_rig, unit_known = in_metres(file, unit)
    files = read_with_rig(folder, whole_rig, calibration, cameras, skeleton, fps, read, fix, file.unplaced)
    with located(calibration):
        scene = replace(settle_scale(files.scene, unit_known, files.corrections), checked=checked)
    repairs = files.repairs.in_metres(scene.whole_rig)
    if fix and (environment := scene_folder.find_environment(folder, calibration)):
        repairs = repairs.with_shared(environment, scene.name, int(scene.timeline.frames[0]))
        scene = replace(scene, sources=(*scene.sources, environment.corrections))
    return replace(files, scene=scene, repairs=repairs)


def _scene_folder(folder: Path | str) -> Path:
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: is no folder. Give the folder of a scene, which holds poses2d/.")
    return folder


def read_with_rig(
    folder: Path,
    whole_rig: Rig,
    calibration: Path,
    cameras: Iterable[str] | None = None,
    skeleton: str | Path | None = None,
    fps: float | None = None,
    read: Callable[[Path], Poses2D] = read_poses2d,
    fix: bool = True,
    unplaced: Sequence[str] = (),
) -> SceneFiles:
    """With a rig from the file `calibration`, whose lengths and poses are taken as they are.

    `unplaced` are that file's other cameras, which have only a lens.
    """
    settings_path = scene_folder.find_settings(_scene_folder(folder))
    settings = read_scene_settings(settings_path)
    panoptic = calibration.suffix.lower() == ".json"
    _check_camera_tables(settings_path, settings, whole_rig)

    with located(settings_path):
        stated = load_skeleton(settings.skeleton, settings_path.parent) if settings.skeleton and not skeleton else None
    stated = load_skeleton(skeleton) if skeleton else stated

    calibrated = [*whole_rig.names, *unplaced]
    paths = scene_folder.find_poses2d(folder, calibrated, calibration)
    names = _chosen(folder, paths, cameras)
    if lacking := [name for name in names if name in unplaced]:
        raise InputError(f"{calibration}: {has_no_pose(lacking[0])} Or move {paths[lacking[0]]} away.")
    found = {paths[name]: read(paths[name]) for name in names}
    joints, by_path = settle_skeleton(found, stated, folder)
    detections = {name: by_path[paths[name]] for name in names}

    video_paths = scene_folder.find_videos(folder, calibrated)
    videos = {name: read_video_facts(video_paths[name]) for name in names if name in video_paths}
    with located(calibration):
        whole_rig = Rig(tuple(_with_known_size(camera, settings, videos) for camera in whole_rig))
    for name in names:
        require_pixels(detections[name], paths[name])
    with located(settings_path):
        rig, sizes_px = _stated_images(whole_rig.select(names), settings, videos)
    stamps = scene_folder.find_timestamps(folder, calibrated, calibration)
    rates = {name: fps or _for(name, settings.fps) or (HD_FPS if panoptic else None) for name in names}
    with located(folder):
        clocks = {name: read_timestamps(stamps[name]) for name in names if name in stamps}
        named_s = {name: found[paths[name]].times_s for name in names}
        timeline, notes = make_timeline(detections, clocks, rates, videos, named_s)
    offsets_s, offsets_frames = settings.offset_s or {}, settings.offset_frames or {}
    with located(settings_path):
        timeline = with_stated_offsets(timeline, offsets_s, offsets_frames)
    if cameras is None and not panoptic and (unused := sorted(set(whole_rig.names) - set(names))):
        notes.append(f"No 2D poses were found for {', '.join(unused)}.")
    notes += [f"Camera {name} saw nobody." for name in names if not len(detections[name])]
    if guessed := [camera.name for camera in rig if camera.lens.size_guessed]:
        notes.append(
            f"The image size of {', '.join(guessed)} is taken as twice the principal point. "
            f"Set image_size in {SETTINGS_NAME}."
        )
    notes += scene_folder.unused_files(folder, [*paths.values(), *video_paths.values()], _FOLDERS)

    inputs = [each / name for each in scene_folder.layers(folder) for name in _INPUTS]
    scene = Scene(
        as_text(folder.resolve().name),
        rig,
        joints,
        detections,
        timeline,
        simulated=settings.simulated,
        notes=tuple(notes),
        sources=(calibration, *paths.values(), *inputs),
        spare=tuple(camera for camera in whole_rig if camera.name not in names),
        stated_sizes_px=sizes_px,
        stated_clocks=frozenset(names) & {*offsets_s, *offsets_frames},
    )
    with located(folder):
        scene.check_limits()
    unsized = {name: video for name, video in videos.items() if not _for(name, settings.image_size)}
    recorded = {
        name: Recorded(found[paths[name]].detections, clocks.get(name), _camera_settings(name, settings, scene))
        for name in names
    }
    repairs = Repairs(recorded, whole_rig)
    repairs = repairs.with_own(folder / CORRECTIONS_NAME) if fix else repairs
    return SceneFiles(folder, scene, repairs, unsized, {path: each.digest for path, each in found.items()})


def _camera_settings(name: str, settings: SceneSettings, scene: Scene) -> tuple[ArrayLike, ...]:
    """Its frame rate, wherever that is from, and what scene.toml states of it."""
    tables = settings.crop or {}, settings.offset_s or {}, settings.offset_frames or {}
    return scene.timeline.rate(name), _for(name, settings.image_size) or (), *(each.get(name, ()) for each in tables)


def _with_known_size(camera: Camera, settings: SceneSettings, videos: Mapping[str, VideoFacts]) -> Camera:
    """Where the calibration states no image size, the scene's is taken, unless that is a crop's."""
    name = camera.name
    seen_px = _for(name, settings.image_size) or (videos[name].size_px if name in videos else None)
    if not camera.lens.size_guessed or not seen_px or name in (settings.crop or {}):
        return camera
    with located(f"camera {name}"):
        return replace(camera, lens=with_size(camera.lens, seen_px))


def _stated_images(
    rig: Rig, settings: SceneSettings, videos: Mapping[str, VideoFacts]
) -> tuple[Rig, dict[str, tuple[int, int]]]:
    """The rig with its lenses as stated, and the image sizes that are known. A codec's padding does not count."""
    cameras, sizes_px = [], {}
    for calibrated in rig:
        name = calibrated.name
        crop_px, stated_px = (settings.crop or {}).get(name), _for(name, settings.image_size)
        video_px = videos[name].size_px if name in videos else None
        cameras.append(as_stated(calibrated, crop_px, stated_px, video_px))
        lens_px = cameras[-1].lens.size_px
        if size_px := stated_px or video_px or (lens_px if crop_px else None):
            sizes_px[name] = lens_px if alike(size_px, lens_px) else size_px
    return Rig(tuple(cameras)), sizes_px


def _chosen(folder: Path, paths: Mapping[str, Path], cameras: Iterable[str] | None) -> list[str]:
    names = sorted(paths if cameras is None else set(cameras))
    if absent := [name for name in names if name not in paths]:
        raise InputError(f"{folder}: has no 2D poses of camera {absent[0]!r}. Choose from {', '.join(sorted(paths))}.")
    if len(names) < 2:
        raise InputError(
            f"{folder}: has 2D poses of a single camera, {', '.join(names)}. "
            "Triangulating takes at least two: add another camera's to poses2d/."
        )
    return names


def _check_camera_tables(path: Path, settings: SceneSettings, rig: Rig) -> None:
    with located(path):
        for setting in (settings.fps, settings.image_size, settings.crop, settings.offset_s, settings.offset_frames):
            if isinstance(setting, dict):
                rig.select(setting)


def _for(camera: str, setting: T | dict[str, T] | None) -> T | None:
    return setting.get(camera) if isinstance(setting, dict) else setting
