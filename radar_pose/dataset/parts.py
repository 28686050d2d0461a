"""One scene's rows as a file of their own, made wherever a worker runs, and their way into a training set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import msgspec
import numpy as np

from mocap import load_poses
from mocap.formats.hdf5_writing import creating_h5
from mocap.formats.scene.scene_folder import RESULT_NAME
from mocap.util.digests import digest
from mocap.util.files import replacing
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance
from radar_pose.dataset.contents import Sensing
from radar_pose.dataset.labelled import LABELS, LabelledScene, append_labelled
from radar_pose.formats.radar_toml import radar_table
from radar_pose.formats.tables_h5 import Rows
from radar_pose.load.recording import Recording, in_step
from radar_pose.load.scenes import open_scene
from radar_pose.model.keypoints import thesis_keypoints
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement
from radar_pose.model.radar import Radar
from radar_pose.signal.processor import Processor

_COPIED_BYTES = 16 << 20  # At once, to bound memory.


class PartRecord(msgspec.Struct):
    """`state` is the key of the rows' provenance, and `captures` are digests."""

    state: str
    agreement: float | None
    warnings: list[str]
    captures: list[str] = []


@dataclass(frozen=True, eq=False)
class Part:
    """All that a worker needs, beside the scene's files. `still` is the empty room's static clutter."""

    folder: Path
    radar: Radar
    sensing: Sensing
    placement: Placement
    offsets_s: Mapping[str, float]
    still: Mapping[str, np.ndarray]
    path: Path = Path()

    @property
    def processor(self) -> Processor:
        assert self.sensing.processing
        return Processor(self.radar, self.sensing.processing, self.still)

    def provenance(self, recording: Recording) -> Provenance:
        """The file of settings is left out, since it also holds other scenes' clocks."""
        poses = self.folder / RESULT_NAME
        return Provenance.of(
            poses,
            [poses, *(each for each in recording.sources if each != recording.settings)],
            radar=radar_table(self.radar),
            sensing=self.sensing,
            placement=(self.placement.radar_from_world, self.placement.position_m),
            offsets_s=self.offsets_s,
            empty_room=self.still,
        )

    def make(self, progress: Progress = unreported) -> None:
        recording = open_scene(self.folder).recording
        motion = Motion(thesis_keypoints(load_poses(self.folder)))  # The survey has found them up to date.
        blocks = in_step(recording.captures, self.radar, self.offsets_s)
        source = LabelledScene(str(self.folder), blocks, motion, self.offsets_s[next(iter(recording.captures))])
        with replacing(self.path) as temporary, creating_h5(temporary) as file:
            rows = Rows(file)

            def append(block: Mapping[str, np.ndarray]) -> None:
                rows.append(block)
                progress(len(rows), recording.expected_frames)

            agreement = append_labelled(append, source, self.processor, self.sensing, self.placement)
            rows.flush()
            captures = [digest(path) for each in recording.captures.values() for path in each.paths]
            made = PartRecord(self.path.stem, agreement, recording.warnings, captures)
            file.attrs["made"] = msgspec.json.encode(made).decode()

    def into(self, folder: Path, own_state: str) -> "Part":
        """With its file in `folder`, named by the key of its provenance."""
        return replace(self, path=folder / f"{own_state}.h5")


def copy_rows(file: h5py.File, rows: range, people: int, append: Callable[[Mapping[str, np.ndarray]], None]) -> None:
    """With room for so many people."""
    columns = {name: each for name, each in file.items() if each.maxshape[0] is None}
    step = max(_COPIED_BYTES // sum(each[:1].nbytes for each in columns.values()), 1)
    for first in rows[::step]:
        block = {name: each[first : min(first + step, rows.stop)] for name, each in columns.items()}
        for name, nobody in LABELS.items():
            values = block[name][:, :people]
            more = [(0, 0), (0, people - values.shape[1])] + [(0, 0)] * (values.ndim - 2)
            block[name] = np.pad(values, more, constant_values=nobody)
        append(block)
