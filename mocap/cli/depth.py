"""mocap depth train, eval and predict"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mocap.cli import training as shared
from mocap.cli.options import IntrinsicsOption, JsonOption, parse_length
from mocap.cli.terminal import number, print_json, print_table, progress
from mocap.depth.recipes import Crop, Preset
from mocap.errors import InputError
from mocap.util.extras import need
from mocap.util.progress import Progress

if TYPE_CHECKING:
    from mocap.depth.formats.images import Hints
    from mocap.depth.run import Run
    from mocap.learn.runs import Validation

app = typer.Typer(help="3D poses from one depth camera.", no_args_is_help=True, rich_markup_mode=None)

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `mocap depth train` wrote.")]
DepthUnitOption = Annotated[
    str | None, typer.Option(help="What one count stands for, as 0.25mm. Default: 1mm, and 1m for fractions.")
]
CameraOption = Annotated[str | None, typer.Option(help="The camera's name in the calibration. Default: its folder's.")]
FocalOption = Annotated[float | None, typer.Option(min=10, max=1e5, help="In pixels, for images without intrinsics.")]


def _hints(unit: str | None, intrinsics: Path | None, camera: str | None, focal_px: float | None) -> "Hints":
    from mocap.depth.formats.images import Hints

    unit_m = parse_length(f"1{unit}" if unit.strip().isalpha() else unit) if unit else None
    if unit_m == 0:
        raise InputError("--depth-unit must be above 0.")
    return Hints(unit_m, intrinsics, camera, focal_px)


def _report(stage: str, validation: "Validation") -> None:
    shared.report(validation, "points of AP" if stage == "person" else "mm")


def _load(folder: Path, device: str) -> "Run":
    need("safetensors.torch", "train")
    from mocap.depth.run import load_run

    return load_run(folder, device)


@app.command()
def train(
    source: Annotated[Path, typer.Argument(metavar="DATASET", help="ITOP, UTD-MHAD, or scenes with depth and poses.")],
    test: shared.TestOption = None,
    validate: shared.ValidateOption = None,
    output: shared.RunFolderOption = None,
    preset: Annotated[Preset, typer.Option(case_sensitive=False, help="paper needs a GPU.")] = Preset.SMALL,
    crop: Annotated[Crop, typer.Option(case_sensitive=False, help="What the joint stage sees.")] = Crop.PADDED,
    pretrained: Annotated[
        str | None, typer.Option(help="Three channels, from a Darknet file or a hub model: microsoft/resnet-18.")
    ] = None,
    backbone: Annotated[str | None, typer.Option(help="One channel, from scratch, on a hub model's backbone.")] = None,
    repair: Annotated[bool, typer.Option(help="Move labels that lie beside the silhouette onto it.")] = True,
    minutes: shared.MinutesOption = None,
    steps: shared.StepsOption = None,
    seed: shared.SeedOption = 0,
    device: shared.DeviceOption = "auto",
    devices: shared.DevicesOption = None,
    depth_unit: DepthUnitOption = None,
    intrinsics: IntrinsicsOption = None,
    camera: CameraOption = None,
    focal: FocalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train the person detector and the joint detector. The same command again resumes one that was stopped."""
    hints = _hints(depth_unit, intrinsics, camera, focal)
    need("lightning.pytorch", "train")
    from mocap.depth.training.train import Training, recipe_for
    from mocap.learn.hardware import Hardware

    recipe = recipe_for(preset, crop, pretrained, backbone).with_length(steps, minutes, seed)
    hardware = Hardware.chosen(device, devices)
    held_out = (shared.listed(test), shared.listed(validate))
    training = Training.planned(source, hints, recipe, pretrained, repair, *held_out, output)
    frames = f"Frames: {shared.frame_counts(training.takes)}"
    shared.say(frames if training.unfinished else f"{training.folder} is already trained.")

    def phase(name: str) -> AbstractContextManager[Progress]:
        if name == "reading":
            return progress("Reading the frames")
        shared.announce(f"the {name} stage", training.folder / name, getattr(recipe, name).plan, hardware)
        return progress("Training")

    figures = training.run(hardware, phase, _report).figures()
    if as_json:
        print_json(figures)
        return
    millions = " + ".join(f"{count / 1e6:.2f}" for count in figures["parameters"].values())
    print(
        f"{preset}, {millions} M parameters. On the validation frames, people's AP is {figures['validation_ap']:.3f} "
        f"and joints are {figures['validation_mpjpe_mm']:.1f} mm off.\n"
        f"Wrote {training.folder}, with each stage's curves.png\nNext: mocap depth eval {training.folder}"
    )


