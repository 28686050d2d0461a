"""mocap triangulate"""

from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mocap.cli.batch import JobsOption, ScenesArgument, SchedulerOption, counted, report_scenes
from mocap.cli.options import (
    CalibrationOption,
    CamerasOption,
    FpsOption,
    JsonOption,
    LinkageOption,
    MethodOption,
    SkeletonOption,
    UnitOption,
    parse_names,
)
from mocap.cli.reports import print_summary
from mocap.cli.terminal import progress
from mocap.errors import InputError
from mocap.model.choices import DEFAULT_METHOD, Linkage
from mocap.util.progress import unreported

if TYPE_CHECKING:
    from mocap.pipeline.summary import Report
    from mocap.pipeline.triangulate import Triangulation


def triangulate(
    scenes: ScenesArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A .h5, .csv or .json file, or a folder for <scene>.h5. In a file's path, {scene} stands for "
            "each scene's name. Default: poses3d.h5 in the scene.",
        ),
    ] = None,
    method: MethodOption = DEFAULT_METHOD,
    calibration: CalibrationOption = None,
    unit: UnitOption = None,
    cameras: CamerasOption = None,
    skeleton: SkeletonOption = None,
    fps: FpsOption = None,
    linkage: LinkageOption = Linkage.AVERAGE,
    fix: Annotated[bool, typer.Option(help="Use the repairs in corrections.toml.")] = True,
    force: Annotated[
        bool, typer.Option("--force", help="Among many scenes, also redo those that are up to date.")
    ] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn several cameras' 2D poses into tracked 3D skeletons."""
    from mocap.formats.scene.scene_folder import scenes_among
    from mocap.pipeline.triangulate import Triangulation
    from mocap.util.workers import Workers

    workers, folders = Workers(jobs, scheduler), scenes_among(scenes)
    paths, single = dict(zip(folders, _outputs(folders, output), strict=True)), len(scenes) == 1 and folders == scenes
    skeleton = str(workers.path(Path(skeleton))) if skeleton and Path(skeleton).is_file() else skeleton
    calibration = calibration and workers.path(calibration)
    settings = Triangulation(method, calibration, unit, parse_names(cameras), skeleton, fps, linkage, fix)
    here = workers.in_process(len(folders))

    def facts(folder: Path, outcome: "tuple[Report, bool]") -> dict[str, Any]:
        report, up_to_date = outcome
        if not as_json and up_to_date:
            print(f"{paths[folder]} is up to date")
        elif not as_json:
            print_summary(report)
            print(f"Wrote {paths[folder]}", end="\n" if single else "\n\n")
        return {"output": paths[folder], **report.figures(), "up_to_date": up_to_date}

    if single and here:
        work = partial(_alone, settings)
    else:
        import_module("mocap.pipeline.reconstruction")  # Once, for all the processes.
        work = partial(_among_many, settings, force or single, here)
    outcomes = workers.map(work, [(workers.path(folder), workers.path(path)) for folder, path in paths.items()])
    report_scenes(folders, outcomes if here else counted(outcomes, len(folders)), facts, as_json, single)


def _alone(settings: "Triangulation", job: tuple[Path, Path]) -> "tuple[Report, bool]":
    from mocap.formats.poses2d.read_ahead import reading_ahead
    from mocap.formats.scene.scene_folder import list_poses2d

    folder, output = job
    with (
        reading_ahead([] if settings.cameras else list_poses2d(folder)) as read,
        progress(f"Triangulating {folder}") as show,
    ):
        return settings.run(folder, output, show, read), False


def _among_many(settings: "Triangulation", force: bool, here: bool, job: tuple[Path, Path]) -> "tuple[Report, bool]":
    with progress(f"Triangulating {job[0]}") if here else nullcontext(unreported) as show:
        return settings.update(*job, force, show)


def _outputs(scenes: list[Path], output: Path | None) -> list[Path]:
    from mocap.formats.scene.scene_folder import RESULT_NAME

    if output is None:
        return [folder / RESULT_NAME for folder in scenes]
    pattern = output / "{scene}.h5" if output.is_dir() or not output.suffix else output
    paths = [Path(str(pattern).replace("{scene}", folder.resolve().name)) for folder in scenes]
    if len(set(paths)) < len(paths):
        raise InputError(
            f"{output}: several scenes would be written to one file. Give a folder or a path with {{scene}} in it, "
            "for scenes of different names."
        )
    return paths
