"""radar-pose simulate"""

from pathlib import Path
from typing import Annotated

import typer

from mocap.cli import training as shared
from mocap.cli.options import JsonOption
from mocap.cli.terminal import print_json, progress
from radar_pose.cli.options import BoardOption, ConfigOption
from radar_pose.model.choices import RawFormat


def simulate(
    poses: Annotated[list[Path] | None, typer.Argument(help="3D poses, a scene each. Default: built-in ones.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The environment's new folder.")] = Path("radar-lab"),
    scenes: Annotated[int, typer.Option(min=1, max=999, help="Of built-in motion.")] = 3,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="Of each scene of built-in motion.")] = 20,
    config: ConfigOption = None,
    board: BoardOption = None,
    raw_format: Annotated[
        RawFormat, typer.Option("--format", case_sensitive=False, help="Of the captures.")
    ] = RawFormat.BIN,
    seed: shared.SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated environment: raw radar captures, cameras' 2D poses, and the truth."""
    from radar_pose.simulate.environment import simulate_environment, simulated_radar
    from radar_pose.simulate.performances import built_in_performances, read_performances

    radar = simulated_radar(config, board)
    performances = read_performances(poses) if poses else built_in_performances(scenes, seconds, seed)
    with progress("Simulating") as show:
        simulate_environment(output, performances, radar, raw_format, seed, show)
    folders = [output / each.name for each in performances]
    if as_json:
        print_json({"simulated": True, "environment": output, "scenes": folders})
        return
    total_s = sum(each.poses.time_s[-1] for each in performances)
    print(f"Wrote {len(folders)} simulated scenes, {total_s:.0f} s in all, and an empty room to {output}")
    print(f"Next: mocap triangulate {' '.join(map(str, folders))}\nThen: radar-pose align {output}")
