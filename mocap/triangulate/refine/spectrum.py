"""The motion on which the cameras agree, which the prior on motion must not smooth away.

The rays' residuals have a part that one displacement of the joint explains, and a part that none does. Noise is
independent between cameras, so it fills both alike, and the second part shows its level and its spectrum. The first is
put through a short-time Fourier transform, and what stands out of that noise passes a Wiener filter.

Windows count frames, so a wrong frame rate does no harm. Motion that is brief and within the noise is lost.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, aligned, any_of, least, load, most, splat, sqrt, store, total, where
from mocap.compiled.vectors import (
    Symmetric,
    Vector,
    as_vector,
    cross,
    dot,
    inverse,
    load_symmetric,
    load_vector,
    minus,
    plus_scaled,
    scaled,
    store_vector,
    times,
)
from mocap.triangulate.newton import weight
from mocap.triangulate.rays import VARIANCE, towards_ray
from mocap.triangulate.refine.state import DIAGONAL, MARGIN, VIEWS, Span, Work
from mocap.triangulate.refine.terms import add_rays

_WINDOW = 64  # Frames. Windows overlap by half.
_BINS = _WINDOW // 2
# Noise gives a bin a power of 3, with a gamma distribution. These sums over 1, 3 and 9 bins it reaches about once in
# a thousand; from there the gain rises over _RAMP.
_ONE_BIN, _THREE_BINS, _NINE_BINS = 10.0, 21.0, 44.0
_RAMP = 4.0
_NOISE_POWER = 1.0  # A third of a bin's: motion has a direction, and noise along the others costs little.
_WHITE_FRAMES = 20.0  # The noise's spectrum starts from this much white noise.

# Rows of Work.temporary: a signal of noise alone, the residuals' chi-squared and its degrees of freedom, and the new m.
_NOISE, _CHI2, _FREEDOM, _AGREED = range(4)
# Rows of Spectrum.bins.
_REAL, _IMAGINARY, _POWER = 0, 3, 6
_NEIGHBOURS = 4  # Idle bins at each end of it.


class Spectrum(NamedTuple):
    window: np.ndarray  # (frame,): a sine, whose overlapping squares sum to 1.
    basis: np.ndarray  # (bin, frame, 2): the window times the cosine and the sine of the odd-frequency DFT.
    noise: np.ndarray  # (bin,): the noise's power, with a mean of 1.
    bins: np.ndarray  # (bin, row, WIDTH): of one window.

    @classmethod
    def allocate(cls) -> "Spectrum":
        frames = np.arange(_WINDOW) + 0.5
        window, phases = np.sin(np.pi * frames / _WINDOW), 2 * np.pi / _WINDOW * np.outer(frames[:_BINS], frames)
        basis = np.stack([window * np.cos(phases), window * np.sin(phases)], -1)
        return cls(window, basis, np.ones(_BINS), aligned(_BINS + 2 * _NEIGHBOURS, _POWER + 1, WIDTH))


@routine
def find_agreed_motion(centres: np.ndarray, span: Span, work: Work, excess: float, spectrum: Spectrum) -> None:
    """Estimate `agreed` anew, and move `points` by its change."""
    end, chi2, freedom = len(span.times_s) - MARGIN, splat(1e-12), splat(1e-9)
    for frame in range(MARGIN, end):
        add_rays(centres, span, work, frame, excess, 0.0)
        for lane in range(0, work.points.shape[2], WIDTH):
            _split_residuals(centres, span, work, frame, lane, excess)
            chi2 += load(work.temporary, (frame, _CHI2, lane))
            freedom += load(work.temporary, (frame, _FREEDOM, lane))
    _noise_spectrum(work, end, spectrum)
    for first in range(MARGIN - _BINS, end, _BINS):
        for lane in range(0, work.points.shape[2], WIDTH):
            _filter_window(work, first, end, lane, total(chi2) / total(freedom), spectrum)
    for frame in range(MARGIN, end):
        for lane in range(0, work.points.shape[2], WIDTH):
            agreed = load_vector(work.temporary, frame, _AGREED, lane)
            if frame >= MARGIN + span.held:
                change = minus(agreed, load_vector(work.agreed, frame, 0, lane))
                store_vector(
                    work.points, frame, 0, lane, plus_scaled(load_vector(work.points, frame, 0, lane), change, 1.0)
                )
            store_vector(work.agreed, frame, 0, lane, agreed)


@inline
def _trace(matrix: Symmetric) -> Lanes:
    return matrix[0] + matrix[1] + matrix[2]


@routine
def _split_residuals(centres: np.ndarray, span: Span, work: Work, frame: int, lane: int, excess: float) -> None:
    """After `add_rays`. `residual` becomes the rays' pull on the path without m."""
    hessian, pull = load_symmetric(work.system, frame, DIAGONAL, lane), load_vector(work.residual, frame, 0, lane)
    point, cameras = load_vector(work.points, frame, 0, lane), span.detections.shape[1]
    shift = times(inverse(hessian, 1e-6 * _trace(hessian) + 1e-6), pull)
    # Noise is taken across the first two cameras' epipolar plane, which is all that two views show of it.
    one, other = minus(point, as_vector(centres[0, 0])), minus(point, as_vector(centres[0, 1]))
    normal, noise, chi2 = cross(one, other), splat(0.0), splat(0.0)
    for camera in range(cameras):
        if span.detections[frame, camera] >= 0:
            ray = load_vector(work.rays, frame * cameras + camera, 0, lane)
            step, miss2, _ = towards_ray(point, as_vector(centres[span.rig[frame], camera]), ray)
            w = weight(miss2, load(work.rays, (frame * cameras + camera, VARIANCE, lane))) * (1.0 / excess)
            left = plus_scaled(minus(step, shift), ray, dot(shift, ray))
            chi2 += w * dot(left, left)
            noise += w * dot(left, normal) * (1.0 if camera % 2 else -1.0)
    store(work.temporary, (frame, _NOISE, lane), noise / sqrt(_trace(hessian) * dot(normal, normal) + 1e-6))
    store(work.temporary, (frame, _CHI2, lane), chi2)
    store(
        work.temporary, (frame, _FREEDOM, lane), most(2.0 * load(work.motion, (frame, VIEWS, lane)) - 3.0, splat(0.0))
    )
    store_vector(work.temporary, frame, _AGREED, lane, (0.0, 0.0, 0.0))
    agreed = load_vector(work.agreed, frame, 0, lane)
    store_vector(work.residual, frame, 0, lane, plus_scaled(pull, times(hessian, agreed), 1.0))


