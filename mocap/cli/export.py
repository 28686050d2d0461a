"""mocap export"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.options import FormatsOption, FramesOption, JsonOption, parse_formats, parse_frames
from mocap.cli.terminal import print_json, print_remarks, progress

if TYPE_CHECKING:
    from mocap.export.files import Exported
    from mocap.export.folder import ExportReport


def export(
    source: Annotated[Path, typer.Argument(metavar="POSES", help="A .h5, .csv or .json, or a scene with poses3d.h5.")],
    formats: FormatsOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. Default: export/ beside the poses.")
    ] = None,
    person: Annotated[list[int] | None, typer.Option(help="Only this person; may be repeated.")] = None,
    frames: FramesOption = None,
    fill: Annotated[bool, typer.Option("--fill", help="Draw straight lines through the gaps in TRC and C3D.")] = False,
    fps: Annotated[
        float | None, typer.Option(min=1e-3, max=1e4, help="Resample TRC, C3D and BVH to this rate.")
    ] = None,
    up: Annotated[
        str | None, typer.Option(help="The world's upward axis, as z or -y. Default: as people stand.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write 3D poses for OpenSim, Blender and other programs."""
    from mocap.export.folder import ExportOptions, FolderExport
    from mocap.formats.scene_folder import EXPORT_FOLDER, RESULT_NAME
    from mocap.formats.scene_inputs import require_current_poses

    source = source / RESULT_NAME if source.is_dir() else source
    options = ExportOptions(person or None, parse_frames(frames) if frames else None, fill, fps, up)
    job = FolderExport(source, output or source.parent / EXPORT_FOLDER, parse_formats(formats), options)
    warnings = require_current_poses(source)
    with progress(f"Exporting {source}"):
        report = job.run()
    report.warnings[:0] = warnings
    if as_json:
        print_json(report)
    else:
        print_export_report(report)


def print_export_report(report: "ExportReport") -> None:
    print_exported(report.files)
    for path in report.removed:
        print(f"Removed {path}, which was out of date")
    if report.warnings:
        print_remarks([], report.warnings)


def print_exported(written: list["Exported"]) -> None:
    for each in written:
        print(f"Wrote {each.path}" + (f", from {each.start_s:.3f} s" if each.start_s else ""))
