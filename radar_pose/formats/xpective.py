"""The thesis's JSON, in which an array is an object with `__ndarray__` in base64, `dtype` and `shape`.

It does not say what surrounds them, so they may stand alone, in a list, under frame numbers, or in records.
"""

import functools
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from mocap import InputError
from mocap.util.extras import need
from mocap.util.files import decode_json
from radar_pose.formats.cubes import Array, Cubes, squeezed
from radar_pose.model.frames import Frames
from radar_pose.model.radar import Radar

_OPENING = re.compile(rb'"_{2,3}ndarray_{2,3}"\s{0,64}:\s{0,64}"')  # The thesis prints three underscores.
_BLOCK_BYTES = 1 << 20  # Read at a time.
_OVERLAP_BYTES = 256  # Kept of a block's end, where a key may be cut in two.
_MAX_OTHER_BYTES = 64 << 20  # Of all that is not samples.
_TIME_KEYS = ("time_s", "timestamp", "time")
_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9)
_LATEST_S = 1e11  # Since 1970. In milliseconds, every date after 1973 is more.


class _Encoded(msgspec.Struct):
    place: tuple[int, int] = msgspec.field(name="__ndarray__")
    dtype: str
    shape: list[int]


def open_xpective(path: Path, radar: Radar, unit: str) -> list[Array]:
    """The arrays in order of time. Of several named series, the one named after `unit` is taken."""
    series: dict[tuple[str, ...], list[Array]] = {}
    for names, array in _arrays(path, decode_json(_outline(path), msgspec.json.Decoder()), (), None, math.nan):
        series.setdefault(names, []).append(array)
    if not series:
        raise InputError("holds no __ndarray__ object. Give a JSON file of radar cubes.")
    cubes = {names: each for names, each in series.items() if math.prod(each[0].shape) >= radar.samples} or series
    chosen = [each for names, each in cubes.items() if len(cubes) == 1 or unit in " ".join(names).lower()]
    if len(chosen) != 1:
        raise InputError(
            f"holds several series of arrays: {', '.join('/'.join(names) for names in list(cubes)[:6])}. "
            "Name the radars' azimuth and elevation, or give each its own file."
        )
    arrays = sorted(chosen[0], key=lambda each: each.frame or 0)
    if len({each.frame for each in arrays}) < len(arrays):  # Such numbers are no frames'.
        arrays = [replace(each, frame=None) for each in chosen[0]]
    times = np.array([each.time_s for each in arrays])
    if np.isnan(times).all():
        return arrays
    if np.isnan(times).any():
        raise InputError(f"cube {np.isnan(times).argmax()} has no time, and others do. Give each one a number.")
    steps = np.diff(times)
    if (steps <= 0).any():
        raise InputError(
            f"the time of cube {np.argmax(steps <= 0) + 1} does not rise. Give the cubes in order of time."
        )
    if len(steps):
        lasts_s = Cubes(arrays[:1], radar).expected_frames * radar.frame_period_s
        unit_s = min(_UNITS_S, key=lambda each: abs(math.log(each * np.median(steps) / lasts_s)))
    else:
        unit_s = next((each for each in _UNITS_S if each * times[0] < _LATEST_S), 1.0)
    return [replace(each, time_s=each.time_s * unit_s) for each in arrays]


def _outline(path: Path) -> bytes:
    """The JSON, with each base64 string replaced by its first byte's place and its length."""
    outline, begun, block, place = bytearray(), None, b"", 0
    with path.open("rb") as file:
        while more := file.read(_BLOCK_BYTES):
            block, at = block + more, 0
            while True:
                if begun is not None and (end := block.find(b'"', at)) >= 0:
                    outline += b'"__ndarray__":[%d,%d]' % (begun, place + end - begun)
                    begun, at = None, end + 1
                elif begun is None and (opening := _OPENING.search(block, at)):
                    outline += block[at : opening.start()]
                    begun, at = place + opening.end(), opening.end()
                else:
                    break
            done = max(at, len(block) - _OVERLAP_BYTES) if begun is None else len(block)
            outline += block[at:done] if begun is None else b""
            block, place = block[done:], place + done
            if len(outline) > _MAX_OTHER_BYTES:
                raise InputError(
                    f"has over {_MAX_OTHER_BYTES >> 20} MB outside base64 arrays. Give a file of radar cubes."
                )
    if begun is not None:
        raise InputError(f"is cut off after {place:,} bytes, within an array. Copy the file again.")
    return bytes(outline) + block


