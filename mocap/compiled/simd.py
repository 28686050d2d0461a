"""Eight float64 values that Numba code treats as one number.

A skeleton has too few joints for LLVM to vectorise a loop over them, so kernels say it themselves:
`load` eight joints, do ordinary arithmetic, `store` them. LLVM lowers that to whatever the
processor has (AVX-512, AVX2, NEON). Comparisons give a `Mask`, which `where` takes in place of `if`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mocap.compiled.jit import inline

WIDTH = 8
Lanes: TypeAlias = Any
Mask: TypeAlias = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_FUSE = ("contract",)  # Allows fused multiply-add, and leaves NaN and infinity their meaning.


class _LanesType(types.Type):
    element = _DOUBLES


class _MaskType(types.Type):
    element = _BITS


@register_model(_LanesType)
@register_model(_MaskType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType | _MaskType) -> None:
        super().__init__(manager, kind, kind.element)


_lanes, _mask = _LanesType("Lanes"), _MaskType("Mask")


def padded(count: int) -> int:
    """The length of an axis that holds `count` values in whole groups of lanes."""
    return -(-count // WIDTH) * WIDTH


def aligned(*shape: int) -> np.ndarray:
    """np.empty, starting on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    room = np.empty(size + WIDTH)
    first = -room.ctypes.data // room.itemsize % WIDTH
    return room[first : first + size].reshape(shape)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number becomes eight copies of itself; lanes and masks stay as they are."""
    if kind in (_lanes, _mask):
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


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_binary([operator.add, operator.iadd], _lanes, _lanes, lambda to, a, b: to.fadd(a, b, flags=_FUSE))
_binary([operator.sub, operator.isub], _lanes, _lanes, lambda to, a, b: to.fsub(a, b, flags=_FUSE))
_binary([operator.mul, operator.imul], _lanes, _lanes, lambda to, a, b: to.fmul(a, b, flags=_FUSE))
_binary([operator.truediv], _lanes, _lanes, lambda to, a, b: to.fdiv(a, b))
_binary([operator.lt], _lanes, _mask, _comparison("<"))
_binary([operator.gt], _lanes, _mask, _comparison(">"))
_binary([operator.and_], _mask, _mask, lambda to, a, b: to.and_(a, b))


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


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]` and the seven values after it. The last axis must be `padded`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_DOUBLES)

    return (_lanes(array, index), lower) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write to where `load` reads."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        widened = _widen(context, builder, values[2], signature.args[2])
        builder.store(widened, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return (types.none(array, index, value), lower) if _holds_lanes(array) else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _lanes(value), _lowering(lambda to, a: a)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _lanes(_mask, chosen, otherwise), _lowering(lambda to, m, a, b: to.select(m, a, b))


@intrinsic
def any_of(typing: Any, mask: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return types.boolean(_mask), _lowering(lambda to, m: to.icmp_unsigned("!=", to.bitcast(m, bits), bits(0)))


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""
    zero = ir.DoubleType()(0.0)
    return types.float64(_lanes), _lowering(
        lambda to, a: _call(to, "vector.reduce.fadd", zero.type, zero, a, fastmath=("reassoc",))
    )


def _elementwise(name: str) -> Any:
    def function(typing: Any, value: Any) -> Any:
        return _lanes(_lanes), _lowering(lambda to, a: _call(to, name, _DOUBLES, a))

    function.__name__ = function.__qualname__ = name
    return intrinsic(function)


sqrt, sin, cos = _elementwise("sqrt"), _elementwise("sin"), _elementwise("cos")


@inline
def least(a: Lanes, b: Lanes) -> Lanes:
    """The smaller, or `b` if either is NaN."""
    return where(a < b, a, b)


@inline
def most(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)
