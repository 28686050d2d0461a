"""radar-pose eval, predict and export"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.kit import need
from mocap.kit.cli import JsonOption, number, print_json, print_remarks, print_table, progress
from mocap.kit.cli import training as shared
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
    from mocap.kit.files import check_picture_suffix
    from mocap.kit.provenance import recording_result
    from radar_pose.training.evaluate import evaluate
    from radar_pose.training.pictures import draw_evaluation

    check_picture_suffix(picture)
    found = evaluate(run, source, shared.listed(test), "validate" if validation else "test")
    figures, model = run.figures() | found.figures(), run.settings.design.recipe.model
    scenes = ", ".join(found.scenes[:6]) + ", ..." * (len(found.scenes) > 6)
    title = f"{model} on {figures['frames']:,} frames ({found.split}: {scenes})"
    with recording_result(picture):
        draw_evaluation(found, title, picture)
    if as_json:
        print_json(figures | {"picture": picture})
        return
    print(f"{title}{', simulated' * found.simulated}. Errors in cm{'' if found.in_3d else ', in x and z alone'}.")
    rows = (
        [
            joint,
            *(
                f"{each[middle]:.1f} +- {each[width]:4.1f}"
                for each in (own, figures["mean_pose_joints_cm"][joint])
                for middle, width in (("mean", "std"), ("median", "iqr"))
            ),
        ]
        for joint, own in figures["joints_cm"].items()
    )
    print_table(["keypoint", "mean +- std", "median +- IQR", "mean pose: mean", "median"], rows)
    axes = ", ".join(
        f"{axis} {number(each, '.2f')}" for axis, each in zip("xyz", figures["axis_error_cm"], strict=True)
    )
    print(
        f"\nMPJPE {figures['mpjpe_mm']:.1f} mm, mean pose {figures['mean_pose_mpjpe_mm']:.1f}. Per axis in cm: {axes}"
    )
    print_remarks(["The weights were chosen on these frames."] * (found.split == "validate"), [])
    print(f"Wrote {picture}")


def predict(
    folder: RunArgument,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A raw capture, a scene, or a training set.")],
    output: shared.PosesOption = None,
    config: ConfigOption = None,
    board: BoardOption = None,
    empty_room: Annotated[
        Path | None, typer.Option(help="A capture without people. Default: the environment's.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the poses that a network finds, for `mocap view` and `mocap export`."""
    run, warnings = _load(folder), list[str]()
    import mocap
    from mocap.kit.files import RESULT_NAME, refuse_overwrite
    from mocap.kit.provenance import Provenance, recording_result, require_replaceable
    from mocap.learn.runs import WEIGHTS
    from radar_pose.formats.folders import find_settings, scene_of
    from radar_pose.formats.mars import find_subjects
    from radar_pose.formats.radar_toml import radar_from_table
    from radar_pose.recording import open_recording
    from radar_pose.training.predict import predict, predict_dataset
    from radar_pose.training.sources import dataset_at

    if source.suffix.lower() in (".h5", ".hdf5") or find_subjects(source):
        output = output or folder / "radar_poses.h5"
        refuse_overwrite(output, inputs := [source])
        require_replaceable(output)
        poses = predict_dataset(run, dataset_at(source, folder.parent))
    else:
        output = output or (source / "radar_poses.h5" if source.is_dir() else source.with_suffix(".poses.h5"))
        trained = run.settings.sensing.radar
        unsaid = trained and not (config or board or find_settings(source))
        recording = open_recording(source, radar_from_table(trained or {}) if unsaid else config, board)
        refuse_overwrite(output, inputs := [*recording.sources, scene_of(source) / RESULT_NAME])
        require_replaceable(output)
        with progress("Predicting") as show:
            poses = predict(run, recording, open_recording(empty_room, recording.radar) if empty_room else None, show)
        warnings = [f"{source}: has no settings near it, so the run's were taken."] * bool(unsaid) + recording.warnings
    with recording_result(output, Provenance.of(output, [folder / WEIGHTS, *inputs])):
        mocap.save_poses(poses, output)
    if as_json:
        print_json({"frames": len(poses), **poses.provenance, "output": output, "warnings": warnings})
        return
    world = "cameras' world" if poses.provenance["world"] == "cameras" else "radar's frame"
    print(f"{len(poses):,} poses in the {world}{', from simulated data' * poses.provenance['simulated']}")
    print_remarks([], warnings)
    print(f"Wrote {output}\nNext: mocap view {output}")


def export(
    folder: RunArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: model.onnx in the run.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the network as ONNX, with its normalisation inside and its settings as metadata."""
    need("safetensors.torch", "train")
    from mocap.kit.files import refuse_overwrite, visible_entries
    from mocap.kit.provenance import recording_result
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