def _arrays(
    path: Path, value: Any, names: tuple[str, ...], frame: int | None, time_s: float
) -> Iterator[tuple[tuple[str, ...], Array]]:
    if isinstance(value, list):
        for each in value:
            yield from _arrays(path, each, names, frame, time_s)
    elif isinstance(value, dict) and "__ndarray__" in value:
        yield names, replace(_array(path, msgspec.convert(value, _Encoded, strict=False)), frame=frame, time_s=time_s)
    elif isinstance(value, dict):
        numbers = {key.lower(): each for key, each in value.items() if type(each) in (int, float)}
        time_s = next((float(numbers[key]) for key in _TIME_KEYS if key in numbers), time_s)
        frame = int(numbers["frame"]) if 0 <= numbers.get("frame", -1) < 1e9 else frame
        for key, each in value.items():
            if numbered := re.fullmatch(r"(?:frame[ _]?)?(\d{1,9})", key, re.IGNORECASE):
                yield from _arrays(path, each, names, int(numbered[1]), time_s)
            elif re.fullmatch(r"\d{1,19}(\.\d+)?", key):
                yield from _arrays(path, each, names, frame, float(key))
            else:
                yield from _arrays(path, each, (*names, key), frame, time_s)


def _array(path: Path, encoded: _Encoded) -> Array:
    (begin, length), shape = encoded.place, squeezed(encoded.shape)
    try:
        dtype = np.dtype(encoded.dtype)
    except (TypeError, ValueError, SyntaxError):
        raise InputError(f"the array at byte {begin:,} has the dtype {encoded.dtype!r}. Give one of NumPy's.") from None
    if min(shape, default=0) < 0 or length != (needed := -(-math.prod(shape) * dtype.itemsize // 3) * 4):
        raise InputError(
            f"the array at byte {begin:,} has {length:,} letters of base64, which do not make {dtype} of shape "
            f"{encoded.shape}. Write it again, without line breaks."
        )

    def rows(first: int, end: int) -> np.ndarray:
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        group, skipped = divmod(first * row_bytes, 3)
        with path.open("rb") as file:
            file.seek(begin + 4 * group)
            text = file.read(min(-(-end * row_bytes // 3) * 4, needed) - 4 * group)
        pybase64 = need("pybase64", "radar")
        try:
            data = pybase64.b64decode(text, validate=True)[skipped:]
            return np.frombuffer(data, dtype, (end - first) * math.prod(shape[1:])).reshape(-1, *shape[1:])
        except ValueError:
            raise InputError(f"the array at byte {begin:,} is not base64. Copy the file again.") from None

    whole = functools.cache(lambda: rows(0, shape[0]))  # For frames along the last axis, which lie interleaved.
    return Array(
        dtype, shape, lambda axis, first, end: whole().take(range(first, end), axis) if axis else rows(first, end)
    )


def write_xpective(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    """A list with a record for each frame."""
    separator, tail = b"[", json.dumps({"dtype": "complex64", "shape": radar.shape})[1:].encode()
    for block in blocks:
        for frame, cube in zip(block.frame, block.samples, strict=True):
            text = need("pybase64", "radar").b64encode(cube.tobytes())
            file.write(b'%s{"frame": %d, "cube": {"__ndarray__": "%s", %s}' % (separator, frame, text, tail))
            separator = b",\n"
    file.write(b"]\n")
