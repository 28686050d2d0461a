"""A run's error on frames that it has not seen, beside that of always giving the mean pose."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mocap import InputError, Skeleton
from mocap.errors import located
from mocap.learn.splits import Take, named_takes, split_takes
from radar_pose.dataset.build import build_dataset
from radar_pose.dataset.file import Dataset, open_dataset
from radar_pose.formats.folders import has_scenes
from radar_pose.formats.mars import find_subjects
from radar_pose.training.examples import distances_m, estimate, features_of, labels_of, stored_blocks
from radar_pose.training.run import Run
from radar_pose.training.sources import open_current_dataset


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Poses are (frame, joint, 3). Without `in_3d` the network gives no y, and errors are in x and z."""

    skeleton: Skeleton
    labels_m: np.ndarray
    found_m: np.ndarray
    mean_pose_m: np.ndarray
    in_3d: bool
    split: str
    scenes: list[str]
    simulated: bool

    def errors_m(self, baseline: bool = False) -> np.ndarray:
        return distances_m(self.mean_pose_m if baseline else self.found_m, self.labels_m, self.in_3d)

    def table_cm(self, baseline: bool = False) -> dict[str, dict[str, float]]:
        """For each joint, and for all."""
        errors_cm = 100 * self.errors_m(baseline)
        table = {}
        for name, own in zip((*self.skeleton.joints, "all"), (*errors_cm.T, errors_cm.ravel()), strict=True):
            if len(own := own[np.isfinite(own)]):
                low, median, high = np.percentile(own, [25, 50, 75]).tolist()
                table[name] = {"mean": float(own.mean()), "std": float(own.std()), "median": median, "iqr": high - low}
        return table

    def figures(self) -> dict[str, Any]:
        labelled = np.isfinite(self.labels_m[..., 0])
        table = self.table_cm()
        baseline = self.table_cm(True)
        return {
            "mpjpe_mm": 10 * table["all"]["mean"],
            "recall": float(np.isfinite(self.errors_m()).sum() / labelled.sum()),
            "mean_pose_mpjpe_mm": 10 * baseline["all"]["mean"],
            "axis_error_cm": (100 * np.abs(self.found_m - self.labels_m)[labelled].mean(0)).tolist(),
            "frames": len(self.labels_m),
            **{name: getattr(self, name) for name in ("in_3d", "split", "scenes", "simulated")},
            "joints_cm": table,
            "mean_pose_joints_cm": baseline,
        }


def poses_of(run: Run, dataset: Dataset, take: Take) -> np.ndarray:
    return estimate(run.network, features_of(run.network, stored_blocks(dataset, take, run.network.arrays)))


def held_out(run: Run, dataset: Dataset, names: Sequence[str] = (), split: str = "test") -> tuple[str, list[Take]]:
    """Of the set that it was trained on, a split. Of another, the scenes that it has not seen."""
    settings, takes = run.settings, dataset.contents.takes
    with located(dataset.path):
        run.check_dataset(dataset)
        named = sorted(named_takes(takes, names), key=lambda take: take.first) if names else list(takes)
        if dataset.fingerprint != settings.fingerprint:
            if not (unseen := [take for take in named if not run.has_seen(dataset, take)]):
                raise InputError(f"{run.folder} has learnt from all these scenes. Give others.")
            return "unseen", unseen
        parts = split_takes(takes, settings.test, settings.validate, settings.sensing.frame_period_s)
        split = split if any(part.split == split for part in parts) else "validate"
        chosen = [part for part in parts if part.split == split and any(t.first <= part.first < t.end for t in named)]
        if not chosen:
            raise InputError(f"{', '.join(names)} is not in the {split} split of {run.folder}. Name one that is.")
        return split, chosen


def evaluate(run: Run, source: Path | str | None = None, names: Sequence[str] = (), split: str = "test") -> Evaluation:
    """By default on the run's own test split, or its validation split if it has none."""
    own = Path(os.path.normpath(run.folder.resolve() / run.settings.dataset))
    unchanged = own.is_file() and open_dataset(own).fingerprint == run.settings.fingerprint
    if source is None and not unchanged:
        raise InputError(f"{own}: is gone or changed since {run.folder} was trained. Name it, or other data, too.")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(source or own)
        path = own if unchanged and path.resolve() == own.parent else path
        if has_scenes(path) or find_subjects(path):
            dataset = build_dataset(path, Path(scratch, "set.h5"), like=run.settings.sensing).dataset
        else:
            dataset = open_current_dataset(path, refuse=bool(source))  # Its own is as it was trained on.
        with dataset.file:
            split, takes = held_out(run, dataset, names, split)
            labels_m = labels_of(dataset, takes)
            found_m = np.concatenate([poses_of(run, dataset, take) for take in takes])
    if not (kept := np.isfinite(labels_m).any((1, 2))).any():
        raise InputError(f"{path}: no frame to evaluate has one person alone. Choose other scenes.")
    design = run.settings.design
    scenes = list(dict.fromkeys(f"{take.subject} {take.scene}".strip() for take in takes))
    mean_m, in_3d = np.array(design.normalisation.mean_pose_m), run.network.gives_3d
    simulated = dataset.contents.simulated
    return Evaluation(design.skeleton, labels_m[kept], found_m[kept], mean_m, in_3d, split, scenes, simulated)
