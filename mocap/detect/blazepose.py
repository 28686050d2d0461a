"""Google's BlazePose, run by LiteRT. The figures that describe its tensors are those of MediaPipe's pose graphs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from mocap.detect.model import PersonPose, Region
from mocap.errors import InputError
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.util.extras import need

DETECTOR_NAME = "pose_detection.tflite"
POSE_NAME = "pose_landmark_full.tflite"

_DETECTOR_PX = (224, 224)
_CROP_PX = (256, 256)
_HEATMAP_PX = 64
_ANCHORS = {8: 2, 16: 2, 32: 6}  # For each cell, by stride.
_JOINTS = 33
# The nose, ears and limbs, whose scores make the person's.
_BODY = [0, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
_MARGIN = 1.25  # Round a body, in its crop.
_LEAST_SHOWN = 7  # A person's score is the mean over at least so many joints; chosen.
_LEAST_BOX_SCORE = 0.25  # Chosen.
_TILES = (1.0, 0.55)  # Tile sizes, as shares of the image's shorter side; chosen.
_WINDOW = np.arange(-3, 4)  # The heatmap cells round a landmark that refine it.


class _TfliteNetwork:
    def __init__(self, path: Path, threads: int) -> None:
        litert = need("ai_edge_litert.interpreter", "detect")
        try:
            self._interpreter = litert.Interpreter(model_content=path.read_bytes(), num_threads=threads)
        except (ValueError, OSError) as error:
            raise InputError(f"{path}: cannot be loaded ({error}). Fetch the model again.") from None
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = {tuple(each["shape"][1:]): each["index"] for each in self._interpreter.get_output_details()}

    def __call__(self, image: np.ndarray, lowest: float, *shapes: tuple[int, ...]) -> list[np.ndarray]:
        """The outputs of these shapes, for the image as RGB from `lowest` to 1."""
        rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB).astype(np.float32)
        rgb = rgb * np.float32((1 - lowest) / 255) + np.float32(lowest)
        self._interpreter.set_tensor(self._input, rgb[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(self._outputs[shape])[0] for shape in shapes]


class BlazePose:
    start_score = 0.55  # Chosen, as is the next.
    keep_score = 0.42
    batch_size = 1
    bottom_up = False

    def __init__(self, folder: Path, threads: int) -> None:
        self.skeleton = load_skeleton("blazepose33")
        self._detector, self._pose = (_TfliteNetwork(folder / name, threads) for name in (DETECTOR_NAME, POSE_NAME))
        cells = (
            (np.indices((_DETECTOR_PX[0] // stride,) * 2).reshape(2, -1).T[:, ::-1] + 0.5).repeat(count, 0) * stride
            for stride, count in _ANCHORS.items()
        )
        self._anchors_px = np.concatenate(list(cells))

    def find(self, image: np.ndarray) -> list[Region]:
        """Its detector was made for one person who fills the picture, so it looks at overlapping tiles."""
        shrink = min(2 * _DETECTOR_PX[0] / (_TILES[-1] * min(image.shape[:2])), 1.0)
        small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        found = []
        for tile in _tiles(small.shape[1], small.shape[0]):
            boxes, logits = self._detector(tile.crop(small, _DETECTOR_PX), -1.0, (2254, 12), (2254, 1))
            scores = _sigmoid(logits[:, 0])
            # A box round the face, then the hips' middle and a point that gives the body's size and lean.
            points_px = boxes.reshape(-1, 6, 2) + self._anchors_px[:, None]
            left = np.flatnonzero(scores > _LEAST_BOX_SCORE)
            while len(left):  # Weighted non-maximum suppression.
                best = left[scores[left].argmax()]
                alike = np.abs(points_px[left, 0] - points_px[best, 0]).max(1) <= 0.5 * abs(boxes[best, 2])
                hips_px, top_px = np.average(points_px[left[alike], 2:4], 0, scores[left[alike]])
                ends_px = tile.in_image(np.array([hips_px, top_px]), _DETECTOR_PX) / shrink
                found.append((scores[best], _region(*ends_px)))
                left = left[~alike]
        return [region for _, region in sorted(found, reverse=True)]

    def estimate(self, requests: Sequence[tuple[np.ndarray, Region]]) -> list[PersonPose]:
        people = []
        for image, region in requests:
            landmarks, heat = self._pose(region.crop(image, _CROP_PX), 0.0, (195,), (_HEATMAP_PX, _HEATMAP_PX, 39))
            points_px, scores = _refined_by_heatmaps(landmarks.reshape(39, 5)[:, :2], heat)
            points_px = region.in_image(points_px, _CROP_PX)
            keypoints = np.column_stack([points_px, scores])[:_JOINTS]
            shown = ((points_px[_BODY] >= 0) & (points_px[_BODY] < image.shape[1::-1])).all(1)
            score = float(scores[_BODY] @ shown / max(shown.sum(), _LEAST_SHOWN))
            people.append(PersonPose(keypoints, score, _region(*points_px[_JOINTS : _JOINTS + 2])))
        return people


def _tiles(width_px: int, height_px: int) -> Iterator[Region]:
    yield Region(width_px / 2, height_px / 2, *(max(width_px, height_px),) * 2)
    for share in _TILES:
        side_px = share * min(width_px, height_px)
        us, vs = (
            np.linspace(side_px / 2, each - side_px / 2, 1 + int(np.ceil((each / side_px - 1) / 0.6)))
            for each in (width_px, height_px)
        )
        yield from (Region(u, v, side_px, side_px) for v in vs.tolist() for u in us.tolist())


def _region(hips_px: np.ndarray, top_px: np.ndarray) -> Region:
    """Crops are turned so that the body stands upright in them."""
    right, down = (top_px - hips_px).tolist()
    side_px = 2 * _MARGIN * float(np.hypot(right, down)) + 1
    return Region(float(hips_px[0]), float(hips_px[1]), side_px, side_px, float(np.arctan2(right, -down)))


def _refined_by_heatmaps(points_px: np.ndarray, heat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points moved to the centroids of their heatmaps' peaks, and those peaks as scores.

    The model's own scores are near 1 even for a body that is not there.
    """
    cell_px = _CROP_PX[0] / _HEATMAP_PX
    columns, rows = (np.floor(points_px / cell_px).astype(int)[:, None] + _WINDOW[:, None]).transpose(2, 0, 1)
    rows, columns = rows[:, :, None], columns[:, None]
    inside = (rows >= 0) & (rows < _HEATMAP_PX) & (columns >= 0) & (columns < _HEATMAP_PX)
    near = inside * _sigmoid(heat[rows % _HEATMAP_PX, columns % _HEATMAP_PX, np.arange(len(points_px))[:, None, None]])
    peaks, total = near.max((1, 2)), near.sum((1, 2)) + 1e-30
    middles_px = np.column_stack([(near * columns).sum((1, 2)), (near * rows).sum((1, 2))]) / total[:, None] * cell_px
    return np.where(peaks[:, None] >= 0.5, middles_px, points_px), peaks


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -50, 50)))
