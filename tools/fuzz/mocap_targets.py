"""A sample of each format that `mocap` reads, and its reader."""

import json
import shutil
import tarfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import av
import cv2
import h5py
import numpy as np
import scipy.io

import mocap
from mocap.depth.formats.find import find_footage
from mocap.depth.formats.images import Hints
from mocap.formats import video
from mocap.formats.calibration.caliscope import write_caliscope
from mocap.formats.calibration.footage import read_image
from mocap.formats.calibration.intrinsics_toml import read_lenses
from mocap.formats.calibration.opencv_yaml import write_easymocap
from mocap.formats.calibration.targets_csv import read_targets
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.poses3d.files import load_truth
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene, write_scene
from tools.fuzz.target import Target, text_file

_STORED = Path(__file__).parents[2] / "tests" / "formats" / "stored"
_FRAMES = 6
_KEYPOINTS = [10.5, 20.25, 0.9, 30, 40, 0.5]
_MATRIX = [[900, 0, 640], [0, 900, 480], [0, 0, 1]]
_OPENPOSE = {"version": 1.3, "people": [{"person_id": [-1], "pose_keypoints_2d": _KEYPOINTS}]}
_INSTANCE = {"keypoints": [[1, 2], [3, 4]], "keypoint_scores": [0.9, 0.5], "bbox": [[1, 2, 3, 4]], "bbox_score": 0.9}
_MMPOSE = [{"frame_id": frame, "instances": [_INSTANCE]} for frame in (1, 2)]
_BODIES = {"bodies": [{"id": 0, "joints19": [1, 2, 3, 0.5] * 19}]}
_PANOPTIC = {"name": "00_00", "type": "hd", "resolution": [1280, 960], "K": _MATRIX, "distCoef": [0.1, 0, 0, 0, 0]}
_PANOPTIC |= {"R": np.eye(3).tolist(), "t": [[1], [2], [300]]}
_QUALISYS = """<?xml version="1.0" encoding="UTF-8"?>
<calibration><cameras><camera serial="1" active="1">
<fov_video left="0" top="0" right="1919" bottom="1079"/>
<transform x="1" y="2" z="3" r11="1" r12="0" r13="0" r21="0" r22="1" r23="0" r31="0" r32="0" r33="1"/>
<intrinsic focalLengthU="64000" focalLengthV="64000" centerPointU="61440" centerPointV="34560"
 radialDistortion1="0.1" radialDistortion2="0" radialDistortion3="0" tangentalDistortion1="0" tangentalDistortion2="0"/>
</camera></cameras></calibration>
"""
_DEEPLABCUT = """scorer,d,d,d,d,d,d
individuals,a,a,a,b,b,b
bodyparts,nose,nose,nose,nose,nose,nose
coords,x,y,likelihood,x,y,likelihood
0,1.5,2,0.9,3,4,0.8
1,1.5,2,0.9,,,
"""
_SETTINGS = """version = 1
fps.cam00 = 30
fps.cam01 = 25
fps.cam02 = 30
skeleton = "coco17"
image_size.cam00 = [640, 480]
crop.cam01 = [0, 0, 1000, 900]
offset_s.cam01 = 0.01
offset_frames.cam02 = 1
subject = "s1"
"""
_CORRECTIONS = """version = 2
[cameras.cam00]
offset_s = 0.01
drift = 0.001
image_size = [960, 1280]
turn_deg = 90
[cameras.cam01]
belongs_to = "cam02"
moves = [{frame = 3, rotation = [0.01, 0, 0], translation_m = [0, 0.01, 0]}]
[cameras.cam02]
belongs_to = "cam01"
"""
_SHARED = 'version = 2\n[[poses]]\ncamera = "cam02"\nrotation = [0, 0, 1.5]\ntranslation_m = [1, 2, 3]\n'
_TIMESTAMPS = "frame,time_s\n" + "".join(f"{frame},{frame / 30:.4f}\n" for frame in range(_FRAMES))

Write = Callable[[Path], Path]


def _json(name: str, value: object) -> Write:
    return text_file(name, json.dumps(value, indent=1))


def _stored(name: str) -> Write:
    return lambda folder: Path(shutil.copy(_STORED / name, folder))


