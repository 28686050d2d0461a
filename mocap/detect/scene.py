"""All of a scene's videos, into poses2d/."""

import json
import shutil
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mocap.detect.choice import ModelChoice
from mocap.detect.journal import DetectionJournal
from mocap.detect.model import PoseModel
from mocap.detect.video import detect_video
from mocap.errors import InputError
from mocap.formats.poses2d.mmpose import write_mmpose
from mocap.formats.poses2d.openpose import write_openpose
from mocap.formats.scene import scene_folder
from mocap.formats.video import BrokenVideo, frame_times
from mocap.model.choices import Layout, chosen
from mocap.util.cores import cores
from mocap.util.digests import digest
from mocap.util.files import fingerprint
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance, is_ours, keeping_others, read_record, remove_result, write_record

_MOST_VIDEOS_AT_ONCE = 8  # Each holds a model and some frames in memory; chosen.


@dataclass(frozen=True)
class VideoOutcome:
    """`status`: detected, up to date, kept (somebody else's poses), or broken, which `error` explains."""

    camera: str
    video: Path
    output: Path
    status: str
    frames: int | None = None
    detections: int | None = None
    error: str | None = None


class _Stopped(Exception):
    pass


def detect_scene(
    folder: Path | str,
    model: ModelChoice | str | None = None,
    *,
    output: Path | str | None = None,
    cameras: Iterable[str] | None = None,
    layout: Layout = Layout.MMPOSE,
    force: bool = False,
    progress: Progress = unreported,
) -> list[VideoOutcome]:
    """Find the 2D poses in each video that has none yet, or whose own have gone stale.

    Without a `model`, poses of any model are up to date, and new ones are the default's. Files that this did not
    write are kept, unless `force` sets them aside as .bak.
    """
    folder = Path(folder)
    choice = ModelChoice(model) if isinstance(model, str) else model
    output = Path(output or folder / scene_folder.POSES_FOLDER)
    layout = chosen(Layout, layout)
    videos = scene_folder.list_videos(folder, cameras)
    planned = [_plan(name, video, output, choice, layout, force) for name, video in videos.items()]
    due = [each for each in planned if each.status == "due"]
    done = {each.camera: each for each in _detect_all(due, choice or ModelChoice(), progress)} if due else {}
    return [done.get(each.camera, each) for each in planned]


def require_unbroken(outcomes: Iterable[VideoOutcome]) -> None:
    if errors := [each.error for each in outcomes if each.error]:
        raise InputError(" ".join(errors))


def _hidden(output: Path, suffix: str) -> Path:
    return output.with_name(f".{output.name.removesuffix('.json')}{suffix}")


def _migrate_stamp(output: Path, video: Path) -> None:
    """Release 0.1.0 kept a stamp in place of a provenance record."""
    path = _hidden(output, ".stamp")
    with suppress(OSError, ValueError, KeyError, TypeError):
        stamp = json.loads(path.read_bytes())
        if stamp["output"] == fingerprint(output):
            provenance = Provenance.of_digests(output, {video: stamp["video"]}, model=stamp["model"])
            write_record(output, provenance, {"whole": stamp["whole"]})
            path.unlink()


def _is_current(output: Path, video: Path, choice: ModelChoice | None) -> bool:
    """Detecting takes long, so its results outlast a new release."""
    record = read_record(output)
    return bool(
        record
        and record.report == {"whole": True}
        and list(record.inputs.values()) == [digest(video)]
        and (not choice or record.settings.get("model") == choice.identity)
    )


def _plan(
    name: str, video: Path, output: Path, choice: ModelChoice | None, layout: Layout, force: bool
) -> VideoOutcome:
    path = output / (name if layout is Layout.OPENPOSE else f"{name}.json")
    for existing in scene_folder.poses2d_of(output, name):
        if existing.parent == output:  # A mirror leaves its source as it is.
            _migrate_stamp(existing, video)
        ours = is_ours(existing)
        if not force and not ours:
            return VideoOutcome(name, video, existing, "kept")
        if not force and _is_current(existing, video, choice):
            return VideoOutcome(name, video, existing, "up to date")
        if not ours and (existing != path or existing.is_dir()):
            raise InputError(f"{existing}: holds camera {name}'s poses already. Move it away, or give --output.")
    return VideoOutcome(name, video, path, "due")


def _detect_all(due: list[VideoOutcome], choice: ModelChoice, progress: Progress) -> Iterator[VideoOutcome]:
    """Several videos at once, since one thread for each beats several threads for one."""
    make, threads = choice.prepare(progress), cores()
    workers = 1 if choice.checkpoint else min(len(due), threads, _MOST_VIDEOS_AT_ONCE)  # MMPose keeps global state.
    models, stop = threading.local(), threading.Event()
    total = sum(_length(each.video) for each in due)
    counts = dict.fromkeys([each.camera for each in due], 0)

    def work(job: VideoOutcome) -> VideoOutcome:
        if not hasattr(models, "own"):
            models.own = make(max(threads // workers, 1))
        provenance = Provenance.of(job.output, [job.video], model=choice.identity)
        subject = " ".join([*provenance.inputs.values(), choice.identity])
        journal = DetectionJournal(_hidden(job.output, ".part"), subject)

        def advance() -> None:
            counts[job.camera] = journal.last.end
            progress(sum(counts.values()), total)
            if stop.is_set():
                raise _Stopped

        try:
            advance()
            detect_video(job.video, models.own, journal, advance)
        except BrokenVideo as error:
            kept = f" The {journal.last.end} frames before are kept in {job.output}." if journal.last.end else ""
            return _write(job, journal, models.own, provenance, f"{error}{kept}")
        return _write(job, journal, models.own, provenance, None)

    with ThreadPoolExecutor(workers) as pool:
        try:
            yield from pool.map(work, due)
        finally:
            stop.set()


def _length(video: Path) -> int:
    try:
        return len(frame_times(video))
    except BrokenVideo:
        return 0


def _write(
    job: VideoOutcome, journal: DetectionJournal, model: PoseModel, provenance: Provenance, error: str | None
) -> VideoOutcome:
    """The journal of a broken video stays, so that a second try does not detect its good frames again."""
    if journal.last.end:
        ours = [each for each in scene_folder.poses2d_of(job.output.parent, job.camera) if is_ours(each)]
        ours = [each for each in ours if each.parent == job.output.parent]
        if job.output.suffix != ".json":
            write_openpose(job.output, journal.frames())
        else:
            with keeping_others(job.output):
                write_mmpose(job.output, model.skeleton, journal.frames())
        for each in set(ours) - {job.output}:  # In the other layout.
            if each.is_dir() and not each.is_symlink():
                shutil.rmtree(each)
            remove_result(each)
        write_record(job.output, provenance, {"whole": not error})
    detections = sum(len(people) for _, people in journal.frames())
    if not (error and journal.last.end):
        journal.path.unlink()
    status = "broken" if error else "detected"
    return replace(job, status=status, frames=journal.last.end, detections=detections, error=error)
