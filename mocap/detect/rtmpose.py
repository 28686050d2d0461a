"""MMPose's RTMPose and its person detectors, as MMDeploy exports them to ONNX."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mocap.detect.model import PersonPose, Region, boxed
from mocap.errors import InputError
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.util.extras import need
from mocap.util.files import as_text

_MEAN_RGB = np.array([123.675, 116.28, 103.53], np.float32)  # ImageNet's, as in MMPose's configs.
_STD_RGB = np.array([58.395, 57.12, 57.375], np.float32)
_PADDING = 1.25  # Round a person's box, as in MMPose.
_GREY = 114  # The letterbox's fill, as in YOLOX.
_LEAST_BOX_SCORE = 0.3  # Chosen.
_SKELETONS = {17: "coco17", 26: "halpe26", 133: "wholebody133"}
_GPUS = ("CUDAExecutionProvider", "DmlExecutionProvider", "ROCMExecutionProvider")
_CROPS_ON_A_GPU = 32  # In a batch; chosen.


def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    runtime = need("onnxruntime", "detect")
    runtime.disable_telemetry_events()
    return runtime


class _OnnxNetwork:
    def __init__(self, path: Path, threads: int) -> None:
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        providers = [each for each in runtime.get_available_providers() if each in _GPUS] + ["CPUExecutionProvider"]
        try:
            model = path if as_text(path) == str(path) else path.read_bytes()  # It takes only UTF-8 paths.
            self._session = runtime.InferenceSession(model, options, providers)
        except Exception as error:  # ONNX Runtime's errors share no class of their own.
            raise InputError(f"{path}: cannot be loaded ({error}). Fetch or export the model again.") from None
        given = self._session.get_inputs()[0]
        if len(given.shape) != 4 or not all(isinstance(side, int) for side in given.shape[2:]):
            raise InputError(f"{path}: takes no images of one size. Export it with a static height and width.")
        self.path = path
        self._input = given.name
        self.size_px = (given.shape[3], given.shape[2])
        self.batched, self.on_gpu = given.shape[0] != 1, self._session.get_providers()[0] in _GPUS
        self.outputs = {each.name for each in self._session.get_outputs()}

    def __call__(self, images: np.ndarray, *outputs: str) -> list[np.ndarray]:
        """For images (image, height, width, channel)."""
        tensor = np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32)
        batches = [tensor] if self.batched else tensor[:, None]
        parts = [self._session.run(outputs, {self._input: each}) for each in batches]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _network_with(output: str, kind: str, networks: Sequence[_OnnxNetwork], folder: Path) -> _OnnxNetwork:
    found = [each for each in networks if output in each.outputs]
    if len(found) != 1:
        raise InputError(f"{folder}: holds {len(found)} ONNX files of {kind}, with an output {output!r}. Keep one.")
    return found[0]


class BoxDetector:
    """YOLOX, or RTMDet if its path says so, with non-maximum suppression built in."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._networks = [_OnnxNetwork(path, threads) for path in sorted(folder.rglob("*.onnx"))]
        self._detector = _network_with("dets", "a person detector", self._networks, folder)
        self._standardised = "rtmdet" in str(self._detector.path.relative_to(folder)).lower()

    def prepared(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The detector's input, and its pixels for each of the image's along u and v."""
        size_px, (width_px, height_px) = np.array(image.shape[1::-1]), self._detector.size_px
        fitted_px = np.maximum((size_px * min((width_px, height_px) / size_px) + 0.5).astype(int), 1)
        padded = np.full((height_px, width_px, 3), _GREY, np.float32)
        padded[: fitted_px[1], : fitted_px[0]] = cv2.resize(image, fitted_px.tolist())
        return (padded - _MEAN_RGB[::-1]) / _STD_RGB[::-1] if self._standardised else padded, fitted_px / size_px

    def find(self, image: np.ndarray) -> list[Region]:
        padded, factors = self.prepared(image)
        (boxes,), (labels,) = self._detector(padded[None], "dets", "labels")
        boxes = boxes[(boxes[:, 4] > _LEAST_BOX_SCORE) & (labels == 0)]
        corners_px = boxes[np.argsort(-boxes[:, 4]), :4].reshape(-1, 2, 2) / factors
        return [Region(*each.mean(0).tolist(), *(each[1] - each[0]).tolist()) for each in corners_px]


class RTMPose(BoxDetector):
    start_score = 0.4  # Chosen, as is the next.
    keep_score = 0.3
    bottom_up = False

    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(folder, threads)
        self._pose = _network_with("simcc_x", "RTMPose", self._networks, folder)
        self.batch_size = _CROPS_ON_A_GPU if self._pose.on_gpu else 1
        joints = self._pose(np.zeros((1, *self._pose.size_px[::-1], 3)), "simcc_x")[0].shape[1]
        if joints not in _SKELETONS:
            raise InputError(f"{self._pose.path}: has {joints} joints, which it does not name. Give its MMPose config.")
        self.skeleton = load_skeleton(_SKELETONS[joints])

    def estimate(self, requests: Sequence[tuple[np.ndarray, Region]]) -> list[PersonPose]:
        if not requests:
            return []
        size_px, crops, regions = self._pose.size_px, [], []
        for image, box in requests:
            zoom = _PADDING * max(box.width_px / size_px[0], box.height_px / size_px[1])
            regions.append(Region(box.u_px, box.v_px, zoom * size_px[0], zoom * size_px[1]))
            crops.append(regions[-1].crop(image, size_px))
        # SimCC: for each joint it scores every column, and every row, in steps finer than a pixel.
        columns, rows = self._pose((np.array(crops)[..., ::-1] - _MEAN_RGB) / _STD_RGB, "simcc_x", "simcc_y")
        points_px = np.stack([columns.argmax(-1) / columns.shape[-1], rows.argmax(-1) / rows.shape[-1]], -1) * size_px
        scores = np.minimum(columns.max(-1), rows.max(-1))
        return [
            boxed(np.column_stack([region.in_image(each_px, size_px), own]), self.keep_score)
            for region, each_px, own in zip(regions, points_px, scores, strict=True)
        ]
