"""radar-pose eval, predict and export"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli import training as shared
from mocap.cli.options import JsonOption
from mocap.cli.terminal import number, print_json, print_remarks, print_table, progress
from mocap.util.extras import need
from radar_pose.cli.options import BoardOption, ConfigOption

if TYPE_CHECKING:
    from radar_pose.training.run import Run

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `radar-pose train` wrote.")]


def _load(folder: Path) -> "Run":
    need("safetensors.torch", "train")
    from mocap.learn.hardware import Hardware, channels_last
    from radar_pose.training.run import load_run

    run = load_run(folder)
    kind = Hardware.chosen().kind
    channels_last(run.network.to(kind), kind)
    return run


def evaluate(
    folder: RunArgument,
    source: Annotated[Path | None, typer.Argument(help="Another environment or set. Default: the run's own.")] = None,
    test: shared.OnlyOption = None,
    validation: Annotated[bool, typer.Option("--validation", help="On the validation split.")] = False,
    output: shared.PictureOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print each keypoint's error on the held-out frames, beside the mean pose's, and draw it."""
    run, picture = _load(folder), output or folder / "eval.png"
    from mocap.util.files import check_picture_suffix
    from mocap.util.provenance import recording_result
    from radar_pose.training.evaluate import evaluate
    from radar_pose.training.pictures import draw_evaluation

    check_picture_suffix(picture)
    found = evaluate(run, source, shared.listed(test), "validate" if validation else "test")
    figures, model = run.figures() | found.figures(), run.settings.design.recipe.model
    title = f"{model} on {figures['frames']:,} frames ({found.split}: {shared.first_few(found.scenes)})"
    with recording_result(picture):
        draw_evaluation(found, title, picture)
    if as_json:
        print_json(figures | {"picture": picture})
        return
    title += ", simulated" if found.simulated else ""
    print(f"{title}. Errors in cm{'' if found.in_3d else ', in x and z alone'}.")
    rows = (
        [joint, *_statistics(own), *_statistics(figures["mean_pose_joints_cm"][joint])]
        for joint, own in figures["joints_cm"].items()
    )
    print_table(["keypoint", "mean +- std", "median +- IQR", "mean pose: mean", "median"], rows)
    x, y, z = (number(each, ".2f") for each in figures["axis_error_cm"])
    means = f"MPJPE {figures['mpjpe_mm']:.1f} mm, mean pose {figures['mean_pose_mpjpe_mm']:.1f}"
    print(f"\n{means}. Per axis in cm: x {x}, y {y}, z {z}")
    print_remarks(["The weights were chosen on these frames."] if found.split == "validate" else [], [])
    print(f"Wrote {picture}")


def _statistics(errors: dict[str, float]) -> tuple[str, str]:
    return f"{errors['mean']:.1f} +- {errors['std']:4.1f}", f"{errors['median']:.1f} +- {errors['iqr']:4.1f}"


def predict(
    folder: RunArgument,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A raw capture, a scene, or a training set.")],
    output: shared.PosesOption = None,
    config: ConfigOption = None,
    board: BoardOption = None,
    empty_room: Annotated[Path | None, typer.Option(help="An empty capture. Default: the environment's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the poses that a network finds, for `mocap view` and `mocap export`."""
    run = _load(folder)
    from radar_pose.training.predict import write_prediction

    with progress("Predicting") as show:
        poses, output, warnings = write_prediction(run, source, output, config, board, empty_room, show)
    if as_json:
        print_json({"frames": len(poses), **poses.provenance, "output": output, "warnings": warnings})
        return
    world = "cameras' world" if poses.provenance["world"] == "cameras" else "radar's frame"
    print(f"{len(poses):,} poses in the {world}{', from simulated data' if poses.provenance['simulated'] else ''}")
    print_remarks([], warnings)
    print(f"Wrote {output}\nNext: mocap view {output}")


def export(
    folder: RunArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: model.onnx in the run.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the network as ONNX, with its normalisation inside and its settings as metadata."""
    need("safetensors.torch", "train")
    from mocap.util.files import refuse_overwrite, visible_entries
    from mocap.util.provenance import recording_result
    from radar_pose.training.export import export_run
    from radar_pose.training.run import load_run

    run, output = load_run(folder), output or folder / "model.onnx"
    refuse_overwrite(output, [each for each in visible_entries(folder) if each.suffix != ".onnx"])
    with recording_result(output):
        shape = export_run(run, output)
    if as_json:
        print_json({"output": output, "input_shape": shape, "arrays": run.network.arrays})
        return
    print(f"Wrote {output}. It takes clips ({', '.join(map(str, shape))}) of {' and '.join(run.network.arrays)}.")
