"""3-vectors and symmetric 3x3 matrices as tuples, of lanes or of plain numbers."""

from typing import Any, TypeAlias

import numpy as np

from mocap.compiled.jit import inline
from mocap.compiled.simd import Lanes, Mask, load, store, where

Vector: TypeAlias = tuple[Any, Any, Any]
Symmetric: TypeAlias = tuple[Any, Any, Any, Any, Any, Any]  # xx, yy, zz, xy, xz, yz


@inline
def as_vector(values: np.ndarray) -> Vector:
    return values[0], values[1], values[2]


@inline
def load_vector(array: np.ndarray, item: int, row: int, lane: int) -> Vector:
    """Three consecutive rows of an array with axes (item, row, lane)."""
    return (load(array, (item, row, lane)), load(array, (item, row + 1, lane)), load(array, (item, row + 2, lane)))


@inline
def store_vector(array: np.ndarray, item: int, row: int, lane: int, value: Vector) -> None:
    store(array, (item, row, lane), value[0])
    store(array, (item, row + 1, lane), value[1])
    store(array, (item, row + 2, lane), value[2])


@inline
def load_symmetric(array: np.ndarray, item: int, row: int, lane: int) -> Symmetric:
    return load_vector(array, item, row, lane) + load_vector(array, item, row + 3, lane)


@inline
def store_symmetric(array: np.ndarray, item: int, row: int, lane: int, value: Symmetric) -> None:
    store_vector(array, item, row, lane, value[:3])
    store_vector(array, item, row + 3, lane, value[3:])


@inline
def vector_at(array: np.ndarray, item: int, lane: int) -> Vector:
    """One lane of the first three rows, as plain numbers."""
    return array[item, 0, lane], array[item, 1, lane], array[item, 2, lane]


@inline
def add_at(array: np.ndarray, item: int, row: int, lane: int, value: Vector, factor: float) -> None:
    """Add to one lane of three rows."""
    array[item, row, lane] += value[0] * factor
    array[item, row + 1, lane] += value[1] * factor
    array[item, row + 2, lane] += value[2] * factor


@inline
def scaled(v: Vector, factor: Lanes) -> Vector:
    return v[0] * factor, v[1] * factor, v[2] * factor


@inline
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def plus_scaled(a: Vector, b: Vector, factor: Lanes) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inline
def choose(mask: Mask, a: Vector, b: Vector) -> Vector:
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@inline
def times(matrix: Symmetric, v: Vector) -> Vector:
    xx, yy, zz, xy, xz, yz = matrix
    return dot((xx, xy, xz), v), dot((xy, yy, yz), v), dot((xz, yz, zz), v)


@inline
def inverse(matrix: Symmetric, diagonal: Lanes) -> Symmetric:
    """The inverse of `matrix + diagonal * identity`, by cofactors."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx + diagonal, yy + diagonal, zz + diagonal
    a, d, e = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    s = 1.0 / (xx * a + xy * d + xz * e)
    return a * s, (xx * zz - xz * xz) * s, (xx * yy - xy * xy) * s, d * s, e * s, (xy * xz - xx * yz) * s