def _scene(name: str, texts: dict[str, str] | None = None) -> Target:
    """A file of lab/walk, read with its whole scene and sampled as triangulating does."""

    def write(folder: Path) -> Path:
        truth = walking_people(mocap.load_skeleton("coco17"), 1, _FRAMES / 30)
        write_scene(folder / "walk", simulate_scene(truth, ring_rig(3)))
        (folder / "walk" / "calibration.toml").rename(folder / "calibration.toml")
        (folder / "walk" / "videos").mkdir()
        for each, text in (texts or {}).items():
            (folder / each).write_text(text)
        return folder / name

    def read(path: Path) -> object:
        return list(mocap.load_scene(path.parents[name.count("/")] / "walk").chunks())

    return Target(write, read)


def _easymocap(name: str, folder: Path) -> Path:
    write_easymocap(folder, ring_rig(2))
    return folder / name


def _opencv(folder: Path) -> Path:
    storage = cv2.FileStorage(str(folder / "left.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 1280)
    storage.write("image_height", 960)
    storage.write("camera_matrix", np.array(_MATRIX, float))
    storage.write("distortion_coefficients", np.full((5, 1), 0.01))
    storage.release()
    return folder / "left.yml"


def _caliscope(folder: Path) -> Path:
    write_caliscope(folder / "camera_array.toml", ring_rig(2))
    return folder / "camera_array.toml"


def _sleap(folder: Path) -> Path:
    with h5py.File(folder / "cam.h5", "w") as file:
        file["tracks"], file["point_scores"] = np.ones((1, 2, 3, _FRAMES)), np.ones((1, 3, _FRAMES))
        file["node_names"], file["edge_inds"] = np.array(["a", "b", "c"], "S"), [[1, 2]]
        file["tracks"].attrs["dims"] = '["track", "xy", "node", "frame"]'
    return folder / "cam.h5"


def _panoptic_archive(folder: Path) -> Path:
    with tarfile.open(folder / "truth.tar", "w") as archive:
        archive.add(_json("body3DScene_00000001.json", _BODIES)(folder), "body3DScene_00000001.json")
    return folder / "truth.tar"


def _video(name: str, codec: str, folder: Path) -> Path:
    with av.open(str(folder / name), "w", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream(codec, 30, width=64, height=48, gop_size=5)
        assert isinstance(stream, av.VideoStream)
        for index in range(12):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 20 * index, np.uint8))))
        container.mux(stream.encode())
    return folder / name


def _read_video(path: Path) -> None:
    for read in (video.read_video_facts, video.frame_times, lambda path: list(map(video.Player(path), (7, 2, 3)))):
        with suppress(mocap.InputError):  # So that the others have their turn.
            read(path)
    list(video.decode(path, range(99)))


def _picture(name: str, folder: Path) -> Path:
    cv2.imwrite(str(folder / name), np.arange(48 * 64, dtype=np.uint16).reshape(48, 64).astype(np.uint8))
    return folder / name


def _depth_image(name: str, folder: Path) -> Path:
    save = np.save if name.endswith(".npy") else cv2.imwrite
    save(str(folder / name), np.full((48, 64), 2000, np.uint16))
    return folder / name


def _itop(name: str, folder: Path) -> Path:
    with h5py.File(folder / "ITOP_side_test_depth_map.h5", "w") as file:
        file.create_dataset("data", data=np.full((2, 240, 320), 2, "f2"), compression="gzip")
    with h5py.File(folder / "ITOP_side_test_labels.h5", "w") as file:
        file["id"], file["is_valid"] = np.array(["00_00000", "00_00001"], "S"), np.ones(2, "u1")
        file["real_world_coordinates"] = np.ones((2, 15, 3), "f2")
    return folder / f"ITOP_side_test_{name}.h5"


def _utd_mhad(name: str, folder: Path) -> Path:
    depths = {"d_depth": np.full((240, 320, 3), 2000, np.uint16)}
    scipy.io.savemat(folder / "a1_s1_t1_depth.mat", depths, do_compression=True)
    scipy.io.savemat(folder / "a1_s1_t1_skeleton.mat", {"d_skel": np.ones((20, 3, 3))}, do_compression=True)
    return folder / f"a1_s1_t1_{name}.mat"


