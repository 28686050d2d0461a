"""mocap check"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.calibrate import toml_path
from mocap.cli.options import (
    CalibrationOption,
    CamerasOption,
    FpsOption,
    JsonOption,
    SkeletonOption,
    UnitOption,
    parse_names,
)
from mocap.cli.terminal import number, print_json, print_remarks, print_table, print_written, ticking
from mocap.errors import InputError

if TYPE_CHECKING:
    from mocap.check.findings import Diagnosis


def check(
    folder: Annotated[Path, typer.Argument(metavar="SCENE", help="A folder that holds poses2d/.")],
    fix: Annotated[bool, typer.Option("--fix", help="Store the repairs in the scene, as corrections.toml.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="With --fix: another file, or a folder.")
    ] = None,
    calibration: CalibrationOption = None,
    unit: UnitOption = None,
    cameras: CamerasOption = None,
    skeleton: SkeletonOption = None,
    fps: FpsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find cameras that are out of sync, moved, swapped, resized or turned, from the people in view."""
    from mocap.formats.scene.scene_folder import CORRECTIONS_NAME
    from mocap.load.folder import read_scene
    from mocap.pipeline.repair_environment import SharedPoseReport, place_cameras
    from mocap.pipeline.repair_scene import Fixing
    from mocap.util.files import refuse_overwrite

    if output and not fix:
        raise InputError("--output says where --fix stores the repairs. Give both, or neither.")
    path = toml_path(output, folder / CORRECTIONS_NAME)
    read = partial(
        read_scene, calibration=calibration, cameras=parse_names(cameras), skeleton=skeleton, fps=fps, unit=unit
    )
    with ticking(f"Checking {folder}") as tick:
        files, placed = read(folder), SharedPoseReport()
        scene, environment = files.scene, files.repairs.environment
        refuse_overwrite(path, [each for each in scene.sources if each != folder / CORRECTIONS_NAME])
        fixing = Fixing.of(files, tick, asked=True)
        if fix and not output and environment and (evidence := fixing.evidence()):
            placed = place_cameras(environment, read, {scene.name: evidence}, tick)
            fixing = Fixing.of(read(folder), tick, asked=True) if placed.written else fixing
    found = placed.merged_with(scene.name, fixing.diagnosis())
    written = [each for each in (fixing.store(path) if fix else [], placed.written) if each]
    if as_json:
        print_json(
            {
                "findings": findings_as_json(found),
                "misfit": found.misfit,
                "warnings": found.warnings,
                "scene": scene.name,
                "simulated": scene.simulated,
                "cameras": found.cameras,
                "notes": found.notes,
                "output": written[0][0] if written else None,
                "environment_output": placed.written[0] if placed.written else None,
            }
        )
        return
    print_checkup(scene.name, found)
    for file, *backups in written:
        print_written([file], backups)
    if found.misfit:
        print(f"Warning: {found.misfit}")
    elif found.has_repairs and not fix:
        print("Run it again with --fix to store these repairs with the scene. The inputs stay as they are.")


def findings_as_json(checkup: "Diagnosis") -> list[dict[str, object]]:
    return [
        {key: value for key, value in asdict(each).items() if key != "details"} | each.details
        for each in checkup.findings
    ]


def print_checkup(name: str, checkup: "Diagnosis") -> None:
    faults = len({each.camera for each in checkup.findings})
    verdict = f"{faults or 'no'} {'camera' if faults < 2 else 'cameras'} at fault"
    print(f"{name}: {'the calibration does not fit these files' if checkup.misfit else verdict}")
    for each in checkup.findings:
        before, after = (number(value, ".1f") for value in (each.residual_before_px, each.residual_after_px))
        told = f"\n  {each.message}" if each.repaired else " (suspected, not repaired: see the warning below)"
        once_repaired = "" if after == "-" else f", and {after} px {'once' if each.repaired else 'if'} repaired"
        print(f"\n{each.camera}: {each.cause}{told}\n  Residual {before} px{once_repaired}.")
    rows = (
        [c.camera, number(c.residual_px, ".1f"), number(c.offset_frames, "+.2f"), number(c.offset_sigma_frames, ".2f")]
        for c in checkup.cameras
    )
    print_table(["camera", "residual px", "late by (frames)", "+-"], rows)
    notes = ["The table has the proven repairs made."] if faults else []
    print_remarks(notes + checkup.notes, checkup.warnings)
