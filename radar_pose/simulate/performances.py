"""What simulated people do: built-in motion, or any poses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import mocap
from mocap import InputError, Poses
from mocap.errors import located
from mocap.model.upright import z_up_from_world
from mocap.simulate.motion import gesturing_person
from radar_pose.model.keypoints import thesis_keypoints
from radar_pose.model.motion import Motion
from radar_pose.model.radar import Radar

FPS = 30.0  # Of the simulated cameras; chosen.

_SUBJECTS = 3


@dataclass(frozen=True, eq=False)
class Performance:
    """A scene's true poses, at FPS from time 0 in a world with z up, and who gave them."""

    name: str
    poses: Poses
    subject: int | None = None

    @property
    def subject_name(self) -> str | None:
        return None if self.subject is None else f"subject{self.subject + 1}"

    def radar_times_s(self, radar: Radar) -> np.ndarray:
        return np.arange(max(int(self.poses.time_s[-1] / radar.frame_period_s), 2)) * radar.frame_period_s


def built_in_performances(scenes: int, seconds: float, seed: int) -> list[Performance]:
    """Three subjects of different builds take turns."""
    sizes = np.random.default_rng([seed, 1]).uniform(0.92, 1.1, _SUBJECTS)
    skeleton = mocap.load_skeleton("coco18")
    performances = []
    for index in range(scenes):
        poses = gesturing_person(skeleton, seconds, FPS, sizes[index % _SUBJECTS], 1000 * seed + index)
        performances.append(Performance(f"scene{index + 1:02}", poses, index % _SUBJECTS))
    return performances


def read_performances(paths: Sequence[Path]) -> list[Performance]:
    performances = []
    for index, path in enumerate(paths):
        poses = mocap.load_poses(path)
        with located(path):
            performances.append(performance_of(f"scene{index + 1:02}", poses))
    return performances


def performance_of(name: str, poses: Poses) -> Performance:
    """Any human poses, in the thesis's skeleton. Those without times are taken to be at FPS."""
    if not len(poses):
        raise InputError("holds no poses. Give a file with somebody in it.")
    if np.isnan(poses.time_s).all():
        poses = replace(poses, time_s=poses.frame / FPS)
    keypoints, skeleton = thesis_keypoints(poses), mocap.load_skeleton("coco18")
    points_m = np.full((len(poses), len(skeleton), 3), np.nan)
    for index, joint in enumerate(skeleton.joints):
        if joint in poses.skeleton.joints and joint != "neck":
            points_m[:, index] = poses.joint(joint)
        elif joint in ("neck", "nose"):
            points_m[:, index] = keypoints.joint("head" if joint == "nose" else "neck")
    points_m = points_m @ z_up_from_world(poses).T
    motion = Motion(Poses.from_points(skeleton, poses.frame, poses.time_s - poses.time_s[0], poses.person, points_m))
    moments = motion.at(np.arange(int(motion.times_s[-1] * FPS) + 1) / FPS)
    frame, slot = np.nonzero(moments.person >= 0)
    even = Poses.from_points(skeleton, frame, frame / FPS, moments.person[frame, slot], moments.points_m[frame, slot])
    return Performance(name, even)


def floor_of(performances: Sequence[Performance]) -> tuple[np.ndarray, float]:
    """The middle of the floor that people use, and its radius."""
    points_m = np.concatenate([each.poses.points_m[:: 1 + len(each.poses) // 2000] for each in performances])
    low_m, high_m = np.nanpercentile(points_m.reshape(-1, 3), [1, 99], 0)
    return np.r_[(low_m + high_m)[:2] / 2, low_m[2] - 0.07], max(float((high_m - low_m)[:2].max() / 2), 1.0)
