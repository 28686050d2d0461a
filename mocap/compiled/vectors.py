"""3-vectors and symmetric 3x3 matrices, whose entries are SIMD vectors or plain numbers.

Arrays keep coordinates in consecutive rows, and joints on the last axis. In kernels, `points[frame, XYZ, batch]` is
the Vector of eight joints, and `points[frame, XYZ, joint]` that of one. Both can be assigned to.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.extending import overload

from mocap.compiled.jit import INLINE, inline
from mocap.compiled.simd import Mask, Simd, splat, where

Symmetric: TypeAlias = tuple[Any, ...]  # xx, yy, zz, xy, xz, yz
Rows: TypeAlias = Any  # Either index below. A type checker would take it for a tuple, and the result for an array.


class Vector(NamedTuple):
    x: Any
    y: Any
    z: Any

    def __add__(self, other: Any) -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Any) -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: Any) -> "Vector":
        return Vector(self.x * factor, self.y * factor, self.z * factor)


class VectorRows(NamedTuple):
    """An index for the three rows that hold a Vector."""

    first: int


class SymmetricRows(NamedTuple):
    """An index for the six rows that hold a Symmetric."""

    first: int


ZERO = Vector(0.0, 0.0, 0.0)
XYZ: Rows = VectorRows(0)


def _is(kind: Any, named_tuple: type) -> bool:
    return isinstance(kind, types.BaseNamedTuple) and kind.instance_class is named_tuple


def _compile_operator(method: Callable[..., Any], *symbols: Any) -> None:
    for symbol in symbols:
        overload(symbol, jit_options=INLINE, strict=False)(lambda a, b: method if _is(a, Vector) else None)


_compile_operator(Vector.__add__, operator.add, operator.iadd)
_compile_operator(Vector.__sub__, operator.sub, operator.isub)
_compile_operator(Vector.__mul__, operator.mul)


def _has_rows(index: Any, rows: type) -> bool:
    return isinstance(index, types.Tuple) and len(index) > 1 and _is(index[-2], rows)


@inline
def _row(index: Any, offset: int) -> Any:
    return (*index[:-2], index[-2].first + offset, index[-1])


@overload(operator.getitem, jit_options=INLINE, strict=False)
def _get_rows(array: Any, index: Any) -> Any:
    def three(array: Any, index: Any) -> Any:
        return Vector(array[_row(index, 0)], array[_row(index, 1)], array[_row(index, 2)])

    def six(array: Any, index: Any) -> Any:
        diagonal = array[_row(index, 0)], array[_row(index, 1)], array[_row(index, 2)]
        return (*diagonal, array[_row(index, 3)], array[_row(index, 4)], array[_row(index, 5)])

    return three if _has_rows(index, VectorRows) else six if _has_rows(index, SymmetricRows) else None


@overload(operator.setitem, jit_options=INLINE, strict=False)
def _set_rows(array: Any, index: Any, value: Any) -> Any:
    def assign(array: Any, index: Any, value: Any) -> None:
        for offset in range(len(value)):
            array[_row(index, offset)] = value[offset]

    return assign if _has_rows(index, VectorRows) or _has_rows(index, SymmetricRows) else None


@inline
def as_vector(values: Any) -> Vector:
    return Vector(values[0], values[1], values[2])


@inline
def copy_vector(into: np.ndarray, v: Vector) -> None:
    into[0], into[1], into[2] = v


@inline
def splat_vector(v: Vector) -> Vector:
    return Vector(splat(v.x), splat(v.y), splat(v.z))


@inline
def zeros() -> Vector:
    return splat_vector(ZERO)


@inline
def dot(a: Vector, b: Vector) -> Simd:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inline
def norm2(v: Vector) -> Simd:
    return dot(v, v)


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inline
def choose(mask: Mask, a: Vector, b: Vector) -> Vector:
    return Vector(where(mask, a.x, b.x), where(mask, a.y, b.y), where(mask, a.z, b.z))


@inline
def trace(matrix: Symmetric) -> Simd:
    return matrix[0] + matrix[1] + matrix[2]


@inline
def matvec(matrix: Symmetric, v: Vector) -> Vector:
    xx, yy, zz, xy, xz, yz = matrix
    return Vector(dot(Vector(xx, xy, xz), v), dot(Vector(xy, yy, yz), v), dot(Vector(xz, yz, zz), v))


@inline
def inverse(matrix: Symmetric, diagonal: Simd) -> Symmetric:
    """The inverse of `matrix + diagonal * identity`, by cofactors."""
    xx, yy, zz, xy, xz, yz = matrix
    xx, yy, zz = xx + diagonal, yy + diagonal, zz + diagonal
    a, d, e = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    s = 1.0 / (xx * a + xy * d + xz * e)
    return a * s, (xx * zz - xz * xz) * s, (xx * yy - xy * xy) * s, d * s, e * s, (xy * xz - xx * yz) * s
