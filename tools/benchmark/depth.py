"""The depth networks on UTD-MHAD, with subjects 7 and 8 held out."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

import mocap.depth
from tools.benchmark.measure import Row, command, goal, ratio, seconds

if TYPE_CHECKING:
    from mocap.depth.run import Run

_TEST = ("s7", "s8")
_SHORT_STEPS = 3000  # Of training, to compare crops,
_SHORTER_STEPS = 1500  # and backbones.
_HUB_MODEL = "microsoft/resnet-18"


def _joints(found: dict[str, Any]) -> str:
    return f"{found['within_10cm']:.1%} within 10 cm, {found['within_5cm']:.1%} within 5, {found['mpjpe_mm']:.1f} mm"


def default(data: Path, scratch: Path) -> Iterator[Row]:
    start = time.perf_counter()
    run = mocap.depth.train(data / "depth/utd_mhad", _TEST, output=scratch / "depth")
    minutes, found = (time.perf_counter() - start) / 60, mocap.depth.evaluate(run).figures()
    yield "training", f"{minutes:.1f} minutes", "", goal("40 minutes", minutes < 40)
    met = found["within_10cm"] >= 0.92
    yield "joints", _joints(found), f"mean pose {_joints(found['mean_pose'])}", goal("92 %", met)
    yield "people", f"AP {found['ap']:.3f}, AR {found['ar']:.3f}", "", ""
    found = mocap.depth.evaluate(run, clutter=True).figures()
    yield "together in simulated rooms", f"AP {found['ap']:.3f}, {_joints(found)}", "", ""
    yield from speeds(run, data, scratch)


def speeds(run: "Run", data: Path, scratch: Path) -> Iterator[Row]:
    """On the real ITOP frame. The paper's networks have random weights, and are given the same person's box."""
    from mocap.depth.network.build import build_network, for_inference
    from mocap.depth.pinhole import Pinhole
    from mocap.depth.recipes import RECIPES, Crop, Preset
    from mocap.depth.stages import find_joints, find_people

    frame_mm, pinhole = (1e3 * np.load(data / "depth/itop/popnet/00_02254.npy").astype("f4")).astype("u2"), Pinhole()
    detector, shape = mocap.depth.Detector(run, pinhole.lens), RECIPES[Preset.PAPER].person.shape
    person, joints = (for_inference(build_network(shape, classes).yolo, "cpu") for classes in (1, 15))
    box = detector(frame_mm).candidates[:1]

    def paper() -> None:
        find_people(person, [frame_mm], pinhole, 0.5)
        find_joints(joints, Crop.PADDED, [frame_mm], box, pinhole)

    ours_s, paper_s = seconds(lambda: detector(frame_mm), 101), seconds(paper, 3)
    goals = f"{ratio(paper_s / ours_s, 10)}; {goal('30 frames/s', ours_s < 1 / 30)}"
    yield "Detector, a frame at a time", f"{1 / ours_s:.0f} frames/s", f"paper preset {1 / paper_s:.1f}", goals
    stored = cv2.imencode(".png", cv2.resize(frame_mm, (640, 480), interpolation=cv2.INTER_NEAREST))[1].tobytes()
    for count in (300, 3000):
        (folder := scratch / f"frames{count}").mkdir()
        for index in range(count):
            (folder / f"{index}.png").write_bytes(stored)
        taken_s, megabytes = command("depth", "predict", run.folder, folder, "--focal", 571.4, repeats=1)
        rate = f"{count / taken_s:.0f} frames/s, {megabytes:.0f} MB"
        yield f"predict, {count:,} PNG of 640x480", rate, "", goal("30 frames/s", count / taken_s > 30)
    yield "eval", f"{command('depth', 'eval', run.folder, repeats=1)[0]:.1f} s", "", ""


def variants(data: Path, scratch: Path) -> Iterator[Row]:
    """The paper's comparisons, in short runs of equal steps."""
    cases: dict[str, dict[str, Any]] = {
        **{f"crop {crop}": {"crop": crop, "steps": _SHORT_STEPS} for crop in ("padded", "box", "image")},
        "ResNet-18, one channel from scratch": {"backbone": _HUB_MODEL, "steps": _SHORTER_STEPS},
        "ResNet-18, three channels pretrained": {"pretrained": _HUB_MODEL, "steps": _SHORTER_STEPS},
    }
    for name, choices in cases.items():
        run = mocap.depth.train(data / "depth/utd_mhad", _TEST, output=scratch / name, **choices)
        found = mocap.depth.evaluate(run).figures()
        yield name, f"AP {found['ap']:.3f}, AR {found['ar']:.3f}; {_joints(found)}", "", ""
    yield _paper_step(data, scratch)


def _paper_step(data: Path, scratch: Path) -> Row:
    """Of 64 images in four parts, in the trainer."""
    from mocap.depth.training.examples import PersonPatches
    from mocap.depth.training.train import Training, recipe_for
    from mocap.learn import runs
    from mocap.learn.hardware import Hardware

    recipe, checks = recipe_for("paper", "padded", None, None).with_length(1, None, 0), list[runs.Validation]()
    training = Training.planned(
        data / "depth/utd_mhad", mocap.depth.Hints(), recipe, test=_TEST, output=scratch / "paper"
    )
    first, *_ = (take for take in training.takes if take.split == "validate")
    training = replace(training, takes=(training.takes[0], replace(first, end=first.first + 4)))
    patches = PersonPatches.of(training.labelled.examples(training.takes[:1]), repair=True)
    training.train_stage("joints", patches, Hardware.chosen(), checks.append)
    return "paper preset, one step", f"{checks[0].elapsed_s:.0f} s, loss {checks[0].loss:.0f}", "", ""
