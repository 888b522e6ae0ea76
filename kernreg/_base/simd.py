"""The few operations that are written in LLVM's own terms, because speed rests on them."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from kernreg._base.foreign import cgutils

# A strip is what eight 256-bit registers hold: 64 single or 32 double values.
STRIP_BYTES = 256


def _strip_loop(differences: bool) -> Any:
    """Build `out[at:][:lanes] (+)= sum over k of term(values[k], panel[slots[k]])`.

    `panel[s]` is the s-th strip of the flat array `panel`, and k runs from `start` to `stop`.
    The term is the product or the squared difference. The sum stays in registers throughout,
    which the loop vectoriser does not manage by itself.
    """

    def define(_, out, at, add, panel, slots, values, start, stop):  # type: ignore[no-untyped-def]
        index = types.intp
        signature = types.void(out, index, types.boolean, panel, slots, values, index, index)
        lanes = STRIP_BYTES * 8 // out.dtype.bitwidth

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            def element(position: int, offset: Any) -> Any:
                array = context.make_array(signature.args[position])
                return builder.gep(array(context, builder, arguments[position]).data, [offset])

            strip = ir.VectorType(context.get_value_type(out.dtype), lanes)
            target = builder.bitcast(element(0, arguments[1]), strip.as_pointer())
            total = cgutils.alloca_once(builder, strip)
            builder.store(strip(None), total)
            with builder.if_then(arguments[2]):
                builder.store(builder.load(target, align=4), total)
            first, last = arguments[6:]
            with cgutils.for_range_slice(builder, first, last, first.type(1)) as (k, _):
                slot = builder.sext(builder.load(element(4, k)), first.type)
                source = element(3, builder.mul(slot, first.type(lanes)))
                column = builder.load(builder.bitcast(source, strip.as_pointer()), align=4)
                one = builder.insert_element(
                    strip(None), builder.load(element(5, k)), first.type(0)
                )
                value = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))
                if differences:
                    value = column = builder.fsub(value, column)
                term = builder.fmul(value, column, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
            builder.store(builder.load(total), target, align=4)

        return signature, generate

    return intrinsic(define)


sum_products = _strip_loop(differences=False)
sum_squared_differences = _strip_loop(differences=True)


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
    # Adding this rounds to an integer k, and leaves the exponent of 2^(k-1) in the low bits.
    rounder = real(1.5 * 2**fraction_bits + np.finfo(real).maxexp - 2)
    log2_e = real(1 / math.log(2))
    ln2_high, ln2_low = real(0.693359375), real(-2.1219444005469057e-4)
    # The Taylor series of 2 exp(r), economised on the reduced range.
    taylor = np.polynomial.Polynomial([2 / math.factorial(k) for k in range(20)])
    economised = taylor.convert(domain=[-0.3466, 0.3466], kind=np.polynomial.Chebyshev)
    series = economised.cutdeg(5 if single else 11).convert(kind=np.polynomial.Polynomial).coef
    leading, *rest = (real(c) for c in (*series[:0:-1], 2))
    coefficients = tuple(rest)

    def compiled(x):  # type: ignore[no-untyped-def]
        x = real(x)
        rounded = x * log2_e + rounder
        k = rounded - rounder
        r = x - k * ln2_high - k * ln2_low
        total = leading
        for coefficient in coefficients:
            total = total * r + coefficient
        total *= reinterpret(integer(reinterpret(rounded) << fraction_bits))
        total = real(0) if x < lowest else total
        return real(np.inf) if x > highest else total

    return compiled


overload(exp, jit_options={"fastmath": {"contract"}, "forceinline": True})(_compile_exp)
