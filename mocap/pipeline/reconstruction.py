"""From a scene to poses, chunk by chunk."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocap import __version__
from mocap.errors import located
from mocap.formats.panoptic import TRUTH_NAME
from mocap.formats.poses3d.files import require_replaceable, save_poses
from mocap.formats.scene.scene_folder import TRUTH_CSV
from mocap.model.choices import DEFAULT_METHOD, Linkage, Method, chosen
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.pipeline.summary import Report, Summary, SummaryBuilder
from mocap.pipeline.verdict import judge
from mocap.triangulate.online.state import MAX_TRACKS
from mocap.triangulate.online.tracker import ChunkPoses, ChunkTracks, track_scene
from mocap.triangulate.refine.windows import Refiner
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance, keeping_others, write_record


class Reconstruction:
    """Iterate to get a scene's poses in consecutive parts, in bounded memory.

    After the last part, `summary`, `notes` and `warnings` are set, or InputError says why the result cannot stand.
    """

    summary: Summary
    notes: list[str]
    warnings: list[str]

    def __init__(self, scene: Scene, method: str = DEFAULT_METHOD, linkage: str = Linkage.AVERAGE) -> None:
        self.scene, self.method, self.linkage = scene, chosen(Method, method), chosen(Linkage, linkage)
        self.frames_done = self._full_frames = 0

    def __repr__(self) -> str:
        done = f"{self.frames_done:,} of {len(self.scene):,} frames done"
        return f"<Reconstruction of {self.scene.name!r}: method {self.method.value}, {done}>"

    def __iter__(self) -> Iterator[Poses]:
        scene = self.scene
        provenance = {
            "mocap": __version__,
            "method": self.method.value,
            "scene": scene.name,
            "cameras": list(scene.rig.names),
            "fps": scene.timeline.fps,
            "simulated": scene.simulated,
            "repairs": [{"camera": name, **each.entries()} for name, each in scene.repairs if name in scene.rig.names],
        } | ({"linkage": self.linkage.value} if self.method is Method.THESIS else {})
        with located(scene.name):
            scene.check_limits()
            tally, self.frames_done, self._full_frames = SummaryBuilder(scene), 0, 0
            refiner = Refiner(scene) if self.method is Method.REFINED else None
            for poses in self._parts(tally, refiner):
                tally.add_people(poses)
                yield replace(poses, provenance=provenance)
            self.summary = tally.summary()
            self.notes = refiner.clock.notes() if refiner else []
            self.warnings = judge(scene, self.summary)
            if self._full_frames:
                self.warnings.append(
                    f"People are missing: {self._full_frames} of the frames had more than the {MAX_TRACKS} who can be "
                    "tracked at once. Raise the detector's threshold, or give `mocap triangulate --cameras` a group "
                    "of cameras at a time."
                )

    @property
    def report(self) -> Report:
        scene = self.scene
        return Report(
            scene.name,
            self.method.value,
            scene.skeleton.name,
            scene.simulated,
            self.summary,
            (*scene.notes, *self.notes),
            self.warnings,
        )

    def save(self, path: Path | str, progress: Progress = unreported) -> None:
        """Write the poses as they come, never over an input. `progress` is told the frames done, and in all.

        The scene's files are recorded as their inputs, so that commands notice when those change.
        """
        path = Path(path)
        sources = self.scene.sources
        inputs = [each for each in sources if each.name not in (TRUTH_CSV, TRUTH_NAME) and each.parent not in sources]
        provenance = Provenance.of(path, inputs, method=self.method)
        self.write(path, progress)
        write_record(path, provenance, self.report)

    def write(self, path: Path, progress: Progress = unreported) -> None:
        """As `save`, for a caller that writes the provenance record."""

        def parts() -> Iterator[Poses]:
            for part in self:
                progress(self.frames_done, len(self.scene))
                yield part

        require_replaceable(path, self.scene.sources)
        with keeping_others(path):
            save_poses(parts(), path)

    def _parts(self, tally: SummaryBuilder, refiner: Refiner | None) -> Iterator[Poses]:
        found = (
            self._by_thesis()
            if self.method is Method.THESIS
            else track_scene(self.scene, refiner.clock if refiner else None)
        )
        for part in _one_ahead(found):
            tally.add_views(part.chunk, part.poses, part.detections)
            self.frames_done += len(part.chunk.frames)
            self._full_frames = part.full_frames if isinstance(part, ChunkTracks) else 0
            yield from refiner.advance(part) if refiner and isinstance(part, ChunkTracks) else [part.poses]

    def _by_thesis(self) -> Iterator[ChunkPoses]:
        from mocap.triangulate.thesis import ThesisTracker

        scene = self.scene
        top_scores = np.array([scene.detections[name].top_score for name in scene.rig.names])
        tracker = ThesisTracker(scene.rig, scene.skeleton, top_scores, scene.subject_scale, self.linkage.value)
        for chunk in scene.chunks():
            tracker.rig = scene.rig_at(chunk.frames[0])
            yield ChunkPoses(chunk, *tracker.advance(chunk))


def _one_ahead(parts: Iterator[ChunkPoses]) -> Iterator[ChunkPoses]:
    """The next part is made in a thread while the last is refined and written."""
    with ThreadPoolExecutor(1) as pool:
        part = next(parts, None)
        while part:
            coming = pool.submit(next, parts, None)
            yield part
            part = coming.result()


def reconstruct(scene: Scene, method: str = DEFAULT_METHOD, linkage: str = Linkage.AVERAGE) -> Poses:
    """Everybody in a scene, tracked in 3D. Cameras that disagree with the rest are logged as warnings."""
    run = Reconstruction(scene, method, linkage)
    poses = Poses.concatenate(list(run))
    for warning in run.warnings:
        logging.getLogger("mocap").warning("%s: %s", scene.name, warning)
    return poses
