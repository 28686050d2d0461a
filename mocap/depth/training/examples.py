"""Labelled people, cut from their frames and held in memory."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import cv2
import msgspec
import numpy as np

from mocap.depth.body import TORSO
from mocap.depth.footage import FURTHEST_MM, STATE_THE_UNIT, DepthFootage, Labels
from mocap.depth.formats.find import find_footage
from mocap.depth.formats.images import Hints
from mocap.depth.pinhole import Pinhole
from mocap.depth.silhouette import bounds_px, outline_px, repaired, silhouette
from mocap.errors import InputError
from mocap.learn.splits import Take
from mocap.util.digests import digest, digest_of_value
from mocap.util.files import as_text, fingerprint, visible_entries
from mocap.util.progress import Progress, unreported

ON_PERSON = FURTHEST_MM + 1  # The bit that marks a person's pixels.
MOST_BYTES = 16 << 30  # Of training frames in memory; chosen.
_FEWEST_PIXELS = 50  # Of a silhouette that counts as a person; chosen.
_BARE = 0.8  # If people have this share of a frame's depths, its background was removed; chosen.
_FITTING = 0.5  # The least share of frames whose labels must lie on a silhouette; chosen.


@dataclass(frozen=True, eq=False)
class Example:
    """A frame with those of its people who can be seen. `repaired_uvd` are their joints after label repair."""

    depth_mm: np.ndarray
    pinhole: Pinhole
    masks: list[np.ndarray]
    uvd: np.ndarray
    repaired_uvd: np.ndarray
    outlines_px: np.ndarray

    @property
    def boxes_px(self) -> np.ndarray:
        return bounds_px(self.outlines_px)

    @property
    def joints_m(self) -> np.ndarray:
        return self.pinhole.unproject(self.uvd)


class LabelledSet:
    """Rows count the labelled frames of all footage."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.footage = path, find_footage(path, hints)
        self.labels = [each.labels() for each in self.footage]
        self._indices = list(map(_usable, self.footage, self.labels))
        self._firsts = list(accumulate(map(len, self._indices), initial=0))
        spans = zip(self.footage, self._firsts, self._firsts[1:], strict=False)
        self.takes = tuple(Take(each.scene, each.subject, first, end) for each, first, end in spans if end > first)
        if not self.takes:
            raise InputError(
                f"{path}: no frame has a labelled person in view. Check that frames and labels share their numbers "
                "or times, and the calibration."
            )

    def _source(self, take: Take) -> int:
        return int(np.searchsorted(self._firsts, take.first, "right")) - 1

    def marks(self, take: Take) -> tuple[str, str]:
        """Its name, and a digest of its labels."""
        footage, labels = self.footage[self._source(take)], self.labels[self._source(take)]
        labelled = hashlib.blake2b(b"%d" % len(footage) + labels.joints_m.astype("f2").tobytes(), digest_size=8)
        return f"{footage.environment}/{take.subject}/{take.scene}", labelled.hexdigest()

    def digests(self, take: Take) -> tuple[str, ...]:
        """By these a take is known again: renamed, relabelled, or from another camera with the same file of labels."""
        footage = self.footage[self._source(take)]
        frames = digest_of_value(list(footage.read(np.unique([0, len(footage) // 2]))))
        files = (digest_of_value([take.subject, take.scene, digest(each)]) for each in footage.label_files)
        return self.marks(take)[1], frames, *files

    def fingerprint(self) -> str:
        """Of the frames, lenses and labels. Runs store it, so it must stay as it is."""
        frames = set()
        for path in {each.path for each in self.footage}:
            names = ascii([each.name for each in visible_entries(path)]) if path.is_dir() else ""
            frames.add(f"{as_text(path.name)} {fingerprint(path)}{names}")
        arrays = [(a.lens.parameters, b.joints_m) for a, b in zip(self.footage, self.labels, strict=True)]
        text = msgspec.json.encode(
            ["", arrays, sorted(frames)], enc_hook=lambda array: hashlib.blake2b(array.tobytes()).hexdigest()
        )
        return hashlib.blake2b(text, digest_size=16).hexdigest()

    def examples(self, takes: Sequence[Take], progress: Progress = unreported, step: int = 1) -> Iterator[Example]:
        """Of every so many frames."""
        total, done, fitting = sum(map(len, takes)), 0, 0
        for take in takes:
            source = self._source(take)
            footage, labels, first = self.footage[source], self.labels[source], self._firsts[source]
            indices = self._indices[source][take.first - first : take.end - first : step]
            for index, depth_mm in zip(indices, footage.frames_mm(indices), strict=True):
                joints_m = labels.joints_m[slice(*np.searchsorted(labels.index, [index, index + 1]))]
                uvd = footage.pinhole.project(joints_m)
                progress((done := done + 1) * step, total)
                if example := _example(depth_mm, uvd[footage.pinhole.shows(uvd[:, TORSO])], footage.pinhole):
                    fitting += 1
                    yield example
            if done >= 30 and fitting < _FITTING * done:
                raise _misfit(footage)
        if not fitting:
            raise _misfit(self.footage[0])


def _usable(footage: DepthFootage, labels: Labels) -> np.ndarray:
    """The frames with a torso in view. Somebody without a known torso would pass for part of the room."""
    torsos_m = labels.joints_m[:, TORSO]
    shown = footage.pinhole.shows(footage.pinhole.project(torsos_m))
    return np.setdiff1d(labels.index[shown], labels.index[np.isnan(torsos_m[:, 0])])


def _misfit(footage: DepthFootage) -> InputError:
    return InputError(
        f"{footage.path}: with a unit of {1e3 * footage.unit_m:g} mm, its labels do not lie on what the frames show. "
        f"{STATE_THE_UNIT}, or check the camera's calibration, and that the labels are in metres."
    )


def _example(depth_mm: np.ndarray, everybody: np.ndarray, pinhole: Pinhole) -> Example | None:
    people = []
    for uvd in everybody:
        if np.count_nonzero(mask := silhouette(depth_mm, uvd, pinhole)) >= _FEWEST_PIXELS:
            repaired_uvd = repaired(uvd, mask, depth_mm, pinhole)
            people.append((mask, uvd, repaired_uvd, outline_px(mask, repaired_uvd, pinhole)))
    if not people:
        return None
    masks, *arrays = zip(*people, strict=True)
    return Example(depth_mm, pinhole, list(masks), *map(np.array, arrays))


@dataclass(frozen=True, eq=False)
class PersonPatches:
    """A row for each person. People of one frame are neighbours, and share a patch of `pixels`.

    patch: (row, 5), its first pixel, and its left, top, width and height in the frame.
    group: (row, 2), the first row of the frame, and how many it has.
    has_background: whether the patch holds a real background.
    """

    pixels: np.ndarray
    patch: np.ndarray
    group: np.ndarray
    has_background: np.ndarray
    uvd: np.ndarray
    outlines_px: np.ndarray

    @classmethod
    def of(cls, examples: Iterator[Example], repair: bool) -> "PersonPatches":
        pixels, rows = bytearray(), list[tuple[object, ...]]()
        for example in examples:
            on_people, seen = np.logical_or.reduce(example.masks), example.depth_mm > 0
            has_background = np.count_nonzero(on_people) < _BARE * np.count_nonzero(seen)
            left, top, width, height = cv2.boundingRect(seen.view(np.uint8))
            part = np.s_[top : top + height, left : left + width]
            shared = (len(pixels) // 2, left, top, width, height), (len(rows), len(example.masks)), has_background
            marked = on_people if has_background else seen
            pixels += (example.depth_mm[part] | marked[part] * np.uint16(ON_PERSON)).tobytes()
            if len(pixels) > MOST_BYTES:
                raise InputError(f"the training frames take over {MOST_BYTES >> 30} GB. Train on fewer scenes.")
            people = zip(example.repaired_uvd if repair else example.uvd, example.outlines_px, strict=True)
            rows += [(*shared, *person) for person in people]
        return cls(np.frombuffer(pixels, np.uint16), *map(np.array, zip(*rows, strict=True)))

    def __len__(self) -> int:
        return len(self.uvd)
