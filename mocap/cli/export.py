"""mocap export"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.options import FormatsOption, FramesOption, JsonOption, parse_formats, parse_frames
from mocap.cli.terminal import print_json, print_remarks, progress
from mocap.model.choices import Format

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
    fill: Annotated[bool, typer.Option("--fill", help="Fill gaps of up to 1 s in TRC and C3D.")] = False,
    fps: Annotated[
        float | None, typer.Option(min=1e-3, max=1e4, help="Resample TRC, C3D and BVH to this rate.")
    ] = None,
    up: Annotated[str | None, typer.Option(help="Take this axis as up, as z or -y, and level nothing.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write 3D poses for OpenSim, Blender and other programs."""
    from mocap.export.folder import ExportOptions, FolderExport
    from mocap.formats.scene.scene_folder import EXPORT_FOLDER, RESULT_NAME
    from mocap.formats.scene.scene_inputs import require_current_poses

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
        start = f", from {each.start_s:.3f} s" if each.start_s else ""
        print(f"Wrote {each.path}{start}{_not_measured(each)}")
    for note in dict.fromkeys(note for each in written for note in each.notes):
        print(f"Note: {note}")


def _not_measured(file: "Exported") -> str:
    shares = {
        "inferred": file.inferred_share,
        f"filled (gaps up to {file.longest_filled_s:.2f} s)": file.filled_share,
        "missing (their bones are held still)" if file.format is Format.BVH else "missing": file.missing_share,
        "resampled": file.resampled_share,
    }
    stated = [f"{_percent(share)} {what}" for what, share in shares.items() if share]
    return f"; of its joints, {', '.join(stated)}" if stated else ""


def _percent(share: float) -> str:
    return f"{100 * share:.1f} %" if share >= 0.001 else "under 0.1 %"
