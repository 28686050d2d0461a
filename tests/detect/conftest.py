"""A model that needs no weights: people are coloured squares, whose middles are their joints."""

import cv2
import numpy as np
import pytest

import mocap
from mocap.detect.choice import ModelChoice
from mocap.detect.model import PersonPose, Region

COCO = mocap.load_skeleton("coco17")
SIZE_PX = 320, 240


def squares(frames, late=range(10**6)):
    """A red one that goes right, and in the `late` frames a green one that goes down."""
    for frame in range(frames):
        image = np.random.default_rng(frame).integers(0, 40, (*SIZE_PX[::-1], 3), np.uint8)
        image[40:60, 20 + 2 * frame : 40 + 2 * frame, 2] = 255
        if frame in late:
            image[20 + 2 * frame : 40 + 2 * frame, 280:300, 1] = 255
        yield image


class Squares:
    skeleton, start_score, keep_score, batch_size, bottom_up = COCO, 0.5, 0.5, 1, False

    def __init__(self):
        self.finds, self.looks, self.fail_at = 0, 0, None

    def find(self, image):
        self.finds += 1
        if self.finds == self.fail_at:
            raise KeyboardInterrupt
        _, _, facts, middles = cv2.connectedComponentsWithStats((image.max(-1) > 150).astype(np.uint8))
        return [
            Region(*middle, 40, 40)
            for middle, area in zip(middles[1:].tolist(), facts[1:, 4], strict=True)
            if area > 100
        ]

    def estimate(self, looks):
        self.looks += len(looks)
        people = []
        for image, region in looks:
            bright = np.argwhere(region.crop(image, (40, 40)).max(-1) > 150)[:, ::-1]
            middle = region.in_image(bright.mean(0), (40, 40)) if len(bright) else np.zeros(2)
            score = min(len(bright) / 300, 1.0)
            people.append(PersonPose(np.tile([*middle, score], (17, 1)), score, Region(*middle.tolist(), 40, 40)))
        return people


@pytest.fixture
def model(monkeypatch):
    """Every choice of model gives this one."""
    model = Squares()
    monkeypatch.setattr(ModelChoice, "prepare", lambda self, progress: lambda threads: model)
    return model
