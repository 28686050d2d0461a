"""From labelled depth frames to a run."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from mocap.depth.footage import PERIOD_S
from mocap.depth.formats.images import Hints
from mocap.depth.network.build import build_network
from mocap.depth.network.hub import architecture_of
from mocap.depth.recipes import RECIPES, Crop, Preset, Recipe
from mocap.depth.run import CLASSES, KIND, STAGE_KIND, DataSource, Run, Settings, load_run
from mocap.depth.training.examples import Example, LabelledSet, PersonPatches
from mocap.depth.training.tasks import JointTask, PersonTask
from mocap.errors import InputError, located
from mocap.learn import runs
from mocap.learn.hardware import Hardware
from mocap.learn.splits import Take, named_takes, split_takes
from mocap.model.choices import chosen
from mocap.util.files import fingerprint
from mocap.util.progress import Progress, unreported

_VALIDATION_FRAMES = 400  # At most, to keep each validation short; chosen.
_MANY_SCENES = 20  # From so many on, every eleventh validates; chosen.


def recipe_for(preset: str, crop: str, pretrained: str | None, backbone: str | None) -> Recipe:
    """`pretrained` is a Darknet file or a hub model, and `backbone` such a model with random weights."""
    recipe = replace(RECIPES[chosen(Preset, preset)], crop=chosen(Crop, crop))
    if pretrained and backbone:
        raise InputError("--pretrained brings its own backbone. Give only one of the two.")
    if pretrained and Path(pretrained).is_file():
        if recipe.preset is not Preset.PAPER:
            raise InputError(f"{pretrained}: Darknet's weights fit Darknet-53 alone. Add --preset paper.")
        return recipe.with_backbone(3, None)
    name = pretrained or backbone
    return recipe.with_backbone(3 if pretrained else 1, architecture_of(name) if name else None)


def _split(labelled: LabelledSet, test: Sequence[str], validate: Sequence[str]) -> tuple[Take, ...]:
    with located(labelled.path):
        return split_takes(labelled.takes, test, validate, PERIOD_S)


def _held_out(labelled: LabelledSet, test: Sequence[str], validate: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """The last subject tests. Among many scenes whole ones validate, since short takes all end alike."""
    with located(labelled.path):
        taken = {take.subject for take in named_takes(labelled.takes, validate)}
    subjects = sorted({take.subject for take in labelled.takes} - taken, key=lambda name: (len(name), name))
    if not test and len(subjects) > 1 and all(take.scene != "test" for take in labelled.takes):
        test = subjects[-1:]
    scenes = list(dict.fromkeys(take.scene for take in _split(labelled, test, validate) if take.split == "train"))
    if not validate and len(scenes) >= _MANY_SCENES:
        validate = scenes[5::11]
    return tuple(test), tuple(validate)


@dataclass(frozen=True, eq=False)
class Training:
    """A run that has its folder, and is still to be trained or resumed."""

    labelled: LabelledSet
    takes: tuple[Take, ...]
    settings: Settings
    pretrained: str | None
    folder: Path

    @classmethod
    def planned(
        cls,
        path: Path,
        hints: Hints,
        recipe: Recipe,
        pretrained: str | None = None,
        repair: bool = True,
        test: Sequence[str] = (),
        validate: Sequence[str] = (),
        output: Path | None = None,
    ) -> "Training":
        if pretrained or recipe.joints.shape.backbone:  # Mistakes show before a folder is made.
            build_network(recipe.person.shape, 1, pretrained=pretrained)
        labelled = LabelledSet(path, hints)
        default = Path("runs") / f"depth-{recipe.preset}"
        test, validate = _held_out(labelled, test, validate)
        takes = _split(labelled, test, validate)
        if not any(take.split == "validate" for take in takes):
            raise InputError(f"{path}: has too few labelled frames to keep some for validation. Give a longer take.")
        next(labelled.examples([take for take in takes if take.split == "train"]))

        def relative(each: Path) -> str:
            return os.path.relpath(each.resolve(), (output or default).resolve())

        lenses = relative(hints.intrinsics) if hints.intrinsics else None
        source = DataSource(relative(path), labelled.fingerprint(), hints.unit_m, lenses, hints.camera, hints.focal_px)
        weights = fingerprint(Path(pretrained)) if pretrained and not recipe.joints.shape.backbone else pretrained
        learnt = [take for take in takes if take.split != "test"]
        seen = dict.fromkeys(mark for take in learnt for mark in labelled.marks(take))
        settings = Settings(recipe, weights, repair, source, test, validate, tuple(seen))
        digests = (each for take in learnt for each in labelled.digests(take))
        return cls(labelled, takes, settings, pretrained, runs.claim_folder(output, default, KIND, settings, digests))

    def stage_folder(self, name: str) -> Path:
        folder = self.folder / name
        return runs.claim_folder(folder, folder, STAGE_KIND, getattr(self.settings.recipe, name))

    @property
    def unfinished(self) -> list[str]:
        return [name for name in CLASSES if not runs.read_record(self.stage_folder(name), STAGE_KIND).finished]

    @cached_property
    def validation(self) -> list[Example]:
        takes = [take for take in self.takes if take.split == "validate"]
        return list(self.labelled.examples(takes, step=-(-sum(map(len, takes)) // _VALIDATION_FRAMES)))

    def train_stage(
        self,
        name: str,
        patches: PersonPatches,
        hardware: Hardware,
        report: runs.Report | None,
        progress: Progress = unreported,
    ) -> None:
        from mocap.learn.trainer import fit  # Lightning is slow to import.

        recipe, stage = self.settings.recipe, getattr(self.settings.recipe, name)
        network = build_network(stage.shape, CLASSES[name], stage.plan.seed, self.pretrained)
        kind = PersonTask if name == "person" else JointTask
        task = kind(network, stage.batch, patches, self.validation, recipe.crop)
        fit(task, stage.plan, hardware, self.stage_folder(name), STAGE_KIND, report, progress)

    def run(
        self,
        hardware: Hardware,
        phase: Callable[[str], AbstractContextManager[Progress]] = lambda name: nullcontext(unreported),
        report: Callable[[str, runs.Validation], None] | None = None,
    ) -> Run:
        """Trains the unfinished stages. `phase` is entered for "reading", and then with each stage's name."""
        if names := self.unfinished:
            with phase("reading") as progress:
                takes = [take for take in self.takes if take.split == "train"]
                patches = PersonPatches.of(self.labelled.examples(takes, progress), self.settings.repair)
            for name in names:
                with phase(name) as progress:
                    self.train_stage(name, patches, hardware, partial(report, name) if report else None, progress)
        return load_run(self.folder, hardware.kind)


def train(
    source: Path | str,
    test: Sequence[str] = (),
    validate: Sequence[str] = (),
    output: Path | str | None = None,
    preset: str = Preset.SMALL,
    crop: str = Crop.PADDED,
    pretrained: str | None = None,
    backbone: str | None = None,
    repair: bool = True,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    hints: Hints | None = None,
) -> Run:
    """As `mocap depth train`."""
    recipe = recipe_for(preset, crop, pretrained, backbone).with_length(steps, minutes, seed)
    folder = Path(output) if output else None
    training = Training.planned(Path(source), hints or Hints(), recipe, pretrained, repair, test, validate, folder)
    return training.run(Hardware.chosen(device))
