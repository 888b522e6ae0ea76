// exp, log, pow and tanh of vectors, to a few units in the last place.
// Only *.simd.cpp files include this.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/simd.hpp"

namespace kernreg::simd {
inline namespace KERNREG_TARGET {

template <class T> using Bits = Vector<std::make_unsigned_t<Integer<T>>>;
template <class T> constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
template <class T> constexpr int exponent_bias = std::numeric_limits<T>::max_exponent - 1;

// Adding this to a small number rounds it to a whole k, and leaves k + bias in the lowest bits.
template <class T>
constexpr T rounder = T(1.5) * T(std::int64_t{1} << fraction_bits<T>) + exponent_bias<T>;

// 2^k, from k + rounder.
template <class V> inline V power_of_two(V rounded) {
    using T = Element<V>;
    return std::bit_cast<V>(std::bit_cast<Bits<T>>(rounded) << fraction_bits<T>);
}

// Several vectors that go through a long chain of dependent operations side by side. One alone
// would leave the processor waiting for each result.
template <class T, std::size_t n> using Vectors = std::array<Vector<T>, n>;

template <class V, std::size_t n, class T, std::size_t terms>
[[gnu::always_inline]] inline std::array<V, n> polynomial(const std::array<T, terms> &highest_first,
                                                          const std::array<V, n> &x) {
    std::array<V, n> total;
    total.fill(broadcast(highest_first[0]));
#pragma GCC unroll 16
    for (std::size_t term = 1; term < terms; ++term) {
        for (std::size_t i = 0; i < n; ++i) {
            total[i] = total[i] * x[i] + highest_first[term];
        }
    }
    return total;
}

// exp(x) = scale (1 + excess), where scale = 2^k for the whole k nearest to x / log 2.
template <class V, std::size_t n> struct Exponential {
    std::array<V, n> scale, excess;
};

// The argument of `split_exp` is x times this. In single precision that product rounds no worse
// than x itself was rounded, and a caller can merge it into a factor of its own.
template <class T> constexpr T exp_unit = sizeof(T) == 4 ? std::numbers::log2e_v<T> : 1;

// Below this, exp gives 0. Single precision stops early, as subnormal products are slow.
template <class T> constexpr T lowest_exponent = (sizeof(T) == 4 ? -60 : -708) * exp_unit<T>;
template <class T> constexpr T highest_exponent = T(sizeof(T) == 4 ? 88 : 709.4) * exp_unit<T>;

// For arguments between those two. The coefficients are the Taylor series of excess / remainder,
// economised with Chebyshev polynomials on the remainder's range.
template <class V, std::size_t n>
[[gnu::always_inline]] inline Exponential<V, n> split_exp(const std::array<V, n> &x) {
    using T = Element<V>;
    Exponential<V, n> result;
    std::array<V, n> remainder;
    if constexpr (sizeof(T) == 4) {
        for (std::size_t i = 0; i < n; ++i) {
            const V rounded = x[i] + rounder<T>;
            remainder[i] = x[i] - (rounded - rounder<T>);
            result.scale[i] = power_of_two(rounded);
        }
        constexpr std::array series{1.33908761e-3F, 9.66638106e-3F, 5.55035709e-2F, 0.240223488F,
                                    0.693147188F};
        result.excess = polynomial(series, remainder);
    } else {
        // log 2 in two parts, of which the first has so few digits that k times it is exact.
        constexpr T ln2_high = 0.693359375, ln2_low = -2.1219444005469057e-4;
        for (std::size_t i = 0; i < n; ++i) {
            const V rounded = x[i] * std::numbers::log2e + rounder<T>, k = rounded - rounder<T>;
            remainder[i] = x[i] - k * ln2_high - k * ln2_low;
            result.scale[i] = power_of_two(rounded);
        }
        constexpr std::array series{2.5110047135431714e-8,
                                    2.7626368812298987e-7,
                                    2.75572408926159e-6,
                                    2.4801504318888373e-5,
                                    1.9841269890071613e-4,
                                    1.3888888932511072e-3,
                                    8.33333333331959e-3,
                                    4.166666666657308e-2,
                                    0.1666666666666668,
                                    0.5000000000000006,
                                    1.0};
        result.excess = polynomial(series, remainder);
    }
    for (std::size_t i = 0; i < n; ++i) {
        result.excess[i] *= remainder[i];
    }
    return result;
}

// exp(x / exp_unit). `may_overflow` can be false if no x is positive.
template <bool may_overflow, class V, std::size_t n>
[[gnu::always_inline]] inline std::array<V, n> exp_in_units(std::array<V, n> x) {
    using T = Element<V>;
    const auto [scale, excess] = split_exp(x);
    for (std::size_t i = 0; i < n; ++i) {
        const V kept = x[i] < lowest_exponent<T> ? V{} : scale[i] * excess[i] + scale[i];
        x[i] = may_overflow ? (x[i] > highest_exponent<T> ? broadcast(infinity<T>) : kept) : kept;
    }
    return x;
}

// tanh |x| = -m / (2 + m), where m = exp(-2 |x|) - 1.
template <class V, std::size_t n>
[[gnu::always_inline]] inline std::array<V, n> tanh(std::array<V, n> x) {
    using T = Element<V>;
    std::array<V, n> exponent;
    for (std::size_t i = 0; i < n; ++i) {
        exponent[i] = max(broadcast(lowest_exponent<T>), abs(x[i]) * (-2 * exp_unit<T>));
    }
    const auto [scale, excess] = split_exp(exponent);
    for (std::size_t i = 0; i < n; ++i) {
        const V m = scale[i] * excess[i] + (scale[i] - 1), negative = m / (2 + m);
        x[i] = x[i] < 0 ? negative : 0 - negative;
    }
    return x;
}

template <class V> inline V sqrt(V x) {
    for (int lane = 0; lane < lanes_of<V>; ++lane) {
        x[lane] = std::sqrt(x[lane]);
    }
    return x;
}

// x = 2^exponent m, where m lies between sqrt(1/2) and sqrt(2).
template <class V> struct Logarithm {
    V exponent, log_m;
};

// For normal, positive x. log m = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1).
template <class V> [[gnu::always_inline]] inline Logarithm<V> split_log(V x) {
    using T = Element<V>;
    const auto bits_of = [](T value) { return std::bit_cast<Bits<T>>(broadcast(value)); };
    const Bits<T> bits = std::bit_cast<Bits<T>>(x), one = bits_of(1);
    const Bits<T> biased =
        (bits + (one - bits_of(std::numbers::sqrt2_v<T> / 2))) >> fraction_bits<T>;
    const V m = std::bit_cast<V>(bits + one - (biased << fraction_bits<T>));
    const V exponent =
        std::bit_cast<V>(biased + bits_of(rounder<T> - exponent_bias<T>)) - rounder<T>;
    const V s = (m - 1) / (m + 1), square = s * s;
    constexpr auto series = [] {
        std::array<T, sizeof(T) == 4 ? 4 : 9> terms{};
        for (std::size_t i = 0; i < terms.size(); ++i) {
            terms[i] = T(2) / T(2 * (terms.size() - i) + 1);
        }
        return terms;
    }();
    return {exponent, s * square * polynomial(series, std::array{square})[0] + 2 * s};
}

template <class V> inline auto is_normal_and_positive(V x) {
    using Limits = std::numeric_limits<Element<V>>;
    return (x >= Limits::min()) & (x <= Limits::max());
}

// The C library gives the lanes that the vector code does not cover, such as zeros and NaN.
template <class V, class Exact>
[[gnu::always_inline]] inline V patched(V values, Mask<Element<V>> is_covered, const Exact &exact) {
    if (any(~is_covered)) [[unlikely]] {
        for (int lane = 0; lane < lanes_of<V>; ++lane) {
            values[lane] = is_covered[lane] ? values[lane] : exact(lane);
        }
    }
    return values;
}

template <class V> [[gnu::always_inline]] inline V log(V x) {
    const auto [exponent, log_m] = split_log(x);
    return patched(exponent * std::numbers::ln2_v<Element<V>> + log_m, is_normal_and_positive(x),
                   [&](int lane) { return std::log(x[lane]); });
}

// The second term puts back what rounding 1 + x has lost.
template <class V> [[gnu::always_inline]] inline V log1p(V x) {
    const V rounded = 1 + x;
    const auto [exponent, log_m] = split_log(rounded);
    const V lost = (x - (rounded - 1)) / rounded;
    return patched(exponent * std::numbers::ln2_v<Element<V>> + (log_m + lost),
                   is_normal_and_positive(rounded), [&](int lane) { return std::log1p(x[lane]); });
}

// x^y = 2^(y exponent) exp(y log m). The whole part k of y exponent is split off without
// rounding, so the error grows with y but not with the size of x.
template <class V> [[gnu::always_inline]] inline V pow(V x, V y) {
    using T = Element<V>;
    const auto [exponent, log_m] = split_log(x);
    const V y_high = std::bit_cast<V>(std::bit_cast<Bits<T>>(y) >> 12 << 12);
    const V rounded = y_high * exponent + rounder<T>, k = rounded - rounder<T>;
    const V fraction = (y_high * exponent - k) + (y - y_high) * exponent;
    const V rest = (fraction * std::numbers::ln2_v<T> + y * log_m) * exp_unit<T>;
    const auto [scale, excess] = split_exp(std::array{rest});
    const V values = (scale[0] * excess[0] + scale[0]) * power_of_two(rounded);
    const auto is_in_range = (abs(k) < T(exponent_bias<T> - 1)) & (abs(rest) < -lowest_exponent<T>);
    const auto is_zero = (x == 0) & (y > 0); // Common enough to keep from the slow route.
    return patched(is_zero ? V{} : values, is_zero | (is_normal_and_positive(x) & is_in_range),
                   [&](int lane) { return std::pow(x[lane], y[lane]); });
}

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
