"""Keypoint arrays out of JSON, for all the detectors that write it.

Making a Python float of every number would take longer than triangulating them. So msgspec reads
a file's structure and leaves the arrays raw, and simdjson parses thousands of those in one call.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias, cast

import msgspec
import numpy as np
import simdjson

from mocap.errors import InputError
from mocap.formats.frame_names import NamedFrames
from mocap.model.detections import Detections, Poses2D

Record: TypeAlias = tuple[int, bytes | msgspec.Raw]  # A frame number, and one person's numbers.

Rows: TypeAlias = list[tuple[float, float, float]]  # One person's u, v and score.

_BATCH = 1000  # People parsed in one call.
_END = b",7e300,"  # A sentinel after each person, from which the arrays' lengths are recovered.
_END_VALUE = 7e300
_NULL = b"1e300"  # Infinite as float32, and so missing.


def number_blocks(records: Iterable[Record]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of frame numbers (person,) and their numbers (person, 3 * joint)."""
    records = iter(records)
    parser = simdjson.Parser()
    width = 0
    while batch := list(islice(records, _BATCH)):
        frames, arrays = zip(*batch, strict=True)
        try:
            numbers = _parse(parser, arrays)
        except (TypeError, ValueError, RuntimeError):
            raise _not_numbers(batch) from None
        counts = np.diff(np.flatnonzero(numbers == _END_VALUE), prepend=-1) - 1
        frame = np.array(frames, np.int64)
        if len(counts) != len(frame):
            raise InputError(f"frames {frame[0]} to {frame[-1]}: a keypoint is out of range. Run the detector again.")
        if not counts.all():  # An empty array is nobody.
            numbers = np.delete(numbers, np.cumsum(counts + 1)[counts == 0] - 1)
            frame, counts = frame[counts > 0], counts[counts > 0]
        if len(frame):
            width = width or int(counts[0])
            _check_lengths(frame, counts, width)
            yield frame, numbers.reshape(len(frame), -1)[:, :-1]


def gather_triples(records: Iterable[Record], frames: NamedFrames) -> Poses2D:
    """From flat arrays of x, y, score."""
    blocks = ((frame, numbers.reshape(len(frame), -1, 3)) for frame, numbers in number_blocks(records))
    return Poses2D(Detections.gather(blocks, frames.numbers), times_s=frames.times_s)


def _parse(parser: simdjson.Parser, arrays: Iterable[bytes | msgspec.Raw]) -> np.ndarray:
    text = b"[" + _END.join([*arrays, b"[]]"])
    if b"n" in text:
        text = text.replace(b"null", _NULL)
    return np.frombuffer(cast(simdjson.Array, parser.parse(text)).as_buffer(of_type="d"))


def _not_numbers(batch: list[Record]) -> InputError:
    for frame, array in batch:
        try:
            _parse(simdjson.Parser(), [array])
        except (TypeError, ValueError, RuntimeError):
            text = " ".join(bytes(array)[:200].decode(errors="replace").split())[:60]
            return InputError(f"frame {frame}: keypoints must be numbers, not {text!r}. Run the detector again.")
    raise AssertionError("a batch that does not parse has a record that does not")


def _check_lengths(frame: np.ndarray, counts: np.ndarray, width: int) -> None:
    if width % 3:
        raise InputError(f"frame {frame[0]}: a person has {width} numbers. Each keypoint needs x, y and a score.")
    if (counts != width).any():
        odd = np.argmax(counts != width)
        raise InputError(
            f"frame {frame[odd]}: a person has {counts[odd]} numbers where others have {width}. "
            "Use the output of one model for the whole recording."
        )
