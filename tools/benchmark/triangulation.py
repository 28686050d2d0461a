"""Triangulating: accuracy, and speed beside Pose2Sim and aniposelib."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

import mocap
from mocap.evaluate.left_out import leave_one_camera_out
from mocap.evaluate.metrics import Score
from mocap.evaluate.panoptic import PanopticSequence, choose_cameras
from mocap.formats.poses3d.files import load_truth
from mocap.model.choices import Method
from mocap.simulate.detector import DetectorFaults
from mocap.simulate.motion import striking_person, walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from mocap.triangulate.online.tracker import track_scene
from mocap.triangulate.refine.windows import Refiner
from tools.benchmark import inputs
from tools.benchmark.measure import Row, command, cost, goal, ratio, seconds
from tools.benchmark.peers import Peers, Pose2SimRun

_THREE_MINUTES = 5400  # Frames.
_SHORT = 600  # Without --full, Pose2Sim's time is scaled up from so many.


def _text(score: Score) -> str:
    return f"{score.mpjpe_mm:.1f} mm, recall {score.recall:.3f}, {score.switches} switches"


def _a_frame(taken_s: float, scene: mocap.Scene) -> str:
    return f"{1e6 * taken_s / len(scene):.1f} us a frame"


def _strikes(fps: int) -> tuple[str, str, str]:
    """The median, over 30 of each, of the found peak speed over the true."""
    truth = striking_person(mocap.load_skeleton("coco17"), 60, fps)
    poses, shares = mocap.reconstruct(simulate_scene(truth, ring_rig(6, seed=fps), fps, seed=fps)), []
    for first, joint in enumerate(["right_wrist", "left_ankle"]):
        found, true = (
            np.linalg.norm(np.diff(each.joint(joint).reshape(60, fps, 3)[first::2], axis=1), axis=-1).max(1)
            for each in (poses, truth)
        )
        shares.append(float(np.median(found / true)))
    met = max(abs(each - 1) for each in shares) <= 0.05
    return f"punch {shares[0]:.3f}, kick {shares[1]:.3f}", "", goal("within 5 %", met)


@dataclass
class Triangulating:
    data: Path
    scratch: Path
    peers: Peers
    full: bool

    @cached_property
    def shelf(self) -> mocap.Scene:
        return mocap.load_scene(self.data / "shelf")

    @cached_property
    def shelf_by_pose2sim(self) -> Pose2SimRun:
        return self.peers.pose2sim(self.shelf)

    @cached_property
    def haggling(self) -> PanopticSequence:
        return PanopticSequence.open(self.data / "panoptic" / "haggling_simulated", simulate=False)

    def accuracy(self) -> Iterator[Row]:
        truth = load_truth(self.data / "shelf")
        theirs = f"Pose2Sim {_text(mocap.score_poses(self.shelf_by_pose2sim.poses, truth))}"
        for method, most_mm in (("refined", 44.0), ("online", 44.9)):
            ours = mocap.score_poses(mocap.reconstruct(self.shelf, method), truth)
            met = ours.mpjpe_mm <= most_mm and ours.recall >= 0.99 and ours.switches <= 2
            yield f"shelf (real), {method}", _text(ours), theirs, goal(f"{most_mm} mm, 0.99, 2", met)
            covered = ours.within_two_sigma
            yield f"shelf, {method}, within 2 sigma", f"{covered:.3f}", "", goal("0.65", covered >= 0.65)
            times, met = f"{ours.vaguest_tenth:.2f} times the rest's", ours.vaguest_tenth >= 1.3
            yield f"shelf, {method}, error of the vaguest tenth", times, "", goal("1.3", met)
        yield ("shelf (real), thesis", _text(mocap.score_poses(mocap.reconstruct(self.shelf, "thesis"), truth)), "", "")
        for cameras, refined_mm, online_mm, thesis_mm in (("6", 15.2, 26.5, 30.5), ("10", 12.3, 19.0, 24.6)):
            name = f"haggling (simulated detections), {cameras} cameras"
            score = self.haggling.evaluate(cameras, "refined", "average").score
            met = score.mpjpe_mm <= refined_mm and score.recall >= 0.995
            text = f"{_text(score)}, {score.within_two_sigma:.3f} within 2 sigma"
            yield f"{name}, refined", text, "", goal(f"{refined_mm} mm, 0.995", met)
            score = self.haggling.evaluate(cameras, "online", "average").score
            met = score.mpjpe_mm <= online_mm and score.recall >= 0.985 and not score.switches
            yield f"{name}, online", _text(score), "", goal(f"{online_mm} mm, 0.985, 0", met)
            score = self.haggling.evaluate(cameras, "thesis", "average").score
            met = abs(score.mpjpe_mm / thesis_mm - 1) <= 0.1
            yield f"{name}, thesis", _text(score), "", goal(f"{thesis_mm} mm within 10 %", met)
        misses = leave_one_camera_out(mocap.load_scene(self.data / "panoptic" / "160906_pizza1"), list(Method))
        texts = {name: f"{each.miss_px:.2f} px, coverage {each.coverage:.3f}" for name, each in misses.items()}
        thesis, theirs = misses["thesis"], f"thesis method {texts['thesis']}"
        for method, share in (("refined", 0.92), ("online", 1.0)):
            met = misses[method].miss_px <= share * thesis.miss_px and misses[method].coverage >= thesis.coverage
            yield f"pizza1 (real), left-out miss, {method}", texts[method], theirs, goal(f"{share} of it", met)
        for fps in (30, 60, 120):
            yield f"peak speed of simulated strikes, {fps} fps", *_strikes(fps)

    def python(self) -> Iterator[Row]:
        """Calls from Python, on data that is already loaded."""
        scene, theirs_s = self.shelf, self.shelf_by_pose2sim.work_s
        peer = f"Pose2Sim {1e3 * theirs_s / len(scene):.1f} ms a frame"
        for method, wanted in (("refined", 200), ("online", 1000)):
            ours_s = seconds(partial(mocap.reconstruct, scene, method), 51)
            yield f"reconstruct, shelf, {method}", _a_frame(ours_s, scene), peer, ratio(theirs_s / ours_s, wanted)
        for length_s in (10, 30):
            yield self._space_time_fit(length_s)
        frames = [
            [scene.detections[name].take(np.array([f]))[1] for name in scene.rig.names] for f in scene.timeline.frames
        ]
        ours_s = seconds(lambda: list(map(mocap.Tracker(scene.rig, scene.skeleton, 25).update, frames)))
        yield "Tracker.update, shelf", _a_frame(ours_s, scene), peer, ratio(theirs_s / ours_s)

        rig, rng = ring_rig(6), np.random.default_rng(0)
        for count, outliers in ((1000, 0.0), (200_000, 0.0), (200_000, 0.05)):
            points_m = rng.uniform([-1.5, -1.5, 0], [1.5, 1.5, 2], (count, 3))
            pixels = rig.project(points_m) + rng.normal(0, 2, (6, count, 2))
            pixels += (rng.random((6, count, 1)) < outliers) * rng.normal(0, 100, pixels.shape)
            theirs_s, theirs_m = self.peers.aniposelib(rig, pixels)
            ours_s = seconds(partial(mocap.triangulate_points, rig, pixels))
            ours_m = mocap.triangulate_points(rig, pixels)
            ours, theirs = (
                f"{count / taken_s / 1e6:.2f} M/s, "
                f"{1e3 * np.nanmean(np.linalg.norm(found_m - points_m, axis=1)):.1f} mm"
                for taken_s, found_m in ((ours_s, ours_m), (theirs_s, theirs_m))
            )
            name = f"triangulate_points, {count:,} simulated, {outliers:.0%} outliers"
            yield name, ours, f"aniposelib {theirs}", ratio(theirs_s / ours_s, 25)

    def _space_time_fit(self, length_s: int) -> Row:
        """Both start from the joints that were triangulated frame by frame."""
        truth = walking_people(mocap.load_skeleton("coco18"), 1, length_s, seed=length_s)
        scene = simulate_scene(truth, ring_rig(6), faults=DetectorFaults(misses=0, ghosts=0, bias=0), seed=length_s)
        followed = list(track_scene(scene))

        def fit() -> np.ndarray:
            refiner = Refiner(scene)
            return np.concatenate([poses.points_m for part in followed for poses in refiner.advance(part)])

        ours_s, (theirs_s, theirs_m) = seconds(fit), self.peers.optim_points(scene)
        ours, theirs = (
            f"{1e6 * taken_s / len(scene):,.0f} us a frame, "
            f"{1e3 * np.nanmean(np.linalg.norm(found_m - truth.points_m, axis=-1)):.1f} mm"
            for taken_s, found_m in ((ours_s, fit()), (theirs_s, theirs_m))
        )
        return f"space-time fit, {length_s} s, simulated", ours, f"aniposelib {theirs}", ratio(theirs_s / ours_s, 1000)

    def commands(self) -> Iterator[Row]:
        """With start-up and files."""
        output = self.scratch / "poses3d.h5"
        source = mocap.load_scene(self.haggling.folder, cameras=choose_cameras("6", self.haggling.rig))
        scene, frames = inputs.looped(source, _THREE_MINUTES), _THREE_MINUTES if self.full else _SHORT
        run = self.peers.pose2sim(scene.clip(slice(frames)))
        theirs_s = run.start_up_s + run.work_s * _THREE_MINUTES / frames
        peer = f"Pose2Sim {theirs_s:.0f} s" + ("" if self.full else f", scaled from {frames} frames")
        alphapose = inputs.as_alphapose(scene, self.scratch / "a")
        openpose = inputs.as_openpose(scene, self.scratch / "o")
        for name, folder, suffix, method in (
            ("OpenPose", openpose, ".h5", "refined"),
            ("AlphaPose", alphapose, ".h5", "refined"),
            ("AlphaPose", alphapose, ".csv", "refined"),
            ("AlphaPose", alphapose, ".h5", "online"),
        ):
            ours_s, megabytes = command("triangulate", folder, "-o", output.with_suffix(suffix), "--method", method)
            wanted = 200 if method == "refined" else 300
            goals = f"{ratio(theirs_s / ours_s, wanted)}; {goal('500 MB', megabytes < 500)}"
            title = f"3 minutes, 6 cameras, 3 people, {name} to {suffix}, {method}"
            yield title, cost(ours_s, megabytes, 2), peer, goals
        treadmill = self.data / "treadmill" / "detected"
        for name, folder, run in (
            ("shelf, 301 frames", self.data / "shelf", self.shelf_by_pose2sim),
            ("treadmill, 100 frames", treadmill, self.peers.pose2sim(mocap.load_scene(treadmill))),
        ):
            ours_s, theirs_s = (command("triangulate", folder, "--output", output)[0], run.start_up_s + run.work_s)
            yield name, f"{ours_s:.2f} s", f"Pose2Sim {theirs_s:.1f} s", ratio(theirs_s / ours_s, 2)
        first_s, megabytes = command(
            "triangulate", self.data / "shelf", "--output", output, repeats=1, cache=self.scratch / "cache"
        )
        yield "first run on shelf, compiling", cost(first_s, megabytes), "", goal("20 s", first_s <= 20)
        yield "mocap --help", f"{command('--help')[0]:.2f} s", "", ""

    def scale(self) -> Iterator[Row]:
        """Simulated crowds."""
        for cameras, people in ((2, 1), (6, 3), (10, 10), (31, 3), (6, 20), (31, 20)):
            scene, truth = inputs.crowd(cameras, people, 20)
            score = mocap.score_poses(mocap.reconstruct(scene), truth)
            frame_us = 1e6 * seconds(partial(mocap.reconstruct, scene), 3) / len(scene)
            yield f"{cameras} cameras, {people} people", f"{frame_us:.0f} us a frame, {_text(score)}", "", ""