@app.command("eval")
def evaluate(
    folder: RunArgument,
    source: Annotated[Path | None, typer.Argument(help="Another set. Default: the run's own.")] = None,
    test: shared.OnlyOption = None,
    clutter: Annotated[bool, typer.Option("--clutter", help="Composite the people into synthetic rooms.")] = False,
    output: shared.PictureOption = None,
    device: shared.DeviceOption = "auto",
    depth_unit: DepthUnitOption = None,
    intrinsics: IntrinsicsOption = None,
    camera: CameraOption = None,
    focal: FocalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the depth paper's figures on the held-out frames, beside the mean pose's, and draw them."""
    run = _load(folder, device)
    picture = output or folder / "eval.png"
    said = (depth_unit, intrinsics, camera, focal)
    from mocap.depth.training.evaluate import evaluate
    from mocap.depth.training.pictures import draw_evaluation
    from mocap.util.files import check_picture_suffix
    from mocap.util.provenance import recording_result

    check_picture_suffix(picture)
    with progress("Evaluating") as show:
        found = evaluate(run, source, shared.listed(test), clutter, _hints(*said) if any(said) else None, show)
    figures = run.figures() | found.figures()
    rooms = ", in simulated rooms" if clutter else ""
    title = f"{figures['preset']} on {found.frames:,} frames of {shared.first_few(found.names)}{rooms}"
    with recording_result(picture):
        draw_evaluation(found, title, picture)
    if as_json:
        print_json(figures | {"picture": picture})
        return
    print(title)
    _print_figures(figures)
    print(f"\nWrote {picture}")


def _print_figures(figures: dict[str, Any]) -> None:
    def percent(share: float) -> str:
        return number(100 * share, ".1f")

    def row(name: str, own: dict[str, float]) -> list[str]:
        cells = [name, number(own["mpjpe_mm"], ".1f")]
        for cm in ("5cm", "10cm"):
            cells += [percent(own[f"precision_{cm}"]), percent(own[f"within_{cm}"])]
            cells.append(number(own[f"distance_{cm}_mm"], ".1f"))
        return cells

    boxes = {"AP": "ap", "AR": "ar", "P 0.5": "precision_50", "R 0.5": "recall_50"}
    boxes |= {"P 0.75": "precision_75", "R 0.75": "recall_75"}
    print_table(["boxes (%)", *boxes], [["people", *(percent(figures[key]) for key in boxes.values())]])
    rows = figures["joints"] | {"all": figures, "at a fixed depth behind the surface": figures["on_surface"]}
    rows |= {} if figures["simulated"] else {"mean pose on the silhouette": figures["mean_pose"]}
    header = ["joints in 3D (mm, %)", "distance", "P 5 cm", "R 5 cm", "distance", "P 10 cm", "R 10 cm", "distance"]
    print_table(header, (row(*each) for each in rows.items()))
    hidden = figures["hidden"]
    print(
        f"\n{percent(figures['within_10cm'])} % of joints lie within 10 cm. Of the {hidden['joints']:,} hidden ones "
        f"{percent(hidden['within_10cm'])} % do, and at a fixed depth {percent(hidden['on_surface_within_10cm'])} %. "
        f"False people: {figures['false_people']}."
    )


@app.command()
def predict(
    folder: RunArgument,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A folder of frames, a scene, or one file.")],
    output: shared.PosesOption = None,
    picture: Annotated[Path | None, typer.Option(help="Also draw some frames with the people found in them.")] = None,
    device: shared.DeviceOption = "auto",
    depth_unit: DepthUnitOption = None,
    intrinsics: IntrinsicsOption = None,
    camera: CameraOption = None,
    focal: FocalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write everybody's poses, for `mocap view`, `mocap export` and radar labels."""
    hints = _hints(depth_unit, intrinsics, camera, focal)
    run = _load(folder, device)
    from mocap.depth.prediction import write_prediction

    with progress("Predicting") as show:
        poses, output = write_prediction(run, source, hints, output, picture, show)
    frames = poses.provenance["depth_frames"]
    found = len(set(poses.frame))
    world = poses.provenance["world"]
    if as_json:
        counts = {"frames": frames, "frames_with_people": found, "people": len(poses.people), "poses": len(poses)}
        print_json({**counts, **poses.provenance, "output": output})
        return
    place = "the cameras' world" if world == "cameras" else "the camera's frame, with y ahead and z up"
    print(f"People: {len(poses.people)}, in {found:,} of {frames:,} frames, in {place}")
    print(f"Wrote {output}{f' and {picture}' if picture else ''}\nNext: mocap view {output}")
