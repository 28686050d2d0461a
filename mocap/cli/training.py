"""What the commands that train share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.options import listed as listed
from mocap.cli.terminal import say as say
from mocap.learn.plan import Plan

if TYPE_CHECKING:
    from mocap.learn.runs import Validation
    from mocap.learn.splits import Take

RunFolderOption = Annotated[Path | None, typer.Option("--output", "-o", help="The run's folder. Default: in runs/.")]
MinutesOption = Annotated[float | None, typer.Option(help="Train for this long, in place of the preset's length.")]
StepsOption = Annotated[int | None, typer.Option(min=1, help="Train for so many batches.")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
DevicesOption = Annotated[int | None, typer.Option(min=1, max=64, help="Processes, one to a GPU. Default: all GPUs.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
TestOption = Annotated[list[str] | None, typer.Option(help="A scene or subject to hold out; may be repeated.")]
ValidateOption = Annotated[
    list[str] | None, typer.Option(help="A scene or subject to make choices on. Default: about an eighth of the rest.")
]
OnlyOption = Annotated[list[str] | None, typer.Option("--test", help="Only this scene or subject; may be repeated.")]
PictureOption = Annotated[Path | None, typer.Option("--output", "-o", help="Default: eval.png in the run.")]
PosesOption = Annotated[
    Path | None, typer.Option("--output", "-o", help=".h5, .csv or .json. Default: beside the input.")
]


def report(check: "Validation", unit: str = "mm") -> None:
    error = "none, as it diverged" if check.error is None else f"{check.error:.1f} {unit}"
    say(f"{check.done:4.0%}  step {check.step:,}, {check.elapsed_s:.0f} s: validation error {error}")


def announce(what: str, folder: Path, plan: Plan, hardware: object) -> None:
    from mocap.learn.runs import RESUME

    length = f"{plan.minutes:.3g} minutes" if plan.minutes else f"{plan.steps:,} steps"
    say(f"{'Resuming' if (folder / RESUME).exists() else 'Training'} {what} in {folder} for {length} on {hardware}")


def frame_counts(takes: Iterable["Take"]) -> str:
    counts = dict.fromkeys(("train", "validate", "test"), 0)
    for take in takes:
        counts[take.split] += len(take)
    return ", ".join(f"{count:,} to {split}" for split, count in counts.items())


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 6 else [*names[:6], "..."])
