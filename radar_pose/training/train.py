"""From a training set to a run."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mocap.errors import located
from mocap.learn import runs
from mocap.learn.hardware import Hardware
from mocap.learn.plan import Plan, warm_restarts
from mocap.learn.splits import Take, split_takes
from mocap.util.progress import Progress, unreported
from radar_pose.dataset.file import Dataset
from radar_pose.networks.build import build_network
from radar_pose.networks.recipes import DEFAULT_MODEL, Recipe, recipe_for
from radar_pose.training.examples import design_for
from radar_pose.training.run import KIND, Run, Settings, load_run, take_name
from radar_pose.training.seen import digests_to_keep
from radar_pose.training.sources import RUNS, dataset_at
from radar_pose.training.task import PoseTask


@dataclass(frozen=True, eq=False)
class Training:
    """A run that has its folder, and is still to be trained or resumed."""

    dataset: Dataset
    settings: Settings
    takes: tuple[Take, ...]
    folder: Path

    @classmethod
    def planned(
        cls,
        dataset: Dataset,
        recipe: Recipe,
        output: Path | None = None,
        test: Sequence[str] = (),
        validate: Sequence[str] = (),
        minutes: float | None = None,
        seed: int = 0,
    ) -> "Training":
        """Without names to hold out, the set's own split is used."""
        contents = dataset.contents
        test, validate = (test, validate) if test else (contents.held_out[0], validate or contents.held_out[1])
        with located(dataset.path):
            takes = split_takes(contents.takes, test, validate, contents.sensing.frame_period_s)
        training = [take for take in takes if take.split == "train"]
        plan = _plan(recipe, sum(map(len, training)), minutes, seed)
        default = RUNS / recipe.model
        settings = Settings(
            design_for(recipe, dataset, training),
            plan,
            contents.sensing,
            contents.simulated,
            os.path.relpath(dataset.path.resolve(), (output or default).resolve()),
            dataset.fingerprint,
            tuple(test),
            tuple(validate),
            tuple(dict.fromkeys(take_name(dataset, take) for take in takes if take.split != "test")),
        )
        seen = (each for take in takes if take.split != "test" for each in digests_to_keep(dataset, take))
        return cls(dataset, settings, takes, runs.claim_folder(output, default, KIND, settings, seen))

    @property
    def finished(self) -> bool:
        return runs.read_record(self.folder, KIND).finished

    def run(self, hardware: Hardware, report: runs.Report | None = None, progress: Progress = unreported) -> Run:
        from mocap.learn.trainer import fit  # Lightning is slow to import.

        design, plan = self.settings.design, self.settings.plan
        task = PoseTask(build_network(design, plan.seed), self.dataset, self.takes)
        fit(task, plan, hardware, self.folder, KIND, report, progress)
        return load_run(self.folder)


def _plan(recipe: Recipe, frames: int, minutes: float | None, seed: int) -> Plan:
    scored = recipe.clip if recipe.is_limbnet else 1  # The frames of a clip that have a loss.
    steps = recipe.steps or math.ceil(recipe.epochs * frames / recipe.batch / scored)
    plan = Plan(recipe.optimiser, recipe.rate, recipe.weight_decay, steps, minutes, seed=seed)
    if recipe.is_limbnet:
        return replace(plan, warm_up=0.05, betas=(0.9, 0.98), clip_norm=1.0)
    # How many epochs some minutes hold is not known beforehand, so they are one cycle.
    return plan if minutes else replace(plan, cycles=warm_restarts(steps * recipe.batch / frames))


def train(
    source: Path | str,
    model: str = DEFAULT_MODEL,
    output: Path | str | None = None,
    test: Sequence[str] = (),
    validate: Sequence[str] = (),
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    **changes: object,
) -> Run:
    """On an environment, a training set or MARS. `changes` are to the model's recipe, such as steps or causal."""
    folder = Path(output) if output else None
    dataset = dataset_at(Path(source), folder.parent if folder else RUNS)
    recipe = recipe_for(model, bool(dataset.views)).changed(**changes)
    return Training.planned(dataset, recipe, folder, test, validate, minutes, seed).run(Hardware.chosen(device))
