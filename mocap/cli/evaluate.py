"""mocap eval, and mocap eval-left-out"""

from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.options import CalibrationOption, JsonOption, UnitOption
from mocap.cli.reports import print_joint_errors, print_lag, print_score
from mocap.cli.terminal import number, print_json, print_table, progress
from mocap.errors import located
from mocap.model.choices import Method


def evaluate(
    poses: Annotated[Path, typer.Argument(help="A result: .h5, .csv, .json, or a scene with poses3d.h5.")],
    truth: Annotated[Path, typer.Argument(help="The same formats, or Panoptic's truth as a folder or a tar.")],
    as_json: JsonOption = False,
) -> None:
    """Score 3D poses against truth: MPJPE, PCP, recall, identity switches."""
    from mocap.evaluate.metrics import best_lag, error_by_lag, score_poses
    from mocap.formats.poses3d.files import load_current_poses, load_truth

    found, true = load_current_poses(poses), load_truth(truth)
    with located(truth):
        score, lags_mm = score_poses(found, true), error_by_lag(found, true)
    simulated = bool(found.provenance.get("simulated"))
    if as_json:
        print_json(
            score.figures() | {"lag_frames": best_lag(lags_mm), "mpjpe_mm_by_lag": lags_mm, "simulated": simulated}
        )
        return
    print(f"{poses} against {truth}{', from simulated detections' if simulated else ''}")
    print_joint_errors(score)
    print_score(score)
    print_lag(lags_mm)
    if not score.recall:
        print(
            "\nWarning: nobody is within 0.5 m of the truth. Check that both have one world, unit and frame numbering."
        )


def left_out(
    scene: Annotated[Path, typer.Argument(help="A scene of three cameras or more.")],
    method: Annotated[list[Method] | None, typer.Option(help="May be repeated. Default: all.")] = None,
    calibration: CalibrationOption = None,
    unit: UnitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score without truth: how well the other cameras predict each camera's keypoints."""
    from mocap.evaluate.left_out import leave_one_camera_out
    from mocap.load.folder import load_scene

    with progress(f"Leaving out each camera of {scene}"):
        results = leave_one_camera_out(
            load_scene(scene, calibration, unit=unit), [each.value for each in method or Method]
        )
    if as_json:
        print_json(results)
        return
    print(f"{scene}: each camera left out in turn")
    rows = ([name, number(each.miss_px, ".2f"), f"{each.coverage:.1%}"] for name, each in results.items())
    print_table(["method", "median miss (px)", "coverage"], rows)
