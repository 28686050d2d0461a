"""A trained pair of networks. Each stage is a run of its own, in a folder within this one's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mocap.depth.body import SKELETON
from mocap.depth.network.build import build_network, for_inference
from mocap.depth.network.yolo import Yolo
from mocap.depth.recipes import Recipe
from mocap.errors import InputError
from mocap.learn import runs
from mocap.learn.hardware import Hardware
from mocap.learn.weights import load_weights
from mocap.util.files import reading

KIND = "mocap.depth.run"
STAGE_KIND = "mocap.depth.stage"
CLASSES = {"person": 1, "joints": len(SKELETON)}


@dataclass(frozen=True)
class DataSource:
    """The set, and how it was read. Paths are from the run's folder."""

    path: str
    fingerprint: str
    unit_m: float | None
    intrinsics: str | None
    camera: str | None
    focal_px: float | None


@dataclass(frozen=True)
class Settings:
    """`test` and `validate` name what was held out. `pretrained` is a model's name, or a file's fingerprint."""

    recipe: Recipe
    pretrained: str | None
    repair: bool
    source: DataSource
    test: tuple[str, ...]
    validate: tuple[str, ...]
    seen: tuple[str, ...]  # The `marks` of the takes that it learnt from or was chosen on.


@dataclass(frozen=True, eq=False)
class Run:
    """The networks have their best weights. The arrays are by joint, from the validation frames.

    sigma_m: its RMS error.
    mean_pose_m: its mean position, from the silhouette's centroid.
    behind_m: its usual depth behind the surface.
    """

    folder: Path
    settings: Settings
    records: dict[str, runs.RunRecord]
    person: Yolo
    joints: Yolo
    parameters: dict[str, int]
    sigma_m: np.ndarray
    mean_pose_m: np.ndarray
    behind_m: np.ndarray

    def figures(self) -> dict[str, Any]:
        recipe, (person, joints) = self.settings.recipe, (each.best for each in self.records.values())
        return {
            "preset": recipe.preset,
            "crop": recipe.crop,
            "channels": recipe.joints.shape.channels,
            "parameters": self.parameters,
            "steps": {name: each.history[-1].step for name, each in self.records.items()},
            "training_s": sum(each.history[-1].elapsed_s for each in self.records.values()),
            "validation_ap": person and 1 - (person.error or 0) / 100,
            "validation_mpjpe_mm": joints and joints.error,
            "run": self.folder,
        }


def load_run(folder: Path | str, device: str = "auto") -> Run:
    """An unfinished run gives its best weights so far, once both stages have some."""
    folder, kind = Path(folder), Hardware.chosen(device).kind
    stated = runs.read_record(folder, KIND).settings
    with reading(folder / runs.RECORD):
        settings = msgspec.convert(stated, Settings)
    records, networks, counts = {}, [], {}
    for name, classes in CLASSES.items():
        if not (folder / name / runs.WEIGHTS).is_file():
            raise InputError(f"{folder / name}: has no weights yet. Run its `mocap depth train` command again.")
        records[name] = runs.read_record(folder / name, STAGE_KIND)
        network = build_network(getattr(settings.recipe, name).shape, classes)
        notes = load_weights(network, folder / name / runs.WEIGHTS)
        counts[name] = sum(each.numel() for each in network.parameters())
        networks.append(for_inference(network.yolo, kind))
    arrays = {name: np.array(notes[name], float) for name in ("sigma_m", "mean_pose_m", "behind_m")}
    return Run(folder, settings, records, networks[0], networks[1], counts, **arrays)
