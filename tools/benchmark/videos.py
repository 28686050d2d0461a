"""From videos to exports: `mocap detect`, `export` and `view`."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mocap
from mocap.detect.choice import ModelChoice
from mocap.detect.follow import find_others
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.video import decode
from mocap.model.choices import Format
from mocap.util.arrays import finite_mean
from mocap.view.files import open_stage
from tools.benchmark import inputs
from tools.benchmark.measure import Row, command, cost, goal, ratio, seconds

_SAME = 0.1  # Of a person's size in the picture.


def detect(data: Path, scratch: Path) -> Iterator[Row]:
    """Beside the same two networks on all cores, with the finder run on every frame."""
    model = ModelChoice("blazepose").prepare(print)(2)
    for folder in (data / "treadmill" / "filmed", data / "panoptic" / "160422_ultimatum1"):
        start = time.perf_counter()
        outcomes = mocap.detect_scene(folder, "blazepose", output=scratch / folder.name)
        ours_s, start = time.perf_counter() - start, time.perf_counter()
        theirs = [
            [find_others(model, image, []) for _, image in decode(each.video, range(10**9), True)] for each in outcomes
        ]
        theirs_s, same = time.perf_counter() - start, []
        for outcome, frames in zip(outcomes, theirs, strict=True):
            ours = read_poses2d(outcome.output).detections
            for frame, people in enumerate(frames):
                mine_px = ours.take(np.array([frame]))[1][..., :2]
                for each in people:
                    either_px = each.keypoints[[np.arange(len(model.skeleton)), model.skeleton.mirrored], :2]
                    apart_px = finite_mean(np.linalg.norm(mine_px[:, None] - either_px, axis=-1))
                    same.append((apart_px < _SAME * each.region.height_px).any())
        images, found = sum(map(len, theirs)), sum(each.detections or 0 for each in outcomes)
        ours_text = f"{images / ours_s:.0f} frames/s; {found} people, {np.mean(same):.1%} of the other's among them"
        peer = f"frame by frame {images / theirs_s:.1f} frames/s; {len(same)} people"
        yield f"detect_scene, {folder.name} (real)", ours_text, peer, ratio(theirs_s / ours_s, 2)
        ours_s, megabytes = command(
            "detect", folder, "--model", "blazepose", "--force", "-o", scratch / folder.name, repeats=1
        )
        yield f"mocap detect, {folder.name}", cost(ours_s, megabytes), f"{theirs_s:.1f} s", ratio(theirs_s / ours_s, 2)


def exports(scratch: Path) -> Iterator[Row]:
    for minutes in (0.2, 3, 60):
        folder = inputs.as_alphapose(inputs.looped(inputs.crowd(6, 3, 60)[0], round(1800 * minutes)), scratch / "walk")
        repeats = 1 if minutes > 10 else 5
        theirs_s = command("triangulate", folder, repeats=repeats)[0]
        for kind in Format:
            ours_s, megabytes = command("export", folder, "--format", kind, repeats=repeats)
            name = f"mocap export, {minutes} minutes, 3 people (simulated), {kind}"
            yield name, cost(ours_s, megabytes, 2), f"triangulate {theirs_s:.2f} s", goal("less", ours_s < theirs_s)
        start, stage = time.perf_counter(), open_stage(folder)
        opened_s, frame_s = time.perf_counter() - start, seconds(partial(stage.people, len(stage.frames) // 2))
        text = f"opens in {opened_s:.1f} s; a frame's geometry takes {1e3 * frame_s:.2f} ms"
        yield f"view, {minutes} minutes", text, "", ""
