"""One video through a model, a stretch at a time."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from mocap.detect.follow import follow
from mocap.detect.journal import DetectedFrames, DetectionJournal
from mocap.detect.model import PersonPose, PoseModel
from mocap.formats.poses2d.keypoint_json import Rows
from mocap.formats.video import BrokenVideo, decode, read_video_facts

_STRETCH_S = 0.5  # Somebody who shows for less than this may be missed.
_MOST_HELD_BYTES = 300 << 20


def detect_video(video: Path, model: PoseModel, journal: DetectionJournal, advance: Callable[[], None]) -> None:
    """Go on from where the journal ends. If the video breaks off, the frames before are journalled too.

    `advance` is called after each stretch, and may raise to stop.
    """
    facts = read_video_facts(video)
    length = max(min(round(_STRETCH_S * facts.fps), _MOST_HELD_BYTES // (3 * facts.size_px[0] * facts.size_px[1])), 1)
    broken: list[BrokenVideo] = []

    def images() -> Iterator[np.ndarray]:
        due = journal.last.end
        try:
            for index, image in decode(video, range(due, 1 << 62), colour=True):
                yield from (np.zeros_like(image) for _ in range(due, index))  # Packets that gave no picture.
                yield image
                due = index + 1
        except BrokenVideo as error:
            broken.append(error)

    coming = images()
    # The first frame is a stretch of its own, for those who leave before the next one ends.
    while stretch := list(islice(coming, length if journal.last.end else 1)):
        people = follow(model, stretch, journal.last.regions)
        rows = [[_rows(each, facts.size_px) for each in frame] for frame in people]
        journal.add(DetectedFrames(journal.last.end, rows, [each.region for each in people[-1]]))
        advance()
        stretch.clear()  # Before the next is decoded.
    if broken:
        raise broken[0]


def _rows(person: PersonPose, size_px: tuple[int, int]) -> Rows:
    """A model guesses at joints beyond the picture. Those get a score of 0, which means missing."""
    keypoints = np.nan_to_num(person.keypoints.astype(float))
    keypoints[:, 2] *= ((keypoints[:, :2] >= -0.5) & (keypoints[:, :2] <= np.subtract(size_px, 0.5))).all(1) & (
        keypoints[:, 2] > 0
    )
    return keypoints.round(3).tolist()
