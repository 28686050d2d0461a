"""mocap run"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mocap.cli.batch import JobsOption, ScenesArgument, SchedulerOption, counted, report_scenes
from mocap.cli.check import findings_as_json, print_checkup
from mocap.cli.detect import print_outcomes
from mocap.cli.export import print_exported
from mocap.cli.options import (
    CalibrationOption,
    CheckpointOption,
    FinderOption,
    FormatsOption,
    JsonOption,
    MethodOption,
    ModelOption,
    UnitOption,
    model_choice,
    parse_formats,
)
from mocap.cli.reports import print_summary
from mocap.cli.terminal import progress
from mocap.errors import InputError
from mocap.methods import DEFAULT_METHOD
from mocap.progress import Progress, unreported

if TYPE_CHECKING:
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
    fix: Annotated[bool, typer.Option(help="Store and use the repairs that the check finds.")] = True,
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
    workflow = Workflow(
        model_choice(model, checkpoint, finder), method, parse_formats(formats), calibration, unit, fix, force
    )
    here, single = workers.in_process(len(folders)), len(scenes) == 1 and folders == scenes

    def facts(folder: Path, outcome: _Outcome) -> dict[str, Any]:
        report: dict[str, Any] = {"steps": {}, "up_to_date": not outcome.error}
        for step in outcome.steps:
            report["steps"][step.name] = "up to date" if step.result is None else "done"
            report |= _facts(step) | {"up_to_date": report["up_to_date"] and step.result is None}
            if not (as_json or here):
                _print(step, outcome.folder, fix)
        return report | ({"error": outcome.error} if outcome.error else {})

    outcomes = workers.map(
        partial(_run, workflow, output, here, here and not as_json), list(map(workers.path, folders))
    )
    report_scenes(folders, outcomes if here else counted(outcomes, len(folders)), facts, as_json, single)


@dataclass
class _Outcome:
    """The steps that ended well, before any `error`."""

    folder: Path
    steps: "list[Step]"
    error: str | None = None


def _run(workflow: "Workflow", output: Path | None, with_bars: bool, aloud: bool, folder: Path) -> _Outcome:
    from mocap.workflow import mirrored

    outcome = _Outcome(mirrored(folder, output, workflow.calibration) if output else folder, [])
    with ExitStack() as bars:

        def begin(step: str) -> Progress:
            return bars.enter_context(progress(f"{outcome.folder}: {step}")) if with_bars else unreported

        try:
            for step in workflow.run(outcome.folder, begin):
                bars.close()
                outcome.steps.append(step)
                if aloud:
                    _print(step, outcome.folder, workflow.fix)
        except (InputError, OSError) as error:
            outcome.error = str(error)
    return outcome


def _facts(step: "Step") -> dict[str, Any]:
    if step.result is None or step.name == "detect":
        return {}
    if step.name == "check":
        return {"findings": findings_as_json(step.result)}
    return {"files": step.result} if step.name == "export" else step.result.figures()


def _print(step: "Step", folder: Path, fixed: bool) -> None:
    from mocap.formats.scene_folder import CORRECTIONS_NAME, RESULT_NAME

    if step.result is None:
        print(f"{folder}: {step.name} is up to date")
    elif step.name == "detect":
        print_outcomes(folder, step.result)
        print()
    elif step.name == "check":
        print_checkup(folder.resolve().name, step.result)
        print(f"The repairs are stored in {folder / CORRECTIONS_NAME}.\n" * (fixed and step.result.has_repairs))
    elif step.name == "triangulate":
        print_summary(step.result)
        print(f"Wrote {folder / RESULT_NAME}")
    else:
        print_exported(step.result)
        print(f"Next: mocap view {folder}")
