import numpy as np
import pytest
import scipy.io
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mocap.depth.metrics import score_boxes, score_joints
from mocap.depth.pinhole import Pinhole


def test_a2j_s_published_share_within_10_cm(data):
    folder = data / "depth/itop/a2j"
    found_m = Pinhole().unproject(scipy.io.loadmat(folder / "itop_side_88.mat")["resultUVD"])
    true_m = scipy.io.loadmat(folder / "itop_side_keypoints3D_test.mat")["keypoints3D"] * (1, -1, 1)
    assert round(100 * score_joints(found_m, true_m)["within_10cm"], 2) == 88.02


@pytest.mark.parametrize("seed", range(5))
def test_boxes_score_as_in_pycocotools(seed):
    rng, truth, found = np.random.default_rng(seed), [], []
    for _ in range(60):
        corners = rng.uniform(0, 60, (rng.integers(4), 2))
        truth.append(np.hstack([corners, corners + rng.uniform(30, 90, corners.shape)]))
        guesses = np.vstack([truth[-1].repeat(rng.integers(3, size=len(corners)), 0), [[0, 0, 40, 40]] * 2])
        guesses = guesses[: len(guesses) - rng.integers(3)]
        found.append(np.column_stack([guesses + rng.normal(0, 4, guesses.shape), rng.random(len(guesses)).round(1)]))

    def listed(frames):
        return [
            {"image_id": index, "category_id": 1, "bbox": [*box[:2], *(box[2:4] - box[:2])], "score": box[-1]}
            for index, boxes in enumerate(frames)
            for box in boxes
        ]

    coco = COCO()
    people = [each | {"id": index + 1, "iscrowd": 0, "area": 1} for index, each in enumerate(listed(truth))]
    images = [{"id": index} for index in range(60)]
    coco.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": people}
    coco.createIndex()
    theirs = COCOeval(coco, coco.loadRes(listed(found)), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = score_boxes(found, truth, 0.0)
    assert 0.05 < ours["ap"] < 0.9
    assert [ours[key] for key in ("ap", "ap_50", "ap_75", "ar")] == pytest.approx(theirs.stats[[0, 1, 2, 8]], abs=1e-9)
    assert [ours["recall_50"], ours["recall_75"]] == pytest.approx(theirs.eval["recall"][[0, 5], 0, 0, -1])


def test_missed_and_false_joints_count_against_recall_and_precision():
    found_m = np.array([[[0.03, 0, 0], [0, 0.07, 0], [0, 0, 0.2], [np.nan] * 3]])
    figures = score_joints(found_m, np.zeros((1, 4, 3)), false_joints=2)
    assert (figures["within_5cm"], figures["within_10cm"], figures["precision_10cm"]) == (0.25, 0.5, 0.4)
    assert (figures["mpjpe_mm"], figures["distance_10cm_mm"]) == pytest.approx((100, 50))
