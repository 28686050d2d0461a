"""A trained network, with the radar and preprocessing that its inputs must have."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mocap import InputError
from mocap.learn import runs
from mocap.learn.plan import Plan
from mocap.learn.splits import Take
from mocap.learn.weights import load_weights
from mocap.util.files import reading
from radar_pose.dataset.contents import Sensing
from radar_pose.dataset.file import Dataset
from radar_pose.formats.radar_toml import radar_from_table, radar_table
from radar_pose.model.radar import Radar
from radar_pose.networks.build import build_network
from radar_pose.networks.network import Design, Network
from radar_pose.networks.recipes import RECIPES
from radar_pose.training.seen import all_digests

KIND = "radar_pose.run"


@dataclass(frozen=True)
class Settings:
    """`dataset` is a path from the run's folder. `test` and `validate` name what was held out of it."""

    design: Design
    plan: Plan
    sensing: Sensing
    simulated: bool
    dataset: str
    fingerprint: str
    test: tuple[str, ...]
    validate: tuple[str, ...]
    seen: tuple[str, ...]  # The `take_name`s that it learnt from or was chosen on.


class _Notes(msgspec.Struct):
    """What is saved with the weights."""

    sigma_m: list[float]


@dataclass(frozen=True, eq=False)
class Run:
    """The network has its best weights. `sigma_m` is each joint's RMS error on the validation data."""

    folder: Path
    settings: Settings
    record: runs.RunRecord
    network: Network
    sigma_m: np.ndarray

    def figures(self) -> dict[str, Any]:
        recipe, best, last = self.settings.design.recipe, self.record.best, self.record.history[-1]
        return {
            "model": recipe.model,
            "parameters": self.network.parameter_count,
            "published_parameters": recipe.published_parameters,
            "steps": last.step,
            "training_s": last.elapsed_s,
            "validation_mpjpe_mm": best and best.error,
            "simulated": self.settings.simulated,
            "run": self.folder,
        }

    def has_seen(self, dataset: Dataset, take: Take) -> bool:
        """By content. A run of release 0.1.0 knows only names."""
        if self.record.seen:
            return not all_digests(dataset, take).isdisjoint(self.record.seen)
        return take_name(dataset, take) in self.settings.seen

    def check_radar(self, radar: Radar) -> None:
        """Antennas' gains may differ, since they are corrections."""
        if not (trained := self.settings.sensing.radar):
            raise InputError(f"{self.folder} was trained on points that another program made. Give a training set.")
        ours, theirs = (radar_table(each.sensed.ungained) for each in (radar_from_table(trained), radar))
        if differing := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
            listed = "; ".join(f"{key} is {theirs.get(key)}, not {ours.get(key)}" for key in differing)
            raise InputError(f"its radar is not the one that {self.folder} was trained on: {listed}. Train anew.")

    def check_dataset(self, dataset: Dataset) -> None:
        ours, theirs = self.settings.sensing, dataset.contents.sensing
        if ours.radar and theirs.radar:
            self.check_radar(radar_from_table(theirs.radar))
            theirs = replace(theirs, radar=ours.radar)
        differing = [each.name for each in fields(Sensing) if getattr(ours, each.name) != getattr(theirs, each.name)]
        if dataset.contents.skeleton != self.settings.design.skeleton:
            differing.append("skeleton")
        if differing:
            raise InputError(
                f"it differs in its {', '.join(differing)} from what {self.folder} was trained on. "
                "Give the environment itself, which is then processed alike."
            )


def take_name(dataset: Dataset, take: Take) -> str:
    """It outlasts a rebuilding of the set, and a joining with other environments."""
    environment, _, scene = take.scene.rpartition("/")
    return f"{environment or dataset.contents.source}/{take.subject}/{scene}"


def load_run(folder: Path | str) -> Run:
    """An unfinished run gives its best weights so far."""
    folder = Path(folder)
    record = runs.read_record(folder, KIND)
    if not record.best:
        raise InputError(f"{folder}: has no weights yet. Run its `radar-pose train` command again.")
    with reading(folder / runs.RECORD):
        settings = msgspec.convert(record.settings, Settings)
        if settings.design.recipe.model not in RECIPES:
            raise InputError(f"its model {settings.design.recipe.model!r} is not in this release. Upgrade mocap.")
    network = build_network(settings.design).eval()
    notes = load_weights(network, folder / runs.WEIGHTS)
    with reading(folder / runs.WEIGHTS):
        return Run(folder, settings, record, network, np.array(msgspec.convert(notes, _Notes).sigma_m))
