"""Our readers beside the plain parser of the same file, on a simulated input and on one ten times as large."""

import csv
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py

import mocap
from mocap.simulate.scene import write_scene
from tools.benchmark import inputs
from tools.benchmark.measure import Row, command, cost, ratio, seconds

Case = tuple[Callable[[], object], str, Callable[[], object]]  # Ours, and a baseline with its name.


def _parsed(path: Path) -> object:
    if path.suffix == ".h5":
        with h5py.File(path) as tables:
            return [each[()] for each in tables.values()]
    with path.open() as file:
        return json.load(file) if path.suffix == ".json" else list(csv.reader(file))


def _cases(folder: Path, size: int) -> dict[str, Case]:
    scene, truth = inputs.crowd(6, 3, 18 * size)
    write_scene(folder, scene, truth)
    poses, detections = mocap.reconstruct(scene), list((folder / "poses2d").iterdir())
    cases: dict[str, Case] = {
        "load_scene": (partial(mocap.load_scene, folder), "json.load", lambda: list(map(_parsed, detections)))
    }
    for suffix, parser in {"h5": "h5py", "csv": "csv.reader", "json": "json.load"}.items():
        path = folder / f"poses3d.{suffix}"
        mocap.save_poses(poses, path)
        cases[f"load_poses, .{suffix}"] = partial(mocap.load_poses, path), parser, partial(_parsed, path)
    return cases


def others(data: Path, scratch: Path) -> Iterator[Row]:
    small, large = (_cases(scratch / f"others{size}", size) for size in (1, 10))
    for name in small:
        (ours_s, theirs_s), (large_s, large_theirs_s) = (
            (seconds(each[name][0], 3), seconds(each[name][2], 3)) for each in (small, large)
        )
        ratios = f"{ratio(theirs_s / ours_s)}, {ratio(large_theirs_s / large_s)}"
        yield name, f"{1e3 * ours_s:,.1f} and {1e3 * large_s:,.1f} ms", small[name][1], ratios
    haggling = data / "panoptic/haggling_simulated"
    for name, (taken_s, megabytes) in {
        "mocap demo": command("demo", "-o", scratch / "demo", repeats=1),
        "mocap eval-panoptic, 61 s": command("eval-panoptic", haggling, "--cams", 6, repeats=1),
    }.items():
        yield name, cost(taken_s, megabytes), "", ""
