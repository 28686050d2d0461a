"""Installs Pose2Sim, aniposelib, Caliscope and openradar in an environment of their own, and gives them our inputs."""

import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import mocap
from mocap.model.skeleton import joint_name
from tools.benchmark.inputs import write_openpose

# Pose2Sim's own list of dependencies has OpenSim and OpenVINO, which triangulating does not use.
_PACKAGES = (
    "aniposelib==0.8.0 rtoml lxml mpl_interactions tqdm anytree statsmodels filterpy c3d av rich platformdirs "
    "scikit-learn matplotlib h5py ezc3d PySide6-essentials ipython onnxruntime openradar==1.0.1"
)
_WITHOUT_DEPENDENCIES = "pose2sim==0.10.49 caliscope==0.11.8 rtmlib"
_MODELS = {"body25": "BODY_25", "body25b": "BODY_25B", "coco18": "COCO", "coco17": "COCO_17"}


@dataclass(frozen=True)
class Pose2SimRun:
    work_s: float  # Associating and triangulating, from files to files.
    start_up_s: float
    poses: mocap.Poses


@dataclass(frozen=True)
class Peers:
    environment: Path
    scratch: Path

    def install(self) -> None:
        if not (self.environment / "bin" / "python").exists():
            subprocess.run([sys.executable, "-m", "venv", self.environment], check=True)
        pip = [str(self.environment / "bin" / "python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *_PACKAGES.split()], check=True)
        subprocess.run([*pip, "--no-deps", *_WITHOUT_DEPENDENCIES.split()], check=True)

    def pose2sim(self, scene: mocap.Scene) -> Pose2SimRun:
        """Pose2Sim ignores distortion, so the keypoints are undistorted for it first, untimed."""
        project = self.scratch / f"pose2sim_{scene.name}_{len(scene.rig)}_{len(scene)}"
        pinholes = [replace(camera, lens=replace(camera.lens, distortions=np.zeros(4))) for camera in scene.rig]
        mocap.save_rig(mocap.Rig(tuple(pinholes)), project / "calibration" / "Calib.toml")
        for index, (camera, pinhole) in enumerate(zip(scene.rig, pinholes, strict=True)):
            counts, keypoints = scene.detections[camera.name].take(scene.timeline.frames)
            keypoints[..., :2] = pinhole.lens.project(camera.lens.unproject(keypoints[..., :2]))
            write_openpose(project / "pose" / f"cam{index:02}_json", scene.timeline.frames, counts, keypoints)
        start = time.perf_counter()
        work_s = self.run("pose2sim", project, _MODELS[scene.skeleton.name], round(scene.timeline.fps))
        start_up_s = time.perf_counter() - start - work_s
        people = [_read_trc(path, person, scene) for person, path in enumerate(sorted(project.glob("pose-3d/*.trc")))]
        return Pose2SimRun(work_s, start_up_s, mocap.Poses.concatenate(people).in_order())

    def aniposelib(self, rig: mocap.Rig, pixels: np.ndarray) -> tuple[float, np.ndarray]:
        """The seconds that it takes, and its points."""
        paths = [self.scratch / name for name in ("rig.toml", "pixels.npy", "points.npy")]
        mocap.save_rig(rig, paths[0])
        np.save(paths[1], pixels)
        return self.run("aniposelib", *paths), np.load(paths[2])

    def optim_points(self, scene: mocap.Scene) -> tuple[float, np.ndarray]:
        """For a scene in which each camera has one detection a frame: the seconds, and points (frame, joint, 3)."""
        paths = [self.scratch / name for name in ("rig.toml", "given.npz", "points.npy")]
        mocap.save_rig(scene.rig.scaled(1000), paths[0], state_unit=False)
        keypoints = np.array([scene.detections[name].take(scene.timeline.frames)[1] for name in scene.rig.names], float)
        np.savez(paths[1], keypoints=keypoints, bones=scene.skeleton.bone_pairs)
        return self.run("optim_points", *paths), np.load(paths[2]) / 1000

    def run(self, *arguments: object) -> float:
        command = [self.environment / "bin" / "python", "-P", Path(__file__).with_name("peer_worker.py"), *arguments]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{arguments[0]} failed. On Debian it needs libegl1 and libgl1.\n{done.stderr[-2000:]}")
        return float(done.stdout.split()[-1])


def _read_trc(path: Path, person: int, scene: mocap.Scene) -> mocap.Poses:
    """Pose2Sim writes the world's (y, z, x)."""
    names = [joint_name(name) for name in path.read_text().splitlines()[3].split()[2:]]
    table = np.genfromtxt(path, delimiter="\t", skip_header=5, ndmin=2)
    markers_m = table[:, 2 : 2 + 3 * len(names)].reshape(len(table), -1, 3)[..., [2, 0, 1]]
    points_m = np.full((len(table), len(scene.skeleton), 3), np.nan)
    for index, joint in enumerate(scene.skeleton.joints):
        if joint in names:
            points_m[:, index] = markers_m[:, names.index(joint)]
    return mocap.Poses.from_points(
        scene.skeleton, table[:, 0].astype(int), table[:, 1], np.full(len(table), person), points_m
    )
