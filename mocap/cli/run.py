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
from mocap.model.choices import DEFAULT_METHOD
from mocap.util.progress import Progress, unreported

if TYPE_CHECKING:
    from mocap.formats.scene.scene_folder import Environment
    from mocap.pipeline.repair_environment import SharedPoseReport
    from mocap.pipeline.run import CheckStep, Step, Workflow
    from mocap.util.workers import Workers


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
    from mocap.formats.scene.scene_folder import scenes_among
    from mocap.pipeline.run import Workflow
    from mocap.pipeline.triangulate import Triangulation
    from mocap.util.workers import Workers

    workers, folders = Workers(jobs, scheduler), scenes_among(scenes)
    if output and len({each.resolve().name for each in folders}) < len(folders):
        raise InputError(f"{output}: scenes of one name would share a folder. Run them with different --output.")
    model, finder = (
        str(workers.path(Path(each))) if each and Path(each).exists() else each for each in (model, finder)
    )
    checkpoint, calibration, output = (each and workers.path(each) for each in (checkpoint, calibration, output))
    choice = model_choice(model, checkpoint, finder)
    triangulation = Triangulation(method, calibration, unit, parse_names(cameras), fix=fix, checked=True)
    workflow = Workflow(triangulation, choice, parse_formats(formats), force)
    single = len(scenes) == 1 and folders == scenes

    def run_all(jobs: "list[tuple[Path, SharedPoseReport | None]]") -> list[_Outcome | InputError]:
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
    def check(self) -> "CheckStep | None":
        from mocap.pipeline.run import CheckStep

        return next((step for step in self.steps if isinstance(step, CheckStep)), None)


def _run(
    workflow: "Workflow", output: Path | None, with_bars: bool, aloud: bool, job: "tuple[Path, SharedPoseReport | None]"
) -> _Outcome:
    from mocap.pipeline.mirror import mirrored

    folder, placed = job
    outcome = _Outcome(mirrored(folder, output, workflow.triangulation.calibration) if output else folder, [])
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
    run_all: "Callable[[list[tuple[Path, SharedPoseReport | None]]], Iterable[_Outcome | InputError]]",
) -> None:
    """Where checks wait for their environment, place its cameras, and replace the outcomes that this bears on."""
    checked = {i: (each, each.check) for i, each in enumerate(outcomes) if isinstance(each, _Outcome) and each.check}
    if not any(check.evidence for _, check in checked.values()):
        return
    from mocap.pipeline.repair_environment import PoseEvidence

    members: dict[Path, list[int]] = {}
    environments: dict[Path, Environment] = {}
    for index, (outcome, check) in checked.items():
        if environment := workflow.environment(outcome.folder):
            key = environment.corrections.parent.resolve() / environment.corrections.name
            members.setdefault(key, []).append(index)
            environments |= {key: environment} if check.evidence else {}

    def evidence(key: Path) -> dict[str, PoseEvidence]:
        sound = (checked[index] for index in members[key] if not checked[index][1].misfit)
        return {outcome.folder.resolve().name: check.evidence or PoseEvidence() for outcome, check in sound}

    again: dict[int, SharedPoseReport] = {}
    results = workers.map(workflow.place_cameras, [(each, evidence(key)) for key, each in environments.items()])
    for key, placed in zip(environments, counted(results, len(environments)), strict=True):
        for index in members[key]:
            outcome, check = checked[index]
            if isinstance(placed, InputError):
                outcome.error = str(placed) if check.evidence else outcome.error
            elif check.evidence or placed.written:
                again[index] = placed
    for index, new in zip(again, run_all([(paths[index], placed) for index, placed in again.items()]), strict=True):
        if isinstance(new, _Outcome):
            done = {step.name: step for step in checked[index][0].steps if step.result is not None}
            new.steps = [done.get(step.name, step) if step.result is None else step for step in new.steps]
        outcomes[index] = new


def _report(folder: Path, outcome: _Outcome) -> dict[str, Any]:
    check = outcome.check
    steps = [step for step in outcome.steps if not (step is check and check.evidence)]
    report: dict[str, Any] = {"steps": {step.name: "up to date" if step.result is None else "done" for step in steps}}
    for step in steps:
        report |= _facts(step)
    report["up_to_date"] = not outcome.error and all(step.result is None for step in steps)
    report["warnings"] = [each for step in steps for each in step.warnings]
    report["misfit"] = check.misfit if check else None
    return report | ({"error": outcome.error} if outcome.error else {})


def _facts(step: "Step") -> dict[str, Any]:
    from mocap.pipeline.run import CheckStep, ExportStep, TriangulateStep

    match step:
        case CheckStep(result=diagnosis) if diagnosis:
            return {"findings": findings_as_json(diagnosis)}
        case TriangulateStep(result=report) if report:
            return report.figures()
        case ExportStep(result=exported) if exported:
            return {"files": exported.files, "removed": exported.removed}
    return {}


def _print(step: "Step", folder: Path) -> None:
    from mocap.formats.scene.scene_folder import RESULT_NAME
    from mocap.pipeline.run import CheckStep, DetectStep, ExportStep, TriangulateStep

    match step:
        case DetectStep(result=outcomes) if outcomes:
            print_outcomes(folder, outcomes)
            print()
        case CheckStep(evidence=evidence) if evidence:
            cameras = ", ".join(sorted(evidence.cameras))
            print(f"{folder}: {cameras} may be off from the start, so the environment's scenes are examined together.")
        case CheckStep(result=diagnosis, written=written) if diagnosis:
            print_checkup(folder.resolve().name, diagnosis)
            print(f"The repairs are stored in {written[0]}.\n" if written and diagnosis.has_repairs else "")
        case TriangulateStep(result=report) if report:
            print_summary(report)
            print(f"Wrote {folder / RESULT_NAME}")
        case ExportStep(result=exported) if exported:
            print_export_report(exported)
            print(f"Next: mocap view {folder}")
        case _:
            print(f"{folder}: {step.name} is up to date")
            if step.warnings:
                print_remarks([], step.warnings)
