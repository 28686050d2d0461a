"""Arrays of samples, in whichever order of axes: NumPy files, and the cubes inside Xpective JSON."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from mocap import InputError
from radar_pose.formats.lanes import frame_bytes, from_words
from radar_pose.formats.misfit.check import check_words
from radar_pose.model.frames import Frames, block_frames
from radar_pose.model.radar import Radar

_LARGEST = 1e12  # Of a sample: far beyond any converter's, and its power still fits float32.
_ORDERS = (("loop", "antenna", "sample"), ("chirp", "rx", "sample"), ("loop", "tx", "rx", "sample"))


@dataclass(frozen=True)
class Array:
    """An array on disk, without its axes of length 1. `slab` reads a first index up to an end, along an axis."""

    dtype: np.dtype
    shape: tuple[int, ...]
    slab: Callable[[int, int, int], np.ndarray]
    frame: int | None = None
    time_s: float = math.nan


def squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def open_npy(path: Path) -> Array:
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, SyntaxError, TypeError, TokenError) as error:  # Its header is Python's own syntax.
        raise InputError(f"is cut off, or no array of numbers ({error}). Save the samples with numpy.save.") from None
    dtype, shape, offset, plain = mapped.dtype, squeezed(mapped.shape), mapped.offset, mapped.flags.c_contiguous

    def slab(axis: int, first: int, end: int) -> np.ndarray:
        # Mapped anew each time, so that the pages read so far do not stay in memory.
        whole = np.memmap(path, dtype, "r", offset, shape, "C" if plain else "F")
        return whole[(slice(None),) * axis + (slice(first, end),)]

    return Array(dtype, shape, slab)


def write_npy(file: BinaryIO, blocks: Iterable[Frames], radar: Radar, frames: int) -> None:
    header = {"descr": "<c8", "fortran_order": False, "shape": (frames, *radar.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(block.samples.data for block in blocks)


@dataclass(frozen=True)
class _Layout:
    """How an array holds frames: each takes `length` indices along `axis`, and `order` sorts its axes by time."""

    frames: int
    axis: int
    length: int
    shape: tuple[int, ...] = ()  # Of a frame; none for a DCA1000's words.
    order: tuple[int, ...] = ()
    cut_off_bytes: int = 0

    def read(self, array: Array, radar: Radar, first: int, end: int) -> np.ndarray:
        values = array.slab(self.axis, first * self.length, end * self.length)
        if not self.shape:
            return from_words(values.astype("<i2").ravel(), radar)
        values = np.moveaxis(values, self.axis, 0)
        if array.dtype.kind != "c" and not radar.real:
            values = values.astype(np.float32, order="C").view(np.complex64)
        values = values.reshape(-1, *self.shape).transpose(0, *(1 + each for each in self.order))
        return np.array(values, np.complex64, order="C").reshape(-1, *radar.shape)


def _layout(array: Array, radar: Radar) -> _Layout:
    shape, kind = array.shape, array.dtype.kind
    if kind not in "iufc":
        raise InputError(f"holds values of type {array.dtype}. Give the radar's samples, as numbers.")
    if kind in "iu" and array.dtype.itemsize == 2 and len(shape) in (1, 2):
        words = frame_bytes(radar) // 2
        if shape[1:] == (words,) and shape[0]:
            return _Layout(shape[0], 0, 1)
        if len(shape) == 1 and shape[0] >= words:
            return _Layout(shape[0] // words, 0, words, cut_off_bytes=shape[0] % words * 2)
    if kind != "c" and not radar.real:  # Then a last axis holds I and Q.
        shape = shape[:-1] if shape[-1:] == (2,) else ()
    if shape and 0 not in shape:
        if len(shape) == 1 and not shape[0] % (values := math.prod(radar.shape)):
            return _Layout(shape[0] // values, 0, values, (values,), (0,))
        if (order := _order(shape, radar)) is not None:
            return _Layout(1, 0, shape[0], shape, order)
        for axis, own in ((0, shape[1:]), (len(shape) - 1, shape[:-1])):
            if (order := _order(own, radar)) is not None:
                return _Layout(shape[axis], axis, 1, own, order)
    raise InputError(
        f"holds {array.dtype} of shape {array.shape}, and a frame has {radar.described}, as in the shape "
        f"{radar.shape}. Give the settings that it was recorded with."
    )


def _order(shape: tuple[int, ...], radar: Radar) -> tuple[int, ...] | None:
    """The transposition that puts a frame of this shape in the order of time."""
    tx, rx = len(radar.transmitters), len(radar.receivers)
    sizes = {
        "loop": radar.loops,
        "chirp": radar.loops * tx,
        "tx": tx,
        "rx": rx,
        "antenna": tx * rx,
        "sample": radar.samples,
    }
    found = {}
    for order in _ORDERS:
        usual = tuple(name for name in order if sizes[name] > 1)
        for names in permutations(usual):
            stated = radar.axes is None or names == tuple(name for name in radar.axes if sizes[name] > 1)
            if stated and tuple(sizes[name] for name in names) == shape:
                found[tuple(map(names.index, usual))] = names
    if len(found) > 1 and tuple(range(len(shape))) not in found:
        choices = " or ".join(str(list(names)).replace("'", '"') for names in found.values())
        raise InputError(f"a frame of shape {shape} can be read in several ways. In radar.toml, set axes = {choices}.")
    return min(found, default=None)


class Cubes:
    """Consecutive arrays, each of one frame or many. Iterating gives their frames."""

    def __init__(self, arrays: Sequence[Array], radar: Radar) -> None:
        self._arrays, self._radar = arrays, radar
        kinds = {(each.dtype, each.shape): each for each in arrays}
        layouts = {kind: _layout(each, radar) for kind, each in kinds.items()}
        self._layouts = [layouts[each.dtype, each.shape] for each in arrays]
        self.expected_frames = sum(each.frames for each in self._layouts)
        self.cut_off_bytes, self.frame_bytes = self._layouts[-1].cut_off_bytes, 2 * self._layouts[-1].length
        self.doubts, first = list[str](), self._layouts[0]
        if not first.shape:
            words = arrays[0].slab(0, 0, min(block_frames(radar), first.frames) * first.length)
            self.doubts = check_words(words.astype("<i2").ravel(), radar)

    def __iter__(self) -> Iterator[Frames]:
        step, held = block_frames(self._radar), list[Frames]()
        for part in self._parts(step):
            held.append(part)
            if sum(map(len, held)) >= step:
                yield part if len(held) == 1 else Frames.joined(held)
                held = []
        if held:
            yield Frames.joined(held)

    def _parts(self, step: int) -> Iterator[Frames]:
        number, unsigned = 0, None
        for array, layout in zip(self._arrays, self._layouts, strict=True):
            number = number if array.frame is None or layout.frames > 1 else array.frame
            for first in range(0, layout.frames, step):
                with np.errstate(over="ignore", invalid="ignore"):  # Such values count as lost.
                    samples = layout.read(array, self._radar, first, min(first + step, layout.frames))
                    parts = samples.view(np.float32)
                    damaged = ~(np.abs(parts).reshape(*samples.shape[:2], -1).max(2) < _LARGEST)
                samples[damaged] = 0
                if unsigned is None and parts.any():
                    unsigned = bool(parts.min() >= 0 and parts.max() < 1 << 16 and not (parts % 1).any())
                if unsigned:  # Words that were read as unsigned.
                    parts[parts >= 1 << 15] -= 1 << 16
                times_s = array.time_s + (first + np.arange(len(samples))) * self._radar.frame_period_s
                yield Frames.mended(number + first, times_s, samples, damaged)
            number += layout.frames
