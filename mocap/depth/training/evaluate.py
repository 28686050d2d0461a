"""A run on frames that it has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from mocap.depth.body import SKELETON
from mocap.depth.detector import FramePoses, find
from mocap.depth.formats.images import Hints
from mocap.depth.metrics import score_boxes, score_joints
from mocap.depth.run import KIND, Run
from mocap.depth.stages import PERSON_SCORE
from mocap.depth.training.augmentation import synthetic_examples
from mocap.depth.training.baselines import centroids_m, surfaces_m
from mocap.depth.training.examples import Example, LabelledSet, PersonPatches
from mocap.errors import InputError, located
from mocap.evaluate.metrics import PAIRING_M
from mocap.learn.runs import read_record
from mocap.learn.splits import Take, named_takes
from mocap.util.arrays import finite_mean, pair_within
from mocap.util.progress import Progress, unreported

_CHUNK = 64  # Frames in memory at once.
_SHOWN = 6  # Frames in the picture.
_HIDDEN_M = 0.2  # A joint this far behind the surface is occluded; chosen.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Arrays have a row for each true person, as (person, joint, 3) in the camera's frame.

    mean_pose_m: the mean pose, put on the true silhouette.
    on_surface_m: the joints that were found, at a fixed depth behind their pixels.
    shown: frames at even steps, and then the worst.
    """

    names: tuple[str, ...]
    frames: int
    boxes: dict[str, float]
    false_people: int
    false_joints: int
    shown: list[tuple[Example, FramePoses]]
    cluttered: bool
    true_m: np.ndarray
    found_m: np.ndarray
    mean_pose_m: np.ndarray
    on_surface_m: np.ndarray
    hidden: np.ndarray

    def figures(self) -> dict[str, Any]:
        hidden_m = np.where(self.hidden[..., None], self.true_m, np.nan)
        return {
            "test": self.names,
            "frames": self.frames,
            "people": len(self.true_m),
            "false_people": self.false_people,
            "simulated": self.cluttered,
            **self.boxes,
            **score_joints(self.found_m, self.true_m, self.false_joints),
            "mean_pose": score_joints(self.mean_pose_m, self.true_m),
            "on_surface": score_joints(self.on_surface_m, self.true_m, self.false_joints),
            "hidden": {
                "joints": int(self.hidden.sum()),
                "within_10cm": score_joints(self.found_m, hidden_m)["within_10cm"],
                "on_surface_within_10cm": score_joints(self.on_surface_m, hidden_m)["within_10cm"],
            },
            "joints": {
                joint: score_joints(self.found_m[:, k], self.true_m[:, k])
                | {"mean_pose_within_10cm": score_joints(self.mean_pose_m[:, k], self.true_m[:, k])["within_10cm"]}
                for k, joint in enumerate(SKELETON.joints)
            },
        }


def evaluate(
    run: Run,
    source: Path | str | None = None,
    test: Sequence[str] = (),
    clutter: bool = False,
    hints: Hints | None = None,
    progress: Progress = unreported,
) -> Evaluation:
    """On the run's held-out frames or another set. With `clutter`, people are composited into synthetic rooms."""
    labelled, takes = _held_out(run, Path(source) if source else None, test, hints)
    examples, count = labelled.examples(takes, progress), sum(map(len, takes))
    if clutter:
        examples = synthetic_examples(PersonPatches.of(examples, repair=False), count)
    candidates, boxes_px, rows = [], [], []
    even = list[tuple[Example, FramePoses]]()
    worst = list[tuple[float, Example, FramePoses]]()
    false_people = false_joints = 0
    for index, (example, found) in enumerate(_with_found(run, examples)):
        true_m, pinhole = example.joints_m, example.pinhole
        apart_m = finite_mean(np.linalg.norm(true_m[:, None] - found.points_m, axis=-1))
        true, own = np.array(pair_within(apart_m, PAIRING_M), int).reshape(-1, 2).T
        found_m = np.full(true_m.shape, np.nan)
        found_m[true] = found.points_m[own]
        false_people += len(found.points_m) - len(own)
        false_joints += int(np.isfinite(np.delete(found.points_m, own, 0)[..., 0]).sum())
        uvd = pinhole.project(found_m)
        uvd[..., 2] = surfaces_m(example, uvd) + run.behind_m
        hidden = example.uvd[..., 2] - surfaces_m(example, example.uvd) > _HIDDEN_M
        mean_pose_m = centroids_m(example) + run.mean_pose_m if example.masks else true_m * np.nan
        rows.append((true_m, found_m, mean_pose_m, pinhole.unproject(uvd), hidden))
        candidates.append(found.candidates)
        boxes_px.append(example.boxes_px)
        if len(even) < _SHOWN and index >= (len(even) + 0.5) * count / _SHOWN - 1:
            even.append((example, found))
        if len(true_m) and (error_m := apart_m.min(1, initial=np.inf).max()) > (worst[0][0] if worst else -1):
            worst = [(error_m, example, found)]
    names = tuple(dict.fromkeys(take.subject or take.scene for take in takes))
    boxes = score_boxes(candidates, boxes_px, PERSON_SCORE)
    shown = even + [each[1:] for each in worst]
    arrays = map(np.concatenate, zip(*rows, strict=True))
    return Evaluation(names, len(rows), boxes, false_people, false_joints, shown, clutter, *arrays)


def _with_found(run: Run, examples: Iterator[Example]) -> Iterator[tuple[Example, FramePoses]]:
    for pinhole, own in groupby(examples, lambda each: each.pinhole):
        while chunk := list(islice(own, _CHUNK)):
            yield from zip(chunk, find(run, [each.depth_mm for each in chunk], pinhole), strict=True)


def _held_out(run: Run, path: Path | None, test: Sequence[str], hints: Hints | None) -> tuple[LabelledSet, list[Take]]:
    """Footage that the run learnt from is never scored, wherever it lies now."""
    settings, own = run.settings, run.settings.source
    lenses = run.folder / own.intrinsics if own.intrinsics else None
    stated = Hints(own.unit_m, lenses, own.camera, own.focal_px)
    labelled = LabelledSet(path or (run.folder / own.path).resolve(), hints or (Hints() if path else stated))
    with located(labelled.path):
        wanted = named_takes(labelled.takes, test) if test else set(labelled.takes)
        digests = read_record(run.folder, KIND).seen
        seen, known_by = (set(digests), labelled.digests) if digests else (set(settings.seen), labelled.marks)
        takes = [take for take in labelled.takes if take in wanted and seen.isdisjoint(known_by(take))]
        if not takes or (test and len(takes) < len(wanted)):
            raise InputError(f"{run.folder} was trained on those frames. Give another set, or train with --test.")
    return labelled, takes
