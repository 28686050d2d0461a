"""AlphaPose's results file: the default list, and the `open` and `cmu` dictionaries."""

from pathlib import Path

import msgspec
import numpy as np

from mocap.formats.frame_names import name_frames
from mocap.formats.poses2d.keypoint_json import gather_triples
from mocap.formats.poses2d.openpose import OpenPoseFrame
from mocap.model.detections import Detections, Poses2D
from mocap.util.files import decode_json, replacing


class _Result(msgspec.Struct, gc=False):
    image_id: str | int
    keypoints: msgspec.Raw


def read_alphapose_list(data: bytes) -> Poses2D:
    results = decode_json(data, msgspec.json.Decoder(list[_Result]))
    images = list(dict.fromkeys(str(result.image_id) for result in results))
    frames = name_frames(images)
    numbers = dict(zip(images, frames.numbers, strict=True))
    return gather_triples(((numbers[str(result.image_id)], result.keypoints) for result in results), frames)


def read_alphapose_dictionary(data: bytes) -> Poses2D:
    images = decode_json(data, msgspec.json.Decoder(dict[str, OpenPoseFrame]))
    frames = name_frames(list(images))
    numbered = zip(frames.numbers, images.values(), strict=True)
    return gather_triples(((frame, array) for frame, image in numbered for array in image.arrays()), frames)


def write_alphapose(path: Path, detections: Detections) -> None:
    """In the default list form."""
    counts, keypoints = detections.take(detections.frames)
    numbers = np.nan_to_num(keypoints.astype(float)).round(3).reshape(len(keypoints), keypoints.shape[1] * 3)
    results = [
        {
            "image_id": f"{frame}.jpg",
            "category_id": 1,
            "keypoints": person.tolist(),
            "score": round(float(person[2::3].mean()), 3),
        }
        for frame, person in zip(np.repeat(detections.frames, counts), numbers, strict=True)
    ]
    with replacing(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(results))
