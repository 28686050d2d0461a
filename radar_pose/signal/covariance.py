"""Kernels for the antennas' covariance in every range bin, which run along range.

A Hermitian matrix is packed into a real one: its real part on and above the diagonal, and below the diagonal the
imaginary part of the mirrored entry.
"""

import numpy as np

from mocap.compiled.jit import kernel


@kernel
def accumulate(parts: np.ndarray, band: np.ndarray, lines: np.ndarray, work: np.ndarray, packed: np.ndarray) -> None:
    """Adds spectra, viewed as floats, to `packed` (frame, band, element, element, range), over velocities and lines.

    `band` gives each velocity's. `work` is (2, element, range).
    """
    size, bins = lines.shape[1], packed.shape[4]
    for frame in range(len(parts)):
        for velocity in range(len(band)):
            sums = packed[frame, band[velocity]]
            for line in range(len(lines)):
                for i in range(size):
                    row, re, im = parts[frame, velocity, lines[line, i]], work[0, i], work[1, i]
                    for r in range(bins):
                        re[r], im[r] = row[2 * r], row[2 * r + 1]
                for i in range(size):
                    re, im, power = work[0, i], work[1, i], sums[i, i]
                    for r in range(bins):
                        power[r] += re[r] * re[r] + im[r] * im[r]
                    for j in range(i + 1, size):
                        other_re, other_im, real, imaginary = work[0, j], work[1, j], sums[i, j], sums[j, i]
                        for r in range(bins):
                            real[r] += re[r] * other_re[r] + im[r] * other_im[r]
                        for r in range(bins):
                            imaginary[r] += im[r] * other_re[r] - re[r] * other_im[r]


@kernel
def invert(packed: np.ndarray, loading: float, symmetric: bool, work: np.ndarray, scale: np.ndarray) -> None:
    """Inverts `packed` (matrix, element, element, range) in place, after dividing each by its mean power, `scale`.

    `work` is (element + 2, element, range) in float64, which strong targets need. A symmetric line is averaged with
    its mirror image, which doubles the snapshots.
    """
    size, bins = packed.shape[1], packed.shape[3]
    column_re, column_im = work[size], work[size + 1]
    for index in range(len(packed)):
        matrix, power = packed[index], scale[index]
        for r in range(bins):
            power[r] = 1e-30
        for i in range(size):
            for r in range(bins):
                power[r] += matrix[i, i, r] / size
        for i in range(size):
            for j in range(size):
                own, out = matrix[i, j], work[i, j]
                mirror, added = matrix[size - 1 - j, size - 1 - i] if symmetric else own, loading if i == j else 0.0
                for r in range(bins):
                    out[r] = (np.float64(own[r]) + mirror[r]) / (2 * power[r]) + added
        # Sweeping every pivot keeps the matrix Hermitian, and leaves minus its inverse.
        for k in range(size):
            pivot = work[k, k]
            for r in range(bins):
                pivot[r] = 1 / pivot[r]
            for i in range(size):
                real, imaginary, sign = work[min(i, k), max(i, k)], work[max(i, k), min(i, k)], 1 if i < k else -1
                if i != k:
                    for r in range(bins):
                        column_re[i, r], column_im[i, r] = real[r], sign * imaginary[r]
                    for r in range(bins):
                        real[r] *= pivot[r]
                        imaginary[r] *= pivot[r]
            for i in range(size):
                for j in range(i, size):
                    if i == k or j == k:
                        continue
                    re, im, other_re, other_im = column_re[i], column_im[i], column_re[j], column_im[j]
                    real, imaginary = work[i, j], work[j, i]
                    for r in range(bins):
                        real[r] -= (re[r] * other_re[r] + im[r] * other_im[r]) * pivot[r]
                    if i != j:
                        for r in range(bins):
                            imaginary[r] -= (im[r] * other_re[r] - re[r] * other_im[r]) * pivot[r]
            for r in range(bins):
                pivot[r] = -pivot[r]
        for i in range(size):
            for j in range(size):
                for r in range(bins):
                    matrix[i, j, r] = -work[i, j, r]
