"""What a recording says of its own rig: `mocap check`, and `mocap calibrate --people`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import mocap
from mocap.evaluate.alignment import similarity
from mocap.formats.poses3d.files import load_truth
from mocap.formats.scene.scene_folder import find_calibration
from mocap.simulate.faults import bumped, exchanged, pictured, renumbered
from mocap.simulate.scene import write_scene
from tools.benchmark import inputs
from tools.benchmark.measure import Row, command, cost, goal, ratio


def _length_s(scene: mocap.Scene) -> float:
    return len(scene) / scene.timeline.fps


def checks(data: Path, scratch: Path) -> Iterator[Row]:
    for name, scene in (
        ("shelf (real)", mocap.load_scene(data / "shelf")),
        ("pizza1 (real)", mocap.load_scene(data / "panoptic" / "160906_pizza1")),
        ("6 cameras, 3 people, 1 minute (simulated)", inputs.crowd(6, 3, 60)[0]),
    ):
        a, b, *_ = scene.rig.names
        middle = len(scene) // 2
        for fault, faulty, causes in (
            ("healthy", scene, []),
            ("3 frames late", renumbered(scene, b, 3), ["time_offset"]),
            (f"turned by 2 degrees in frame {middle}", bumped(scene, b, [1.2, 1.6, 0], middle), ["moved"]),
            ("two files swapped", exchanged(scene, a, b), ["swapped"] * 2),
            ("half size", pictured(scene, [b], 0.5), ["image_size"]),
            ("upside down", pictured(scene, [b], 1, 2), ["upside_down"]),
        ):
            start = time.perf_counter()
            findings = mocap.check_scene(faulty).findings
            taken_s = time.perf_counter() - start
            said = " ".join(each.message for each in findings) or "nothing"
            named = goal("named", [each.cause for each in findings] == causes)
            yield f"{name}, {fault}", f"{said} {taken_s:.1f} s", "", f"{named}; {ratio(_length_s(scene) / taken_s, 1)}"
    for cameras, people, seconds in ((5, 3, 20), (10, 3, 360), (31, 10, 60)):
        scene = inputs.looped(inputs.crowd(cameras, people, min(seconds, 60))[0], 30 * seconds)
        folder = inputs.as_alphapose(bumped(scene, "cam01", [0, 2, 0], len(scene) // 2), scratch / f"check{cameras}")
        for arguments in (
            ["check"],
            ["calibrate", "--intrinsics", folder / "calibration.toml", "--height", "1.8m", "-o", scratch, "--people"],
        ):
            if arguments[0] == "calibrate":
                write_scene(folder, scene)
            taken_s, megabytes = command(*arguments, folder, repeats=1)
            name = f"mocap {arguments[0]}, {cameras} cameras, {people} people, {seconds} s (simulated)"
            yield name, cost(taken_s, megabytes), "", ratio(seconds / taken_s, 1)


def people(data: Path, scratch: Path) -> Iterator[Row]:
    folders = [data / "shelf", data / "panoptic" / "160906_pizza1", data / "panoptic" / "haggling_simulated"]
    for cameras, count in ((3, 2), (6, 3), (10, 10)):
        crowd, _ = inputs.crowd(cameras, count, 30)
        folders.append(inputs.as_alphapose(crowd, scratch / f"{cameras} cameras, {count} simulated people"))
    for folder in folders:
        scene, start = mocap.load_scene(folder), time.perf_counter()
        rig = mocap.calibrate_people(folder, find_calibration(folder), 1.75, cameras=scene.rig.names).rig
        taken_s, onto = time.perf_counter() - start, similarity(rig.centres_m, scene.rig.centres_m)
        worst_mm = 1000 * np.linalg.norm(onto(rig.centres_m) - scene.rig.centres_m, axis=1).max()
        goals = f"{goal('30 mm', worst_mm <= 30)}; {ratio(_length_s(scene) / taken_s, 1)}"
        yield f"{folder.name}, the worst camera centre", f"{worst_mm:.0f} mm, {taken_s:.1f} s", "", goals
        if folder.name == "shelf":
            poses, truth = mocap.reconstruct(replace(scene, rig=rig)), load_truth(folder)
            ours_mm = mocap.score_poses(replace(poses, points_m=onto(poses.points_m)), truth).mpjpe_mm
            theirs_mm = mocap.score_poses(mocap.reconstruct(scene), truth).mpjpe_mm
            theirs, met = f"published calibration {theirs_mm:.1f} mm", ours_mm <= 1.1 * theirs_mm
            yield "shelf, MPJPE after alignment", f"{ours_mm:.1f} mm", theirs, goal("within 10 %", met)
