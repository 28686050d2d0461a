"""mocap detect"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.options import (
    CamerasOption,
    CheckpointOption,
    FinderOption,
    JsonOption,
    ModelOption,
    model_choice,
    parse_names,
)
from mocap.cli.terminal import complain, print_json, print_table, progress
from mocap.model.choices import Layout

if TYPE_CHECKING:
    from mocap.detect.scene import VideoOutcome


def detect(
    folder: Annotated[Path, typer.Argument(metavar="SCENE", help="A folder that holds videos/<camera>.mp4.")],
    model: ModelOption = None,
    checkpoint: CheckpointOption = None,
    finder: FinderOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. Default: poses2d/ in the scene.")
    ] = None,
    cameras: CamerasOption = None,
    layout: Annotated[
        Layout, typer.Option("--format", case_sensitive=False, help="Pose2Sim reads openpose.")
    ] = Layout.MMPOSE,
    overlay: Annotated[bool, typer.Option("--overlay", help="Also write each video with its poses drawn on.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Detect again where there are poses already.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find everybody's 2D pose in each camera's video."""
    from mocap.detect.scene import detect_scene

    choice = model_choice(model, checkpoint, finder)
    with progress(f"Detecting in {folder}") as show:
        outcomes = detect_scene(
            folder, choice, output=output, cameras=parse_names(cameras), layout=layout, force=force, progress=show
        )
    overlays = {}
    for each in outcomes:
        if overlay and not each.error:
            from mocap.view.files import save_overlay

            poses2d = each.output.parent.resolve()
            overlays[each.camera] = poses2d.with_name(f"{poses2d.name}_overlays") / f"{each.camera}.mp4"
            with progress(f"Drawing on {each.video}"):
                save_overlay(each.video, each.output, overlays[each.camera])
    if as_json:
        print_json({"cameras": outcomes, "overlays": overlays})
    else:
        print_outcomes(folder, outcomes)
        for path in overlays.values():
            print(f"Wrote {path}")
    if errors := [each.error for each in outcomes if each.error]:
        for error in errors:
            complain(error)
        raise typer.Exit(1)


def print_outcomes(folder: Path, outcomes: list["VideoOutcome"]) -> None:
    print(f"{folder}: 2D poses in {outcomes[0].output.parent}")
    rows = []
    for each in outcomes:
        people = f"{each.detections / each.frames:.1f}" if each.frames and each.detections is not None else ""
        rows.append([each.camera, each.frames or "", people, each.status])
    print_table(["camera", "frames", "people a frame", ""], rows)
    if any(each.status == "kept" for each in outcomes):
        print("\nPoses that were kept are another program's, or were edited. --force replaces them.")
