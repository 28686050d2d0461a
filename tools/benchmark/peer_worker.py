"""Runs in the peers' own environment, and prints one number, mostly the seconds taken, as its last line."""

import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np


def pose2sim(project: str, model: str, fps: str) -> float:
    os.environ["MPLBACKEND"] = "Agg"
    from Pose2Sim import Pose2Sim

    os.chdir(project)
    shutil.copy(Path(Pose2Sim.__file__).parent / "Demo_MultiPerson" / "Config.toml", project)
    config = {
        "project": {"project_dir": project, "multi_person": True, "frame_rate": int(fps)},
        "pose": {"pose_model": model},
    }
    start = time.perf_counter()
    Pose2Sim.personAssociation(config)
    Pose2Sim.triangulation(config)
    return time.perf_counter() - start


def aniposelib(calibration: str, pixels_path: str, points_path: str) -> float:
    from aniposelib.cameras import CameraGroup

    group, pixels = CameraGroup.load(calibration), np.load(pixels_path)
    np.save(points_path, group.triangulate(pixels))  # This first call compiles.
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        group.triangulate(pixels)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def optim_points(calibration: str, given_path: str, points_path: str) -> float:
    """Its weights suit millimetres, so the calibration is in those."""
    from aniposelib.cameras import CameraGroup

    group, given = CameraGroup.load(calibration), np.load(given_path)
    pixels, scores, bones = given["keypoints"][..., :2], given["keypoints"][..., 2], given["bones"].tolist()
    first = group.triangulate(pixels.reshape(len(pixels), -1, 2)).reshape(*pixels.shape[1:3], 3)
    group.optim_points(pixels[:, :30], first[:30], constraints=bones, scores=scores[:, :30])  # This call compiles.
    start = time.perf_counter()
    np.save(points_path, group.optim_points(pixels, first, constraints=bones, scores=scores))
    return time.perf_counter() - start


def bundle_adjust(calibration: str, pixels_path: str, output: str) -> float:
    from aniposelib.cameras import CameraGroup

    pixels = np.load(pixels_path)
    CameraGroup.load(calibration).bundle_adjust(pixels[:, :50], verbose=False)  # This first call compiles.
    group = CameraGroup.load(calibration)
    start = time.perf_counter()
    group.bundle_adjust(pixels, verbose=False)
    taken_s = time.perf_counter() - start
    group.dump(output)
    return taken_s


def caliscope(folder: str, output: str, corners: str) -> float:
    from caliscope import api

    start = time.perf_counter()
    board = api.Charuco.from_squares(4, 5, 5.4, dictionary="DICT_4X4_1000", aruco_scale=0.75, inverted=True)
    videos = {index: f"{folder}/calibration/extrinsic/cam_{index}.mp4" for index in range(4)}
    found = api.extract_image_points_multicam(videos, api.CharucoTracker(board), progress=None)
    lenses = api.CameraArray.from_toml(f"{folder}/camera_array.toml")
    run = api.calibrate_extrinsics(found, lenses, api.ConstraintSet.from_charuco(board))
    taken_s = time.perf_counter() - start
    run.capture_volume.camera_array.to_aniposelib_toml(output)
    np.save(corners, found.df[["cam_id", "sync_index", "keypoint_id", "img_loc_x", "img_loc_y"]].to_numpy(float))
    return taken_s


def load_ours(calibration: str, camera_array: str, pixels_path: str) -> float:
    """The furthest, in pixels, that any peer projects the point (0.3, 0.2, 1) from where we do."""
    import cv2
    from aniposelib.cameras import CameraGroup
    from caliscope.api import CameraArray
    from Pose2Sim.common import retrieve_calib_params

    point, found = np.array([[0.3, 0.2, 1.0]]), retrieve_calib_params(Path(calibration))
    by_pose2sim = zip(found["R"], found["T"], found["K"], found["dist"], strict=True)
    cameras = CameraArray.from_toml(camera_array).cameras.values()
    by_caliscope = ((each.rotation, each.translation, each.matrix, each.distortions) for each in cameras)
    pixels = [[cv2.projectPoints(point, *camera)[0].ravel() for camera in rig] for rig in (by_pose2sim, by_caliscope)]
    return float(np.abs([*pixels, CameraGroup.load(calibration).project(point)[:, 0]] - np.load(pixels_path)).max())


def _openradar_map(frame: np.ndarray, transmitters: int, steering: np.ndarray, method: str) -> np.ndarray:
    """(range, angle) from (chirp, receiver, sample)."""
    from mmwave import dsp

    cube = dsp.separate_tx(dsp.range_processing(frame, dsp.utils.Window.HANNING), transmitters)
    if method == "bartlett":
        return dsp.aoa_bartlett(steering, cube, axis=1).mean(0).T
    return np.array([dsp.aoa_capon(snapshots, steering, magnitude=True)[0] for snapshots in cube.T])


def _steering(antennas: int, angles: int) -> np.ndarray:
    return np.exp(1j * np.pi * np.sin(np.radians(np.linspace(-90, 90, angles)))[:, None] * np.arange(antennas)).astype(
        "c8"
    )


def openradar_maps(cubes_path: str, method: str, angles: str, maps_path: str) -> float:
    """For two transmitters. The seconds are for one frame."""
    frames, steering = np.load(cubes_path), _steering(8, int(angles))
    np.save(maps_path, _openradar_map(frames[0], 2, steering, method))
    seconds = []
    for frame in frames:
        start = time.perf_counter()
        _openradar_map(frame, 2, steering, method)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def openradar_script(capture: str, chirps: str, samples: str, output: str) -> float:
    """What a user of openradar writes to get heatmaps from a capture of two transmitters and four receivers."""
    import h5py
    from mmwave.dataloader import DCA1000

    words, steering = int(chirps) * 4 * int(samples) * 2, _steering(8, 91)
    frames = os.path.getsize(capture) // (2 * words)
    with open(capture, "rb") as file, h5py.File(output, "w") as heatmaps:
        maps = heatmaps.create_dataset("range_azimuth", (frames, int(samples), len(steering)), "f4")
        for index in range(frames):
            frame = DCA1000.organize(np.fromfile(file, "<i2", words), int(chirps), 4, int(samples))
            maps[index] = _openradar_map(frame, 2, steering, "bartlett")
    return frames


if __name__ == "__main__":
    print(f"\n{globals()[sys.argv[1]](*sys.argv[2:])}")
