"""mocap run"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mocap.cli.batch import JobsOption, ScenesArgument, SchedulerOption, counted, report_scenes
from mocap.cli.check import findings_as_json, print_checkup
from mocap.cli.detect import print_outcomes
from mocap.cli.export import print_export_report
from mocap.cli.options import (
    CalibrationOption,
    CamerasOption,
    CheckpointOption,
    FinderOption,
    FormatsOption,
    JsonOption,
    MethodOption,
    ModelOption,
    UnitOption,
    model_choice,
    parse_formats,
    parse_names,
)
from mocap.cli.reports import print_summary
from mocap.cli.terminal import print_remarks, progress
from mocap.errors import InputError
from mocap.methods import DEFAULT_METHOD
from mocap.progress import Progress, unreported

if TYPE_CHECKING:
    from mocap.formats.scene_folder import Environment
    from mocap.study import Placed
    from mocap.workers import Workers
    from mocap.workflow import Step, Workflow


def run(
    scenes: ScenesArgument,
    model: ModelOption = None,
    checkpoint: CheckpointOption = None,
    finder: FinderOption = None,
    method: MethodOption = DEFAULT_METHOD,
    formats: FormatsOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write into <scene>/ in this folder instead.")
    ] = None,
    calibration: CalibrationOption = None,
    unit: UnitOption = None,
    cameras: CamerasOption = None,
    fix: Annotated[
        bool, typer.Option(help="Store and use the repairs that the check finds, or use none, stored or not.")
    ] = True,
    force: Annotated[
        bool, typer.Option("--force", help="Check, triangulate and export again, even if up to date.")
    ] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Detect, check, triangulate and export: whichever of those are still to do."""
    from mocap.formats.scene_folder import scenes_among
    from mocap.workers import Workers
    from mocap.workflow import Workflow

    workers, folders = Workers(jobs, scheduler), scenes_among(scenes)
    if output and len({each.resolve().name for each in folders}) < len(folders):
        raise InputError(f"{output}: scenes of one name would share a folder. Run them with different --output.")
    model, finder = (
        str(workers.path(Path(each))) if each and Path(each).exists() else each for each in (model, finder)
    )
    checkpoint, calibration, output = (each and workers.path(each) for each in (checkpoint, calibration, output))
    choice = model_choice(model, checkpoint, finder)
    workflow = Workflow(choice, method, parse_formats(formats), calibration, unit, fix, force, parse_names(cameras))
    single = len(scenes) == 1 and folders == scenes

    def run_all(jobs: "list[tuple[Path, Placed | None]]") -> list[_Outcome | InputError]:
        here, done = workers.in_process(len(jobs)), []
        coming = workers.map(partial(_run, workflow, output, here, here and not as_json), jobs)
        for outcome in coming if here else counted(coming, len(jobs)):
            done.append(outcome)
            if isinstance(outcome, _Outcome) and not (as_json or here):
                for step in outcome.steps:
                    _print(step, outcome.folder)
        return done

    paths = list(map(workers.path, folders))
    outcomes = run_all([(path, None) for path in paths])
    _finish_environments(workflow, workers, paths, outcomes, run_all)
    report_scenes(folders, outcomes, _report, as_json, single)


@dataclass
class _Outcome:
    """The steps that ended well, before any `error`."""

    folder: Path
    steps: "list[Step]"
    error: str | None = None

    @property
    def check(self) -> "Step | None":
        return next((step for step in self.steps if step.name == "check"), None)


def _run(
    workflow: "Workflow", output: Path | None, with_bars: bool, aloud: bool, job: "tuple[Path, Placed | None]"
) -> _Outcome:
    from mocap.workflow import mirrored

    folder, placed = job
    outcome = _Outcome(mirrored(folder, output, workflow.calibration) if output else folder, [])
    with ExitStack() as bars:

        def begin(step: str) -> Progress:
            return bars.enter_context(progress(f"{outcome.folder}: {step}")) if with_bars else unreported

        try:
            for step in workflow.run(outcome.folder, begin, placed):
                bars.close()
                outcome.steps.append(step)
                if aloud:
                    _print(step, outcome.folder)
        except (InputError, OSError) as error:
            outcome.error = str(error)
    return outcome


