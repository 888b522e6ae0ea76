"""The few operations that are written in LLVM's own terms, because speed rests on them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from kernreg._base.foreign import cgutils, target_features

# A strip is what eight 256-bit registers hold: 64 single or 32 double values.
STRIP_BYTES = 256
SQUARE = 8
LINE_BYTES = 64  # A load across two cache lines costs as much as two.
# Strips that are summed at once. AVX-512 has registers for four, and idles with fewer.
STRIPS = 4 if "+avx512f" in target_features() else 1


def _product(builder: Any, x: Any, z: Any) -> Any:
    return builder.fmul(x, z, flags=("contract",))


def _squared_difference(builder: Any, x: Any, z: Any) -> Any:
    difference = builder.fsub(x, z)
    return _product(builder, difference, difference)


def _absolute_difference(builder: Any, x: Any, z: Any) -> Any:
    width = 32 if isinstance(x.type.element, ir.FloatType) else 64
    bits = ir.VectorType(ir.IntType(width), x.type.count)
    unsigned = builder.and_(builder.bitcast(builder.fsub(x, z), bits), bits(2 ** (width - 1) - 1))
    return builder.bitcast(unsigned, x.type)


def _chi_square(builder: Any, x: Any, z: Any) -> Any:
    both, zero = builder.fadd(x, z), x.type(None)
    quotient = builder.fdiv(_squared_difference(builder, x, z), both)
    return builder.select(builder.fcmp_ordered("==", both, zero), zero, quotient)


def _minimum(builder: Any, x: Any, z: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, z), x, z)


def _match(builder: Any, x: Any, z: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered("==", x, z), x.type)


def _strip_loop(term_of: Callable[[Any, Any, Any], Any], strips: int) -> Any:
    """Build `out[at:][j] (+)= sum over k of term(values[j * stride + k], panel[slots[k]])`.

    `out[at:]` and `panel` are flat runs of strips, j is below `strips`, and k runs from `start`
    to `stop`. With None for `slots`, the panel is read in order. The sums stay in registers,
    which the vectoriser does not manage by itself.
    """

    def define(_, out, at, add, panel, slots, values, start, stop, stride):  # type: ignore[no-untyped-def]
        index = types.intp
        signature = types.void(out, index, types.boolean, panel, slots, values, index, index, index)
        lanes = STRIP_BYTES * 8 // out.dtype.bitwidth

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            strip = ir.VectorType(context.get_value_type(out.dtype), lanes)
            first, last, step = arguments[6:]

            def element(position: int, offset: Any) -> Any:
                array = context.make_array(signature.args[position])
                return builder.gep(array(context, builder, arguments[position]).data, [offset])

            def strip_of(pointer: Any, number: Any) -> Any:
                return builder.gep(builder.bitcast(pointer, strip.as_pointer()), [number])

            targets = [strip_of(element(0, arguments[1]), step.type(j)) for j in range(strips)]
            totals = [cgutils.alloca_once_value(builder, strip(None)) for _ in targets]
            with builder.if_then(arguments[2]):
                for target, total in zip(targets, totals, strict=True):
                    builder.store(builder.load(target, align=4), total)
            with cgutils.for_range_slice(builder, first, last, step.type(1)) as (k, _):
                slot = builder.sub(k, first) if slots == types.none else builder.load(element(4, k))
                column = builder.load(strip_of(element(3, step.type(0)), slot), align=4)
                for j, total in enumerate(totals):
                    one = builder.load(element(5, builder.add(k, builder.mul(step, step.type(j)))))
                    one = builder.insert_element(strip(None), one, step.type(0))
                    everywhere = ir.VectorType(ir.IntType(32), lanes)(None)
                    term = term_of(builder, builder.shuffle_vector(one, one, everywhere), column)
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=("contract",)), total
                    )
            for target, total in zip(targets, totals, strict=True):
                builder.store(builder.load(total), target, align=4)

        return signature, generate

    return intrinsic(define)


sum_products = _strip_loop(_product, strips=1)
sum_products_of_rows = _strip_loop(_product, strips=STRIPS)
sum_squared_differences_of_rows = _strip_loop(_squared_difference, strips=STRIPS)
sum_absolute_differences = _strip_loop(_absolute_difference, strips=1)
sum_chi_squares = _strip_loop(_chi_square, strips=1)
sum_minima = _strip_loop(_minimum, strips=1)
count_matches = _strip_loop(_match, strips=1)


def _transpose(_, source, source_at, source_stride, target, target_at, target_stride):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = ir.VectorType(context.get_value_type(source.dtype), SQUARE)

        def lines(first: int) -> list[Any]:
            array, at, stride = arguments[first : first + 3]
            data = context.make_array(signature.args[first])(context, builder, array).data
            starts = (builder.add(at, builder.mul(stride, at.type(i))) for i in range(SQUARE))
            return [builder.bitcast(builder.gep(data, [i]), line.as_pointer()) for i in starts]

        rows, half = [builder.load(each, align=4) for each in lines(0)], SQUARE // 2
        woven = [place for i in range(SQUARE) for place in (i, i + SQUARE)]
        masks = [ir.VectorType(ir.IntType(32), SQUARE)(m) for m in (woven[:SQUARE], woven[SQUARE:])]
        for _ in range(SQUARE.bit_length() - 1):  # So many perfect shuffles are a transposition.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for row, each in zip(rows, lines(3), strict=True):
            builder.store(row, each, align=4)

    index = types.intp
    return types.void(source, index, index, target, index, index), generate


# One square of values, from a place in one array's memory to a place in another's.
transpose_square = intrinsic(_transpose)


def _call_address(_, address, values, size, parameters):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def data(position: int) -> Any:
            array = context.make_array(signature.args[position])
            return array(context, builder, arguments[position]).data

        passed = [data(1), arguments[2], data(3)]
        kind = ir.FunctionType(arguments[2].type, [value.type for value in passed])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), passed)

    return types.intp(types.intp, values, types.intp, parameters), generate


# Calling a formula by its address keeps the caller's code the same for every kernel.
call_formula = intrinsic(_call_address)


def _reinterpret(_, value):  # type: ignore[no-untyped-def]
    pairs = {types.float32: types.int32, types.float64: types.int64}
    target = (pairs | {integer: real for real, integer in pairs.items()})[value]

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(value), generate


# The bits of a float as an integer of the same width, and back.
reinterpret = intrinsic(_reinterpret)


def exp(x: float) -> float:
    """`math.exp`; compiled, it is free of branches and calls, so loops around it vectorise."""
    return math.exp(x)


def _compile_exp(x):  # type: ignore[no-untyped-def]
    single = x == types.float32
    real: Any = np.float32 if single else np.float64
    integer: Any = np.int32 if single else np.int64
    fraction_bits = np.finfo(real).nmant
    # Single precision flushes early: products with subnormal numbers are slow.
    lowest, highest = (real(-60), real(88)) if single else (real(-708), real(709.78))
    rounder = real(1.5 * 2**fraction_bits)  # Adding it leaves an integer k in the low bits.
    log2_e = real(1 / math.log(2))
    ln2_high, ln2_low = real(0.693359375), real(-2.1219444005469057e-4)
    # The Taylor series of exp(r), economised on the reduced range. In single precision, r is in
    # units of log(2): that rounds no worse than x itself was, and saves a product.
    unit = math.log(2) if single else 1.0
    taylor = np.polynomial.Polynomial([unit**k / math.factorial(k) for k in range(20)])
    reach = 0.3466 / unit
    economised = taylor.convert(domain=[-reach, reach], kind=np.polynomial.Chebyshev)
    series = economised.cutdeg(5 if single else 11).convert(kind=np.polynomial.Polynomial).coef
    leading, *rest = (real(c) for c in (*series[:0:-1], 1))
    coefficients = tuple(rest)

    def compiled(x):  # type: ignore[no-untyped-def]
        x = real(x)
        rounded = x * log2_e + rounder
        k = rounded - rounder
        r = x * log2_e - k if single else x - k * ln2_high - k * ln2_low
        total = leading
        for coefficient in coefficients:
            total = total * r + coefficient
        total = reinterpret(integer(reinterpret(total) + (reinterpret(rounded) << fraction_bits)))
        total = real(0) if x < lowest else total
        return total if x <= highest else x + real(np.inf)  # NaN stays NaN.

    return compiled


overload(exp, jit_options={"fastmath": {"contract"}, "forceinline": True})(_compile_exp)
