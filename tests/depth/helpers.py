"""People of spheres on a floor before a wall, as a depth camera sees them."""

from dataclasses import replace

import cv2
import h5py
import numpy as np

import mocap
from mocap.depth.body import SKELETON, our_joints_m
from mocap.depth.pinhole import Pinhole
from mocap.depth.recipes import RECIPES, Preset
from mocap.simulate.motion import gesturing_person

LENS = mocap.Lens.ideal((400, 300), 340.0)
CAMERA = mocap.Camera("kinect", LENS, np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]]), np.array([0, 1.0, 3.0]))


def standing_m(frames, seed=0):
    """(frame, 15, 3) in the world: facing CAMERA, and swinging the limbs."""
    rng, skeleton = np.random.default_rng(seed), mocap.load_skeleton("coco18")
    poses = gesturing_person(skeleton, frames / 5, 5, seed=seed)[:frames]
    joints_m = our_joints_m(poses)
    joints_m[..., :2] -= joints_m[:, 8:9, :2]
    left = joints_m[:, 10, :2] - joints_m[:, 9, :2]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    joints_m[..., :2] = joints_m[..., :2] @ np.stack([left[:, ::-1] * (1, -1), left], -1)
    return joints_m + np.append(rng.uniform(-0.2, 0.2, 2), 0)


def rendered_m(people_m, lens=LENS, room=True):
    """Of people (person, 15, 3) in the camera's frame."""
    (width, height), focal_px = lens.size_px, lens.focal_px
    down = (np.arange(height)[:, None] - lens.matrix[1, 2]) / focal_px
    depth_m = np.minimum(1 / down.clip(1e-3), 5.0).repeat(width, 1).astype("f4") * room
    spheres = [
        (a + share * (b - a), 0.12 if 8 in pair or 0 in pair else 0.055)
        for joints_m in people_m
        for pair in SKELETON.bone_pairs
        for a, b in [joints_m[pair]]
        for share in np.linspace(0, 1, 9)
    ]
    for centre_m, radius_m in sorted(spheres, key=lambda each: each[1] - each[0][2]):
        centre_px = lens.project(centre_m).round().astype(int).tolist()
        cv2.circle(depth_m, centre_px, round(focal_px * radius_m / centre_m[2]), centre_m[2] - radius_m, -1)
    return depth_m


def write_depth_scene(folder, people_m, per_m=1000):
    """People (frame, person, 15, 3) in the world, as PNG with their poses."""
    (folder / "depth/kinect").mkdir(parents=True)
    mocap.save_rig(mocap.Rig((CAMERA,)), folder.parent / "calibration.toml")
    for index, each in enumerate(people_m):
        image = (per_m * rendered_m(CAMERA.from_world(each))).astype("u2")
        cv2.imwrite(str(folder / f"depth/kinect/{index}.png"), image)
    frame, person = np.indices(people_m.shape[:2]).reshape(2, -1)
    poses = mocap.Poses.from_points(SKELETON, frame, frame / 30, person, people_m.reshape(-1, 15, 3))
    mocap.save_poses(poses, folder / "poses3d.h5")
    return folder


def write_itop(folder, part, subjects, frames=6):
    folder.mkdir(exist_ok=True)
    joints_m = CAMERA.from_world(np.concatenate([standing_m(frames, seed) for seed in subjects]))
    with h5py.File(folder / f"ITOP_side_{part}_depth_map.h5", "w") as file:
        file["data"] = np.array([rendered_m(each[None], Pinhole().lens) for each in joints_m], "f2")
    with h5py.File(folder / f"ITOP_side_{part}_labels.h5", "w") as file:
        file["id"] = np.array([f"{subject:02}_{frame:05}" for subject in subjects for frame in range(frames)], "S")
        file["is_valid"] = (np.arange(len(joints_m)) % frames > 0).astype("u1")
        file["real_world_coordinates"] = (joints_m * (1, -1, 1)).astype("f2")
    return joints_m


def narrowed(preset=Preset.SMALL, batch=16, **changes):
    """The preset with networks that train in seconds."""
    recipe = RECIPES[preset]
    person, joints = (
        replace(each, batch=batch, shape=replace(each.shape, **{"widths": (16, 16, 32, 32, 64)} | changes))
        for each in (recipe.person, recipe.joints)
    )
    return replace(recipe, person=person, joints=joints)
