"""Explicit SIMD for Numba: vectors of eight float64 values, with the arithmetic of one number.

A skeleton has too few joints for LLVM to vectorise a loop over them, so kernels take them in batches:

    for batch in batches(width):  # Each stands for a slice of eight, on an array's last axis.
        weights[frame, batch] = where(variances[frame, batch] > 0.0, 1.0 / variances[frame, batch], 0.0)

LLVM lowers that to whatever the processor has (AVX-512, AVX2, NEON). Comparisons give a `Mask`, which `where` takes in
place of `if`. Arrays must be C-contiguous float64 with a `padded` last axis, since no bounds are checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.extending import intrinsic, lower_builtin, models, overload, type_callable

from mocap.compiled.jit import INLINE, inline

WIDTH = 8
Simd: TypeAlias = Any
Mask: TypeAlias = Any
Batch: TypeAlias = Any  # Its `start` is the index of its first element.

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_FUSE = ("contract",)  # Allows fused multiply-add, and leaves NaN and infinity their meaning.


class _SimdType(types.Type):
    """Of values or of a mask. `layout` is its LLVM type."""

    def __init__(self, name: str, layout: ir.Type) -> None:
        super().__init__(name)
        self.layout = layout


class _BatchType(types.Type):
    pass


class _BatchesType(types.SimpleIteratorType):
    pass


_simd = _SimdType("Simd", _DOUBLES)
_mask = _SimdType("Mask", ir.VectorType(ir.IntType(1), WIDTH))
_batch = _BatchType("Batch")
_BATCHES_FIELDS = [("next", types.EphemeralPointer(types.intp)), ("end", types.intp)]
extending.register_model(_SimdType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.layout))
extending.register_model(_BatchType)(lambda manager, kind: models.StructModel(manager, kind, [("start", types.intp)]))
extending.register_model(_BatchesType)(lambda manager, kind: models.StructModel(manager, kind, _BATCHES_FIELDS))
extending.make_attribute_wrapper(_BatchType, "start", "start")


def padded(count: int) -> int:
    """The length of an axis that holds `count` values in whole batches."""
    return -(-count // WIDTH) * WIDTH


def aligned(*shape: int) -> np.ndarray:
    """np.empty, starting on a cache line, so that no batch straddles two."""
    size = math.prod(shape)
    room = np.empty(size + WIDTH)
    first = -room.ctypes.data // room.itemsize % WIDTH
    return room[first : first + size].reshape(shape)


@intrinsic
def batches(typing: Any, count: Any) -> Any:
    """Iterates over the batches that cover `count` elements."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        end = context.cast(builder, values[0], count, types.intp)
        return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, end.type(0)), end])

    return _BatchesType("Batches", _batch)(count), lower


@lower_builtin("iternext", _BatchesType)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next_batch(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    pointer, end = cgutils.unpack_tuple(builder, values[0], 2)
    start = builder.load(pointer, typ=end.type)
    result.set_valid(builder.icmp_signed("<", start, end))
    result.yield_(cgutils.make_anonymous_struct(builder, [start]))
    builder.store(builder.add(start, end.type(WIDTH)), pointer)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number becomes eight copies of itself; SIMD vectors and masks stay as they are."""
    if kind in (_simd, _mask):
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *a) for a in zip(values, signature.args, strict=True)))

    return lower


def _binary(operators: list[Any], operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    def infer(left: Any, right: Any) -> Any:
        fit = all(kind == operand or isinstance(kind, types.Number) for kind in (left, right))
        return result if fit and operand in (left, right) else None

    for each in operators:
        type_callable(each)(lambda context: infer)
        for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
            lower_builtin(each, *pair)(_lowering(emit))


_binary([operator.add, operator.iadd], _simd, _simd, lambda to, a, b: to.fadd(a, b, flags=_FUSE))
_binary([operator.sub, operator.isub], _simd, _simd, lambda to, a, b: to.fsub(a, b, flags=_FUSE))
_binary([operator.mul, operator.imul], _simd, _simd, lambda to, a, b: to.fmul(a, b, flags=_FUSE))
_binary([operator.truediv], _simd, _simd, lambda to, a, b: to.fdiv(a, b))
_binary([operator.lt], _simd, _mask, lambda to, a, b: to.fcmp_ordered("<", a, b))
_binary([operator.gt], _simd, _mask, lambda to, a, b: to.fcmp_ordered(">", a, b))
_binary([operator.and_], _mask, _mask, lambda to, a, b: to.and_(a, b))
type_callable(operator.neg)(lambda context: lambda a: _simd if a == _simd else None)
lower_builtin(operator.neg, _simd)(_lowering(lambda to, a: to.fneg(a)))


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values, **flags)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    index = [
        context.cast(builder, value, index_kind, types.intp)
        for value, index_kind in zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    ]
    array = context.make_array(kind)(context, builder, values[0])
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), _DOUBLES.as_pointer())


@intrinsic
def _load(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_DOUBLES)

    return _simd(array, index), lower


@intrinsic
def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        widened = _widen(context, builder, values[2], signature.args[2])
        builder.store(widened, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, index, value), lower


def _indexes_batch(array: Any, index: Any) -> bool:
    """Whether these types are of a suitable array, and of integers followed by a batch."""
    return (
        isinstance(array, types.Array)
        and (array.dtype, array.layout) == (types.float64, "C")
        and isinstance(index, types.Tuple)
        and len(index) == array.ndim
        and index[-1] == _batch
        and all(isinstance(each, types.Integer) for each in index[:-1])
    )


@overload(operator.getitem, jit_options=INLINE, strict=False)
def _get_batch(array: Any, index: Any) -> Any:
    if _indexes_batch(array, index):
        return lambda array, index: _load(array, (*index[:-1], index[-1].start))


@overload(operator.setitem, jit_options=INLINE, strict=False)
def _set_batch(array: Any, index: Any, value: Any) -> Any:
    if _indexes_batch(array, index):
        return lambda array, index, value: _store(array, (*index[:-1], index[-1].start), value)


@intrinsic
def element(typing: Any, value: Any, index: Any) -> Any:
    """One of the eight, as a plain number."""
    return types.float64(_simd, types.intp), lambda context, to, signature, values: to.extract_element(*values)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A number, broadcast to all eight."""
    return _simd(value), _lowering(lambda to, a: a)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _simd(_mask, chosen, otherwise), _lowering(lambda to, m, a, b: to.select(m, a, b))


@intrinsic
def any_of(typing: Any, mask: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return types.boolean(_mask), _lowering(lambda to, m: to.icmp_unsigned("!=", to.bitcast(m, bits), bits(0)))


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The horizontal sum."""
    zero = ir.DoubleType()(0.0)
    return types.float64(_simd), _lowering(
        lambda to, a: _call(to, "vector.reduce.fadd", zero.type, zero, a, fastmath=("reassoc",))
    )


def _elementwise(name: str) -> Any:
    def function(typing: Any, value: Any) -> Any:
        return _simd(_simd), _lowering(lambda to, a: _call(to, name, _DOUBLES, a))

    function.__name__ = function.__qualname__ = name
    return intrinsic(function)


sqrt = _elementwise("sqrt")
sin = _elementwise("sin")
cos = _elementwise("cos")


@inline
def minimum(a: Simd, b: Simd) -> Simd:
    """The smaller, or `b` if either is NaN."""
    return where(a < b, a, b)


@inline
def maximum(a: Simd, b: Simd) -> Simd:
    return where(a > b, a, b)
