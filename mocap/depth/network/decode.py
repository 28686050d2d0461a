"""From raw predictions to people's boxes and joints' positions, by non-maximum suppression (NMS) with box voting."""

import numpy as np
import torch
from torch import Tensor

from mocap.depth.boxes import iou
from mocap.depth.network.yolo import DEPTH, Yolo

MOST_PEOPLE = 20  # In a frame; chosen.
_CANDIDATES = 160  # The best-scoring predictions that enter NMS; chosen.
_NMS_IOU = 0.45  # Darknet's usual threshold.
_SAME_JOINT_PX = 6.0  # A prediction this near the best one votes for the joint's position; chosen.
_VOTERS = 6  # The best-scoring predictions of a joint that may vote; chosen.


def _predictions(yolo: Yolo, images: np.ndarray) -> tuple[Tensor, Tensor]:
    """Scores (image, candidate, class), and boxes with their depths (image, prior, 5)."""
    raw = yolo(torch.from_numpy(images).to(yolo.anchors_px.device))
    return yolo.scores(raw), torch.cat([yolo.boxes_px(raw, yolo.priors(*images.shape[1:])), raw[..., DEPTH, None]], -1)


@torch.inference_mode()
def find_boxes(yolo: Yolo, images: np.ndarray, least_score: float) -> list[np.ndarray]:
    """For each image (person, 6), the best first: a box, its encoded depth and its score."""
    scores, boxes = _predictions(yolo, images)
    scores, best = scores[..., 0].topk(_CANDIDATES)
    candidates = torch.cat([boxes.take_along_dim(best[..., None], 1), scores[..., None]], -1).cpu().numpy()
    return [_suppressed(each[each[:, 5] >= least_score]) for each in candidates]


def _suppressed(candidates: np.ndarray) -> np.ndarray:
    people: list[np.ndarray] = []
    while len(candidates) and len(people) < MOST_PEOPLE:
        ious = iou(candidates[0, :4], candidates[:, :4])
        ious[0] = 1
        votes = candidates[:, 5] * ious**4 * (ious > _NMS_IOU)
        people.append(np.append(votes @ candidates[:, :5] / votes.sum(), candidates[0, 5]))
        candidates = candidates[ious <= _NMS_IOU]
    return np.reshape(people, (-1, 6))


@torch.inference_mode()
def find_centres(yolo: Yolo, images: np.ndarray) -> np.ndarray:
    """(image, class, 4): the centre of each class's best box, its encoded depth and its score."""
    scores, boxes = _predictions(yolo, images)
    centres = torch.cat([(boxes[..., :2] + boxes[..., 2:4]) / 2, boxes[..., 4:]], -1).view(*scores.shape[:2], -1, 3)
    scores, best = scores.topk(_VOTERS, 1)
    centres = centres.take_along_dim(best[..., None], 1)
    votes = (scores + 1e-9) * ((centres - centres[:, :1])[..., :2].norm(dim=-1) < _SAME_JOINT_PX)
    centre = (centres * votes[..., None]).sum(1) / votes.sum(1)[..., None]
    return torch.cat([centre, scores[:, 0, :, None]], -1).cpu().numpy()
