"""SLEAP's analysis HDF5."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from mocap.errors import InputError
from mocap.formats.hdf5_reading import NUMBERS, TEXT, checked_dataset, open_hdf5
from mocap.model.detections import Detections, Poses2D

_BLOCK_KEYPOINTS = 1_000_000  # Read at once, to bound the memory used.
_MAX_KEYPOINTS = 2_000_000_000
_STORED_AXES = ["track", "xy", "node", "frame"]  # SLEAP's own order, transposed for MATLAB.


def read_sleap(path: Path) -> Poses2D:
    with open_hdf5(path, "Export it from SLEAP again.") as file:
        if not all(isinstance(file.get(name), h5py.Dataset) for name in ("tracks", "node_names")):
            raise InputError("is no SLEAP analysis file. Export Analysis HDF5 from SLEAP, or CSV from DeepLabCut.")
        joints = tuple(checked_dataset(file, "node_names", TEXT, None).asstr("utf-8")[()])
        has_edges = bool(getattr(file.get("edge_inds"), "size", None))
        edges = checked_dataset(file, "edge_inds", NUMBERS, None, 2).astype(int)[()] if has_edges else []
        bones = tuple((joints[a], joints[b]) for a, b in edges if min(a, b) >= 0 and max(a, b) < len(joints))
        return Poses2D(Detections.gather(_blocks(file, len(joints))), joints, bones)


def _blocks(file: h5py.File, joints: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    tracks = checked_dataset(file, "tracks", NUMBERS, None, None, None, None)
    axes = json.loads(tracks.attrs["dims"]) if "dims" in tracks.attrs else _STORED_AXES  # sleap-io names them.
    size = dict(zip(axes, tracks.shape, strict=False))
    if size.keys() != set(_STORED_AXES) or (size["xy"], size["node"]) != (2, joints):
        raise InputError(
            f"tracks has shape {tracks.shape}, not (tracks, 2, {joints}, frames). Export it from SLEAP again."
        )
    if tracks.size > 2 * _MAX_KEYPOINTS:
        raise InputError(f"holds over {_MAX_KEYPOINTS:,} keypoints. Split the recording, or merge its tracks.")
    step = max(_BLOCK_KEYPOINTS // max(size["track"] * joints, 1), 1)
    for first in range(0, size["frame"], step):
        frames = slice(first, min(first + step, size["frame"]))
        pixels = _read(tracks, axes, frames)
        scores = np.ones(pixels.shape[:3])
        if "point_scores" in file:
            kept = [axis for axis in axes if axis != "xy"]
            scores = _read(checked_dataset(file, "point_scores", NUMBERS, *map(size.get, kept)), kept, frames)
        scores = np.nan_to_num(scores, nan=1.0)  # Points that a user placed have no score.
        keypoints = np.concatenate([pixels, scores[..., None]], -1).reshape(-1, joints, 3)
        yield np.repeat(np.arange(frames.start, frames.stop), size["track"]), keypoints


def _read(dataset: h5py.Dataset, axes: list[str], frames: slice) -> np.ndarray:
    """Some frames, with axes (frame, track, node[, xy])."""
    values = dataset[tuple(frames if axis == "frame" else slice(None) for axis in axes)]
    return values.transpose([axes.index(axis) for axis in ("frame", "track", "node", "xy") if axis in axes])