def _finish_environments(
    workflow: "Workflow",
    workers: "Workers",
    paths: list[Path],
    outcomes: list[_Outcome | InputError],
    run_all: "Callable[[list[tuple[Path, Placed | None]]], Iterable[_Outcome | InputError]]",
) -> None:
    """Where checks wait for their environment, place its cameras, and replace the outcomes that this bears on."""
    checked = {i: (each, each.check) for i, each in enumerate(outcomes) if isinstance(each, _Outcome) and each.check}
    if not any(check.lead for _, check in checked.values()):
        return
    from mocap.study import Lead

    members: dict[Path, list[int]] = {}
    environments: dict[Path, Environment] = {}
    for index, (outcome, check) in checked.items():
        if environment := workflow.environment(outcome.folder):
            key = environment.corrections.parent.resolve() / environment.corrections.name
            members.setdefault(key, []).append(index)
            environments |= {key: environment} if check.lead else {}

    def leads(key: Path) -> dict[str, Lead]:
        sound = (checked[index] for index in members[key] if not checked[index][1].misfit)
        return {outcome.folder.resolve().name: check.lead or Lead() for outcome, check in sound}

    again: dict[int, Placed] = {}
    results = workers.map(workflow.place_cameras, [(each, leads(key)) for key, each in environments.items()])
    for key, placed in zip(environments, counted(results, len(environments)), strict=True):
        for index in members[key]:
            outcome, check = checked[index]
            if isinstance(placed, InputError):
                outcome.error = str(placed) if check.lead else outcome.error
            elif check.lead or placed.written:
                again[index] = placed
    for index, new in zip(again, run_all([(paths[index], placed) for index, placed in again.items()]), strict=True):
        if isinstance(new, _Outcome):
            done = {step.name: step for step in checked[index][0].steps if step.result is not None}
            new.steps = [done.get(step.name, step) if step.result is None else step for step in new.steps]
        outcomes[index] = new


def _report(folder: Path, outcome: _Outcome) -> dict[str, Any]:
    report: dict[str, Any] = {"steps": {}, "up_to_date": not outcome.error}
    for step in (each for each in outcome.steps if not each.lead):
        report["steps"][step.name] = "up to date" if step.result is None else "done"
        report |= _facts(step) | {"up_to_date": report["up_to_date"] and step.result is None}
    report["warnings"] = [each for step in outcome.steps for each in step.warnings]
    report["misfit"] = outcome.check.misfit if outcome.check else None
    return report | ({"error": outcome.error} if outcome.error else {})


def _facts(step: "Step") -> dict[str, Any]:
    if step.result is None or step.name == "detect":
        return {}
    if step.name == "check":
        return {"findings": findings_as_json(step.result)}
    if step.name == "export":
        return {"files": step.result.files, "removed": step.result.removed}
    return step.result.figures()


def _print(step: "Step", folder: Path) -> None:
    from mocap.formats.scene_folder import RESULT_NAME

    if step.lead:
        cameras = ", ".join(sorted(step.lead.cameras))
        print(f"{folder}: {cameras} may be off from the start, so the environment's scenes are examined together.")
    elif step.result is None:
        print(f"{folder}: {step.name} is up to date")
        if step.warnings:
            print_remarks([], step.warnings)
    elif step.name == "detect":
        print_outcomes(folder, step.result)
        print()
    elif step.name == "check":
        print_checkup(folder.resolve().name, step.result)
        print(f"The repairs are stored in {step.written[0]}.\n" if step.written and step.result.has_repairs else "")
    elif step.name == "triangulate":
        print_summary(step.result)
        print(f"Wrote {folder / RESULT_NAME}")
    else:
        print_export_report(step.result)
        print(f"Next: mocap view {folder}")
