"""Simulated scenes that priors get wrong, and what is measured on their results."""

from dataclasses import replace

import numpy as np

import mocap
from mocap.model.anatomy import LIMBS
from mocap.simulate.detector import FLAWLESS
from mocap.simulate.motion import gesturing_person, walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from mocap.util.rotations import matrix_from_rodrigues

COCO = mocap.load_skeleton("coco17")


def poses_of(*people_m, fps=30):
    """From each person's (frame, joint, 3), NaN while they are away."""
    points_m = np.stack(people_m, 1)
    frame, person = np.indices(points_m.shape[:2]).reshape(2, -1)
    poses = mocap.Poses.from_points(COCO, frame, frame / fps, person, points_m.reshape(-1, len(COCO), 3))
    return poses[poses.present.any(1)]


def walker(frames, fps=30, seed=0, **motion):
    return walking_people(COCO, 1, frames / fps, fps, seed=seed, **motion).points_m


def unrelated(frames, seed=0, spread_m=0.5):
    """One person's poses, each turned and placed at random."""
    rng = np.random.default_rng(seed)
    points_m = gesturing_person(COCO, frames, 1, seed=seed).points_m
    points_m = points_m - points_m.mean(1, keepdims=True) * [1, 1, 0]
    turns = matrix_from_rodrigues(rng.uniform(0, 2 * np.pi, (frames, 1)) * [0, 0, 1])
    return points_m @ turns.mT + rng.normal(0, spread_m, (frames, 1, 3)) * [1, 1, 0]


def filmed(truth, cameras=4, noise=0.4, fps=30, seed=0):
    """With drifting noise, and no other fault."""
    return simulate_scene(truth, ring_rig(cameras, seed=seed), fps, replace(FLAWLESS, noise=noise), seed)


def with_white_noise(truth, rig, noise_px, fps=30, seed=0):
    pixels = rig.project(truth.points_m)
    pixels += np.random.default_rng(seed).normal(0, noise_px, pixels.shape)
    detections = {
        name: mocap.Detections.gather([(truth.frame, np.dstack([each, np.ones(each.shape[:2])]))])
        for name, each in zip(rig.names, pixels, strict=True)
    }
    return mocap.Scene.from_detections(rig, truth.skeleton, detections, fps)


def errors_m(poses, truth):
    """For a scene of one person."""
    return np.linalg.norm(poses.points_m - truth.points_m[np.searchsorted(truth.frame, poses.frame)], axis=-1)


def worst_stretch(poses):
    """The largest share by which any limb is off its person's median length."""
    a, b = poses.skeleton.pairs(LIMBS).T
    lengths_m = np.linalg.norm(poses.points_m[:, a] - poses.points_m[:, b], axis=-1)
    own = [limb[np.isfinite(limb)] for person in poses.people for limb in lengths_m[poses.person == person].T]
    return max(np.abs(each / np.median(each) - 1).max() for each in own if len(each))


def measured_speeds_m_s(poses):
    """(step, joint) of one person, NaN unless both ends were measured."""
    points_m = np.where(poses.inferred[..., None], np.nan, poses.points_m)
    return np.linalg.norm(np.diff(points_m, axis=0), axis=-1) / np.diff(poses.time_s)[:, None]
