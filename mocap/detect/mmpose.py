"""Any 2D model of MMPose's, through its own API."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from pickle import UnpicklingError
from types import ModuleType
from typing import Any

import numpy as np

from mocap.detect.model import PersonDetector, PersonPose, Region, boxed
from mocap.errors import InputError, located
from mocap.formats.scene.skeleton_toml import skeleton_of

_INSTALL = "docs/detect.md says how to install it."


class _Absent(ModuleType):
    """Stands in for what MMPose imports and few of its models call: MMCV's compiled operators, and torchvision."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*arguments: Any, **options: Any) -> None:
            raise InputError(f"this model calls {self.__name__}.{name}. Install torchvision, and mmcv for mmcv-lite.")

        return refuse


def import_apis() -> Any:
    try:
        for names in (["mmcv._ext"], ["torchvision", "torchvision.transforms"]):
            if not find_spec(names[0]):
                for name in names:
                    sys.modules[name] = _Absent(name)
                    sys.modules[name].__spec__ = ModuleSpec(name, None)
        from mmpose import apis
    except ImportError as error:
        raise InputError(f"a config needs MMPose ({error}). {_INSTALL}") from None
    return apis


def _weights(path: Path) -> dict[str, Any]:
    """Only tensors and arrays are read: a checkpoint is a pickle, and could otherwise run anything."""
    import torch

    rebuild = np.zeros(0).__reduce__()[0]
    arrays: list[Any] = [np.ndarray, np.dtype, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    try:
        with torch.serialization.safe_globals([*arrays, *(type(np.dtype(code)) for code in "?BilfdU")]):
            stored = torch.load(path, "cpu", weights_only=True)
    except (UnpicklingError, RuntimeError, EOFError, KeyError, IndexError):
        raise InputError(
            f"{path}: is damaged, or holds more than weights. Pass it through MMPose's tools/misc/publish_model.py."
        ) from None
    return stored.get("state_dict", stored)


class MMPoseModel:
    """`finder` makes the person detector, which a bottom-up model does without."""

    start_score = 0.4  # As for RTMPose.
    keep_score = 0.3
    batch_size = 1

    def __init__(self, config: Path, checkpoint: Path, finder: Callable[[], PersonDetector]) -> None:
        self._apis = import_apis()
        import torch

        try:
            self._model = self._apis.init_model(config, device="cuda" if torch.cuda.is_available() else "cpu")
        except Exception as error:  # A config is a program, and can fail in any way.
            raise InputError(f"{config}: MMPose cannot build it ({error}). Check its base files' paths.") from None
        try:
            missing = self._model.load_state_dict(_weights(checkpoint), strict=False).missing_keys
        except RuntimeError:
            missing = ["the right shapes"]
        if missing:
            raise InputError(f"{checkpoint}: lacks {missing[0]}, so it is not of {config}. Give that config's own.")
        names = self._model.dataset_meta["keypoint_id2name"]
        with located(config):
            bones = tuple((names[a], names[b]) for a, b in self._model.dataset_meta["skeleton_links"])
            self.skeleton = skeleton_of(tuple(names[index] for index in range(len(names))), bones)
        self.bottom_up = self._model.cfg.test_dataloader.dataset.get("data_mode") == "bottomup"
        self._detector = None if self.bottom_up else finder()

    def find(self, image: np.ndarray) -> list[Region]:
        height, width = image.shape[:2]
        return self._detector.find(image) if self._detector else [Region(width / 2, height / 2, width, height)]

    def estimate(self, requests: Sequence[tuple[np.ndarray, Region]]) -> list[PersonPose]:
        results = []
        for image in {id(image): image for image, _ in requests}.values():
            if self.bottom_up:
                results += self._apis.inference_bottomup(self._model, image)
            else:
                boxes = np.array([region[:4] for each, region in requests if each is image])
                corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
                results += self._apis.inference_topdown(self._model, image, corners)
        people = []
        for found in (each.pred_instances for each in results):
            for points_px, scores in zip(found.keypoints, found.keypoint_scores, strict=True):
                people.append(boxed(np.column_stack([points_px[:, :2], scores]), self.keep_score))
        return people
