"""Digests by which a run knows the data that it has learnt from, under any name."""

from contextlib import suppress

import msgspec
import numpy as np

from mocap.learn.splits import Take
from mocap.util.digests import digest_of_value
from radar_pose.dataset.file import Dataset
from radar_pose.dataset.parts import PartRecord

_KEPT_FRAMES = 16  # Of each take. An excerpt of a fifth of it has one of them 97 times in 100.
_LEAST_POINTS = 3  # Frames with fewer may be alike by chance; chosen.


def digests_to_keep(dataset: Dataset, take: Take) -> list[str]:
    """Its captures' digests, and the smallest of its frames' (a bottom-k sketch)."""
    return [*_of_captures(dataset, take), *sorted(_of_frames(dataset, take))[:_KEPT_FRAMES]]


def all_digests(dataset: Dataset, take: Take) -> set[str]:
    return {*_of_captures(dataset, take), *_of_frames(dataset, take)}


def _of_captures(dataset: Dataset, take: Take) -> list[str]:
    """These outlast other processing. Sets of MARS and of the simulator have none."""
    with suppress(KeyError, msgspec.DecodeError):
        return msgspec.json.decode(dataset.file.attrs["made"], type=dict[str, PartRecord])[take.scene].captures
    return []


def _of_frames(dataset: Dataset, take: Take) -> set[str]:
    """Of the radar's points, which outlast other labels, a cut, and another format of the capture."""
    points = dataset["points"][take.first : take.end]
    return set(map(digest_of_value, points[np.isfinite(points[..., 1]).sum(1) >= _LEAST_POINTS]))
