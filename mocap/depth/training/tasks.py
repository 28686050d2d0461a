"""Each stage's training batches and validation."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocap.depth import windows
from mocap.depth.body import BOX_PX, TORSO
from mocap.depth.metrics import score_boxes
from mocap.depth.network.loss import YoloWithLoss
from mocap.depth.recipes import Crop
from mocap.depth.stages import CANDIDATE_SCORE, PERSON_SCORE, find_joints, find_people
from mocap.depth.training.augmentation import PINHOLE, random_scenes
from mocap.depth.training.baselines import learn_baselines
from mocap.depth.training.examples import Example, PersonPatches


class _Task:
    def __init__(
        self, network: YoloWithLoss, batch: int, patches: PersonPatches, validation: Sequence[Example], crop: Crop
    ) -> None:
        self.network, self._batch, self._patches, self._crop = network, batch, patches, crop
        self._input_px = network.yolo.shape.input_px
        self._validation = [(key, list(own)) for key, own in groupby(validation, lambda each: each.pinhole)]

    def set_up(self, device: torch.device) -> None:
        self._device = device

    def batch(self, processes: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        arrays = self._sample(max(self._batch // processes, 2), rng)
        return tuple(torch.from_numpy(np.nan_to_num(each).astype("f4", copy=False)).to(self._device) for each in arrays)

    def _sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        raise NotImplementedError

    def _in_input(self, boxes_px: np.ndarray, windows_px: np.ndarray) -> np.ndarray:
        corner_px, step_px = windows_px[:, None, :2], windows.steps_px(windows_px, self._input_px)[:, None]
        return (boxes_px - np.tile(corner_px, 2)) / np.tile(step_px, 2)


class PersonTask(_Task):
    error_name = "100 - AP (%)"

    def _sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        scenes = random_scenes(self._patches, count, rng, empty=0.08, bare=0.12)
        windows_px = np.tile(windows.whole_window(PINHOLE, self._input_px)[0], (count, 1))
        depths_m, seen = scenes.rendered(windows_px, self._input_px)
        torsos = windows.encode_scene_depth(scenes.uvd[:, :, TORSO, 2])
        return windows.encode_scene_depth(depths_m), self._in_input(scenes.boxes_px, windows_px), torsos, seen

    def validate(self) -> tuple[float, Any]:
        found, truth = [], []
        for pinhole, examples in self._validation:
            found += find_people(self.network.yolo, [each.depth_mm for each in examples], pinhole, CANDIDATE_SCORE)
            truth += [each.boxes_px for each in examples]
        return 100 * (1 - score_boxes(found, truth, PERSON_SCORE)["ap"]), None


class JointTask(_Task):
    error_name = "error (mm)"

    def _sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Boxes and depths are jittered, as far as the person stage may be off."""
        scenes = random_scenes(self._patches, count, rng, bare=0.35)
        uvd, boxes_px = scenes.uvd[:, 0], scenes.boxes_px[:, 0]
        sides_px = (boxes_px[:, 2:] - boxes_px[:, :2]).clip(4)
        jitter_px = np.tile(sides_px, 2) * rng.normal(0, (0.05, 0.02, 0.05, 0.02), (count, 4)).clip(-0.2, 0.2)
        boxes_px = np.hstack([boxes_px[:, :2], boxes_px[:, :2] + sides_px]) + jitter_px
        windows_px = windows.joint_windows(boxes_px, self._crop, PINHOLE)
        depths_m, seen = scenes.rendered(windows_px, self._input_px)
        front_m = windows.surface_m(depths_m, uvd[:, TORSO, 2] * rng.normal(1, 0.03, count))
        half_px = np.outer(BOX_PX, [-0.5, -0.5, 0.5, 0.5])
        targets_px = self._in_input(np.tile(uvd[..., :2], 2) + half_px, windows_px)
        weights = np.where(np.isnan(uvd[..., 0]), -1, PINHOLE.shows(uvd) & seen[:, :1])
        images, depths = (windows.encode_body_depth(each, front_m) for each in (depths_m, uvd[..., 2]))
        return images, targets_px, depths, weights

    def validate(self) -> tuple[float, Any]:
        """In the true boxes. The notes are the arrays of a `Run`."""
        errors = []
        for pinhole, examples in self._validation:
            frames_mm = [each.depth_mm for each in examples for _ in each.uvd]
            uvd = np.concatenate([each.uvd for each in examples])
            people = np.column_stack([np.concatenate([each.boxes_px for each in examples]), uvd[:, TORSO, 2]])
            found = find_joints(self.network.yolo, self._crop, frames_mm, people, pinhole)
            distances_m = np.linalg.norm(pinhole.unproject(found[..., :3]) - pinhole.unproject(uvd), axis=-1)
            errors.append(np.ma.masked_where(~pinhole.shows(uvd), distances_m))
        errors_m = np.ma.concatenate(errors)
        notes = self._baselines | {"sigma_m": np.sqrt((errors_m**2).mean(0)).filled(1)}
        return 1e3 * float(errors_m.mean()), {name: each.round(4).tolist() for name, each in notes.items()}

    @cached_property
    def _baselines(self) -> dict[str, np.ndarray]:
        return learn_baselines([each for _, examples in self._validation for each in examples])
