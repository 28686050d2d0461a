"""What the commands share that take many scenes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from mocap.cli.terminal import complain, print_json, progress
from mocap.errors import InputError

Result = TypeVar("Result")

ScenesArgument = Annotated[list[Path], typer.Argument(metavar="SCENE...", help="Scenes, or folders that hold them.")]
JobsOption = Annotated[int | None, typer.Option(min=1, help="Scenes at once. Default: one for each core.")]
SchedulerOption = Annotated[str | None, typer.Option(help="Work on the Dask cluster at this address.")]


def report_scenes(
    scenes: Sequence[Path],
    outcomes: Iterable[Result | InputError],
    facts: Callable[[Path, Result], dict[str, Any]],
    as_json: bool,
    single: bool,
) -> None:
    """`facts` prints a result unless `as_json`, and gives its JSON, with `up_to_date` and perhaps an `error`."""
    reports = []
    for folder, outcome in zip(scenes, outcomes, strict=True):
        own = {"error": str(outcome)} if isinstance(outcome, InputError) else facts(folder, outcome)
        if error := own.get("error"):
            complain(error if str(folder) in error or single else f"{folder}: {error}")
        reports.append({"scene": folder.resolve().name, **own})
    failed = [str(folder) for folder, each in zip(scenes, reports, strict=True) if "error" in each]
    if as_json:
        print_json(reports[0] if single else {"scenes": reports, "failed": failed})
    elif not single:
        print_tally(len(scenes), sum(bool(each.get("up_to_date")) for each in reports), failed)
    if failed:
        raise typer.Exit(1)


def print_tally(count: int, up_to_date: int, failed: Sequence[object]) -> None:
    done = count - up_to_date - len(failed)
    names = f": {', '.join(map(str, failed))}" if failed else ""
    print(f"Of {count} scenes, {done} done, {up_to_date} up to date, {len(failed)} failed{names}")


def counted(outcomes: Iterable[Result], count: int) -> Iterator[Result]:
    """With a bar while each is awaited."""
    coming = iter(outcomes)
    for done in range(count):
        with progress("Scenes") as show:
            show(done, count)
            outcome = next(coming)
        yield outcome
    yield from coming
