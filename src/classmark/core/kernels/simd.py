"""A SIMD vector of 16 floats, with arithmetic operators and intrinsics for use in kernels.

Each lane is a separate linear problem (one class in one fold), so one instruction advances all 16.
Numba does not auto-vectorize such short loops; LLVM lowers this type to the CPU's vector width.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from classmark.core.kernels.compiler import Function

Float32x16: TypeAlias = Any  # exists only in compiled code
LANE_COUNT = 16
_CACHE_LINE_BYTES = 64
_IR_FLOATS = ir.VectorType(ir.FloatType(), LANE_COUNT)
_IR_INTEGERS = ir.VectorType(cgutils.int32_t, LANE_COUNT)
_IR_ZEROS = ir.Constant(_IR_FLOATS, None)


class _VectorType(types.Type):
    """The Numba type of `Float32x16`."""


_float32x16 = _VectorType("float32x16")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _IR_FLOATS)  # type: ignore[no-untyped-call]


def _define_intrinsic(definition: Function) -> Function:
    """Register `definition`, which maps Numba argument types to a signature and an IR generator."""
    return extending.intrinsic(definition)


def allocate_zeros(vector_count: int, dtype: type = np.float32) -> np.ndarray:
    """Return a flat array of `vector_count` zero vectors of `dtype`, aligned to a cache line."""
    byte_count = vector_count * LANE_COUNT * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype)


def _build_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Return an IR pointer to the vector at `index` in the contiguous `array`."""
    vector_type = ir.VectorType(context.get_data_type(array_type.dtype), LANE_COUNT)
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector_type.as_pointer()), [index])


@_define_intrinsic
def load(_: Any, array: Any, index: Any) -> tuple[Any, Function]:
    """Return the vector at `index` in `array`, converting signed integers to floats."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_build_pointer(context, builder, array, *args), align=1)
        return vector if array.dtype == types.float32 else builder.sitofp(vector, _IR_FLOATS)

    return _float32x16(array, types.intp), generate_ir


@_define_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> tuple[Any, Function]:
    """Overwrite the vector at `index` in `array` with `vector`."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _build_pointer(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, _float32x16), generate_ir


@_define_intrinsic
def broadcast(_: Any, scalar: Any) -> tuple[Any, Function]:
    """Return a vector with `scalar` in every lane."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.insert_element(_IR_ZEROS, args[0], cgutils.int32_t(0))
        return builder.shuffle_vector(vector, vector, ir.Constant(_IR_INTEGERS, None))

    return _float32x16(types.float32), generate_ir


@_define_intrinsic
def maximum(_: Any, left: Any, right: Any) -> tuple[Any, Function]:
    """Return the lane-wise maximum of `left` and `right`, like `np.maximum`."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _float32x16(_float32x16, _float32x16), generate_ir


@_define_intrinsic
def has_nonzero_lane(_: Any, vector: Any) -> tuple[Any, Function]:
    """Return whether any lane of `vector` is nonzero."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_ordered("!=", args[0], _IR_ZEROS)
        bits = builder.bitcast(flags, ir.IntType(LANE_COUNT))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_float32x16), generate_ir


@_define_intrinsic
def approximate_log2(_: Any, vector: Any) -> tuple[Any, Function]:
    """Return log2 of `vector` plus a constant, to within 0.09, by reading its bits as integers."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.sitofp(builder.bitcast(args[0], _IR_INTEGERS), _IR_FLOATS)
        return builder.fmul(bits, ir.Constant(_IR_FLOATS, [2.0**-23] * LANE_COUNT))

    return _float32x16(_float32x16), generate_ir


@_define_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> tuple[Any, Function]:
    """Start loading the scalar element at `index` in `array` into the CPU cache."""

    def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.intp), generate_ir


def _overload_operator(python_operator: Any, instruction: str) -> None:
    """Implement the binary `python_operator` for vectors with the LLVM `instruction`."""

    @_define_intrinsic
    def apply_instruction(_: Any, left: Any, right: Any) -> tuple[Any, Function]:
        def generate_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])

        return _float32x16(_float32x16, _float32x16), generate_ir

    @extending.overload(python_operator, inline="always")
    def select_implementation(left: Any, right: Any) -> Function | None:
        def apply_operator(left: Any, right: Any) -> Any:
            return apply_instruction(left, right)

        return apply_operator if left == right == _float32x16 else None


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
