"""The cost's m: motion on which the cameras agree, such as a tremor, which the priors must not smooth away.

The rays' residuals have a part that one displacement of the joint explains, and a part that none does. Noise is
independent between cameras, so it fills both alike, and the second part shows its level and its spectrum. The first is
put through a short-time Fourier transform (STFT), and what stands out of that noise passes a Wiener filter.

Windows count frames, so a wrong frame rate does no harm. Motion that is brief and within the noise is lost.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, aligned, any_of, batches, maximum, minimum, splat, sqrt, total, where
from mocap.compiled.vectors import XYZ, Rows, VectorRows, as_vector, cross, dot, inverse, matvec, norm2, trace, zeros
from mocap.triangulate.newton import weight
from mocap.triangulate.refine.rows import DIAGONAL, INLIERS
from mocap.triangulate.refine.state import MARGIN, PersonSpan, Workspace
from mocap.triangulate.refine.terms import add_rays, residual_of

_WINDOW = 64  # Frames. Windows overlap by half.
_BINS = _WINDOW // 2
_BIN_NOISE = 3.0  # The mean power that noise gives a bin, with a gamma distribution.
# The sums over 1, 3 and 9 bins that noise reaches about once in a thousand. From there the gain rises over _RAMP.
_ONE_BIN = 10.0
_THREE_BINS = 21.0
_NINE_BINS = 44.0
_RAMP = 4.0
_WIENER_NOISE = 1.0  # A third of a bin's: motion has a direction, and noise along the others costs little.
_WHITE_FRAMES = 20.0  # The noise's spectrum starts from this much white noise.

# Rows of Workspace.scratch.
_SIGNAL: Rows = VectorRows(0)  # The rays' right-hand side at the path without m.
_NEW_AGREED: Rows = VectorRows(3)
_NOISE = 6  # A signal of noise alone.
_CHI2 = 7
_DOF = 8
# Rows of Spectrum.bins.
_REAL: Rows = VectorRows(0)
_IMAGINARY: Rows = VectorRows(3)
_POWER = 6
_PAD = 4  # Idle bins at each end of it.


class Spectrum(NamedTuple):
    window: np.ndarray  # (frame,): a sine, whose overlapping squares sum to 1.
    basis: np.ndarray  # (bin, frame, 2): the window times the cosine and the sine of the odd-frequency DFT.
    noise: np.ndarray  # (bin,): the noise's power, with a mean of 1.
    bins: np.ndarray  # (bin, row, padded joint): of one window.

    @classmethod
    def allocate(cls, width: int) -> "Spectrum":
        frames = np.arange(_WINDOW) + 0.5
        window, phases = np.sin(np.pi * frames / _WINDOW), 2 * np.pi / _WINDOW * np.outer(frames[:_BINS], frames)
        basis = np.stack([window * np.cos(phases), window * np.sin(phases)], -1)
        bins = aligned(_BINS + 2 * _PAD, _POWER + 1, width)
        bins[:, _POWER] = _BIN_NOISE
        return cls(window, basis, np.ones(_BINS), bins)


@routine
def find_agreed_motion(span: PersonSpan, work: Workspace, rescale: float, spectrum: Spectrum) -> None:
    """Estimate `agreed` anew, and move `points` by its change."""
    chi2, dof = splat(1e-12), splat(1e-9)
    for frame in range(MARGIN, span.end):
        add_rays(span, work, frame, rescale, 0.0)
        for batch in batches(work.width):
            _split_residuals(span, work, frame, batch, rescale)
            chi2 += work.scratch[frame, _CHI2, batch]
            dof += work.scratch[frame, _DOF, batch]
    _noise_spectrum(work, span.end, spectrum)
    for first in range(MARGIN - _BINS, span.end, _BINS):
        for batch in batches(work.width):
            _filter_window(work, first, span.end, batch, total(chi2) / total(dof), spectrum)
    for frame in range(MARGIN, span.end):
        for batch in batches(work.width):
            agreed = work.scratch[frame, _NEW_AGREED, batch]
            if frame >= span.free:
                work.points[frame, XYZ, batch] += agreed - work.agreed[frame, XYZ, batch]
            work.agreed[frame, XYZ, batch] = agreed


@routine
def _split_residuals(span: PersonSpan, work: Workspace, frame: int, batch: Batch, rescale: float) -> None:
    """Fill a frame's `scratch`, after `add_rays`."""
    hessian, rhs = work.system[frame, DIAGONAL, batch], work.residual[frame, XYZ, batch]
    point = work.points[frame, XYZ, batch]
    shift = matvec(inverse(hessian, 1e-6 * trace(hessian) + 1e-6), rhs)
    # Noise is taken across the first two cameras' epipolar plane, which is all that two views show of it.
    normal = cross(point - as_vector(span.centres[0, 0]), point - as_vector(span.centres[0, 1]))
    noise = chi2 = splat(0.0)
    for camera in range(span.detections.shape[1]):
        if span.detections[frame, camera] >= 0:
            ray = work.rays[frame, camera][XYZ, batch]
            residual, residual2, variance = residual_of(point, span, work, frame, camera, batch)
            w = weight(residual2, variance) * (1.0 / rescale)
            unexplained = residual - shift + ray * dot(shift, ray)
            chi2 += w * norm2(unexplained)
            noise += w * dot(unexplained, normal) * (1.0 if camera % 2 else -1.0)
    work.scratch[frame, _SIGNAL, batch] = rhs + matvec(hessian, work.agreed[frame, XYZ, batch])
    work.scratch[frame, _NEW_AGREED, batch] = zeros()
    work.scratch[frame, _NOISE, batch] = noise / sqrt(trace(hessian) * norm2(normal) + 1e-6)
    work.scratch[frame, _CHI2, batch] = chi2
    work.scratch[frame, _DOF, batch] = maximum(2.0 * work.joints[frame, INLIERS, batch] - 3.0, 0.0)


