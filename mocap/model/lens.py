"""The only lens model: OpenCV's pinhole with 4, 5, 8, 12 or 14 coefficients, and its fisheye.

A direction becomes normalised, or ideal, coordinates (x/z and y/z, or for a fisheye the angle off axis),
one polynomial distorts those, and one homography (sensor tilt, then the camera matrix) gives the pixel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mocap.compiled.jit import inline, kernel, routine
from mocap.compiled.simd import Simd, any_of, batches, cos, padded, sin, sqrt, where
from mocap.compiled.vectors import XYZ, Vector, as_vector, dot
from mocap.errors import InputError

TOLERANCE_PX = 1e-6
LENS_PARAMETERS = 13
LARGEST = 1e12  # No number of a calibration comes near this in any unit, and powers of larger ones overflow.
_MAX_STEPS = 30
_SLOTS = [0, 1, 7, 8, 2, 4, 5, 6, 9, 10, 11, 12]  # Of OpenCV's coefficients among our terms.

# For kernels. `terms`: 4 radial in the numerator, 3 in the denominator, 2 tangential, 4 thin prism.
PACKED_LENS = np.dtype(
    [
        ("terms", "f8", (13,)),
        ("distorted_from_pixel", "f8", (3, 3)),
        ("world_from_camera", "f8", (3, 3)),
        ("max_radius", "f8"),
        ("tolerance", "f8"),
        ("fisheye", "i8"),
    ]
)


@dataclass(frozen=True, eq=False)
class Lens:
    """What a camera does to a direction. `distortions` are in OpenCV's order.

    size_guessed: its calibration states no image size, so `size_px` is twice the principal point.
    """

    size_px: tuple[int, int]
    matrix: np.ndarray
    distortions: np.ndarray
    fisheye: bool = False
    size_guessed: bool = False

    def __post_init__(self) -> None:
        matrix, distortions = np.array(self.matrix, float), np.array(self.distortions, float).ravel()
        if len(self.size_px) != 2 or not all(0 < side < 1e6 for side in self.size_px):
            raise InputError(f"size is {list(self.size_px)}. Give the image's [width, height] in pixels.")
        if (
            matrix.shape != (3, 3)
            or not (np.abs(matrix) < LARGEST).all()
            or min(matrix[0, 0], matrix[1, 1]) < 1 / LARGEST
            or (matrix[1, 0], *matrix[2]) != (0, 0, 0, 1)
        ):
            raise InputError("matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with fx and fy above 0.")
        counts = (4,) if self.fisheye else (4, 5, 8, 12, 14)
        if len(distortions) not in counts or not (np.abs(distortions) < LARGEST).all():
            wanted = "4 finite numbers for a fisheye" if self.fisheye else "4 or 5 or 8 or 12 or 14 finite numbers"
            raise InputError(f"distortions must be {wanted}, in OpenCV's order; there are {len(distortions)}.")
        matrix.flags.writeable = distortions.flags.writeable = False
        object.__setattr__(self, "size_px", (round(self.size_px[0]), round(self.size_px[1])))
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "distortions", distortions)

    def __repr__(self) -> str:
        model = "fisheye" if self.fisheye else "pinhole"
        return f"<Lens: {model}, {self.size_px[0]}x{self.size_px[1]}, focal length {self.focal_px:.1f} px>"

    @property
    def focal_px(self) -> float:
        return float(max(self.matrix[0, 0], self.matrix[1, 1]))

    def project(self, points_in_camera: ArrayLike) -> np.ndarray:
        """(..., 3) to pixels (..., 2). NaN behind the camera and where the model folds back on itself."""
        x, y, z = np.moveaxis(np.asarray(points_in_camera, float), -1, 0)
        with np.errstate(all="ignore"):
            scale = self._ideal_scale(x, y, z)
            valid = (scale > 0) & ((x * x + y * y) * scale * scale <= self._max_radius**2)
            x, y, _ = _distort(x * scale, y * scale, self._terms)
            u, v, w = (row[0] * x + row[1] * y + row[2] for row in self._pixel_from_distorted)
            return np.stack([u, v], -1) / np.where(valid, w, np.nan)[..., None]

    def linearise(self, points_in_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pixels (point, 2), and their Jacobians by the point (point, 2, 3) and by `parameters` (point, 2, 13).

        For solvers: nothing is NaN, and a point behind the camera lands far away.
        """
        px, py, pz = points_in_camera.T
        pz = pz if self.fisheye else np.maximum(pz, 1e-3 * np.hypot(px, py) + 1e-9)
        scale = self._ideal_scale(px, py, pz)
        x, y, range2 = px * scale, py * scale, px * px + py * py + pz * pz
        if self.fisheye:
            bend = (pz / range2 - scale) / np.maximum(px * px + py * py, 1e-12 * range2)
            by_point = [
                [scale + bend * px * px, bend * px * py, -px / range2],
                [bend * px * py, scale + bend * py * py, -py / range2],
            ]
        else:
            by_point = [[scale, 0 * scale, -x * scale], [0 * scale, scale, -y * scale]]
        xd, yd, by_ideal = _distort(x, y, self._terms)

        r2, ideal = x * x + y * y, np.array([x, y])
        powers = np.array([r2, r2 * r2, r2 * r2 * r2, r2 * r2 * r2 * r2])
        numerator, denominator = 1 + self._terms[:4] @ powers, 1 + self._terms[4:7] @ powers[:3]
        by_distorted = np.empty((2, 3 + 9, len(x)))  # The point's three, then the distortion's nine.
        by_distorted[:, :3] = np.einsum("ijn,jkn->ikn", np.reshape(by_ideal, (2, 2, -1)), by_point)
        by_distorted[:, 3:7] = ideal[:, None] * (powers / denominator)
        by_distorted[:, 7:10] = by_distorted[:, 3:6] * (-numerator / denominator)
        by_distorted[:, 10:] = [[2 * x * y, r2 + 2 * x * x], [r2 + 2 * y * y, 2 * x * y]]

        homography = self._pixel_from_distorted
        u, v, w = homography @ np.array([xd, yd, np.ones(len(x))])
        pixels = np.array([u, v]) / w
        chained = (homography[:2, :2] @ by_distorted.reshape(2, -1)).reshape(by_distorted.shape)
        if homography[2, :2].any():  # A tilted sensor.
            chained = (chained - pixels[:, None] * np.tensordot(homography[2, :2], by_distorted, 1)) / w
        by_lens = np.zeros((2, LENS_PARAMETERS, len(x)))
        by_lens[0, 0], by_lens[1, :2] = xd, yd  # By the focal lengths.
        by_lens[0, 2] = by_lens[1, 3] = 1  # By the principal point.
        by_lens[:, 4:] = chained[:, 3:]
        return pixels.T, chained[:, :3].transpose(2, 0, 1), by_lens.transpose(2, 0, 1)

    @property
    def parameters(self) -> np.ndarray:
        """What calibration adjusts: fx, fy - fx, cx, cy, the 7 radial terms and the 2 tangential."""
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        return np.concatenate([[fx, fy - fx, cx, cy], self._terms[:9]])

    def with_parameters(self, parameters: np.ndarray) -> "Lens":
        fx, excess, cx, cy = parameters[:4]
        terms = np.concatenate([parameters[4:], self._terms[9:]])
        count = max(len(self.distortions), 8 if terms[4:7].any() else 5 if terms[2] else 4)
        distortions = terms[:4] if self.fisheye else np.concatenate([terms[_SLOTS], self.distortions[12:]])[:count]
        matrix = np.array([[fx, self.matrix[0, 1], cx], [0, fx + excess, cy], [0, 0, 1]])
        return Lens(self.size_px, matrix, distortions, self.fisheye)

    @classmethod
    def ideal(cls, size_px: tuple[int, int], focal_px: float, fisheye: bool = False) -> "Lens":
        """Centred and without distortion."""
        matrix = np.array([[focal_px, 0, (size_px[0] - 1) / 2], [0, focal_px, (size_px[1] - 1) / 2], [0, 0, 1]])
        return cls(size_px, matrix, np.zeros(4 if fisheye else 5), fisheye)

    def _ideal_scale(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """What turns a point's x and y into ideal coordinates."""
        if not self.fisheye:
            return 1.0 / z
        off_axis = np.maximum(np.hypot(x, y), 1e-300)
        return np.arctan2(off_axis, z) / off_axis

    def unproject(self, pixels: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) to unit directions (..., 3) that project within 1e-6 px of them, or NaN."""
        pixels = np.asarray(pixels, float)
        count = pixels.size // 2
        rays = np.zeros((1, 4, padded(count)))
        rays[0, :2, :count] = pixels.reshape(count, 2).T
        _cast_all(self.packed, rays)
        directions = np.where(rays[0, 3, :count] < np.inf, rays[0, :3, :count], np.nan)
        return directions.T.reshape(*pixels.shape[:-1], 3)

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Which of the pixels (..., 2) lie in the image."""
        u, v = pixels[..., 0], pixels[..., 1]
        return (u >= -0.5) & (v >= -0.5) & (u <= self.size_px[0] - 0.5) & (v <= self.size_px[1] - 0.5)

    def resized(self, size_px: tuple[int, int]) -> "Lens":
        """The same lens for images that were scaled to `size_px`."""
        sx, sy = np.divide(size_px, self.size_px)
        scaled_from_pixel = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
        return Lens(size_px, scaled_from_pixel @ self.matrix, self.distortions, self.fisheye)

    @cached_property
    def packed(self) -> np.ndarray:
        """One PACKED_LENS, whose world is the camera's own frame."""
        tolerance = 0.5 * TOLERANCE_PX / self.focal_px  # Halved to leave room for tilt and skew.
        inverse = np.linalg.inv(self._pixel_from_distorted)
        return np.array([(self._terms, inverse, np.eye(3), self._max_radius, tolerance, self.fisheye)], PACKED_LENS)

    @cached_property
    def _terms(self) -> np.ndarray:
        terms = np.zeros(13)
        slots = [0, 1, 2, 3] if self.fisheye else _SLOTS
        terms[slots[: len(self.distortions)]] = self.distortions[:12]
        return terms

    @cached_property
    def _pixel_from_distorted(self) -> np.ndarray:
        if len(self.distortions) < 14:
            return self.matrix
        (cx, cy), (sx, sy) = np.cos(self.distortions[12:]), np.sin(self.distortions[12:])
        return self.matrix @ np.array([[cx, 0, 0], [-sx * sy, cy, 0], [sy, -cy * sx, cy * cx]])

    @cached_property
    def _max_radius(self) -> float:
        """The ideal radius at which the image stops growing, and points outside would land inside."""
        angle = np.linspace(0, np.pi if self.fisheye else np.pi / 2, 1024, endpoint=False)[1:]
        radius = angle if self.fisheye else np.tan(angle)
        with np.errstate(all="ignore"):
            factor, slope = _radial(radius * radius, self._terms)
            folded = (factor <= 0) | (factor + 2 * radius * radius * slope <= 0)
        # A fitted rational model can have a pole and a zero that nearly cancel. That blip is no fold.
        lasting = np.flatnonzero(folded[:-4] & folded[2:-2] & folded[4:])
        return float(radius[max(lasting[0] - 1, 0)] if len(lasting) else radius[-1])


@inline
def _radial(r2: Simd, k: np.ndarray) -> tuple[Simd, Simd]:
    """The radial factor at a squared radius, and its derivative by that."""
    reciprocal = 1.0 / (1.0 + r2 * (k[4] + r2 * (k[5] + r2 * k[6])))
    factor = (1.0 + r2 * (k[0] + r2 * (k[1] + r2 * (k[2] + r2 * k[3])))) * reciprocal
    numerator_slope = k[0] + r2 * (2.0 * k[1] + r2 * (3.0 * k[2] + r2 * (4.0 * k[3])))
    denominator_slope = k[4] + r2 * (2.0 * k[5] + r2 * (3.0 * k[6]))
    return factor, (numerator_slope - factor * denominator_slope) * reciprocal


@inline
def _distort(x: Simd, y: Simd, k: np.ndarray) -> tuple[Simd, Simd, tuple[Simd, Simd, Simd, Simd]]:
    """Distorted coordinates, and their Jacobian by rows. Takes SIMD vectors or NumPy arrays."""
    r2 = x * x + y * y
    factor, slope = _radial(r2, k)
    gain = factor + 2.0 * k[8] * x + 2.0 * k[7] * y
    x_by_r2 = 2.0 * (x * slope + (k[8] + k[9]) + 2.0 * k[10] * r2)
    y_by_r2 = 2.0 * (y * slope + (k[7] + k[11]) + 2.0 * k[12] * r2)
    jacobian = (
        gain + x * (x_by_r2 + 2.0 * k[8]),
        y * x_by_r2 + 2.0 * k[7] * x,
        x * y_by_r2 + 2.0 * k[8] * y,
        gain + y * (y_by_r2 + 2.0 * k[7]),
    )
    return x * gain + r2 * (k[8] + k[9] + k[10] * r2), y * gain + r2 * (k[7] + k[11] + k[12] * r2), jacobian


@inline
def _transform(matrix: np.ndarray, v: Vector) -> Vector:
    return Vector(dot(as_vector(matrix[0]), v), dot(as_vector(matrix[1]), v), dot(as_vector(matrix[2]), v))


@routine
def cast_rays(lens: Any, rays: np.ndarray, item: int) -> None:
    """Undistort in place: the rows (u, v, unused, variance) of `rays[item]` become (world direction, variance).

    A pixel that is NaN, or that Newton's method cannot undistort, gets infinite variance: no weight.
    """
    limit, tolerance2 = lens.max_radius, lens.tolerance**2
    for batch in batches(rays.shape[2]):
        pixel = Vector(rays[item, 0, batch], rays[item, 1, batch], 1.0)
        goal_x, goal_y, w = _transform(lens.distorted_from_pixel, pixel)
        goal_x, goal_y = goal_x / w, goal_y / w
        x, y, error2, r2 = goal_x, goal_y, w, w  # The last two are set in the loop.
        for step in range(_MAX_STEPS):
            r2 = x * x + y * y
            if any_of(r2 > limit * limit):  # Past the fold lies a second, false solution.
                shrink = where(r2 > limit * limit, 0.8 * limit / sqrt(r2), 1.0)
                x, y, r2 = x * shrink, y * shrink, r2 * shrink * shrink
            at_x, at_y, (a, b, c, d) = _distort(x, y, lens.terms)
            ex, ey = at_x - goal_x, at_y - goal_y
            error2 = ex * ex + ey * ey
            if step == _MAX_STEPS - 1 or not any_of(error2 > tolerance2):
                break
            scale = where(error2 > tolerance2, 1.0 / (a * d - b * c), 0.0)
            x, y = x - (d * ex - b * ey) * scale, y - (a * ey - c * ex) * scale
        if lens.fisheye:
            angle = sqrt(r2 + 1e-300)
            scale, z = sin(angle) / angle, cos(angle)
        else:
            scale = z = 1.0 / sqrt(1.0 + r2)
        valid = error2 < tolerance2
        direction = Vector(where(valid, x * scale, 0.0), where(valid, y * scale, 0.0), where(valid, z, 0.0))
        rays[item, XYZ, batch] = _transform(lens.world_from_camera, direction)
        rays[item, 3, batch] = where(valid, rays[item, 3, batch], np.inf)


@kernel
def _cast_all(lenses: np.ndarray, rays: np.ndarray) -> None:
    for item in range(len(lenses)):
        cast_rays(lenses[item], rays, item)
