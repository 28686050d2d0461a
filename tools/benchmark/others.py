"""The commands and functions that have no peer, on a simulated input and on one ten times as large.

Each stands beside a baseline: plain code that does the least such a job can, with the standard library or NumPy.
"""

import csv
import json
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import mocap
import radar_pose
from mocap.formats.calibration_toml import save_lenses
from mocap.formats.targets_csv import write_targets
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import write_scene
from mocap.simulate.targets import simulate_targets
from radar_pose.formats.radar_toml import save_placement, save_radar
from radar_pose.placement import Placement
from radar_pose.simulate.environment import simulated_radar
from tools.benchmark import inputs, radar
from tools.benchmark.measure import Row, command, ratio, seconds

Case = tuple[Callable[[], object], str, Callable[[], object]]  # Ours, and a baseline with its name.


def _cases(folder: Path, size: int) -> dict[str, Case]:
    scene, truth = inputs.crowd(6, 3, 18 * size)
    write_scene(folder, scene, truth)
    poses, rig, cube = mocap.reconstruct(scene), ring_rig(6 * size), np.ones((40 * size, 20, 8, 256), "c8")
    paths = {suffix: folder / f"poses3d.{suffix}" for suffix in ("h5", "csv", "json")}
    for path in paths.values():
        mocap.save_poses(poses, path)
    rig_path, single = folder / "rig/calibration.toml", replace(simulated_radar(), crossed=None)
    mocap.save_rig(rig, rig_path)
    save_lenses({each.name: each.lens for each in rig}, folder / "rig/intrinsics.toml")
    write_targets(folder / "rig/targets.csv", simulate_targets(rig))
    save_radar(single, folder / "radar.toml")
    save_placement(
        Placement(np.eye(3), np.zeros(3), {f"walk{k}": {"azimuth": 0.1} for k in range(3 * size)}),
        folder / "radar.toml",
    )
    np.save(folder / "cube.npy", cube)
    points = np.random.default_rng(0).normal(size=(400 * size, 64, 5)).astype("f4")

    def parsed(path: Path) -> object:
        with path.open() as file:
            return json.load(file) if path.suffix == ".json" else list(csv.reader(file))

    def read_h5() -> object:
        with h5py.File(paths["h5"]) as file:
            return [each[()] for each in file.values()]

    def cli(*arguments: object, program: str = "mocap") -> Callable[[], object]:
        line = [sys.executable, "-m", program, *map(str, arguments)]
        return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)

    def toml(function: Callable[[Path], object], path: Path) -> Case:
        return partial(function, path), "tomllib", lambda: tomllib.loads(path.read_text())

    again = "reconstruct", partial(mocap.reconstruct, scene)
    triangulate = "mocap triangulate", cli("triangulate", folder, "-o", folder / "again.h5")
    start = "importing NumPy", partial(subprocess.run, [sys.executable, "-c", "import numpy"])
    rows = poses.points_m.reshape(-1, 3)
    text = "numpy.savetxt of the points", partial(np.savetxt, folder / "plain.txt", rows, "%.6f")
    detections = list((folder / "poses2d").iterdir())
    return {
        "load_scene": (partial(mocap.load_scene, folder), "json.load", lambda: list(map(parsed, detections))),
        "load_poses, HDF5": (partial(mocap.load_poses, paths["h5"]), "h5py", read_h5),
        "load_poses, CSV": (partial(mocap.load_poses, paths["csv"]), "csv.reader", partial(parsed, paths["csv"])),
        "load_poses, JSON": (partial(mocap.load_poses, paths["json"]), "json.load", partial(parsed, paths["json"])),
        **{f"save_poses, {kind}": (partial(mocap.save_poses, poses, path), *text) for kind, path in paths.items()},
        "export_poses, TRC": (partial(mocap.export_poses, poses, folder / "export", "trc"), *text),
        "score_poses": (partial(mocap.score_poses, poses, truth), *again),
        "load_rig": toml(mocap.load_rig, rig_path),
        "save_rig": toml(partial(mocap.save_rig, rig), rig_path),
        "load_skeleton": toml(mocap.load_skeleton, Path(mocap.__file__).parent / "skeletons/body25.toml"),
        "load_radar": toml(radar_pose.load_radar, folder / "radar.toml"),
        "load_placement": toml(radar_pose.load_placement, folder / "radar.toml"),
        "open_recording, all frames": (
            lambda: sum(1 for _ in radar_pose.open_recording(folder / "cube.npy")),
            "numpy.load",
            partial(np.load, folder / "cube.npy"),
        ),
        "point_matrices": (partial(radar_pose.point_matrices, points), "numpy.sort", partial(np.sort, points, 1)),
        "simulate_targets": (
            partial(radar_pose.simulate_targets, single, np.abs(rows[: 30 * size]) + 1),
            "an exponential for each sample",
            lambda: [np.exp(cube[0]) for _ in range(30 * size)],
        ),
        "mocap eval": (cli("eval", folder, folder / "truth.csv"), *triangulate),
        "mocap eval-left-out": (cli("eval-left-out", folder, "--method", "refined"), *triangulate),
        "mocap run": (cli("run", folder, "--force"), *triangulate),
        "mocap view, a picture": (cli("view", folder, "-o", folder / "view.png"), *triangulate),
        "mocap calibrate --targets": (cli("calibrate", "--targets", folder / "rig/targets.csv"), *start),
        "mocap convert": (cli("convert", rig_path, "--to", "caliscope", "-o", folder / "converted.toml"), *start),
        "mocap board": (
            cli("board", f"charuco:{4 + size}x{6 + size}:16mm:12mm:4x4_1000", "-o", folder / "b.pdf"),
            *start,
        ),
    }


def others(data: Path, scratch: Path) -> Iterator[Row]:
    small, large = (_cases(scratch / f"others{size}", size) for size in (1, 10))
    for name in small:
        repeats = 1 if name.startswith("mocap ") else 3
        (ours_s, theirs_s), (large_s, large_theirs_s) = (
            (seconds(each[name][0], repeats), seconds(each[name][2], repeats)) for each in (small, large)
        )
        ratios = f"{ratio(theirs_s / ours_s)}, {ratio(large_theirs_s / large_s)}"
        yield name, f"{1e3 * ours_s:,.1f} and {1e3 * large_s:,.1f} ms", small[name][1], ratios
    haggling = data / "panoptic/haggling_simulated"
    for name, (taken_s, megabytes) in {
        "mocap demo": command("demo", "-o", scratch / "demo", repeats=1),
        "mocap eval-panoptic, 61 s": command("eval-panoptic", haggling, "--cams", 6, repeats=1),
        "radar-pose models": radar.command("models", repeats=1),
    }.items():
        yield name, f"{taken_s:.1f} s, {megabytes:.0f} MB", "", ""