@routine
def _noise_spectrum(work: Workspace, end: int, spectrum: Spectrum) -> None:
    """Welch's method, over all joints."""
    mean = 1e-30
    for index in range(_BINS):
        power = splat(0.0)
        for first in range(MARGIN, end, _WINDOW):
            for batch in batches(work.width):
                real = imaginary = splat(0.0)
                for frame in range(first, min(first + _WINDOW, end)):
                    real += work.scratch[frame, _NOISE, batch] * spectrum.basis[index, frame - first, 0]
                    imaginary += work.scratch[frame, _NOISE, batch] * spectrum.basis[index, frame - first, 1]
                power += real * real + imaginary * imaginary
        spectrum.noise[index] = total(power)
        mean += spectrum.noise[index] / _BINS
    white = _WHITE_FRAMES / (_WHITE_FRAMES + end * work.width)
    for index in range(_BINS):
        spectrum.noise[index] = white + (1 - white) * spectrum.noise[index] / mean


@routine
def _filter_window(work: Workspace, first: int, end: int, batch: Batch, usual_level: float, spectrum: Spectrum) -> None:
    """Transform one window, filter it, and add it back to _NEW_AGREED (overlap-add)."""
    frames, scratch, bins = range(max(first, MARGIN), min(first + _WINDOW, end)), work.scratch, spectrum.bins
    diagonal = off_diagonal = zeros()
    chi2 = dof = traces2 = splat(0.0)
    for frame in frames:
        share, hessian = spectrum.window[frame - first] ** 2, work.system[frame, DIAGONAL, batch]
        diagonal += as_vector(hessian[:3]) * share
        off_diagonal += as_vector(hessian[3:]) * share
        traces2 += share * trace(hessian) * trace(hessian)
        chi2 += share * scratch[frame, _CHI2, batch]
        dof += share * scratch[frame, _DOF, batch]
    summed = diagonal.x, diagonal.y, diagonal.z, off_diagonal.x, off_diagonal.y, off_diagonal.z
    covariance = inverse(summed, 1e-2 * trace(summed) + 1e-6)
    level = where(dof > 1.0, maximum(chi2 / dof, usual_level), np.inf)  # One camera has nothing to agree with.
    for index in range(_BINS):
        real = imaginary = zeros()
        for frame in frames:
            real += scratch[frame, _SIGNAL, batch] * spectrum.basis[index, frame - first, 0]
            imaginary += scratch[frame, _SIGNAL, batch] * spectrum.basis[index, frame - first, 1]
        real_m = bins[_PAD + index, _REAL, batch] = matvec(covariance, real)
        imaginary_m = bins[_PAD + index, _IMAGINARY, batch] = matvec(covariance, imaginary)
        power = dot(real, real_m) + dot(imaginary, imaginary_m)
        bins[_PAD + index, _POWER, batch] = power / (level * spectrum.noise[index])
    # The displacement is the signal over the Hessian of the frames that have rays, not over its mean with the others.
    covered = trace(summed) * trace(summed) / (traces2 + 1e-30) / _BINS
    for index in range(_BINS):
        gain = _gain(bins, _PAD + index, batch) * covered
        if any_of(gain > 0.0):
            real, imaginary = bins[_PAD + index, _REAL, batch] * gain, bins[_PAD + index, _IMAGINARY, batch] * gain
            for frame in frames:
                cosine, sine = spectrum.basis[index, frame - first, 0], spectrum.basis[index, frame - first, 1]
                so_far = scratch[frame, _NEW_AGREED, batch]
                scratch[frame, _NEW_AGREED, batch] = so_far + real * cosine + imaginary * sine


@inline
def _gain(bins: np.ndarray, index: int, batch: Batch) -> Simd:
    """The Wiener gain of a bin that stands out alone, or with its neighbours."""
    own = bins[index, _POWER, batch]
    three = nine = own + bins[index - 1, _POWER, batch] + bins[index + 1, _POWER, batch]
    for away in range(2, _PAD + 1):
        nine += minimum(bins[index - away, _POWER, batch], _THREE_BINS)
        nine += minimum(bins[index + away, _POWER, batch], _THREE_BINS)
    excess = maximum(own - _ONE_BIN, maximum(three - _THREE_BINS, nine - _NINE_BINS))
    return minimum(maximum(excess * (1 / _RAMP), 0.0), 1.0) * maximum(1.0 - _WIENER_NOISE / own, 0.0)
