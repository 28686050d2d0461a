"""radar-pose train, ablate and models"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mocap.cli import training as shared
from mocap.cli.options import JsonOption
from mocap.cli.terminal import number, print_json, print_table, progress
from mocap.util.extras import need
from radar_pose.networks.ablations import Ablation
from radar_pose.networks.recipes import DEFAULT_MODEL, RECIPES, Recipe, recipe_for

if TYPE_CHECKING:
    from mocap.learn.hardware import Hardware
    from radar_pose.dataset.file import Dataset
    from radar_pose.training.run import Run
    from radar_pose.training.train import Training

_DEMO_MINUTES = 3.0  # For the slower networks on the simulated set; chosen.

SourceArgument = Annotated[
    Path | None,
    typer.Argument(help="An environment, a training set or MARS. Default: this folder's, or a simulated set."),
]
EpochsOption = Annotated[float | None, typer.Option(min=0.001, help="Train for so many passes over the frames.")]


def _dataset(source: Path | None, cache: Path) -> tuple["Dataset", bool]:
    """And whether it is only the demonstration's."""
    need("safetensors.torch", "train")
    from radar_pose.training.sources import dataset_at, holds_data

    source = source or (Path() if holds_data(Path()) else None)
    if not source:
        shared.say("There is no dataset here, so this trains on a simulated one, which says nothing about real radars.")
    with progress("Building the training set") as show:
        return dataset_at(source, cache, show), not source


def _trained(training: "Training", hardware: "Hardware") -> "Run":
    if training.finished:
        shared.say(f"{training.folder} is already trained.")
        return training.run(hardware)
    need("lightning.pytorch", "train")
    settings = training.settings
    shared.announce(settings.design.recipe.model, training.folder, settings.plan, hardware)
    shared.say(f"{'Simulated frames' if settings.simulated else 'Frames'}: {shared.frame_counts(training.takes)}")
    with progress("Training") as show:
        return training.run(hardware, shared.report, show)


def _millions(count: float | None) -> str:
    return f"{count / 1e6:.2f}" if count else "-"


def train(
    source: SourceArgument = None,
    model: Annotated[str, typer.Option(help="`radar-pose models` lists them.")] = DEFAULT_MODEL,
    test: shared.TestOption = None,
    validate: shared.ValidateOption = None,
    output: shared.RunFolderOption = None,
    minutes: shared.MinutesOption = None,
    steps: shared.StepsOption = None,
    epochs: EpochsOption = None,
    causal: Annotated[bool, typer.Option("--causal", help="limbnet looks at no later frame.")] = False,
    clip: Annotated[int | None, typer.Option(help="The frames that a clip spans.")] = None,
    step: Annotated[int | None, typer.Option(help="Take every so many frames of a clip.")] = None,
    activation: Annotated[str | None, typer.Option(help="relu, rrelu, prelu, gelu or elu.")] = None,
    batch: Annotated[int | None, typer.Option(help="Clips in a batch, over all processes.")] = None,
    seed: shared.SeedOption = 0,
    device: shared.DeviceOption = "auto",
    devices: shared.DevicesOption = None,
    plain: Annotated[bool, typer.Option("--plain", help="Eager float32, without what makes it faster.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Train a pose network. The same command again resumes one that was stopped."""
    changes = {"steps": steps, "epochs": epochs, "causal": causal or None, "clip": clip, "step": step}
    changes |= {"activation": activation and activation.lower(), "batch": batch}  # type: ignore[dict-item]
    recipe_for(model).changed(**changes)  # Mistakes show before the long imports.
    dataset, demonstration = _dataset(source, output.parent if output else Path("runs"))
    from mocap.learn.hardware import Hardware
    from radar_pose.training.train import Training

    hardware = Hardware.chosen(device, devices, plain)
    recipe = recipe_for(model, bool(dataset.views)).changed(**changes)
    if demonstration and recipe.model != DEFAULT_MODEL and (minutes, steps, epochs) == (None, None, None):
        minutes = _DEMO_MINUTES
    training = Training.planned(dataset, recipe, output, shared.listed(test), shared.listed(validate), minutes, seed)
    run = _trained(training, hardware)
    figures = run.figures()
    if as_json:
        print_json(figures)
        return
    published = f" (published: {_millions(recipe.published_parameters)})" if recipe.published_parameters else ""
    frames = "simulated validation frames" if figures["simulated"] else "validation frames"
    size = f"{_millions(figures['parameters'])} M parameters{published}"
    print(f"{recipe.model}, {size}: {figures['validation_mpjpe_mm']:.1f} mm on the {frames}")
    print(f"Wrote {run.folder}, with its curves in curves.png\nNext: radar-pose eval {run.folder}")


def ablate(
    source: SourceArgument = None,
    over: Annotated[
        list[Ablation] | None,
        typer.Option(case_sensitive=False, help="May be repeated. Default: all but limbnet's design."),
    ] = None,
    test: shared.TestOption = None,
    validate: shared.ValidateOption = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the runs.")] = Path("runs/ablation"),
    minutes: shared.MinutesOption = None,
    steps: shared.StepsOption = None,
    epochs: EpochsOption = None,
    seed: shared.SeedOption = 0,
    device: shared.DeviceOption = "auto",
    devices: shared.DevicesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train and compare models, clip lengths, steps and activations, as the thesis does. It resumes too."""
    dataset, _ = _dataset(source, output.parent)
    from mocap.learn.hardware import Hardware
    from radar_pose.training.ablate import ablate
    from radar_pose.training.train import Training

    hardware = Hardware.chosen(device, devices)
    held_out = (shared.listed(test), shared.listed(validate))

    def train_variant(recipe: Recipe, folder: Path) -> "Run":
        shortened = recipe.changed(steps=steps, epochs=epochs)
        return _trained(Training.planned(dataset, shortened, folder, *held_out, minutes, seed), hardware)

    results = ablate(dataset, over or (), output, train_variant)
    if as_json:
        print_json(results)
        return
    first = next(figures for rows in results.values() for figures in rows.values())
    data = ", on simulated data" if first["simulated"] else ""
    print(f"Mean joint error in mm{data}. Choose by the validation column.")
    for title, rows in results.items():
        header = [title, "validation", first["split"], "mean pose", "parameters (M)", "published", "minutes"]
        print_table(header, (_row(name, figures) for name, figures in rows.items()))


def _row(name: str, figures: dict[str, Any]) -> list[str]:
    return [
        name if figures["in_3d"] else f"{name} (2D)",
        *(number(figures[key], ".1f") for key in ("validation_mpjpe_mm", "mpjpe_mm", "mean_pose_mpjpe_mm")),
        *(_millions(figures[key]) for key in ("parameters", "published_parameters")),
        f"{figures['training_s'] / 60:.1f}",
    ]


def models(as_json: JsonOption = False) -> None:
    """List the networks, with their presets, and their parameters beside the published counts."""
    need("torch", "train")
    from radar_pose.networks.build import usual_parameters

    counts = {name: usual_parameters(recipe) for name, recipe in RECIPES.items()}
    if as_json:
        print_json({name: vars(recipe) | {"parameters": counts[name]} for name, recipe in RECIPES.items()})
        return
    print("For the thesis's crossed pair and 14 keypoints, with maps of 112 ranges and 32 angles.")
    rows = (
        [name, r.reads, _millions(counts[name]), _millions(r.published_parameters), r.optimiser, r.loss, r.clip, r.step]
        for name, r in RECIPES.items()
    )
    print_table(["model", "reads", "parameters (M)", "published", "optimiser", "loss", "clip", "step"], rows)
