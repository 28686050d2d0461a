"""From a recording to a file of heatmaps."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mocap import InputError
from mocap.errors import located
from mocap.formats.hdf5_reading import open_hdf5
from mocap.formats.hdf5_writing import creating_h5
from mocap.util.files import has_content, refuse_overwrite, replacing
from mocap.util.progress import Progress, unreported
from mocap.util.threads import in_threads
from radar_pose.formats.radar_toml import radar_table
from radar_pose.formats.tables_h5 import Rows
from radar_pose.load.recording import Recording
from radar_pose.model.choices import Clutter
from radar_pose.signal.points import point_matrices
from radar_pose.signal.processor import Processing, Processor

FORMAT = "radar_pose.pipeline.heatmaps"
VERSION = 1

_MIRRORED = 30.0  # The ratio of far to near echoes from which the range axis looks mirrored. Chosen.


def processor_for(recording: Recording, processing: Processing, empty_room: Recording | None = None) -> Processor:
    """Reads the empty room, by default the environment's, if the processing asks for it."""
    if processing.clutter is not Clutter.EMPTY_ROOM:
        return Processor(recording.radar, processing)
    room = empty_room or recording.empty_room()
    still = room.mean_loops() if room else {}
    with located(recording.path):
        return Processor(recording.radar, processing, still)


def write_heatmaps(
    recording: Recording,
    path: Path | str,
    processing: Processing | None = None,
    empty_room: Recording | None = None,
    progress: Progress = unreported,
) -> list[str]:
    """Streams a recording into HDF5, and returns what was wrong with it."""
    path, radar = Path(path), recording.radar
    if path.suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"{path}: heatmaps are written as HDF5. Give an --output that ends in .h5.")
    refuse_overwrite(path, [*recording.sources, *(empty_room.sources if empty_room else [])])
    _require_replaceable(path)
    processor = processor_for(recording, processing or Processing(), empty_room)
    doubts = list(_mirrored(recording))
    with replacing(path) as temporary, creating_h5(temporary) as file:
        file.attrs.update(format=FORMAT, version=VERSION, simulated=radar.simulated)
        file.attrs.update(radar=json.dumps(radar_table(radar)), processing=json.dumps(asdict(processor.processing)))
        file.update(processor.axes)
        written = Rows(file)
        for rows in in_threads(processor, recording):
            matrices = {"point_matrices": point_matrices(rows["points"])} if "points" in rows else {}
            written.append(rows | matrices)
            progress(len(written), recording.expected_frames)
        written.flush()
        if len(recording.captures) > 1 and (file["lost"][:] == 1).all():
            raise InputError(f"{recording.path}: its two radars share no moment. Give both timestamps of one clock.")
    return [*recording.warnings, *doubts]


def _require_replaceable(path: Path) -> None:
    if has_content(path):
        with suppress(OSError, InputError), open_hdf5(path, "") as file:
            if file.attrs.get("format") == FORMAT:
                return
        raise InputError(f"{path}: is there already, and holds no heatmaps. Choose another --output.")


def _mirrored(recording: Recording) -> Iterator[str]:
    """Echoes fade with range, unless I and Q were taken in the wrong order."""
    for capture in recording.captures.values():
        profile = np.abs(np.fft.fft(next(iter(capture)).samples[0, 0] * np.hanning(capture.radar.samples))) ** 2
        near, far = (each.sum() for each in np.array_split(profile[:, 2:-1], 4, 1)[::3])
        if far > _MIRRORED * near and not capture.radar.real:
            yield (
                f"{capture.name}: nearly all its power lies at the far end of its range. If that cannot be, I and Q "
                "are swapped: set the other iq_order in radar.toml, or mend adcbufCfg."
            )
