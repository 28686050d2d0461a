"""radar-pose align"""

from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.options import JsonOption
from mocap.cli.terminal import print_json, print_remarks, print_table, progress
from radar_pose.cli.options import BoardOption, ConfigOption


def align(
    folder: Annotated[Path, typer.Argument(help="An environment, or one scene in which a person walks.")] = Path(),
    config: ConfigOption = None,
    board: BoardOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: the environment's radar.toml.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the radar's pose in the cameras' world, and its clock offset, from a person walking."""
    from mocap.util.files import keeping_old
    from radar_pose.formats.radar_toml import NAME
    from radar_pose.load.scenes import open_scenes
    from radar_pose.pipeline.align import align_scenes, store_alignment

    environment, scenes = open_scenes(folder, config, board)
    output = output or environment / NAME
    simulated = any(scene.simulated for scene in scenes)
    with progress("Aligning") as show:
        found = align_scenes(scenes, show)
    with keeping_old(output):
        store_alignment(found, scenes, output)
    figures = found.figures()
    if as_json:
        print_json(figures | {"simulated": simulated, "output": output})
        return
    sigma = found.deviations
    position = ", ".join(f"{each:.3f}" for each in figures["position_m"])
    angles = ", ".join(f"{name} {deg:.1f} within {sigma[name]:.1f}" for name, deg in figures["angles_deg"].items())
    print(
        f"{environment}: the {'simulated radar' if simulated else 'radar'}, with one standard deviation\n"
        f"Position  {position} m, within {sigma['sideways']:.1f} cm sideways, {sigma['forward']:.1f} forward and "
        f"{sigma['height']:.1f} in height\nDegrees   {angles}\nClocks    within {sigma['clock']:.1f} ms"
    )
    rows = (
        [scene, ", ".join(f"{each:.4f}" for each in offsets_s.values()), f"{found.explained[scene]:.0%}"]
        for scene, offsets_s in found.placement.offsets_s.items()
    )
    print_table(["scene", "add to the radar's clock (s)", "echoes explained"], rows)
    undetermined = [f"The {name} is undetermined. {why}" for name, why in found.undetermined.items()]
    print_remarks([], undetermined + found.warnings)
    print(f"Wrote {output}\nNext: radar-pose dataset {environment}")