@routine
def _noise_spectrum(work: Work, end: int, spectrum: Spectrum) -> None:
    """Welch's method, over all joints."""
    mean = 1e-30
    for index in range(_BINS):
        power = splat(0.0)
        for first in range(MARGIN, end, _WINDOW):
            for lane in range(0, work.points.shape[2], WIDTH):
                real = imaginary = splat(0.0)
                for frame in range(first, min(first + _WINDOW, end)):
                    noise = load(work.temporary, (frame, _NOISE, lane))
                    real += noise * spectrum.basis[index, frame - first, 0]
                    imaginary += noise * spectrum.basis[index, frame - first, 1]
                power += real * real + imaginary * imaginary
        spectrum.noise[index] = total(power)
        mean += spectrum.noise[index] / _BINS
    white = _WHITE_FRAMES / (_WHITE_FRAMES + end * work.points.shape[2])
    for index in range(_BINS):
        spectrum.noise[index] = white + (1 - white) * spectrum.noise[index] / mean


@routine
def _filter_window(work: Work, first: int, end: int, lane: int, usual_level: float, spectrum: Spectrum) -> None:
    """Add one window's share of the agreed motion to `temporary`."""
    frames, bins, zero = range(max(first, MARGIN), min(first + _WINDOW, end)), spectrum.bins, splat(0.0)
    diagonal = off_diagonal = zero, zero, zero
    chi2 = freedom = traces2 = zero
    for frame in frames:
        share, hessian = spectrum.window[frame - first] ** 2, load_symmetric(work.system, frame, DIAGONAL, lane)
        diagonal, off_diagonal = (
            plus_scaled(diagonal, hessian[:3], share),
            plus_scaled(off_diagonal, hessian[3:], share),
        )
        traces2 += share * _trace(hessian) * _trace(hessian)
        chi2 += share * load(work.temporary, (frame, _CHI2, lane))
        freedom += share * load(work.temporary, (frame, _FREEDOM, lane))
    traces = _trace(diagonal + off_diagonal)
    covariance = inverse(diagonal + off_diagonal, 1e-2 * traces + 1e-6)
    # A joint that one camera sees has nothing to agree with.
    level = where(freedom > 1.0, most(chi2 / freedom, splat(usual_level)), np.inf)
    for index in range(_BINS):
        real = imaginary = zero, zero, zero
        for frame in frames:
            pull = load_vector(work.residual, frame, 0, lane)
            real = plus_scaled(real, pull, spectrum.basis[index, frame - first, 0])
            imaginary = plus_scaled(imaginary, pull, spectrum.basis[index, frame - first, 1])
        real_m, imaginary_m = times(covariance, real), times(covariance, imaginary)
        store_vector(bins, _NEIGHBOURS + index, _REAL, 0, real_m)
        store_vector(bins, _NEIGHBOURS + index, _IMAGINARY, 0, imaginary_m)
        power = (dot(real, real_m) + dot(imaginary, imaginary_m)) / (level * spectrum.noise[index])
        store(bins, (_NEIGHBOURS + index, _POWER, 0), power)
    for index in range(_NEIGHBOURS):
        store(bins, (index, _POWER, 0), 3.0)
        store(bins, (_NEIGHBOURS + _BINS + index, _POWER, 0), 3.0)
    # The displacement is the pull over the Hessian of the frames that have rays, not over its mean with those without.
    covered = traces * traces / (traces2 + 1e-30) / _BINS
    for index in range(_BINS):
        gain = _gain(bins, _NEIGHBOURS + index) * covered
        if any_of(gain > 0.0):
            real = scaled(load_vector(bins, _NEIGHBOURS + index, _REAL, 0), gain)
            imaginary = scaled(load_vector(bins, _NEIGHBOURS + index, _IMAGINARY, 0), gain)
            for frame in frames:
                _add_wave(work, frame, lane, real, imaginary, spectrum.basis[index, frame - first])


@inline
def _add_wave(work: Work, frame: int, lane: int, real: Vector, imaginary: Vector, basis: np.ndarray) -> None:
    agreed = plus_scaled(load_vector(work.temporary, frame, _AGREED, lane), real, basis[0])
    store_vector(work.temporary, frame, _AGREED, lane, plus_scaled(agreed, imaginary, basis[1]))


@inline
def _gain(bins: np.ndarray, index: int) -> Lanes:
    """The Wiener gain of a bin that stands out alone, or with its neighbours."""
    own = load(bins, (index, _POWER, 0))
    three = nine = own + load(bins, (index - 1, _POWER, 0)) + load(bins, (index + 1, _POWER, 0))
    for away in range(2, _NEIGHBOURS + 1):
        nine += least(load(bins, (index - away, _POWER, 0)), splat(_THREE_BINS))
        nine += least(load(bins, (index + away, _POWER, 0)), splat(_THREE_BINS))
    excess = most(own - _ONE_BIN, most(three - _THREE_BINS, nine - _NINE_BINS))
    sure = least(most(excess * (1 / _RAMP), splat(0.0)), splat(1.0))
    return sure * most(1.0 - _NOISE_POWER / own, splat(0.0))