def _read_depth(path: Path, labelled: bool = True) -> None:
    for footage in find_footage(path.parent, Hints(focal_px=60.0)):
        list(footage.frames_mm(np.arange(len(footage))))
        if labelled:
            footage.labels()


_STAMPED = {f"walk/videos/cam0{index}.timestamps.csv": _TIMESTAMPS for index in range(3)}

TARGETS = {
    "calibration": _scene("calibration.toml"),
    "scene_toml": _scene("walk/scene.toml", {"walk/scene.toml": _SETTINGS}),
    "scene_poses2d": _scene("walk/poses2d/cam00.json"),
    "corrections": _scene("walk/corrections.toml", {"walk/corrections.toml": _CORRECTIONS}),
    "shared_corrections": _scene("corrections.toml", {"corrections.toml": _SHARED}),
    "timestamps": _scene("walk/videos/cam00.timestamps.csv", _STAMPED),
    "intrinsics": Target(_stored("environment_v1/intrinsics.toml"), read_lenses),
    "targets": Target(_stored("environment_v1/targets.csv"), read_targets),
    "skeleton": Target(_stored("scene_v1/rod.toml"), load_skeleton),
    "easymocap_intri": Target(partial(_easymocap, "intri.yml"), mocap.load_rig),
    "easymocap_extri": Target(partial(_easymocap, "extri.yml"), mocap.load_rig),
    "opencv": Target(_opencv, read_lenses),
    "caliscope": Target(_caliscope, mocap.load_rig),
    "qualisys": Target(text_file("lab.qca.txt", _QUALISYS), mocap.load_rig),
    "panoptic_calibration": Target(_json("calibration_a.json", {"cameras": [_PANOPTIC]}), mocap.load_rig),
    "panoptic_truth": Target(_json("body3DScene_00000001.json", _BODIES), lambda path: load_truth(path.parent)),
    "panoptic_archive": Target(_panoptic_archive, load_truth),
    "alphapose": Target(
        _json("cam.json", [{"image_id": f"{frame}.jpg", "keypoints": _KEYPOINTS} for frame in range(2)]), read_poses2d
    ),
    "alphapose_open": Target(_json("cam.json", {"0.jpg": _OPENPOSE, "1.jpg": _OPENPOSE}), read_poses2d),
    "alphapose_dated": Target(
        _json("cam.json", {f"2024-03-01_10-00-00.{ms:03}.jpg": _OPENPOSE for ms in (0, 40, 80)}), read_poses2d
    ),
    "openpose": Target(_json("cam_0_keypoints.json", _OPENPOSE), lambda path: read_poses2d(path.parent)),
    "mmpose": Target(_json("cam.json", _MMPOSE), read_poses2d),
    "mmpose_demo": Target(
        _json(
            "cam.json",
            {"meta_info": {"keypoint_id2name": {0: "a", 1: "b"}, "skeleton_links": [[0, 1]]}, "instance_info": _MMPOSE},
        ),
        read_poses2d,
    ),
    "deeplabcut": Target(text_file("cam.csv", _DEEPLABCUT), read_poses2d),
    "sleap": Target(_sleap, read_poses2d),
    **{f"poses3d_{kind}": Target(_stored(f"poses3d_v1.{kind}"), mocap.load_poses) for kind in ("h5", "csv", "json")},
    **{
        f"video_{kind}": Target(partial(_video, f"cam.{kind}", codec), _read_video)
        for kind, codec in {"mp4": "h264", "mkv": "h264", "webm": "vp8", "avi": "mpeg4", "mov": "mpeg4"}.items()
    },
    **{
        f"picture_{kind}": Target(partial(_picture, f"cam.{kind}"), read_image) for kind in ("png", "jpg", "bmp", "tif")
    },
    **{
        f"depth_{kind}": Target(partial(_depth_image, f"0.{kind}"), partial(_read_depth, labelled=False))
        for kind in ("png", "npy")
    },
    **{f"itop_{kind}": Target(partial(_itop, kind), _read_depth) for kind in ("depth_map", "labels")},
    **{f"utd_mhad_{kind}": Target(partial(_utd_mhad, kind), _read_depth) for kind in ("depth", "skeleton")},
}
