"""mocap check"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.calibrate import announced, toml_path
from mocap.cli.options import (
    CalibrationOption,
    CamerasOption,
    FpsOption,
    JsonOption,
    SkeletonOption,
    UnitOption,
    parse_names,
)
from mocap.cli.terminal import number, print_json, print_remarks, print_table, ticking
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
    from mocap.check.diagnosis import check_scene
    from mocap.formats.files import refuse_overwrite
    from mocap.formats.scene_folder import CORRECTIONS_NAME
    from mocap.scene import read_scene

    if output and not fix:
        raise InputError("--output says where --fix stores the repairs. Give both, or neither.")
    path = toml_path(output, folder / CORRECTIONS_NAME)
    with ticking(f"Checking {folder}") as tick:
        files = read_scene(folder, calibration, cameras=parse_names(cameras), skeleton=skeleton, fps=fps, unit=unit)
        refuse_overwrite(path, [each for each in files.scene.sources if each.name != CORRECTIONS_NAME])
        checkup = check_scene(files.scene, files.corrections, tick)
    if not as_json:
        print_checkup(checkup.scene.name, checkup)
    if written := fix and files.needs_storing(checkup):
        with announced(path, as_json):
            files.store(checkup, path)
    elif checkup.has_repairs and not as_json:
        print("Run it again with --fix to store these repairs with the scene. The inputs stay as they are.")
    if as_json:
        print_json(
            {
                "findings": findings_as_json(checkup),
                "scene": checkup.scene.name,
                "simulated": checkup.scene.simulated,
                "cameras": checkup.cameras,
                "notes": checkup.notes,
                "output": path if written else None,
            }
        )


def findings_as_json(checkup: "Diagnosis") -> list[dict[str, object]]:
    return [
        {key: value for key, value in asdict(each).items() if key != "details"} | each.details
        for each in checkup.findings
    ]


def print_checkup(name: str, checkup: "Diagnosis") -> None:
    faults = len(checkup.findings)
    print(f"{name}: {faults or 'no'} {'camera' if faults < 2 else 'cameras'} at fault")
    for each in checkup.findings:
        before, after = (number(value, ".1f") for value in (each.residual_before_px, each.residual_after_px))
        print(
            f"\n{each.camera}: {each.cause}\n  {each.message}\n  Residual {before} px"
            + f", and {after} px once repaired." * (after != "-")
        )
    print_table(
        ["camera", "residual px", "late by (frames)", "+-"],
        (
            [
                c.camera,
                number(c.residual_px, ".1f"),
                number(c.offset_frames, "+.2f"),
                number(c.offset_sigma_frames, ".2f"),
            ]
            for c in checkup.cameras
        ),
    )
    print_remarks(["The table has the repairs made."] * bool(faults) + checkup.notes, [])
