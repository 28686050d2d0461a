"""OpenCV's FileStorage YAML: its samples' single and stereo calibrations, and EasyMocap's intri.yml and extri.yml."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from mocap.errors import InputError, located
from mocap.formats.calibration.calibration_toml import CalibrationFile
from mocap.formats.camera_names import name_of
from mocap.model.camera import Camera, Rig
from mocap.model.lens import LARGEST, Lens
from mocap.util.files import lower_keys, read_bytes, reading, replacing
from mocap.util.rotations import matrix_from_rodrigues, rodrigues_from_matrix

# The two files that make up one calibration: EasyMocap's, and those of OpenCV's stereo sample.
_PAIRS = (("intri.yml", "extri.yml"), ("intrinsics.yml", "extrinsics.yml"))
_MAX_BYTES = 16 << 20
_NOT_OURS = "Give a file of EasyMocap's, or of OpenCV's calibration samples."
_ROS_FISHEYE = {"plumb_bob": False, "rational_polynomial": False, "equidistant": True}  # By distortion_model.


def yaml_files(path: Path) -> list[Path]:
    """The file with its companion, or a folder's pair."""
    for pair in _PAIRS:
        files = [(path if path.is_dir() else path.parent) / name for name in pair]
        if (path.is_dir() or path in files) and files[0].is_file():
            return [file for file in files if file.is_file()]
    if path.is_dir():
        raise InputError(f"{path}: holds no intri.yml. Give a calibration file, or EasyMocap's folder.")
    return [path]


def read_opencv_yaml(path: Path, size_px: tuple[int, int] | None) -> CalibrationFile:
    """`size_px` is for cameras that state no image size."""
    entries: dict[str, Any] = {}
    for file in yaml_files(path):
        with reading(file):
            entries = _entries(file) | entries
    if "M1" in entries:
        keys = {"left": ("M1", "D1", "", ""), "right": ("M2", "D2", "R", "T")}
    elif names := entries.get("names"):
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f"{path}: names must list the cameras' names. {_NOT_OURS}")
        keys = {n: (f"K_{n}", f"dist_{n}" if f"dist_{n}" in entries else f"D_{n}", f"R_{n}", f"T_{n}") for n in names}
    else:
        entries = lower_keys(entries)  # OpenCV 2's sample writes Camera_Matrix.
        keys = {name_of(path).removesuffix("_intrinsics"): ("camera_matrix", "distortion_coefficients", "", "")}
    lenses, cameras = {}, []
    for name, (matrix_key, distortions_key, rotation_key, translation_key) in keys.items():
        with located(f"{path}: camera {name}"):
            matrix, distortions = _read_matrix(entries, matrix_key), _read_matrix(entries, distortions_key)
            lenses[name] = lens = _lens(entries, name, matrix, distortions, size_px)
            if rotation_key and (rotation_key in entries or translation_key in entries):
                rotation = _read_matrix(entries, rotation_key)
                rotation = matrix_from_rodrigues(rotation.ravel()) if rotation.size == 3 else rotation
                cameras.append(Camera(name, lens, rotation, _read_matrix(entries, translation_key)))
            elif matrix_key == "M1" and "R" in entries:  # A stereo pair's left camera is the origin.
                cameras.append(Camera(name, lens, np.eye(3), np.zeros(3)))
    return CalibrationFile(lenses, tuple(cameras), {})


def _lens(
    entries: dict[str, Any], name: str, matrix: np.ndarray, distortions: np.ndarray, size_px: tuple[int, int] | None
) -> Lens:
    width = _read_number(entries, f"W_{name}") or _read_number(entries, "image_width")
    height = _read_number(entries, f"H_{name}") or _read_number(entries, "image_height")
    size = (width, height) if width > 0 and height > 0 else size_px  # EasyMocap writes -1 for none.
    model = entries.get("distortion_model", "plumb_bob")
    if not isinstance(model, str) or model not in _ROS_FISHEYE:
        raise InputError(f"its distortion_model is none of {', '.join(_ROS_FISHEYE)}. {_NOT_OURS}")
    fisheye = _ROS_FISHEYE[model] or bool(_read_number(entries, "fisheye_model"))
    return Lens(size or tuple(2 * matrix[:2, -1] + 1), matrix, distortions, fisheye, size_guessed=not size)


