"""From a network's slots to people's boxes, and to one place for each joint. Slots that agree are averaged."""

import numpy as np
import torch
from torch import Tensor

from mocap.depth.boxes import overlap
from mocap.depth.network.yolo import DEPTH, Yolo

MOST_PEOPLE = 20
_CANDIDATES = 160
_SAME_PERSON = 0.45
_SAME_JOINT_PX = 6.0
_VOTERS = 6


def _seen(yolo: Yolo, images: np.ndarray) -> tuple[Tensor, Tensor]:
    """Scores (image, candidate, class), and boxes with their depths (image, slot, 5)."""
    raw = yolo(torch.from_numpy(images).to(yolo.anchors_px.device))
    return yolo.scores(raw), torch.cat([yolo.boxes_px(raw, yolo.slots(*images.shape[1:])), raw[..., DEPTH, None]], -1)


@torch.inference_mode()
def find_boxes(yolo: Yolo, images: np.ndarray, least_score: float) -> list[np.ndarray]:
    """For each image (person, 6), the best first: a box, its depth's code and its score."""
    scores, boxes = _seen(yolo, images)
    scores, best = scores[..., 0].topk(_CANDIDATES)
    candidates = torch.cat([boxes.take_along_dim(best[..., None], 1), scores[..., None]], -1).cpu().numpy()
    return [_merged(each[each[:, 5] >= least_score]) for each in candidates]


def _merged(candidates: np.ndarray) -> np.ndarray:
    people: list[np.ndarray] = []
    while len(candidates) and len(people) < MOST_PEOPLE:
        overlaps = overlap(candidates[0, :4], candidates[:, :4])
        overlaps[0] = 1
        votes = candidates[:, 5] * overlaps**4 * (overlaps > _SAME_PERSON)
        people.append(np.append(votes @ candidates[:, :5] / votes.sum(), candidates[0, 5]))
        candidates = candidates[overlaps <= _SAME_PERSON]
    return np.reshape(people, (-1, 6))


@torch.inference_mode()
def find_centres(yolo: Yolo, images: np.ndarray) -> np.ndarray:
    """(image, class, 4): the centre of each class's best box, its depth's code and its score."""
    scores, boxes = _seen(yolo, images)
    places = torch.cat([(boxes[..., :2] + boxes[..., 2:4]) / 2, boxes[..., 4:]], -1).view(*scores.shape[:2], -1, 3)
    scores, best = scores.topk(_VOTERS, 1)
    places = places.take_along_dim(best[..., None], 1)
    votes = (scores + 1e-9) * ((places - places[:, :1])[..., :2].norm(dim=-1) < _SAME_JOINT_PX)
    place = (places * votes[..., None]).sum(1) / votes.sum(1)[..., None]
    return torch.cat([place, scores[:, 0, :, None]], -1).cpu().numpy()
