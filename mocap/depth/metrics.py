"""The depth paper's figures: COCO's for people's boxes, and distances for joints."""

from collections.abc import Sequence

import numpy as np

from mocap.depth.boxes import iou

_IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)  # COCO's.
_RECALLS = np.linspace(0, 1, 101)  # COCO's 101 points of interpolation.


def score_boxes(found: Sequence[np.ndarray], truth: Sequence[np.ndarray], least_score: float) -> dict[str, float]:
    """Frame by frame, `found` has rows that begin with a box and end with a score, and `truth` has boxes.

    AP and AR take all that was found. Precision and recall take the boxes from `least_score` up.
    """
    found = [each[np.argsort(-each[:, -1], kind="stable")] for each in found]
    scores = np.concatenate([each[:, -1] for each in found])
    people = max(sum(map(len, truth)), 1)
    hits = np.concatenate([_true_positives(*each) for each in zip(found, truth, strict=True)])
    confident = hits[scores >= least_score]
    ranked = hits[np.argsort(-scores, kind="stable")].cumsum(0)
    precisions = ranked / np.arange(1, len(hits) + 1)[:, None]
    best = np.maximum.accumulate(np.vstack([precisions, np.zeros(hits.shape[1])])[::-1])[::-1]
    aps = [own[np.searchsorted(count / people, _RECALLS)].mean() for own, count in zip(best.T, ranked.T, strict=True)]
    figures = {"ap": np.mean(aps), "ar": hits.sum(0).mean() / people}
    for name, column in (("50", 0), ("75", 5)):
        figures[f"ap_{name}"] = aps[column]
        figures[f"precision_{name}"] = confident[:, column].sum() / max(len(confident), 1)
        figures[f"recall_{name}"] = confident[:, column].sum() / people
    return {name: float(value) for name, value in figures.items()}


def _true_positives(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(found, IoU threshold), by greedy matching: in order of score, each box takes its best free person."""
    hits = np.zeros((len(found), len(_IOU_THRESHOLDS)), bool)
    free = np.ones((len(_IOU_THRESHOLDS), len(truth)), bool)
    if not len(truth):
        return hits
    for own, ious in zip(hits, iou(found[:, None, :4], truth[None]), strict=True):
        own[:] = (ious * free).max(1) >= _IOU_THRESHOLDS
        free[own, (ious * free).argmax(1)[own]] = False
    return hits


def score_joints(found_m: np.ndarray, true_m: np.ndarray, false_joints: int = 0) -> dict[str, float]:
    """Of paired people (person, joint, 3), NaN where a joint is missing. `false_joints` are those of people not there.

    `within_10cm` is the share of all true joints, so that a joint or a person that was not found counts as wrong.
    """
    distances_m = np.linalg.norm(found_m - true_m, axis=-1)
    distances_m = distances_m[np.isfinite(distances_m)]
    true = max(int(np.isfinite(true_m[..., 0]).sum()), 1)
    figures = {"mpjpe_mm": 1e3 * _mean(distances_m), "recall": len(distances_m) / true}
    for limit_cm in (5, 10):
        near_m = distances_m[distances_m < limit_cm / 100]
        figures[f"precision_{limit_cm}cm"] = len(near_m) / max(len(distances_m) + false_joints, 1)
        figures[f"within_{limit_cm}cm"] = len(near_m) / true
        figures[f"distance_{limit_cm}cm_mm"] = 1e3 * _mean(near_m)
    return figures


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