def _read_number(entries: dict[str, Any], key: str) -> float:
    """0 if it is absent."""
    text = entries.get(key, "0")
    try:
        return float(text == "true" if text in ("true", "false") else text)
    except (TypeError, ValueError):
        raise InputError(f"{key} must be a number. Correct it.") from None


def _read_matrix(entries: dict[str, Any], key: str) -> np.ndarray:
    if not isinstance(node := entries.get(key), dict):
        raise InputError(f"has no matrix {key}. {_NOT_OURS}")
    try:
        values = np.array([float(each) for each in node["data"]])
        if (np.abs(values) < LARGEST).all():
            return values.reshape(int(node["rows"]), int(node["cols"])) if "rows" in node else values[None]
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError(f"the data of {key} must be rows times cols finite numbers. Correct it, or write the file again.")


def write_easymocap(folder: Path, rig: Rig) -> None:
    if fisheyes := [camera.name for camera in rig if camera.lens.fisheye]:
        raise InputError(f"camera {fisheyes[0]} is a fisheye, which EasyMocap's files cannot say. Use the TOML.")
    head = "%YAML:1.0\n---\nnames:\n" + "".join(f"  - {json.dumps(name)}\n" for name in rig.names)
    intrinsics, extrinsics = head, head
    for camera in rig:
        name, lens = camera.name, camera.lens
        if not (name.isascii() and name.replace("_", "").replace("-", "").isalnum()):
            raise InputError(f"camera {name!r} cannot be a key in EasyMocap's files. Use letters, digits, - and _.")
        distortions = np.append(lens.distortions, 0.0) if len(lens.distortions) == 4 else lens.distortions
        intrinsics += _matrix(f"K_{name}", lens.matrix) + _matrix(f"dist_{name}", distortions[None])
        intrinsics += f"H_{name}: {lens.size_px[1]}\nW_{name}: {lens.size_px[0]}\n"
        extrinsics += _matrix(f"R_{name}", rodrigues_from_matrix(camera.rotation)[:, None])
        extrinsics += _matrix(f"Rot_{name}", camera.rotation) + _matrix(f"T_{name}", camera.translation_m[:, None])
    with replacing(folder / "intri.yml") as first, replacing(folder / "extri.yml") as second:
        first.write_text(intrinsics)
        second.write_text(extrinsics)


def _matrix(key: str, values: np.ndarray) -> str:
    """Written here because OpenCV 5's own writer uses a dialect that EasyMocap's OpenCV 4 may not read."""
    rows, columns = values.shape
    return f"{key}: !!opencv-matrix\n  rows: {rows}\n  cols: {columns}\n  dt: d\n  data: {values.ravel().tolist()}\n"


def _entries(path: Path) -> dict[str, Any]:
    """Every value as text, whatever its tag. OpenCV's own parser corrupts the heap on some damaged files."""
    import yaml

    # Where OpenCV departs from YAML: its directive, an escaped apostrophe, and a key without a space after it.
    text = re.sub(r"(?m)^%YAML[^\r\n]*", "", read_bytes(path, _MAX_BYTES).decode()).replace("\\'", "'")
    text = re.sub(r"(?m)^( *\w+):(?=\S)", r"\1: ", text)
    try:
        documents = [each for each in yaml.load_all(text, yaml.BaseLoader) if isinstance(each, dict)]
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"is not valid YAML{place}. Give the file as OpenCV or EasyMocap wrote it.") from None
    return {key: value for document in documents for key, value in document.items()}
