"""MMPose's results for a video, from its inferencer and from its demo scripts."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from mocap.formats.poses2d.keypoint_json import Rows, number_blocks
from mocap.model.detections import Detections, Poses2D
from mocap.model.skeleton import Skeleton
from mocap.util.files import decode_json, replacing


class _Instance(msgspec.Struct, gc=False):
    keypoints: msgspec.Raw
    keypoint_scores: msgspec.Raw
    bbox: list[float | list[float | None] | None] = []
    bbox_score: float | None = None

    @property
    def whole_image(self) -> bool:
        box = self.bbox[0] if self.bbox and isinstance(self.bbox[0], list) else self.bbox
        return self.bbox_score == 1 and box[:2] == [0, 0]


class _MMPoseFrame(msgspec.Struct, gc=False):
    frame_id: int
    instances: list[_Instance]


class _Meta(msgspec.Struct):
    keypoint_id2name: dict[int, str] = {}
    skeleton_links: list[tuple[int, int]] = []


class _Demo(msgspec.Struct):
    instance_info: list[_MMPoseFrame]
    meta_info: _Meta = msgspec.field(default_factory=_Meta)


def read_mmpose(data: bytes) -> Poses2D:
    found = decode_json(data, msgspec.json.Decoder(list[_MMPoseFrame] | _Demo))
    if isinstance(found, list):
        frames, meta, first = found, _Meta(), 0
    else:  # The demo counts frames from 1, where the inferencer and videos count from 0.
        frames, meta, first = found.instance_info, found.meta_info, 1
    # When its detector finds nobody, the inferencer puts a phantom on the whole image. If every box
    # is the whole image, it ran without a detector.
    detector = not all(instance.whole_image for frame in frames for instance in frame.instances)
    records = (
        (frame.frame_id - first, b",".join((instance.keypoints, instance.keypoint_scores)))
        for frame in frames
        for instance in frame.instances
        if not (detector and instance.whole_image)
    )
    blocks = ((frame, _keypoints(numbers)) for frame, numbers in number_blocks(records))
    detections = Detections.gather(blocks, (frame.frame_id - first for frame in frames))
    names = meta.keypoint_id2name
    bones = tuple((names[a], names[b]) for a, b in meta.skeleton_links if a in names and b in names)
    return Poses2D(detections, tuple(names[index] for index in sorted(names)), bones)


def _keypoints(numbers: np.ndarray) -> np.ndarray:
    joints = numbers.shape[1] // 3
    return np.dstack([numbers[:, : 2 * joints].reshape(-1, joints, 2), numbers[:, 2 * joints :]])


def _instance(rows: Rows) -> dict[str, object]:
    us, vs, scores = zip(*rows, strict=True)
    box = {"bbox": [[min(us), min(vs), max(us), max(vs)]], "bbox_score": round(sum(scores) / len(scores), 3)}
    return {"keypoints": [row[:2] for row in rows], "keypoint_scores": scores} | box


def write_mmpose(path: Path, skeleton: Skeleton, frames: Iterable[tuple[int, list[Rows]]]) -> None:
    """As its demo scripts do, with the joints' names, and frames that count from 1."""
    meta = _Meta(dict(enumerate(skeleton.joints)), [(a, b) for a, b in skeleton.bone_pairs.tolist()])
    with replacing(path, follow_link=False) as temporary, temporary.open("wb") as file:
        file.write(b'{"meta_info":%b,"instance_info":[' % msgspec.json.encode(meta))
        for index, (frame, people) in enumerate(frames):
            record = {"frame_id": frame + 1, "instances": [_instance(rows) for rows in people]}
            file.write((b",\n" if index else b"\n") + msgspec.json.encode(record))
        file.write(b"]}\n")
